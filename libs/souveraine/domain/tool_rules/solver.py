"""What the rules allow and demand at one point of an answer."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar

from souveraine.domain.messages import SEND_MESSAGE
from souveraine.domain.tool_rules.progress import Progress, Ran
from souveraine.domain.tool_rules.rules import (
    Conditional,
    ConstrainChildren,
    ContinueLoop,
    ExitLoop,
    MaxCount,
    ParentLastTool,
    RequiredBeforeExit,
    RunFirst,
    ToolRule,
)

R = TypeVar("R", bound=ToolRule)


@dataclass(frozen=True)
class NextStep:
    """What the model is to be offered."""

    tools: frozenset[str]
    demand: str = ""
    """Why it must call one of them. Empty if it may answer in words."""


@dataclass(frozen=True)
class _Narrowing:
    """The only tools that may come next."""

    tools: Collection[str]
    reason: str
    insists: bool = True


class Solver:
    def __init__(self, rules: Sequence[ToolRule], chosen: Collection[str] = ()) -> None:
        """The run must end with a call to one of the `chosen` tools, if there are any."""
        self._rules = rules
        self._chosen = chosen

    def next_step(self, progress: Progress, available: Collection[str]) -> NextStep:
        allowed = frozenset(name for name in available if not self._objection(progress, name))
        if self._chosen:
            return NextStep(allowed, f"the request asks for a call to {_either(self._chosen)}")
        if (progress.just_said or self._has_exited(progress)) and (due := self._due(progress, available)):
            # One that is not allowed yet may be reached through another.
            return NextStep(allowed & due or allowed, f"{_either(due)} must be called before the turn ends")
        narrowings = list(self._narrowings(progress))
        # After a denial the model may say so. Words also stand for `send_message`.
        if progress.just_denied or all(SEND_MESSAGE in each.tools for each in narrowings):
            return NextStep(allowed)
        return NextStep(allowed, next((each.reason for each in narrowings if each.insists), ""))

    def objections(self, progress: Progress, names: Sequence[str]) -> list[str]:
        """For each call of one reply, why it may not run, or "".

        The calls run side by side, so none may rely on another, nor follow one that decides what comes next.
        """
        found, so_far, decider = [], progress, ""
        for name in names:
            objection = self._objection(progress, name) or decider or self._broken_rule(so_far, name)
            found.append(objection)
            if not objection:
                so_far = so_far.after(Ran(name))
                if self._about(name, ExitLoop):
                    decider = f"{name} ends the turn"
                elif self._about(name, ConstrainChildren, Conditional, ParentLastTool):
                    decider = f"the result of {name} must be seen first"
        return found

    def prefilled(self, progress: Progress, name: str) -> dict[str, Any]:
        """The arguments that replace the model's in a call to this tool now."""
        if progress.ran:
            rules = self._about(progress.ran[-1].name, ConstrainChildren)
            given = [node.args for rule in rules for node in rule.child_arg_nodes or () if node.name == name]
        else:
            given = [rule.args for rule in self._about(name, RunFirst)]
        return {key: value for args in given for key, value in (args or {}).items()}

    def stop_reason(self, progress: Progress, available: Collection[str], *, sent: bool) -> str | None:
        """Why the turn is over, or None. `sent` says that the newest reply used `send_message`."""
        if self._due(progress, available):
            return None
        if self._has_exited(progress):
            return "tool_rule"
        goes_on = sent and self._about(SEND_MESSAGE, ContinueLoop, ConstrainChildren, Conditional)
        return "end_turn" if progress.just_said and not goes_on else None

    def _objection(self, progress: Progress, name: str) -> str:
        if broken := self._broken_rule(progress, name):
            return broken
        if name in self._chosen or all(self._broken_rule(progress, each) for each in self._chosen):
            return ""
        return f"the request asks for a call to {_either(self._chosen)}"

    def _broken_rule(self, progress: Progress, name: str) -> str:
        for narrowing in self._narrowings(progress):
            if name not in narrowing.tools:
                return narrowing.reason
        for limit in self._about(name, MaxCount):
            if progress.count(name) >= limit.max_count_limit:
                return f"{name} has reached its limit of {limit.max_count_limit} for one answer"
        if not progress.ran and self._about(name, RunFirst):
            return ""
        parents = {rule.tool_name for rule in self._all(ParentLastTool) if name in rule.children}
        last = progress.ran[-1] if progress.ran else None
        if parents and (last is None or last.failed or last.name not in parents):
            return f"{name} may be called only right after {_either(parents)} has succeeded"
        return ""

    def _narrowings(self, progress: Progress) -> Iterator[_Narrowing]:
        if not progress.ran:
            if first := {rule.tool_name for rule in self._all(RunFirst)}:
                yield _Narrowing(first, f"{_either(first)} must be called first")
            return
        last = progress.ran[-1]
        for rule in self._about(last.name, ConstrainChildren):
            yield _Narrowing(rule.children, f"{last.name} must be followed by {_either(rule.children)}")
        for branch in self._about(last.name, Conditional):
            mapped = (child for key, child in branch.child_output_mapping.items() if _same(key, last.output))
            if child := next(mapped, None if branch.require_output_mapping else branch.default_child):
                yield _Narrowing([child], f"this result of {last.name} must be followed by {child}")
            elif branch.require_output_mapping:
                yield _Narrowing([], f"the result of {last.name} matches nothing in child_output_mapping")
        children = {child for parent in self._about(last.name, ParentLastTool) for child in parent.children}
        if children and not last.failed:
            # The rule permits its children. To force one would force a refund after any check.
            yield _Narrowing(children, f"only {_either(children)} may follow {last.name}", insists=False)

    def _due(self, progress: Progress, available: Collection[str]) -> frozenset[str]:
        """The tools that the turn cannot end without."""
        done = {call.name for call in progress.ran} | progress.denied
        done |= {SEND_MESSAGE} if progress.said else set()
        return (
            frozenset(rule.tool_name for rule in self._all(RequiredBeforeExit)).intersection(available) - done
        )

    def _has_exited(self, progress: Progress) -> bool:
        return any(progress.count(rule.tool_name) for rule in self._all(ExitLoop))

    def _all(self, *kinds: type[R]) -> list[R]:
        return [rule for rule in self._rules if isinstance(rule, kinds)]

    def _about(self, name: str, *kinds: type[R]) -> list[R]:
        return [rule for rule in self._all(*kinds) if rule.tool_name == name]


def _either(names: Collection[str]) -> str:
    return " or ".join(sorted(names))


def _same(key: str, output: str) -> bool:
    """Keys are text in JSON, so a program's `True` arrives as `true`, and its `1.0` may meet a `1`."""
    if key == output or (key.lower() in ("true", "false") and key.lower() == output.lower()):
        return True
    with suppress(InvalidOperation):
        return Decimal(key) == Decimal(output)
    return False
