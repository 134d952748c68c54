"""The schema of an operation on facts in a model's answer, and the stored step that it becomes."""

from typing import Literal

from pydantic import BaseModel

from souveraine.domain.credentials import mask
from souveraine.domain.facts.lines import SUGGESTIONS, Importance, bare_text
from souveraine.domain.facts.operations import Operation
from souveraine.domain.text import clean, shorten
from souveraine.errors import Invalid
from souveraine_consciousness.common.facts.listing import Listing

State = Literal["waiting", "begun", "done", "needless", "refused", "failed"]
"""Asking the model again may mend what `failed`, but not what was `refused`."""

_QUOTED_CHARACTERS = 200


class FactAnswer(BaseModel):
    op: Literal["add", "replace", "retire", "merge", "rate"]
    message: int = 0
    numbers: list[int] = []
    text: str = ""
    importance: Importance = "normal"


class FactStep(BaseModel):
    """An operation and its progress. Store it before `apply_steps`, so that it survives a crash."""

    operation: Operation
    state: State = "waiting"
    outcome: str = ""
    """What was done, or why not."""

    def fail(self, reason: object, state: State = "failed") -> None:
        text = shorten(self.operation.text, _QUOTED_CHARACTERS)
        what = f'save "{text}"' if text else f"{self.operation.kind} a fact"
        self.state, self.outcome = state, f"Could not {what}: {reason}"


def step_for(
    answer: FactAnswer,
    listing: Listing,
    *,
    stated_at: float,
    source: str = "",
    from_history: bool = False,
    path: str = "",
    rated: bool = True,
) -> FactStep:
    """Turns the answer's numbers into ids and masks credentials. The step has failed if a number is wrong.

    The caller looks up `answer.message`, and gives that message's time and id as `stated_at` and `source`.
    """
    operation = Operation(
        kind=answer.op,
        text="" if answer.op in ("retire", "rate") else bare_text(mask(clean(answer.text))),
        importance=answer.importance if rated and path != SUGGESTIONS else None,
        stated_at=stated_at,
        source=source,
        from_history=from_history,
        path=path if answer.op == "add" else "",
    )
    step = FactStep(operation=operation)
    try:
        if answer.op != "add":
            step.operation.targets = [fact.id for fact in listing.numbered(answer.numbers)]
    except Invalid as error:
        step.fail(error)
    return step
