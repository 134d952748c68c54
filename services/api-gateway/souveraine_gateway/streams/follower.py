"""Follows one run's frames, in order and complete, from whichever source has them.

The hub is quickest. After a gap or a silence JetStream is asked. When it lacks the frames too, or the run
was ended from outside, the stored messages stand in for them. For a client that resumes, their outlines go
first, so that it is not sent again what it has seen.
"""

import time
from collections.abc import AsyncIterator

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.domain.frame_outline import outlined_frames
from souveraine.errors import NotFound, Unavailable
from souveraine.runtime.bus import FRAMES_PER_ATTEMPT
from souveraine.store.conversation import runs
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Frame, RunEnd
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.streams.hub import Listener

FROM_STORE = 100 * FRAMES_PER_ATTEMPT
"""Frames made from the store are numbered from here, past those of any attempt."""
PIECES_PER_FRAME = 4
"""Their numbers leave room for all the messages that a client may be shown for one."""
LATE_REASONING = FROM_STORE // 2
"""Reasoning that comes from the store after its reply's text began gets this plus the last `seq_id`.

So a client that resumes from there still says how much of the text it has.
"""
_SILENCE_SECONDS = 1.0
_GAP_SECONDS = 0.01


class RunFollower:
    def __init__(self, backend: Backend, run: Run, listener: Listener, *, seen: int = 0) -> None:
        """`seen` is the last `seq_id` that the client has."""
        self._backend = backend
        self._run = run
        self._listener = listener
        self._frames_lost = seen >= LATE_REASONING
        self._resumes_in_frames = 0 < seen < FROM_STORE
        self._number = 0
        self._position = 0
        self._outlined = 0

    async def batches(self, *, catch_up: bool) -> AsyncIterator[list[Frame]]:
        """Yields frames through the batch that holds the run's end. A stored message may come twice."""
        batch = await self._recover() if catch_up else []
        while not (batch and batch[-1].HasField("end")):
            if batch:
                yield batch
            batch = await self._next_batch()
        yield batch

    async def _next_batch(self) -> list[Frame]:
        deadline = time.monotonic() + _SILENCE_SECONDS
        batch: list[Frame] = []
        while not batch and (left := deadline - time.monotonic()) > 0:
            for frame in await self._take_frames(left):
                if 0 < frame.number <= self._number:
                    continue
                if self._frames_lost and frame.HasField("delta"):
                    continue
                if self._frames_lost or frame.number != self._number + 1:
                    return batch + await self._recover(expected=frame.number)
                batch.append(self._accepted(frame))
        return batch or await self._recover()

    async def _take_frames(self, seconds: float) -> list[Frame]:
        """The run's frames from the hub. A relayed one may be overtaken, so a gap gets a moment to close."""
        frames = self._own(await self._listener.take(seconds))
        if frames and frames[-1].number > self._number + len(frames) and not self._frames_lost:
            frames = self._own(frames + await self._listener.take(_GAP_SECONDS))
        return frames

    def _own(self, frames: list[Frame]) -> list[Frame]:
        return sorted((f for f in frames if f.run_id == self._run.id), key=lambda frame: frame.number)

    async def _recover(self, expected: int = 0) -> list[Frame]:
        # The store first: if it says that the run has ended, its worker has no frames left to send.
        ended = await self._has_ended()
        batch = [] if self._frames_lost else await self._kept_frames()
        self._frames_lost |= self._number < expected
        if (ended or self._frames_lost) and not (batch and batch[-1].HasField("end")):
            batch += await self._stored_frames()
        return batch

    async def _kept_frames(self) -> list[Frame]:
        batch = []
        async for frame in self._backend.bus.stored_frames(self._run.id, self._position):
            if frame.number <= self._number:
                self._position = frame.position
            elif frame.number == self._number + 1 or frame.number % FRAMES_PER_ATTEMPT == 1:
                batch.append(self._accepted(frame))
                if frame.HasField("end"):
                    break
            else:
                self._frames_lost = True
                break
        return batch

    def _accepted(self, frame: Frame) -> Frame:
        self._number, self._position = frame.number, frame.position
        return frame

    async def _has_ended(self) -> bool:
        try:
            return not (await self._backend.store.read(runs.get_run, self._run.id)).active
        except NotFound:
            return True
        except Unavailable:
            return False

    async def _stored_frames(self) -> list[Frame]:
        try:
            frames = await self._backend.store.read(_frames_of, self._run.id)
        except NotFound:
            frames = [Frame(end=RunEnd(stop_reason="cancelled"))]
        except Unavailable:
            frames = []
        for index, frame in enumerate(frames):
            frame.number = FROM_STORE + index * PIECES_PER_FRAME
        if self._resumes_in_frames:
            frames = self._new_outlines([frame.stored for frame in frames]) + frames
        for frame in frames:
            frame.run_id = self._run.id
        return frames

    def _new_outlines(self, output: list[Message]) -> list[Frame]:
        frames = [frame for frame in outlined_frames(output) if frame.number > self._outlined]
        self._outlined = frames[-1].number if frames else self._outlined
        return [frame for frame in frames if frame.number > self._number]


def _frames_of(connection: Connection, run_id: str) -> list[Frame]:
    run = runs.get_run(connection, run_id)
    output = runs.output_of(connection, run)
    ending = [] if run.active else [Frame(end=runs.end_of(run.stop_reason or "error", run.error, output))]
    return [Frame(stored=message) for message in output] + ending
