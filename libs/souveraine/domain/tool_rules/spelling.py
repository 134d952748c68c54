"""Finds a misspelt tool name in rules, which would leave the real tool unbound."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from souveraine.domain.tool_actions import BUILT_IN_TOOLS
from souveraine.domain.tool_rules.rules import (
    Conditional,
    ConstrainChildren,
    ContinueLoop,
    ParentLastTool,
    ToolRule,
)

_WORD = re.compile(r"[^\W\d_]+|\d+")
_SHORT_WORD = 3


def misspelling(rules: Sequence[ToolRule], held: Collection[str], known: Collection[str] = ()) -> str | None:
    """Describes a name that is one slip from a `held` tool's, and is no built-in or `known` tool's.

    Any other name may be that of a tool which a client brings.
    """
    by_variant = defaultdict(list)
    for tool in held:
        for variant in _variants(tool):
            by_variant[variant].append(tool)
    real = {*held, *known, *BUILT_IN_TOOLS}
    for rule in rules:
        names = _names(rule)
        for name in sorted(names - real):
            near = {tool for variant in _variants(name) for tool in by_variant.get(variant, ())} - names
            if meant := min((tool for tool in near if not _are_siblings(name, tool)), default=None):
                return (
                    f"a {rule.type} rule names {name!r}, which is no tool; did you mean {meant}? "
                    "If it is a client's tool, register a tool of that name"
                )
    return None


def _names(rule: ToolRule) -> set[str]:
    match rule:
        case ContinueLoop():
            return set()
        case ParentLastTool() | ConstrainChildren():
            return {rule.tool_name, *rule.children}
        case Conditional():
            return {rule.tool_name, *rule.child_output_mapping.values(), rule.default_child or rule.tool_name}
    return {rule.tool_name}


def _variants(name: str) -> set[str]:
    """Two names share one if, case and punctuation aside, one letter is added, lost, changed or moved."""
    letters = "".join(_WORD.findall(name.casefold()))
    return {letters, *(letters[:index] + letters[index + 1 :] for index in range(len(letters)))}


def _are_siblings(one: str, other: str) -> bool:
    """As `step_1` and `step_2`, or `get_user` and `set_user`."""
    if re.findall(r"\d+", one) != re.findall(r"\d+", other):
        return True
    words = [_WORD.findall(name.casefold()) for name in (one, other)]
    pairs = zip(*words, strict=False)
    return any(len(a) == len(b) <= _SHORT_WORD and sorted(a) != sorted(b) for a, b in pairs)
