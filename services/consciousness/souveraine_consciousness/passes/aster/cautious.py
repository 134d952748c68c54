"""The cautious form, for a model as small as the starter.

Such a model fills any list that it is offered. So it is first asked only what kind of message was sent, and
then one narrow question if that kind calls for it. It never changes a fact or a schedule that exists.
"""

import json
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import Annotated, Literal, TypeVar, get_args

from pydantic import BaseModel, WithJsonSchema

from souveraine.domain.text import clip, one_line
from souveraine_consciousness.common.llm.asker import Asker
from souveraine_consciousness.passes.aster.answer import FactChange, Line, ReminderChange, Review

T = TypeVar("T", bound=BaseModel)
Weekday = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
Short = Annotated[Line, WithJsonSchema({"type": "string", "maxLength": 200})]

_MESSAGE_TOKENS = 400
_ANSWER_TOKENS = 150
_WEEKDAYS = get_args(Weekday)
_RULES = {"no": "", "daily": "FREQ=DAILY", "weekly": "FREQ=WEEKLY"}


class Kind(BaseModel):
    kind: Literal["question", "chat", "task", "personal", "remember", "reminder"]


class Sentence(BaseModel):
    fact: Short


class Timer(BaseModel):
    about: Short
    repeat: Literal["no", "daily", "weekly", "other"]
    day: Literal["today", "tomorrow", "other", Weekday]
    clock: Annotated[Line, WithJsonSchema({"type": "string", "maxLength": 5})]
    in_minutes: int


_ASK_KIND = """\
Say what kind of message this is. Do not answer it.
question: asks something.
chat: a greeting, thanks or a remark.
task: asks to write, explain or do something.
personal: tells a lasting fact about the writer's life.
remember: asks you to remember or note a fact.
reminder: asks to be reminded at a later time."""
_KINDS = {
    "How tall is Ben Nevis?": "question",
    "I keep two alpacas.": "personal",
    "Remind me in 40 minutes to check the kiln.": "reminder",
    "Morning!": "chat",
    "Remember that my locker is number 12.": "remember",
    "Give me a word for glum.": "task",
    "Do you remember who painted The Scream?": "question",
    "Every Monday at 9, tell me to oil the loom.": "reminder",
    "Thanks, see you tomorrow.": "chat",
    "My aunt Runa is a judge.": "personal",
    "Remind me how to spell rhythm.": "question",
    "Write a note that says I am ill.": "task",
    "Please don't forget that I can't swim.": "remember",
    "I'll be back in ten minutes.": "chat",
    "Ping me in two hours about the dough.": "reminder",
    "Send the photos to Ivo.": "task",
}
_ASK_FACT = "Write the fact in this message as one sentence about the user."
_FACTS = {
    "I keep two alpacas.": "The user keeps two alpacas.",
    "Remember that my locker is number 12.": "The user's locker is number 12.",
    "My aunt Runa is a judge.": "The user's aunt Runa is a judge.",
    "Keep your replies brief.": "The user wants brief replies.",
}
_ASK_TIMER = "Say what the reminder is about, and when it is due. `clock` has 24 hours."
_TIMERS = {
    "Remind me in 40 minutes to check the kiln.": ("check the kiln", "no", "today", "", 40),
    "Every Monday at 9, tell me to oil the loom.": ("oil the loom", "weekly", "Monday", "09:00", 0),
    "Tomorrow at 4 pm remind me to ring Ivo.": ("ring Ivo", "no", "tomorrow", "16:00", 0),
    "Remind me on 3 June to renew the lease.": ("renew the lease", "no", "other", "", 0),
    "Remind me each day at 7:30 to feed the hens.": ("feed the hens", "daily", "today", "07:30", 0),
    "Ping me in two hours about the dough.": ("the dough", "no", "today", "", 120),
}


async def review_message(
    asker: Asker, number: int, text: str, sent_at: datetime, *, may_remind: bool
) -> tuple[Review, bool]:
    """The review of one message, and whether the person asked for its fact to be remembered."""
    review, text = (
        Review(facts=[], reminders=[], promises=[], alerts=[]),
        one_line(clip(text, _MESSAGE_TOKENS)),
    )

    async def ask(shape: type[T], question: str, examples: dict[str, tuple[object, ...]]) -> T:
        # Ollama's conversion of some models splits a space from the quote after it, which confuses them.
        shown = [
            (
                f"Message: {message}",
                json.dumps(dict(zip(shape.model_fields, values, strict=True)), separators=(",", ":")),
            )
            for message, values in examples.items()
        ]
        return await replace(asker, examples=shown).structured(
            shape, question, f"Message: {text}", _ANSWER_TOKENS
        )

    kind = (await ask(Kind, _ASK_KIND, {message: (kind,) for message, kind in _KINDS.items()})).kind
    # A small model sometimes repeats an example, which is then left out.
    if kind in ("personal", "remember"):
        fact = (await ask(Sentence, _ASK_FACT, {message: (fact,) for message, fact in _FACTS.items()})).fact
        if fact and (fact not in _FACTS.values() or text in _FACTS):
            review.facts.append(FactChange(op="add", message=number, text=fact))
    elif kind == "reminder" and may_remind:
        timer = await ask(Timer, _ASK_TIMER, {**_TIMERS})
        if timer.about not in text and any(timer.about == about for about, *_ in _TIMERS.values()):
            return review, False
        if reminder := reminder_from(timer, number, sent_at):
            review.reminders.append(reminder)
        else:
            question = f'When should the reminder "{timer.about}" come?'
            review.reminders.append(ReminderChange(op="ask", message=number, about=question))
    return review, kind == "remember"


def reminder_from(timer: Timer, number: int, sent_at: datetime) -> ReminderChange | None:
    """Works out the date, which the model cannot. None unless the answer names exactly one time."""
    reminder = ReminderChange(op="add", message=number, about=timer.about)
    if timer.repeat == "other" or timer.day == "other":
        return None
    if timer.in_minutes:
        alone = (timer.repeat, timer.day, timer.clock) == ("no", "today", "")
        return reminder.model_copy(update={"in_minutes": timer.in_minutes}) if alone else None
    try:
        clock = time.fromisoformat((timer.clock or "09:00" * (timer.day != "today")).rjust(len("00:00"), "0"))
    except ValueError:
        return None
    days, step = int(timer.day == "tomorrow"), 1
    if timer.day in _WEEKDAYS:
        days, step = (_WEEKDAYS.index(timer.day) - sent_at.weekday()) % 7, 7
    at = datetime.combine(sent_at.date() + timedelta(days), clock, sent_at.tzinfo)
    at += timedelta(step * (at <= sent_at))
    return reminder.model_copy(update={"at": f"{at:%Y-%m-%d %H:%M}", "rule": _RULES[timer.repeat]})
