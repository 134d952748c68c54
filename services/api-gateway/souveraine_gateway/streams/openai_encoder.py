"""Turns a run's frames into what an OpenAI client reads. Pure."""

from collections.abc import Iterator, Sequence

from souveraine.domain.messages import text_of
from souveraine.domain.schedules import NOTICE_SOURCE
from souveraine.runtime.bus import FRAMES_PER_ATTEMPT
from souveraine.v1.events_pb2 import Frame, RunEnd
from souveraine.v1.messages_pb2 import LEFT_OUT_NOTE, ROLE_ASSISTANT, WAIT_CLIENT, Message, ToolCall
from souveraine_gateway.schemas.common import Json

_BETWEEN_STEPS = "\n\n"
_FINISH_REASONS = {"requires_approval": "tool_calls", "max_tokens_exceeded": "length", "max_steps": "length"}


class Diverged(Exception):
    """A step was redone, and does not begin with what the client has been sent of it."""


def client_calls(replies: Sequence[Message], stop_reason: str | None) -> list[ToolCall]:
    waiting = replies[-1].tool_calls if replies and stop_reason == "requires_approval" else ()
    return [call for call in waiting if call.wait == WAIT_CLIENT]


def finish_reason(end: RunEnd) -> str:
    return _FINISH_REASONS.get(end.stop_reason, "stop")


def call_json(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments or "{}"}
    return {"id": call.id, "type": "function", "function": function}


def replies_in(frames: Sequence[Frame]) -> list[Message]:
    """The run's replies. The server's notes are given as reasoning, their only place."""
    once = {frame.stored.id or frame.notice.id: frame for frame in frames}.values()
    return [
        Message(reasoning=note) if note else frame.stored
        for frame in once
        if (note := _note_in(frame)) or frame.stored.role == ROLE_ASSISTANT
    ]


def _note_in(frame: Frame) -> str:
    """What the server left out of the prompt, or the times that it has scheduled."""
    if frame.notice.surfacing.source == NOTICE_SOURCE:
        return frame.notice.surfacing.content
    return text_of(frame.stored.content) if frame.stored.left_out == LEFT_OUT_NOTE else ""


def message_json(replies: Sequence[Message], end: RunEnd) -> Json:
    """All of a run's steps as one message."""
    text = _BETWEEN_STEPS.join(filter(None, (text_of(reply.content) for reply in replies)))
    reasoning = _BETWEEN_STEPS.join(reply.reasoning for reply in replies if reply.reasoning)
    calls = [call_json(call) for call in client_calls(replies, end.stop_reason)]
    message = {"role": "assistant", "content": text or (None if calls else ""), "refusal": None}
    return message | {key: v for key, v in (("reasoning_content", reasoning), ("tool_calls", calls)) if v}


def without_dead_attempts(batch: Sequence[Frame]) -> list[Frame]:
    """Drops the deltas of attempts that are known to have been redone."""
    attempt = batch[-1].number // FRAMES_PER_ATTEMPT
    return [f for f in batch if not f.HasField("delta") or f.number // FRAMES_PER_ATTEMPT == attempt]


class OpenAIEncoder:
    """Encodes one run as deltas that add up to the text of `message_json`, or raises `Diverged`."""

    def __init__(self) -> None:
        self.replies: dict[str, Message] = {}
        self._message_id = ""
        self._text = ""
        """The text of the present attempt at the present step."""
        self._sent = ""
        """The text that the client has been sent of this step, by any attempt."""
        self._reasoned = 0
        self._begun: set[str] = set()
        self._begun_in_step: set[str] = set()

    def encode(self, frame: Frame) -> Iterator[Json]:
        if frame.HasField("delta") and frame.delta.message_id not in self.replies:
            self._turn_to(frame.delta.message_id)
            yield from self._more(frame.delta.reasoning, self._text + frame.delta.text)
        elif note := _note_in(frame):
            yield self._delta("reasoning_content", note)
        elif (reply := frame.stored).role == ROLE_ASSISTANT and reply.id not in self.replies:
            self._turn_to(reply.id)
            yield from self._more(reply.reasoning[self._reasoned :], text_of(reply.content))
            if self._text != self._sent and not reply.failed:
                raise Diverged
            self.replies[reply.id] = reply
            self._sent, self._begun_in_step = "", set()

    def _turn_to(self, message_id: str) -> None:
        if message_id != self._message_id:
            self._message_id, self._text, self._reasoned = message_id, "", 0
            self._begun_in_step.discard("reasoning_content")

    def _more(self, reasoning: str, text: str) -> Iterator[Json]:
        self._text, self._reasoned = text, self._reasoned + len(reasoning)
        if reasoning:
            yield self._delta("reasoning_content", reasoning)
        if not self._sent.startswith(text):
            if not text.startswith(self._sent):
                raise Diverged
            yield self._delta("content", text[len(self._sent) :])
            self._sent = text

    def _delta(self, key: str, text: str) -> Json:
        gap = _BETWEEN_STEPS if key in self._begun - self._begun_in_step else ""
        self._begun.add(key)
        self._begun_in_step.add(key)
        return {key: gap + text}
