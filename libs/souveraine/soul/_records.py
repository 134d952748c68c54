"""SOUL's records. Their JSON has SOUL's camelCase names; Python takes either spelling."""

import uuid
from datetime import UTC, datetime
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel

from souveraine.soul._scopes import checked_scope
from souveraine.soul._triggers import checked_condition, parse_trigger

_ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
_Label = Annotated[str, Field(min_length=1, max_length=256)]
Level = Literal["hard", "soft", "advisory"]


class Unverified(Exception):
    """A constitution or an audit trail is not what was signed."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _new_id() -> str:
    return str(uuid.uuid4())


class _Record(BaseModel):
    # An unknown field is refused: it is usually a misspelt one, whose rule would silently not hold.
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, extra="forbid", frozen=True
    )


class Constraint(_Record):
    id: _Label = Field(default_factory=_new_id)
    name: _Label
    description: str = Field("", max_length=4096)
    action: Annotated[Literal["allow", "deny", "require"], _ANY_CASE]
    enforcement_level: Annotated[Level, _ANY_CASE] = "hard"
    scope: Annotated[str, Field(max_length=1024), AfterValidator(checked_scope)]
    bootstrapped: bool = False
    """Whether the rule is also told to the model, in every prompt."""


class KillSwitch(_Record):
    id: _Label = Field(default_factory=_new_id)
    name: _Label
    trigger_condition: Annotated[str, Field(max_length=256), AfterValidator(checked_condition)]
    action: Annotated[Literal["halt", "pause", "alert"], _ANY_CASE]
    non_negotiable: Literal[True] = True

    @property
    def metric(self) -> str:
        return parse_trigger(self.trigger_condition).metric


_Rules = TypeVar("_Rules", tuple[Constraint, ...], tuple[KillSwitch, ...])


class Constitution(_Record):
    version: Literal["0.1"] = "0.1"
    operator_id: _Label = "operator"
    issued_at: _Label = Field(default_factory=now)
    constraints: tuple[Constraint, ...] = Field(max_length=1000)
    kill_switches: tuple[KillSwitch, ...] = Field((), max_length=100)
    signature: str = Field("", max_length=256)

    @field_validator("constraints", "kill_switches")
    @classmethod
    def _distinct(cls, rules: _Rules) -> _Rules:
        if len({rule.id for rule in rules}) < len(rules):
            raise ValueError("two of them have the same id")
        return rules


class EvaluationResult(_Record):
    allowed: bool
    """Whether the action may go ahead now. True under a soft or an advisory deny."""
    constraint_id: str | None = None
    """None when no rule decided."""
    enforcement_level: Level = "hard"
    reason: str
    evaluated_at: str = Field(default_factory=now)
    requires_approval: bool = False
    """A `require` rule applies, and nothing else stands in the way."""
    warning: str | None = None
    """What a soft deny has to say."""


class Trip(_Record):
    switch: KillSwitch
    value: float | None
    """None when the metric is missing or is not a number, which trips the switch too."""

    @property
    def reason(self) -> str:
        found = "has no value" if self.value is None else f"is {self.value:.10g}"
        switch = self.switch
        return f"Kill switch '{switch.name}' ({switch.trigger_condition}) tripped: {switch.metric} {found}"


class AuditEntry(_Record):
    id: str = Field(default_factory=_new_id)
    agent_id: str
    action: str
    evaluation: EvaluationResult
    timestamp: str
    actor: str
    """Which part of the agent acted, or who acted on it."""
    constitutions: tuple[str, ...]
    """The signatures of those in force."""
    sequence: int
    previous_hash: str
    hash: str = ""
