"""Everything that an agent does, from any device, as one endless stream.

The store says which runs and notices there are; a frame only prompts a look at it. Each run is then followed
as a send would follow it. So nothing depends on Redis, and a stream on which nothing happens does no work.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence

from sqlalchemy import Connection

from souveraine.errors import Invalid, NotFound, SouveraineError
from souveraine.runtime.service import Tasks
from souveraine.settings.flags import Bandwidth
from souveraine.store.background import notices
from souveraine.store.conversation import activity, conversations, history
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Frame, Notice
from souveraine_gateway.context import Gateway
from souveraine_gateway.streaming.cursor import Cursor
from souveraine_gateway.streaming.follower import FROM_STORE, Follower
from souveraine_gateway.streaming.narrator import Narrator
from souveraine_gateway.streaming.responses import event, ping_json
from souveraine_gateway.wire.common import Json
from souveraine_gateway.wire.inputs import Showing
from souveraine_gateway.wire.messages import message_json
from souveraine_gateway.wire.notices import notice_json
from souveraine_gateway.wire.runs import shown_conversation_id

log = logging.getLogger(__name__)

_RUNS_PER_LOOK = 50


def starting_point(connection: Connection, agent_id: str, resumed: Cursor | None) -> Cursor:
    """A new stream begins with the runs that are under way."""
    number = _counter(connection, agent_id)
    if resumed is None:
        under_way = (run.first_number for run in activity.active_runs(connection, agent_id))
        return Cursor(number, {first: 0 for first in under_way if first <= number})
    if not max(resumed.unfinished, default=0) <= resumed.number <= number:
        raise Invalid(f"no event of {agent_id} has the id {resumed}")
    return resumed


class Watcher:
    def __init__(
        self,
        gateway: Gateway,
        agent_id: str,
        conversation_id: str | None,
        bandwidth: Bandwidth,
        cursor: Cursor,
    ) -> None:
        self._gateway = gateway
        self._agent_id = agent_id
        self._conversation_id = conversation_id
        self._bandwidth = bandwidth
        self._cursor = cursor
        self._chunks: asyncio.Queue[bytes] = asyncio.Queue(8)
        self._in_order = asyncio.Lock()
        self._tasks = Tasks()
        self._following: dict[str, asyncio.Task[None]] = {}
        """By conversation."""

    async def events(self, check_key: Callable[[], Awaitable[object]]) -> AsyncGenerator[bytes, None]:
        """Ends when what is watched is deleted, the caller's key is revoked or the store fails."""
        # Gives the client an id to resume from before anything has happened.
        yield self._event(ping_json(None))
        async with self._tasks:
            self._tasks.start(self._watch(check_key))
            while chunk := await self._chunks.get():
                yield chunk

    async def _watch(self, check_key: Callable[[], Awaitable[object]]) -> None:
        try:
            listener = await self._gateway.hub.watch(self._agent_id)
            await self._resume_runs()
            while True:
                await self._catch_up()
                while not any(map(_is_news, await listener.take(None))):
                    pass
                await check_key()
        except Exception as error:
            if not isinstance(error, SouveraineError):
                log.exception("event stream failed")
        await self._chunks.put(b"")

    async def _resume_runs(self) -> None:
        if places := self._cursor.unfinished:
            begun = await self._gateway.store.read(activity.runs_numbered, self._agent_id, [*places])
            begun = [run for run in begun if self._concerns(run.conversation_id)]
            self._cursor.unfinished = {run.first_number: places[run.first_number] for run in begun}
            for run in begun:
                await self._begin(run)

    async def _catch_up(self) -> None:
        more = True
        while more:
            news, through, more = await self._gateway.store.read(self._look)
            for item in news:
                if isinstance(item, Run):
                    await self._begin(item)
                else:
                    await self._tell_notice(item)
            self._cursor.number = through

    def _look(self, connection: Connection) -> tuple[list[Run | Notice], int, bool]:
        after, through = self._cursor.number, _counter(connection, self._agent_id)
        if self._conversation_id:
            conversations.get_conversation(connection, self._conversation_id)
        if through == after:
            return [], through, False
        runs = activity.runs_between(connection, self._agent_id, after, through, _RUNS_PER_LOOK)
        if more := len(runs) == _RUNS_PER_LOOK:
            through = runs[-1].first_number
        news: dict[int, Run | Notice] = {run.first_number: run for run in runs}
        news |= {
            notice.number: notice for notice in notices.between(connection, self._agent_id, after, through)
        }
        return [news[n] for n in sorted(news) if self._concerns(news[n].conversation_id)], through, more

    def _concerns(self, conversation_id: str) -> bool:
        return not (self._conversation_id and conversation_id) or conversation_id == self._conversation_id

    async def _tell_notice(self, notice: Notice) -> None:
        async with self._in_order:
            self._cursor.number = notice.number
            if shown := notice_json(self._agent_id, notice, self._bandwidth):
                await self._chunks.put(self._event(shown))

    async def _begin(self, run: Run) -> None:
        if earlier := self._following.pop(run.conversation_id, None):
            await earlier
        sent = await self._gateway.store.read(
            history.between, run.conversation_id, run.first_number, run.first_output - 1
        )
        inputs = [shown for message in sent for shown in message_json(message)]
        self._cursor.number = max(self._cursor.number, run.first_number)
        self._cursor.unfinished.setdefault(run.first_number, 0)
        await self._tell(run, list(enumerate(inputs, 1)))
        if run.active:
            self._following = {name: task for name, task in self._following.items() if not task.done()}
            self._following[run.conversation_id] = self._tasks.start(self._follow(run, len(inputs)))
        else:
            await self._follow(run, len(inputs))

    async def _follow(self, run: Run, inputs: int) -> None:
        lost = self._cursor.unfinished[run.first_number] >= FROM_STORE
        follower = Follower(
            self._gateway, run, await self._gateway.hub.listen(run.agent_id), frames_lost=lost
        )
        # Minimal, since this stream takes its notices from the store.
        narrator = Narrator(run.agent_id, Showing(stream_tokens=True, bandwidth="minimal"))
        async for batch in follower.batches(catch_up=True):
            told = [message for frame in batch for message in narrator.tell(frame)]
            placed = [(inputs + message.pop("seq_id"), message) for message in told]
            await self._tell(run, placed, ends=batch[-1].HasField("end"))

    async def _tell(self, run: Run, placed: Sequence[tuple[int, Json]], *, ends: bool = False) -> None:
        where = {"conversation_id": shown_conversation_id(run.agent_id, run.conversation_id)}
        unfinished, chunk = self._cursor.unfinished, b""
        async with self._in_order:
            for place, message in placed:
                if place > unfinished[run.first_number]:
                    unfinished[run.first_number] = place
                    if ends and place == placed[-1][0]:
                        del unfinished[run.first_number]
                    chunk += self._event(message | where)
            if ends:
                unfinished.pop(run.first_number, None)
            if chunk:
                await self._chunks.put(chunk)

    def _event(self, message: Json) -> bytes:
        return f"id: {self._cursor}\n".encode() + event(message, named=False)


def _counter(connection: Connection, agent_id: str) -> int:
    if (number := activity.counters(connection, [agent_id]).get(agent_id)) is None:
        raise NotFound(f"Agent {agent_id} not found")
    return number


def _is_news(frame: Frame) -> bool:
    """Whether the store may hold a run or a notice that the watcher has not seen."""
    return frame.number <= 1 or frame.HasField("notice")
