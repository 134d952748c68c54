"""Rules that match no action on this server: refusing new ones, and listing the stored ones."""

from collections.abc import Collection
from dataclasses import dataclass

from souveraine.core.policy.scope_validation import ScopeProblem, closest, find_scope_problem
from souveraine.domain.tool_actions import BUILT_IN_TOOLS
from souveraine.errors import Invalid
from souveraine.soul import Constitution, Constraint
from souveraine.soul._scopes import fold, granted_by, restricted_by

_MOST_NAMED = 10


@dataclass(frozen=True)
class UnboundRule:
    rule: Constraint
    fault: ScopeProblem


def check_scopes(new: Constitution, old: Constitution | None) -> None:
    """Refuses new rules that match nothing. A stored one may stay, or it would block every other change."""
    stored = {(rule.action, rule.scope) for rule in old.constraints} if old else set()
    problems = [
        f"constraints.{index}.scope: {rule.scope!r} would bind nothing: {fault}."
        for index, rule in enumerate(new.constraints)
        if (rule.action, rule.scope) not in stored and (fault := _fault(rule))
    ]
    if problems:
        raise Invalid(
            " ".join(problems[:_MOST_NAMED])
            + " To keep scopes that are meant for another system, save with `?foreign=true` or `--foreign`."
        )


def unbound_rules(constitution: Constitution, tool_names: Collection[str]) -> list[UnboundRule]:
    """The rules that match nothing, including those on a tool that the user does not have yet."""
    names = {*tool_names, *BUILT_IN_TOOLS}
    faults = ((rule, _fault(rule) or _missing_tool(rule, names)) for rule in constitution.constraints)
    return [UnboundRule(rule, fault) for rule, fault in faults if fault]


def _fault(rule: Constraint) -> ScopeProblem | None:
    return find_scope_problem(rule.scope, grants=rule.action == "allow")


def _missing_tool(rule: Constraint, names: Collection[str]) -> ScopeProblem | None:
    verb, _, written = rule.scope.partition(":")
    if verb.lower() != "tool":
        return None
    grants = rule.action == "allow"
    reach = granted_by(rule.scope) if grants else restricted_by(rule.scope)
    if any(reach.covers(f"tool:{name if grants else fold(name)}") for name in names):
        return None
    meant = closest(written, names)
    return ScopeProblem("no tool has that name yet", meant and f"tool:{meant}")
