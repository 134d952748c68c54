"""One socket's view of one conversation: it turns runs into the protocol's turns.

A turn is a run, with the runs that go on after its calls were answered. Nothing here decides anything: it
remembers only what this client has been told, so another socket on another gateway can take over.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from souveraine.errors import NotFound, Unavailable
from souveraine.runtime.service import TaskSet
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.queued_messages import QueuedMessage
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine.v1.events_pb2 import Notice, RunEnd
from souveraine_gateway.api.app_server import events
from souveraine_gateway.schemas.app_server import Choices
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.inputs import MessageInput, StreamOptions
from souveraine_gateway.schemas.messages import message_json
from souveraine_gateway.streams.letta_encoder import LettaEncoder, notice_messages
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.conversation_watch import BegunRun, ConversationWatch, News
from souveraine_gateway.usecases.turns import agent_bandwidth
from souveraine_gateway.usecases.waiting_calls import Question, WaitingCalls

_SETTLING_SECONDS = 0.5
"""The SDK drops the events that come before it has finished starting a session."""
_ENDING_SECONDS = 5
_REMEMBERED = 256


@dataclass
class _Turn:
    id: str
    run: Run
    is_own: bool
    end: RunEnd | None = None
    """Of its latest run."""
    has_output: bool = False
    is_hidden: bool = False
    finished: asyncio.Event = field(default_factory=asyncio.Event)


class Runtime:
    def __init__(
        self,
        context: RequestContext,
        agent: Agent,
        conversation: Conversation,
        name: Json,
        socket_id: str,
        send: Callable[[Json], Awaitable[None]],
    ) -> None:
        self.agent = agent
        self.conversation = conversation
        self.name = name
        self.choices = Choices()
        self._socket_id = socket_id
        self._send = send
        self._only_reads = context.caller.read_only
        self._bandwidth = agent_bandwidth(context, agent)
        self._watch = ConversationWatch(context, conversation, self._bandwidth)
        self._tasks = TaskSet()
        self._in_order = asyncio.Lock()
        self._turn: _Turn | None = None
        self._due: deque[BegunRun] = deque()
        self._replays: deque[list[BegunRun]] = deque(maxlen=_REMEMBERED)
        """Earlier turns whose messages the client has sent again."""
        self._found: str | None = None
        """The run that was under way or waiting when the client came."""
        self._hidden: str | None = None
        self._adopted: str | None = None
        """Another client's run, whose calls this one decides."""
        self._queue: list[QueuedMessage] = []
        self._waiting: WaitingCalls | None = None
        self._asked: set[str] = set()
        self._answered: set[str] = set()
        """They stay among the asked, since a look at the store may be older than the answer."""
        self._told: deque[str] = deque(maxlen=_REMEMBERED)
        """The ids of the latest runs and notices that were sent."""
        self._finished: deque[str] = deque(maxlen=_REMEMBERED)
        """The ids of the latest turns whose ends were sent."""
        self._refusals: list[str] = []
        self._status = "WAITING_ON_INPUT"

    @property
    def is_working(self) -> bool:
        """Whether a turn is under way that waits for no person."""
        is_open = self._current is not None or self._in_order.locked()
        return is_open and not any(one.wants == "decision" for one in self._questions)

    async def start(self) -> None:
        if found := await self._watch.start():
            self._found = found.id
            if found.active:
                self._due.extend(await self._watch.turn_of(found))
                self._adopted = found.id if "socket" in found.request.client_data else None
                self._status = "PROCESSING_API_RESPONSE"
            else:
                self._turn = _Turn(found.id, found, False, RunEnd(stop_reason="requires_approval"))

    async def follow(self) -> None:
        """Sends the conversation's events until it is deleted."""
        async with self._tasks:
            if self._found:
                await asyncio.sleep(_SETTLING_SECONDS)
            while True:
                try:
                    await self.refresh()
                except Unavailable:
                    await asyncio.sleep(1)
                    continue
                except NotFound as error:
                    return await self.emit(events.loop_error(str(error), is_terminal=True))
                await self._watch.changed()

    async def refresh(self, *, begin: bool = True) -> None:
        """Tells the client whatever has changed. Without `begin`, runs and calls are left for later."""
        async with self._in_order:
            # Before the read, which must not be older than the end that it explains.
            between_runs = self._turn is None or self._turn.end is not None
            news = await self._watch.news()
            self._waiting = news.waiting
            self._due.extend(one for one in news.runs if one.run.id != self._found)
            await self._show_queue(news)
            await self._show_notices(news.notices)
            if between_runs:
                await self._advance(begin)

    async def sync(self, *, recover: bool, begin: bool = True) -> None:
        """Sends the snapshots. `recover` also asks for every decision that waits, whoever began the turn."""
        if recover:
            await self.refresh(begin=begin)
            self._asked = {one for one in self._asked if one.startswith("result")}
            self._adopted = self._current.id if self._current else None
        await self.refresh(begin=begin)
        async with self._in_order:
            await self.show_device()
            await self.emit(
                events.loop_status(self._status, self._current.id if self._current else None),
                events.queue_update(self._queue),
                {"type": "update_subagent_state", "subagents": []},
            )

    async def can_queue(self) -> bool:
        """Whether a message would get its turn: calls that wait must be ones that this client answers."""
        await self.refresh(begin=False)
        if not self._questions or self._waiting is None:
            return True
        run = self._waiting.run
        if run.id == self._found and "socket" in run.request.client_data:
            self._adopted = run.id
        return all(self._answers(run, question) for question in self._questions)

    async def send(
        self, message_id: str, inputs: Sequence[MessageInput], request: RunRequest
    ) -> tuple[Run | None, bool]:
        """Returns the message's run, or None if it is queued, and whether that run is new."""
        return await self._watch.send(self.conversation, message_id, inputs, request)

    async def sent(self, run: Run | None, *, is_new: bool) -> None:
        """Follows up the client's message, whose run is None while it is queued."""
        async with self._in_order:
            turn, known = self._turn, {*self._told, *(one.run.id for one in self._due)}
            if run is None and self._found:
                # The client would take the old turn's result for the answer to its message.
                self._hidden = self._found
                if turn and turn.id == self._found and not turn.has_output:
                    turn.is_hidden = True
            elif run and not is_new and run.id not in known:
                replayed = await self._watch.turn_of(run)
                ids = {one.run.id for one in replayed}
                self._told.append(run.id)
                self._adopted = replayed[-1].run.id
                if not (turn and turn.run.id in ids):
                    self._due = deque(one for one in self._due if one.run.id not in ids)
                    self._replays.append(replayed)
        await self.refresh()

    async def show_end(self, cancelled: Sequence[str]) -> None:
        """Returns once the client has been sent the end of these runs' turn, or that has taken too long."""
        await self.refresh()
        if (turn := self._turn) and turn.run.id in cancelled:
            with suppress(TimeoutError):
                await asyncio.wait_for(turn.finished.wait(), _ENDING_SECONDS)

    async def refuse(self, reason: str, *, ends_turn: bool) -> None:
        """A client's turns end in order, so the refusal of a later one waits for the one before it."""
        turn = self._turn
        if ends_turn and turn and not turn.is_hidden and (turn.end is None or turn.is_own):
            self._refusals.append(reason)
            ends_turn = False
        await self.emit(events.loop_error(reason, is_terminal=ends_turn))

    def has_finished(self, run: Run) -> bool:
        return run.id in self._finished

    def has_asked(self, question_id: object) -> bool:
        return isinstance(question_id, str) and question_id in self._asked

    def answered(self, question_id: str) -> None:
        self._answered.add(question_id)

    async def show_device(self) -> None:
        busy = self._current is not None
        await self.emit(events.device_status(self._socket_id, self.choices, self._questions, busy=busy))

    async def emit(self, *shown: Json) -> None:
        for event in shown:
            await self._send(event | {"runtime": self.name})

    @property
    def _current(self) -> Run | None:
        return self._due[-1].run if self._due else self._turn.run if self._turn else None

    @property
    def _questions(self) -> list[Question]:
        return self._waiting.questions if self._waiting else []

    def _is_own(self, run: Run) -> bool:
        return bool(run.request.client_data.get("socket") == self._socket_id)

    def _answers(self, run: Run, question: Question) -> bool:
        """A client that only watches is asked nothing, since an SDK would answer by itself."""
        if self._only_reads:
            return False
        is_ours = self._is_own(run) or run.id == self._adopted
        if question.wants == "decision":
            return is_ours
        was_left = run.id == self._found and "socket" in run.request.client_data
        return (is_ours or was_left) and any(tool.name == question.call.name for tool in self.choices.tools)

    async def _show_queue(self, news: News) -> None:
        removed = [events.dequeued(one.run) for one in news.runs if not one.continues]
        started = {one["client_message_id"] for one in removed}
        queue = [one for one in news.queue if one.id not in started or one.refusal]
        before, self._queue = self._queue, queue
        left = started | {one.id for one in queue}
        removed += [events.cancelled(one.id) for one in before if one.id not in left]
        if removed or queue != before:
            await self.emit(events.queue_update(queue, removed))
        for one in queue:
            if one.refusal and one not in before and one.request["client_data"]["socket"] == self._socket_id:
                await self.refuse(one.refusal, ends_turn=True)

    async def _show_notices(self, new: Sequence[Notice]) -> None:
        """A notice counts as delivered only in the client's own turn, when it is sure to be reading."""
        is_reading = (self._turn and self._turn.is_own) or any(self._is_own(one.run) for one in self._due)
        missed = await self._watch.missed_notices() if is_reading else []
        options = StreamOptions(bandwidth=self._bandwidth)
        for notice in (*missed, *new):
            if notice.id not in self._told:
                self._told.append(notice.id)
                await self.emit(*events.deltas(notice_messages(self.conversation.agent_id, notice, options)))
        if missed:
            await self._watch.mark_carried(missed)

    async def _advance(self, begin: bool) -> None:
        turn, goes_on = self._turn, bool(self._due and self._due[0].continues)
        if turn and turn.end and not goes_on:
            if self._waiting and self._waiting.run.id == turn.run.id and not self._due:
                return await self._ask(self._waiting, begin)
            await self._finish(turn, turn.end)
        if self._replays and not self._turn:
            self._due.extendleft(reversed(self._replays.popleft()))
        if self._due:
            if begin:
                await self._begin(self._due.popleft())
        elif any(not one.refusal for one in self._queue):
            await self._watch.start_queued()
        return None

    async def _begin(self, begun: BegunRun) -> None:
        run = begun.run
        await self._withdraw_calls()
        self._told.append(run.id)
        if turn := self._turn:
            turn.run, turn.end = run, None
        else:
            turn = self._turn = _Turn(run.id, run, self._is_own(run), is_hidden=run.id == self._hidden)
        if not (begun.continues or turn.is_hidden):
            await self.emit(*events.deltas([shown for one in begun.inputs for shown in message_json(one)]))
        await self._show_status("WAITING_FOR_API_RESPONSE")
        await self.show_device()
        self._tasks.start(self._stream(turn))

    async def _stream(self, turn: _Turn) -> None:
        # Minimal, since notices come from the store.
        encoder = LettaEncoder(turn.run.agent_id, StreamOptions(stream_tokens=True, bandwidth="minimal"))
        end = RunEnd(stop_reason="error", error="the server lost track of this turn; list the messages")
        try:
            async for batch in self._watch.frames(turn.run):
                shown = [message for frame in batch for message in encoder.encode(frame)]
                if shown and not turn.is_hidden:
                    turn.has_output = True
                    await self._show_status("PROCESSING_API_RESPONSE")
                    await self.emit(*events.deltas(shown))
                if batch[-1].HasField("end"):
                    end = batch[-1].end
        finally:
            turn.end = end
            self._watch.wake()

    async def _ask(self, waiting: WaitingCalls, begin: bool) -> None:
        new = [
            one for one in waiting.questions if one.id not in self._asked and self._answers(waiting.run, one)
        ]
        if not begin:
            # A result would begin a run, which a client that has just come could take for its own.
            new = [one for one in new if one.wants == "decision"]
            self._watch.wake()
        decides = any(one.wants == "decision" for one in waiting.questions)
        # Without restrictions the SDK approves by itself, but would end its turn at this status.
        is_shown = decides and self.choices.mode != "unrestricted"
        if (
            await self._show_status("WAITING_ON_APPROVAL" if is_shown else "EXECUTING_CLIENT_SIDE_TOOL")
            or new
        ):
            await self.show_device()
        self._asked.update(one.id for one in new)
        await self.emit(*(events.request_for(one, self.name) for one in new))

    async def _withdraw_calls(self) -> None:
        asked, self._asked, self._answered = self._asked - self._answered, set(), set()
        await self.emit(*(events.call_withdrawn(one) for one in asked if one.startswith("result")))

    async def _finish(self, turn: _Turn, end: RunEnd) -> None:
        await self._withdraw_calls()
        # Calls that neither wait nor were answered have been cancelled, or have expired.
        stop_reason = "cancelled" if end.stop_reason == "requires_approval" else end.stop_reason
        self._turn, self._status = None, "WAITING_ON_INPUT"
        if turn.is_hidden:
            # The client has seen none of it, and may ask for it by sending its message again.
            self._hidden = None
            if turn.id in self._told:
                self._told.remove(turn.id)
        else:
            self._finished.append(turn.id)
            await self.show_device()
            if stop_reason != end.stop_reason:
                # The SDK would take the status below for a success, unless a reason has come first.
                stop = {"message_type": "stop_reason", "stop_reason": stop_reason, "run_id": turn.run.id}
                await self.emit(*events.deltas([stop]))
            await self.emit(
                events.loop_status(self._status, None),
                events.turn_finished(turn.id, turn.run.id, stop_reason, end.error),
            )
        refusals, self._refusals = self._refusals, []
        await self.emit(*(events.loop_error(reason, is_terminal=True) for reason in refusals))
        turn.finished.set()

    async def _show_status(self, status: str) -> bool:
        """Returns whether it is new."""
        is_new, self._status = status != self._status, status
        if is_new and self._turn:
            # The SDK would count a hidden run as part of its own turn, and drop it when it is asked for.
            await self.emit(events.loop_status(status, None if self._turn.is_hidden else self._turn.run.id))
        return is_new
