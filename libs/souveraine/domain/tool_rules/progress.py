"""How far the answer to a message has come. It is read from the stored steps, so it outlives any worker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from souveraine.domain.messages import SEND_MESSAGE, text_of
from souveraine.v1.messages_pb2 import (
    LEFT_OUT_NOTE,
    NOT_RUN_DENIED,
    ROLE_ASSISTANT,
    ROLE_SYSTEM,
    ROLE_TOOL,
    ROLE_USER,
    Message,
)


@dataclass(frozen=True)
class Ran:
    """A call that has run."""

    name: str
    output: str = ""
    failed: bool = False


@dataclass(frozen=True)
class Progress:
    ran: tuple[Ran, ...] = ()
    denied: frozenset[str] = frozenset()
    """The tools of which a person or the constitution has denied a call."""
    just_denied: bool = False
    """Whether a call has been denied since the last one that ran."""
    said: bool = False
    """Whether any reply has been meant as the answer."""
    just_said: bool = False
    """Whether the newest one was."""

    def count(self, name: str) -> int:
        return sum(call.name == name for call in self.ran)

    def after(self, call: Ran) -> "Progress":
        return replace(self, ran=(*self.ran, call), just_denied=False)


def progress_of(messages: Sequence[Message]) -> Progress:
    """Each message from the user begins anew. Calls count in the order in which the model made them."""
    results = {(m.step_id, m.tool_call_id): m for m in messages if m.role == ROLE_TOOL}
    progress = Progress()
    for message in messages:
        if message.role in (ROLE_USER, ROLE_SYSTEM) and message.left_out != LEFT_OUT_NOTE:
            progress = Progress()
        # A schedule's own text has the assistant's role too, but belongs to no step.
        elif message.role == ROLE_ASSISTANT and message.step_id and not message.failed:
            answered = [(call.name, results.get((message.step_id, call.id))) for call in message.tool_calls]
            for position in message.sent_at:
                answered.insert(position, (SEND_MESSAGE, Message()))
            for name, result in answered:
                progress = progress if result is None else _with_result(progress, name, result)
            says = bool(message.sent_at) or not message.tool_calls
            progress = replace(progress, said=progress.said or says, just_said=says)
    return progress


def _with_result(progress: Progress, name: str, result: Message) -> Progress:
    if result.not_run == NOT_RUN_DENIED:
        return replace(progress, denied=progress.denied | {name}, just_denied=True)
    if result.not_run:
        return progress
    # The constitution's warnings follow the tool's own words.
    output = text_of(result.content).partition("\nWarning: ")[0]
    return progress.after(Ran(name, output.strip(), result.failed))
