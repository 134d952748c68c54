"""Adds the background's notices to a run's frames: missed ones at the start, awaited ones at the end."""

import contextlib
import time
from collections.abc import AsyncIterator

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.domain.passes import PASSES
from souveraine.errors import NotFound, Unavailable
from souveraine.runtime.bus import FRAMES_PER_ATTEMPT
from souveraine.store.background import notices
from souveraine.store.conversation import activity, runs
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Frame, Notice
from souveraine_gateway.schemas.inputs import StreamOptions
from souveraine_gateway.schemas.notices import KINDS
from souveraine_gateway.streams.follower import FROM_STORE
from souveraine_gateway.streams.hub import Hub
from souveraine_gateway.streams.letta_encoder import IDS_PER_NOTICE, notice_messages

_AWAITED = 2 * FROM_STORE
"""Awaited notices are numbered from here, and the run's end after them all."""
_END = _AWAITED + FRAMES_PER_ATTEMPT
_PASS_NAMES = [one.name for one in PASSES if one.awaited]
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.25


def missed_notices(
    connection: Connection, agent_id: str, conversation_id: str, options: StreamOptions
) -> list[Notice]:
    """The notices that no stream has carried yet. Those that `options` hide are left for another."""
    kinds = KINDS[options.bandwidth] + (("synthesis",) if options.include_compaction_messages else ())
    missed = notices.missed(connection, agent_id, conversation_id, kinds)
    return [notice for notice in missed if notice_messages(agent_id, notice, options)]


async def with_notices(
    backend: Backend,
    hub: Hub,
    run: Run,
    options: StreamOptions,
    batches: AsyncIterator[list[Frame]],
    seen: int = 0,
) -> AsyncIterator[list[Frame]]:
    if options.missed:
        kept = {n.number: n for n in await backend.store.read(notices.numbered, run.agent_id, options.missed)}
        # A pruned notice keeps its place, so that a replay's `seq_id`s stay the same.
        yield [Frame(run_id=run.id, notice=kept.get(number, Notice())) for number in options.missed]
    async for batch in batches:
        carried = [f.notice for f in batch if f.HasField("notice")]
        if numbers := [notice.number for notice in carried if notice_messages(run.agent_id, notice, options)]:
            with contextlib.suppress(NotFound, Unavailable):
                await backend.store.write(notices.mark_carried, run.agent_id, numbers)
        if not (options.await_consciousness and batch[-1].HasField("end")):
            yield batch
            continue
        if batch[:-1]:
            yield batch[:-1]
        if seen <= _END and not batch[-1].end.error:
            # The reply is complete, so trouble here only ends the wait.
            with contextlib.suppress(NotFound, Unavailable):
                async for awaited in _awaited(backend, hub, run, options):
                    yield awaited
        yield [Frame(run_id=run.id, number=_END, end=batch[-1].end)]


async def _awaited(
    backend: Backend, hub: Hub, run: Run, options: StreamOptions
) -> AsyncIterator[list[Frame]]:
    """Yields the notices of the passes that follow the run, until those are done or time is up."""
    store, listener = backend.store, await hub.listen(run.agent_id)
    ended_at = (await store.read(runs.get_run, run.id)).completed_at or time.time()
    deadline = ended_at + backend.settings.server.await_consciousness_seconds

    def read_progress(connection: Connection) -> tuple[bool, list[int], list[Notice]]:
        # The passes first: if they are done, their notices are all there.
        in_time = time.time() < deadline
        at_work = in_time and activity.has_pending_passes(connection, run, _PASS_NAMES)
        missed = missed_notices(connection, run.agent_id, run.conversation_id, options) if in_time else []
        new = [notice.number for notice in missed if notice.conversation_id in ("", run.conversation_id)]
        return at_work, new, notices.awaited(connection, run.agent_id, run.id)

    sent, pause = 0, _FIRST_PAUSE_SECONDS
    while True:
        at_work, new, awaited = await store.read(read_progress)
        if new:
            await store.write(notices.mark_carried, run.agent_id, new, run.id)
            continue
        if awaited[sent:]:
            yield [
                Frame(run_id=run.id, number=_AWAITED + index * IDS_PER_NOTICE, notice=notice)
                for index, notice in enumerate(awaited[sent:], sent)
            ]
            sent = len(awaited)
        if not at_work:
            return
        await listener.take(pause)
        pause = min(pause * 1.3, _LONGEST_PAUSE_SECONDS)
