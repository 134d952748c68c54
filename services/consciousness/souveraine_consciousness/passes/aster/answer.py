"""The schemas of Aster's review."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel

from souveraine.domain.credentials import mask
from souveraine.domain.text import clean, one_line, shorten
from souveraine_consciousness.common.facts.answer import FactAnswer

Priority = Literal["low", "medium", "high"]
LedgerName = Literal["assumptions", "patterns", "drift_log", "relationships", "infrastructure"]

_LONGEST_LINE = 600

Line = Annotated[str, AfterValidator(lambda text: shorten(one_line(mask(clean(text))), _LONGEST_LINE))]


class FactChange(FactAnswer):
    message: int
    file: Line = ""


class ReminderChange(BaseModel):
    op: Literal["add", "move", "cancel", "ask"]
    message: int
    number: int = 0
    about: Line = ""
    at: Line = ""
    in_minutes: float = 0
    timezone: Line = ""
    rule: Line = ""


class ForgetRequest(BaseModel):
    message: int
    numbers: list[int] = []
    phrases: list[str] = []


class Alert(BaseModel):
    text: Line
    priority: Priority


class Observation(BaseModel):
    name: LedgerName
    entry: Line


class ReducedReview(BaseModel):
    facts: list[FactChange]
    reminders: list[ReminderChange]
    promises: list[Line]
    alerts: list[Alert]


class Review(ReducedReview):
    forget: list[ForgetRequest] = []
    ledger: list[Observation] = []
    read: Line = ""
