"""Adds to a send's frames what the background has to tell: first what was missed, last what was awaited."""

import contextlib
import time
from collections.abc import AsyncIterator

from sqlalchemy import Connection

from souveraine.domain.passes import PASSES
from souveraine.errors import NotFound, Unavailable
from souveraine.runtime.bus import FRAMES_PER_ATTEMPT
from souveraine.store.background import notices
from souveraine.store.conversation import activity, runs
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Frame, Notice
from souveraine_gateway.context import Gateway
from souveraine_gateway.streaming.follower import FROM_STORE
from souveraine_gateway.streaming.narrator import IDS_PER_NOTICE, notice_messages
from souveraine_gateway.wire.inputs import Showing
from souveraine_gateway.wire.notices import KINDS

_AWAITED = 2 * FROM_STORE
"""Awaited notices are numbered from here, and the run's end after them all."""
_END = _AWAITED + FRAMES_PER_ATTEMPT
_PASS_NAMES = [one.name for one in PASSES if one.awaited]
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.25


def missed_notices(
    connection: Connection, agent_id: str, conversation_id: str, view: Showing
) -> list[Notice]:
    """Those that the view would not show are left for one that does."""
    kinds = KINDS[view.bandwidth] + (("synthesis",) if view.include_compaction_messages else ())
    missed = notices.missed(connection, agent_id, conversation_id, kinds)
    return [notice for notice in missed if notice_messages(agent_id, notice, view)]


async def with_notices(
    gateway: Gateway, run: Run, view: Showing, batches: AsyncIterator[list[Frame]], seen: int = 0
) -> AsyncIterator[list[Frame]]:
    if view.missed:
        kept = {n.number: n for n in await gateway.store.read(notices.numbered, run.agent_id, view.missed)}
        # A pruned notice keeps its place, so that a replay's `seq_id`s stay the same.
        yield [Frame(run_id=run.id, notice=kept.get(number, Notice())) for number in view.missed]
    async for batch in batches:
        told = [f.notice for f in batch if f.HasField("notice")]
        if numbers := [notice.number for notice in told if notice_messages(run.agent_id, notice, view)]:
            with contextlib.suppress(NotFound, Unavailable):
                await gateway.store.write(notices.mark_carried, run.agent_id, numbers)
        if not (view.await_consciousness and batch[-1].HasField("end")):
            yield batch
            continue
        if batch[:-1]:
            yield batch[:-1]
        if seen <= _END and not batch[-1].end.error:
            # The reply is complete, so trouble here only ends the wait.
            with contextlib.suppress(NotFound, Unavailable):
                async for awaited in _awaited(gateway, run, view):
                    yield awaited
        yield [Frame(run_id=run.id, number=_END, end=batch[-1].end)]


async def _awaited(gateway: Gateway, run: Run, view: Showing) -> AsyncIterator[list[Frame]]:
    store, listener = gateway.store, await gateway.hub.listen(run.agent_id)
    ended_at = (await store.read(runs.get_run, run.id)).completed_at or time.time()
    deadline = ended_at + gateway.settings.server.await_consciousness_seconds

    def look(connection: Connection) -> tuple[bool, list[int], list[Notice]]:
        # The passes first: if they are done, their notices are all there.
        in_time = time.time() < deadline
        at_work = in_time and activity.passes_at_work(connection, run, _PASS_NAMES)
        missed = missed_notices(connection, run.agent_id, run.conversation_id, view) if in_time else []
        new = [notice.number for notice in missed if notice.conversation_id in ("", run.conversation_id)]
        return at_work, new, notices.awaited(connection, run.agent_id, run.id)

    told, pause = 0, _FIRST_PAUSE_SECONDS
    while True:
        at_work, new, awaited = await store.read(look)
        if new:
            await store.write(notices.mark_carried, run.agent_id, new, run.id)
            continue
        if awaited[told:]:
            yield [
                Frame(run_id=run.id, number=_AWAITED + index * IDS_PER_NOTICE, notice=notice)
                for index, notice in enumerate(awaited[told:], told)
            ]
            told = len(awaited)
        if not at_work:
            return
        await listener.take(pause)
        pause = min(pause * 1.3, _LONGEST_PAUSE_SECONDS)
