"""What happens in one conversation, for a client that stays connected. Frames only prompt a look."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.domain import chat_text
from souveraine.domain.ids import renamed_id
from souveraine.domain.schedules import NOTICE_SOURCE
from souveraine.errors import NotFound, Unavailable
from souveraine.settings.flags import Bandwidth
from souveraine.store.background import notices
from souveraine.store.conversation import activity, history, queued_messages, runs
from souveraine.store.conversation.conversations import Conversation, get_conversation
from souveraine.store.conversation.queued_messages import QueuedMessage
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine.v1.events_pb2 import Frame, Notice, Surfacing
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, Message
from souveraine_gateway.schemas.inputs import MessageInput, StreamOptions
from souveraine_gateway.streams.follower import RunFollower
from souveraine_gateway.streams.hub import Listener
from souveraine_gateway.streams.notices import missed_notices
from souveraine_gateway.streams.watcher import is_news, latest_number
from souveraine_gateway.usecases import message_queue
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.waiting_calls import WaitingCalls, read_waiting_calls

_RUNS_PER_READ = 50
_FEW_NUMBERS = 8


@dataclass(frozen=True)
class BegunRun:
    run: Run
    inputs: list[Message]

    @property
    def continues(self) -> bool:
        """Whether it goes on with a turn whose calls were answered."""
        return any(message.role == ROLE_APPROVAL for message in self.inputs)


@dataclass(frozen=True)
class News:
    """The runs and notices since the last look, and what waits now."""

    runs: list[BegunRun]
    notices: list[Notice]
    queue: list[QueuedMessage]
    waiting: WaitingCalls | None


class ConversationWatch:
    def __init__(self, context: RequestContext, conversation: Conversation, bandwidth: Bandwidth) -> None:
        self._context, self._gateway = context, context.gateway
        self._agent_id, self._conversation_id = conversation.agent_id, conversation.id
        self._options = StreamOptions(bandwidth=bandwidth)
        self._listener = Listener()
        self._number = 0
        self._elsewhere: list[str] = []
        """The runs of schedules that are under way in the agent's other conversations."""
        self._followed: str | None = None
        self._has_queue = True
        self._may_have_missed = True
        self._heard_from_start: dict[str, Listener] = {}
        """For the run that was last sent from here, a listener that is older than its first frame."""

    async def start(self) -> Run | None:
        """Begins at the present. Returns the run that is under way or has calls waiting, if any."""

        def read(connection: Connection) -> tuple[int, Run | None]:
            number = latest_number(connection, self._agent_id)
            if active := runs.active_run(connection, self._conversation_id):
                return number, active
            waiting = self._waiting(connection)
            return number, waiting.run if waiting else None

        self._listener = await self._gateway.hub.watch(self._agent_id)
        self._number, run = await self._gateway.store.read(read)
        return run

    def wake(self) -> None:
        self._listener.put(Frame())

    async def changed(self) -> None:
        """Waits until there may be news."""
        while not any(map(self._is_news, await self._listener.take(None))):
            pass

    def _is_news(self, frame: Frame) -> bool:
        if frame.number and frame.run_id == self._followed:
            return frame.HasField("notice")
        return is_news(frame) or frame.HasField("end")

    async def news(self) -> News:
        """A turn prompts several looks. Each begins with one row, which mostly shows that nothing is new."""
        store = self._gateway.store
        latest = await store.read_small(activity.quiet_counter, self._conversation_id)
        is_little = latest is not None and latest - self._number <= _FEW_NUMBERS
        if self._has_queue or self._elsewhere or not is_little:
            news, self._number, self._elsewhere, more = await store.read(self._read_news)
        elif latest != self._number:
            news, self._number, self._elsewhere, more = await store.read_small(self._read_news)
        else:
            return News([], [], [], None)
        self._has_queue = bool(news.queue)
        self._may_have_missed |= bool(news.notices)
        if more:
            self.wake()
        return news

    async def send(
        self, conversation: Conversation, message_id: str, inputs: Sequence[MessageInput], request: RunRequest
    ) -> tuple[Run | None, bool]:
        """As `send_or_queue`. It listens first, so that the run's frames need not come from JetStream."""
        listener = await self._gateway.hub.listen(self._agent_id)
        run, is_new = await message_queue.send_or_queue(
            self._context, conversation, message_id, inputs, request
        )
        if run and is_new and run.first_number > self._number:
            self._heard_from_start = {run.id: listener}
        return run, is_new

    async def turn_of(self, opening: Run) -> list[BegunRun]:
        """The run, and those that continued it up to the last look."""

        def read(connection: Connection) -> list[BegunRun]:
            found = [_begun(connection, opening)]
            while later := activity.next_run(connection, found[-1].run, self._number):
                if not (begun := _begun(connection, later)).continues:
                    break
                found.append(begun)
            return found

        return await self._gateway.store.read(read)

    async def frames(self, run: Run) -> AsyncIterator[list[Frame]]:
        """The caller is to `wake` the watch after the last of them."""
        self._followed = run.id
        early = self._heard_from_start.pop(run.id, None)
        follower = RunFollower(self._gateway, run, early or await self._gateway.hub.listen(run.agent_id))
        async for batch in follower.batches(catch_up=early is None):
            yield batch

    async def missed_notices(self) -> list[Notice]:
        """Once there are none, it takes a new notice for there to be any."""
        if not self._may_have_missed:
            return []
        store = self._gateway.store
        missed = await store.read_small(missed_notices, self._agent_id, self._conversation_id, self._options)
        self._may_have_missed = bool(missed)
        return missed

    async def mark_carried(self, carried: Sequence[Notice]) -> None:
        with suppress(NotFound, Unavailable):
            await self._gateway.store.write(
                notices.mark_carried, self._agent_id, [one.number for one in carried]
            )

    async def start_queued(self) -> None:
        await message_queue.start_next(self._gateway, self._conversation_id)
        self._gateway.hub.announce_news(self._agent_id)

    def _waiting(self, connection: Connection) -> WaitingCalls | None:
        conversation = get_conversation(connection, self._conversation_id)
        return read_waiting_calls(connection, self._gateway.settings, conversation)

    def _read_news(self, connection: Connection) -> tuple[News, int, list[str], bool]:
        # These first: whatever has ended a wait or left the queue is then among the runs.
        waiting, queue = (
            self._waiting(connection),
            queued_messages.queue_of(connection, self._conversation_id),
        )
        after, through = self._number, latest_number(connection, self._agent_id)
        begun, told = [], []
        if through > after:
            begun = activity.runs_between(connection, self._agent_id, after, through, _RUNS_PER_READ)
            through = begun[-1].first_number if len(begun) == _RUNS_PER_READ else through
            told = notices.between(connection, self._agent_id, after, through)
        told = [n for n in told if n.conversation_id == self._conversation_id or not n.HasField("synthesis")]
        own = [_begun(connection, run) for run in begun if run.conversation_id == self._conversation_id]
        scheduled = [r for r in begun if r.request.scheduled and r.conversation_id != self._conversation_id]
        for run_id in self._elsewhere:
            with suppress(NotFound):
                scheduled.append(runs.get_run(connection, run_id))
        told += filter(None, (_as_notice(connection, run) for run in scheduled if run.status == "completed"))
        elsewhere = [run.id for run in scheduled if run.active]
        return News(own, told, queue, waiting), through, elsewhere, len(begun) == _RUNS_PER_READ


def _begun(connection: Connection, run: Run) -> BegunRun:
    return BegunRun(
        run, history.between(connection, run.conversation_id, run.first_number, run.first_output - 1)
    )


def _as_notice(connection: Connection, run: Run) -> Notice | None:
    """A schedule's reply, for a client that has another conversation open."""
    if not (said := chat_text.spoken([one for one in runs.output_of(connection, run) if one.step_id])):
        return None
    return Notice(
        id=renamed_id("notice", run.id),
        created_at=run.completed_at or 0,
        conversation_id=run.conversation_id,
        surfacing=Surfacing(source=NOTICE_SOURCE, content=chat_text.joined(said), priority="high"),
    )
