"""A kill switch's condition: `METRIC OPERATOR NUMBER`."""

import math
import operator
import re
from typing import NamedTuple

_COMPARISONS = {
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
_CONDITION = re.compile(r"([a-z_][a-z0-9_.]*)\s*([<>=!]=|[<>])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)")


class Trigger(NamedTuple):
    metric: str
    comparison: str
    threshold: float

    def is_met_by(self, value: float) -> bool:
        return bool(_COMPARISONS[self.comparison](value, self.threshold))


def parse_trigger(condition: str) -> Trigger:
    found = _CONDITION.fullmatch(condition.strip().lower())
    if not found or not math.isfinite(float(found[3])):
        raise ValueError(
            f"write METRIC OPERATOR NUMBER, such as `memory_gb > 22`, with one of {' '.join(_COMPARISONS)}"
        )
    return Trigger(found[1], found[2], float(found[3]))


def checked_condition(condition: str) -> str:
    parse_trigger(condition)
    return condition
