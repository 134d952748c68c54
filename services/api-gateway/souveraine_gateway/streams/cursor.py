"""A client's position in an agent's events. Its text is sent as each event's id. Pure."""

import re
from dataclasses import dataclass, field

from souveraine.errors import Invalid

_TEXT = re.compile(r"[0-9]{1,15}(_[0-9]{1,15}-[0-9]{1,15}){0,2000}")


@dataclass
class Cursor:
    number: int
    """Every notice up to this number has been sent, and every run begun."""
    unfinished: dict[int, int] = field(default_factory=dict)
    """By a run's first number, the place of the last of its messages that was sent."""

    def __str__(self) -> str:
        return "_".join([str(self.number), *(f"{run}-{place}" for run, place in self.unfinished.items())])


def parse_cursor(text: str) -> Cursor:
    if not _TEXT.fullmatch(text):
        raise Invalid("`after` and Last-Event-ID must be the id of an event in this stream")
    number, *places = text.split("_")
    pairs = (place.split("-") for place in places)
    return Cursor(int(number), {int(run): int(place) for run, place in pairs})
