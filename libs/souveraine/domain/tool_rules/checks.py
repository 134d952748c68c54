"""Refuses tool rules that are malformed, or that contradict each other or their tools."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from souveraine.domain.json_schema import check_schema, schema_violation
from souveraine.domain.tool_rules.rules import (
    Conditional,
    ConstrainChildren,
    MaxCount,
    ParentLastTool,
    RunFirst,
    ToolRule,
)
from souveraine.errors import Invalid, describe_problems

MAX_RULES = 512
MAX_CHARACTERS = 200_000
_RULES = TypeAdapter(list[ToolRule])


def parse_rules(given: Any) -> list[ToolRule]:
    """Raises `Invalid`, naming the cause. A rule may name any tool, since a client can bring its own."""
    if isinstance(given, list) and (len(given) > MAX_RULES or len(json.dumps(given)) > MAX_CHARACTERS):
        raise Invalid(
            f"tool_rules: an agent has at most {MAX_RULES}, of {MAX_CHARACTERS:,} characters as JSON"
        )
    for index, rule in enumerate(given if isinstance(given, list) else ()):
        if isinstance(rule, dict) and "type" not in rule:
            raise Invalid(f"tool_rules: {index}: a rule needs a type, such as exit_loop")
    try:
        rules = _RULES.validate_python(given)
    except ValidationError as error:
        raise Invalid(f"tool_rules: {describe_problems(error.errors())}") from None
    if problem := next(_contradictions(rules), None):
        raise Invalid(f"tool_rules: {problem}")
    return rules


def parse_requested_rules(given: Any) -> list[ToolRule]:
    """Also refuses a field that its rule does not have. An agent file may hold such fields."""
    rules = parse_rules(given)
    for index, (written, rule) in enumerate(zip(given, rules, strict=True)):
        _check_fields(str(index), written, rule)
        if isinstance(rule, ConstrainChildren) and rule.child_arg_nodes:
            for node in zip(written["child_arg_nodes"], rule.child_arg_nodes, strict=True):
                _check_fields(f"{index}.child_arg_nodes", *node)
    return rules


def _check_fields(place: str, written: Mapping[str, Any], read: BaseModel) -> None:
    known = type(read).model_fields
    for name, value in written.items():
        # Letta's SDKs have `prompt_template`, which Letta ignores too.
        if value is not None and name not in (*known, "prompt_template"):
            raise Invalid(f"tool_rules: {place}: there is no field {name[:64]}; there are {', '.join(known)}")


def check_arguments(rules: Sequence[ToolRule], parameters: Mapping[str, dict[str, Any]]) -> None:
    """Raises `Invalid` if prefilled arguments do not fit the `parameters` of a tool, by name."""
    for _, name, args in _prefills(rules):
        if (schema := parameters.get(name)) is None:
            continue
        known = schema.get("properties") or {}
        if unknown := sorted(args.keys() - set(known)):
            raise Invalid(f"tool_rules: {name} has no parameter {unknown[0]}")
        partial = {"properties": known, "$defs": schema.get("$defs", {})}
        try:
            check_schema(partial)
        except Invalid:
            continue  # The tool will judge its arguments by itself.
        if violation := schema_violation(args, partial):
            raise Invalid(f"tool_rules: the args for {name} do not fit its parameters: {violation}")


def _prefills(rules: Sequence[ToolRule]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The tool before, or "" at the start; the tool; its arguments."""
    for rule in rules:
        if isinstance(rule, RunFirst) and rule.args:
            yield "", rule.tool_name, rule.args
        elif isinstance(rule, ConstrainChildren):
            yield from ((rule.tool_name, n.name, n.args) for n in rule.child_arg_nodes or () if n.args)


def _contradictions(rules: Sequence[ToolRule]) -> Iterator[str]:
    named: dict[str, set[str]] = defaultdict(set)
    parents: dict[str, set[str]] = defaultdict(set)
    for rule in rules:
        named[rule.type].add(rule.tool_name)
        for child in rule.children if isinstance(rule, ParentLastTool) else ():
            parents[child].add(rule.tool_name)
    for other in ("continue_loop", "constrain_child_tools", "conditional", "parent_last_tool"):
        # After an exit, only what is required before it can follow.
        if other == "continue_loop" or not named["required_before_exit"]:
            for name in sorted(named["exit_loop"] & named[other]):
                yield f"{name} has exit_loop, which ends the turn, and {other}, which goes on with it"
    barred = {rule.tool_name for rule in rules if isinstance(rule, MaxCount) and not rule.max_count_limit}
    for needed in ("run_first", "required_before_exit"):
        for name in sorted(barred & named[needed]):
            yield f"{name} has {needed}, but its max_count_limit is 0"
    for name in sorted(parents.keys() - _reachable(parents, named["run_first"])):
        yield f"{name} can never be called: its parent_last_tool rules form a circle"
    yield from _dead_ends(rules, parents, barred)
    yield from _double_meanings(rules)


def _double_meanings(rules: Sequence[ToolRule]) -> Iterator[str]:
    branches: dict[tuple[str, str], str] = {}
    for rule in rules:
        for output, child in rule.child_output_mapping.items() if isinstance(rule, Conditional) else ():
            if branches.setdefault((rule.tool_name, output), child) != child:
                yield f"two conditional rules map the result {output!r} of {rule.tool_name} differently"
    values: dict[tuple[str, str, str], Any] = {}
    for before, name, args in _prefills(rules):
        for key, value in args.items():
            if values.setdefault((before, name, key), value) != value:
                yield f"two rules give {name} different values for {key}"


def _reachable(parents: Mapping[str, set[str]], first: set[str]) -> set[str]:
    reached = first | {parent for some in parents.values() for parent in some if parent not in parents}
    while more := {child for child, some in parents.items() if child not in reached and some & reached}:
        reached |= more
    return reached


def _dead_ends(rules: Sequence[ToolRule], parents: Mapping[str, set[str]], barred: set[str]) -> Iterator[str]:
    """Rules that demand a next tool which other rules forbid."""
    permitted: dict[str, set[str]] = defaultdict(set)
    for child, some in parents.items():
        for parent in some:
            permitted[parent].add(child)

    def possible(before: str, names: set[str]) -> set[str]:
        names = {name for name in names - barred if before in parents.get(name, [before])}
        return names & permitted.get(before, names)

    for rule in rules:
        if isinstance(rule, ConstrainChildren):
            permitted[rule.tool_name] = possible(rule.tool_name, set(rule.children))
            if not permitted[rule.tool_name]:
                children = " or ".join(rule.children)
                yield f"{rule.tool_name} must be followed by {children}, which other rules forbid there"
    for rule in rules:
        if isinstance(rule, Conditional):
            wanted = {*rule.child_output_mapping.values(), *filter(None, [rule.default_child])}
            for child in sorted(wanted - possible(rule.tool_name, wanted)):
                yield f"{rule.tool_name} may have to be followed by {child}, which other rules forbid there"
