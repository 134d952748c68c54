"""`Policy`: decides on actions and kill switches by verified constitutions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from souveraine.soul._records import Constitution, Constraint, EvaluationResult, Trip
from souveraine.soul._scopes import fold, granted_by, normalise, restricted_by
from souveraine.soul._triggers import parse_trigger


class _Strictness(IntEnum):
    ALLOWED = 0
    ADVISORY = 1
    SOFT = 2
    REQUIRED = 3
    UNLISTED = 4
    HARD = 5


_WORDS = {
    _Strictness.ALLOWED: "Allowed by",
    _Strictness.ADVISORY: "Advised against by",
    _Strictness.SOFT: "Warned against by",
    _Strictness.REQUIRED: "Needs a person's approval by",
    _Strictness.HARD: "Denied by",
}
_Finding = tuple[_Strictness, Constraint | None]


class Layer:
    """One constitution, made ready for matching."""

    def __init__(self, constitution: Constitution) -> None:
        self.constitution = constitution
        rules = constitution.constraints
        self._grants = [(granted_by(rule.scope), rule) for rule in rules if rule.action == "allow"]
        self._limits = [(restricted_by(rule.scope), rule) for rule in rules if rule.action != "allow"]

    def findings(self, action: str, folded: str) -> list[_Finding]:
        grant = next((rule for reach, rule in self._grants if reach.covers(action)), None)
        limits = [(_strictness(rule), rule) for reach, rule in self._limits if reach.covers(folded)]
        return [(_Strictness.ALLOWED if grant else _Strictness.UNLISTED, grant), *limits]


def _strictness(rule: Constraint) -> _Strictness:
    return _Strictness.REQUIRED if rule.action == "require" else _Strictness[rule.enforcement_level.upper()]


def _reason(strictness: _Strictness, rule: Constraint) -> str:
    about = f": {rule.description}" if rule.description and strictness != _Strictness.ALLOWED else ""
    return f"{_WORDS[strictness]} constraint '{rule.name}'{about}"


@dataclass(frozen=True)
class Policy:
    """One or more verified constitutions. Get one from `verify` or `merge`."""

    _layers: tuple[Layer, ...]

    @property
    def constitutions(self) -> tuple[Constitution, ...]:
        return tuple(layer.constitution for layer in self._layers)

    def evaluate(self, action: str) -> EvaluationResult:
        """Each constitution must allow the action, and the strictest rule that matches decides."""
        if (normal := normalise(action)) is None:
            return EvaluationResult(allowed=False, reason="Denied: the path leads out of its root")
        folded = fold(normal)
        findings = [finding for layer in self._layers for finding in layer.findings(normal, folded)]
        strictness, rule = max(findings, key=lambda finding: finding[0])
        if rule is None:
            return EvaluationResult(allowed=False, reason="Denied by default: no constraint allows it")
        warnings = (_reason(level, soft) for level, soft in findings if soft and level == _Strictness.SOFT)
        return EvaluationResult(
            allowed=strictness < _Strictness.REQUIRED,
            constraint_id=rule.id,
            enforcement_level=rule.enforcement_level,
            reason=_reason(strictness, rule),
            requires_approval=strictness == _Strictness.REQUIRED,
            warning=None if strictness == _Strictness.HARD else "; ".join(warnings) or None,
        )

    def check_kill_switches(self, metrics: Mapping[str, float]) -> list[Trip]:
        """Every switch that is tripped: halts, then pauses, then alerts."""
        trips = []
        for switch in (switch for one in self.constitutions for switch in one.kill_switches):
            trigger = parse_trigger(switch.trigger_condition)
            value = metrics.get(trigger.metric)
            if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
                trips.append(Trip(switch=switch, value=None))
            elif trigger.is_met_by(value):
                trips.append(Trip(switch=switch, value=value))
        return sorted(trips, key=lambda trip: ("halt", "pause", "alert").index(trip.switch.action))


def merge(first: Policy, *others: Policy) -> Policy:
    """Combines policies. The result allows only what all of them allow, and has all their kill switches."""
    return Policy(tuple(layer for policy in (first, *others) for layer in policy._layers))
