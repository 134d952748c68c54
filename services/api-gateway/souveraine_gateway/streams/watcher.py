"""Follows everything that an agent does, whichever device started it, as one endless stream.

The store says which runs and notices there are; a frame only prompts a read of it. Each run is then followed
as a send would follow it. So nothing depends on Redis, and a stream on which nothing happens does no work.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.errors import Invalid, NotFound, SouveraineError
from souveraine.runtime.service import TaskSet
from souveraine.settings.flags import Bandwidth
from souveraine.store.background import notices
from souveraine.store.conversation import activity, conversations, history
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Frame, Notice
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.inputs import StreamOptions
from souveraine_gateway.schemas.messages import message_json, ping_json
from souveraine_gateway.schemas.notices import notice_json
from souveraine_gateway.schemas.runs import shown_conversation_id
from souveraine_gateway.streams.cursor import Cursor
from souveraine_gateway.streams.follower import RunFollower
from souveraine_gateway.streams.hub import Hub
from souveraine_gateway.streams.letta_encoder import LettaEncoder

log = logging.getLogger(__name__)

_RUNS_PER_READ = 50

Event = tuple[str, Json]
"""The id from which a client can resume, and a message."""


def starting_point(connection: Connection, agent_id: str, resumed: Cursor | None) -> Cursor:
    """The checked cursor of a resumed stream. A new stream begins with the runs that are under way."""
    number = latest_number(connection, agent_id)
    if resumed is None:
        under_way = (run.first_number for run in activity.active_runs(connection, agent_id))
        return Cursor(number, {first: 0 for first in under_way if first <= number})
    if not max(resumed.unfinished, default=0) <= resumed.number <= number:
        raise Invalid(f"no event of {agent_id} has the id {resumed}")
    return resumed


class AgentWatcher:
    """One client's stream of an agent's events, or of one conversation's."""

    def __init__(
        self,
        backend: Backend,
        hub: Hub,
        agent_id: str,
        conversation_id: str | None,
        bandwidth: Bandwidth,
        cursor: Cursor,
    ) -> None:
        self._backend = backend
        self._hub = hub
        self._agent_id = agent_id
        self._conversation_id = conversation_id
        self._bandwidth = bandwidth
        self._cursor = cursor
        self._batches: asyncio.Queue[list[Event]] = asyncio.Queue(8)
        self._in_order = asyncio.Lock()
        self._tasks = TaskSet()
        self._following: dict[str, asyncio.Task[None]] = {}
        """The task that follows each conversation's active run."""

    async def events(self, check_key: Callable[[], Awaitable[object]]) -> AsyncGenerator[list[Event], None]:
        """Ends when what is watched is deleted, the caller's key is revoked or the store fails."""
        # Gives the client an id to resume from before anything has happened.
        yield [self._event(ping_json(None))]
        async with self._tasks:
            self._tasks.start(self._watch(check_key))
            while events := await self._batches.get():
                yield events

    async def _watch(self, check_key: Callable[[], Awaitable[object]]) -> None:
        try:
            listener = await self._hub.watch(self._agent_id)
            await self._resume_runs()
            while True:
                await self._catch_up()
                while not any(map(is_news, await listener.take(None))):
                    pass
                await check_key()
        except Exception as error:
            if not isinstance(error, SouveraineError):
                log.exception("event stream failed")
        await self._batches.put([])

    async def _resume_runs(self) -> None:
        if places := self._cursor.unfinished:
            begun = await self._backend.store.read(activity.runs_numbered, self._agent_id, [*places])
            begun = [run for run in begun if self._concerns(run.conversation_id)]
            self._cursor.unfinished = {run.first_number: places[run.first_number] for run in begun}
            for run in begun:
                await self._begin(run)

    async def _catch_up(self) -> None:
        more = True
        while more:
            news, through, more = await self._backend.store.read(self._read_news)
            for item in news:
                if isinstance(item, Run):
                    await self._begin(item)
                else:
                    await self._emit_notice(item)
            self._cursor.number = through

    def _read_news(self, connection: Connection) -> tuple[list[Run | Notice], int, bool]:
        after, through = self._cursor.number, latest_number(connection, self._agent_id)
        if self._conversation_id:
            conversations.get_conversation(connection, self._conversation_id)
        if through == after:
            return [], through, False
        runs = activity.runs_between(connection, self._agent_id, after, through, _RUNS_PER_READ)
        if more := len(runs) == _RUNS_PER_READ:
            through = runs[-1].first_number
        news: dict[int, Run | Notice] = {run.first_number: run for run in runs}
        news |= {
            notice.number: notice for notice in notices.between(connection, self._agent_id, after, through)
        }
        return [news[n] for n in sorted(news) if self._concerns(news[n].conversation_id)], through, more

    def _concerns(self, conversation_id: str) -> bool:
        return not (self._conversation_id and conversation_id) or conversation_id == self._conversation_id

    async def _emit_notice(self, notice: Notice) -> None:
        async with self._in_order:
            self._cursor.number = notice.number
            if shown := notice_json(self._agent_id, notice, self._bandwidth):
                await self._batches.put([self._event(shown)])

    async def _begin(self, run: Run) -> None:
        if earlier := self._following.pop(run.conversation_id, None):
            await earlier
        sent = await self._backend.store.read(
            history.between, run.conversation_id, run.first_number, run.first_output - 1
        )
        inputs = [shown for message in sent for shown in message_json(message)]
        self._cursor.number = max(self._cursor.number, run.first_number)
        self._cursor.unfinished.setdefault(run.first_number, 0)
        await self._emit(run, list(enumerate(inputs, 1)))
        if run.active:
            self._following = {name: task for name, task in self._following.items() if not task.done()}
            self._following[run.conversation_id] = self._tasks.start(self._follow(run, len(inputs)))
        else:
            await self._follow(run, len(inputs))

    async def _follow(self, run: Run, inputs: int) -> None:
        seen = max(0, self._cursor.unfinished[run.first_number] - inputs)
        follower = RunFollower(self._backend, run, await self._hub.listen(run.agent_id), seen=seen)
        # Minimal, since this stream takes its notices from the store.
        encoder = LettaEncoder(run.agent_id, StreamOptions(stream_tokens=True, bandwidth="minimal"), seen)
        async for batch in follower.batches(catch_up=True):
            shown = [message for frame in batch for message in encoder.encode(frame)]
            placed = [(inputs + message.pop("seq_id"), message) for message in shown]
            await self._emit(run, placed, ends=batch[-1].HasField("end"))

    async def _emit(self, run: Run, placed: Sequence[tuple[int, Json]], *, ends: bool = False) -> None:
        where = {"conversation_id": shown_conversation_id(run.agent_id, run.conversation_id)}
        unfinished, events = self._cursor.unfinished, []
        async with self._in_order:
            for place, message in placed:
                if place > unfinished[run.first_number]:
                    unfinished[run.first_number] = place
                    if ends and place == placed[-1][0]:
                        del unfinished[run.first_number]
                    events.append(self._event(message | where))
            if ends:
                unfinished.pop(run.first_number, None)
            if events:
                await self._batches.put(events)

    def _event(self, message: Json) -> Event:
        return str(self._cursor), message


def latest_number(connection: Connection, agent_id: str) -> int:
    if (number := activity.counter(connection, agent_id)) is None:
        raise NotFound(f"Agent {agent_id} not found")
    return number


def is_news(frame: Frame) -> bool:
    """Whether the store may hold a run or a notice that the watcher has not seen."""
    return frame.number <= 1 or frame.HasField("notice")
