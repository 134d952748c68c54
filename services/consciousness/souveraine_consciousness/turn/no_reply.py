"""An unprompted turn may answer `NO_REPLY`. The model sees that word in its history, and no client does."""

import re
from collections.abc import Sequence

from souveraine.domain.messages import text_of
from souveraine.domain.schedules import NO_REPLY
from souveraine.store.conversation.runs import Run
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_USER, Message

_HINT = f"If there is nothing to tell the user, answer exactly {NO_REPLY}."
_REMINDER_HINT = (
    f"The user asked for this reminder, so tell them. If you answer {NO_REPLY}, they get its text."
)
_DECORATION = re.compile(r"[\s*`\"'.!_\\\[\]]")


def hint(run: Run) -> str:
    if not run.request.speaks_unasked:
        return ""
    return _REMINDER_HINT if run.request.reminder else _HINT


def is_allowed(run: Run, context: Sequence[Message]) -> bool:
    """Also in a run that goes on with a scheduled turn after an approval."""
    opening = next((m for m in reversed(context) if m.role in (ROLE_USER, ROLE_SYSTEM)), Message())
    return run.request.speaks_unasked or opening.aside.startswith((_HINT, _REMINDER_HINT))


def may_become(text: str) -> bool:
    return _bare(NO_REPLY).startswith(_bare(text))


def hide(reply: Message) -> bool:
    """Takes out each line that is the word, in any spelling. Returns whether there was one."""
    lines = text_of(reply.content).splitlines()
    if len(kept := [line for line in lines if _bare(line) != _bare(NO_REPLY)]) == len(lines):
        return False
    del reply.content[:]
    if rest := "\n".join(kept).strip():
        reply.content.add(text=rest)
    else:
        reply.shortened = NO_REPLY
    return True


def settle(reply: Message, reminder: str | None, earlier: Sequence[Message]) -> None:
    """Hides the word in a turn's last reply. A reminder that would go unsaid ends that reply."""
    declined = hide(reply)
    said = (text_of(m.content).strip() for m in (*earlier, reply) if m.role == ROLE_ASSISTANT)
    if reminder and (declined or not any(said)):
        text = f"{text_of(reply.content)}\n\n{reminder}".lstrip()
        reply.ClearField("shortened")
        del reply.content[:]
        reply.content.add(text=text)


def _bare(text: str) -> str:
    return _DECORATION.sub("", text).upper()
