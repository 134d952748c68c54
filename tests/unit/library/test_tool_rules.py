"""The solver against a plain reading of the rules, for any rules and any model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from souveraine.domain.messages import new_message, tool_result
from souveraine.domain.tool_rules.checks import parse_rules
from souveraine.domain.tool_rules.progress import Progress, Ran, progress_of
from souveraine.domain.tool_rules.rules import ToolRule
from souveraine.domain.tool_rules.solver import Solver
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import (
    NOT_RUN_DENIED,
    NOT_RUN_FAULTY,
    ROLE_ASSISTANT,
    ROLE_USER,
    Message,
)
from tests.support.tool_rules import rule

NAMES = "abcd"
name = st.sampled_from(NAMES)
children = st.lists(name, min_size=1, max_size=3)
plain = st.sampled_from(["run_first", "exit_loop", "continue_loop", "required_before_exit"])
any_rules = st.lists(
    st.builds(rule, plain, name)
    | st.builds(rule, st.sampled_from(["constrain_child_tools", "parent_last_tool"]), name, children=children)
    | st.builds(rule, st.just("max_count_per_step"), name, max_count_limit=st.integers(0, 2))
    | st.builds(
        rule,
        st.just("conditional"),
        name,
        child_output_mapping=st.fixed_dictionaries({"yes": name}),
        default_child=st.none() | name,
        require_output_mapping=st.booleans(),
    ),
    max_size=4,
)
outcome = st.sampled_from(["yes", "no", "failed", "denied"])
any_replies = st.lists(st.lists(st.tuples(name, outcome), min_size=1, max_size=3), max_size=6)


def solver_for(rules):
    return Solver(TypeAdapter(list[ToolRule]).validate_python(rules))


def play(solver, replies):
    """The stored messages, and the calls that ran. Results are stored in reverse, as a race may have it."""
    stored, ran = [new_message(ROLE_USER, "Go")], []
    for number, calls in enumerate(replies):
        reply, results = Message(role=ROLE_ASSISTANT, step_id=f"step-{number}"), []
        objections = solver.objections(progress_of(stored), [name for name, _ in calls])
        for (name, how), objection in zip(calls, objections, strict=True):
            call = reply.tool_calls.add(id=str(len(reply.tool_calls)), name=name)
            not_run = NOT_RUN_FAULTY if objection else NOT_RUN_DENIED if how == "denied" else 0
            results.append(tool_result(reply, call, how, failed=how == "failed", not_run=not_run))
            ran += [] if not_run else [Ran(name, how, how == "failed")]
        stored += [reply, *reversed(results)]
    return stored, ran


def is_legal(rules, before, name):
    def of(kind):
        return [each for each in rules if each["type"] == kind]

    last = before[-1] if before else Ran("")
    first = [] if before else [each["tool_name"] for each in of("run_first")]
    parents = [each["tool_name"] for each in of("parent_last_tool") if name in each["children"]]
    wanted = [each["children"] for each in of("constrain_child_tools") if each["tool_name"] == last.name]
    for each in (each for each in of("conditional") if each["tool_name"] == last.name):
        if child := each["child_output_mapping"].get(last.output):
            wanted.append([child])
        elif each["require_output_mapping"] or each["default_child"]:
            wanted.append([] if each["require_output_mapping"] else [each["default_child"]])
    limits = [each["max_count_limit"] for each in of("max_count_per_step") if each["tool_name"] == name]
    return (
        (name in first if first else not parents or (last.name in parents and not last.failed))
        and all(name in names for names in wanted)
        and all([call.name for call in before].count(name) < limit for limit in limits)
    )


@given(any_rules, any_replies)
def test_whatever_the_model_does_each_call_that_runs_is_legal_after_those_before_it(rules, replies):
    stored, ran = play(solver_for(rules), replies)
    assert all(is_legal(rules, ran[:index], call.name) for index, call in enumerate(ran))
    assert list(progress_of(stored).ran) == ran
    assert progress_of([*stored, new_message(ROLE_USER, "Again")]) == Progress()


@given(any_rules, any_replies)
def test_a_tool_is_offered_only_if_it_would_run(rules, replies):
    solver = solver_for(rules)
    progress = progress_of(play(solver, replies)[0])
    assert all(
        solver.objections(progress, [name]) == [""] for name in solver.next_step(progress, NAMES).tools
    )


@given(any_rules, any_replies)
def test_a_turn_ends_only_after_its_required_tools(rules, replies):
    solver = solver_for(rules)
    stored, ran = play(solver, replies)
    progress = progress_of([*stored, Message(role=ROLE_ASSISTANT, step_id="words")])
    required = {each["tool_name"] for each in rules if each["type"] == "required_before_exit"}
    missing = required - {call.name for call in ran} - progress.denied
    assert (solver.stop_reason(progress, NAMES, sent=False) is None) == bool(missing)
    assert not missing or solver.next_step(progress, NAMES).demand


@pytest.mark.parametrize(
    ("key", "output", "matches"),
    [
        ("true", "True", True),
        ("1.0", "1", True),
        ("Yes", "yes", False),
        ("1", "sNaN", False),
        ("1", "", False),
    ],
)
def test_a_result_matches_a_key_as_its_program_meant_it(key, output, matches):
    solver = solver_for([rule("conditional", "a", child_output_mapping={key: "b"}, default_child="c")])
    assert solver.next_step(Progress((Ran("a", output),)), NAMES).tools == {"b" if matches else "c"}


def then(parent, *children, **fields):
    return rule("constrain_child_tools", parent, children=list(children), **fields)


def gate(parent, *children):
    return rule("parent_last_tool", parent, children=list(children))


def branch(parent, child):
    return rule("conditional", parent, child_output_mapping={"yes": child})


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ([{"tool_name": "a"}], "type"),
        ([rule("run_last", "a")], "run_last"),
        ([then("a")], "children"),
        ([rule("max_count_per_step", "a", max_count_limit=-1)], "max_count_limit"),
        ([rule("conditional", "a", child_output_mapping={})], "child_output_mapping"),
        ([then("a", "b", child_arg_nodes=[{"name": "c"}])], "not among the children"),
        ([rule("exit_loop", "a"), rule("continue_loop", "a")], "exit_loop"),
        ([rule("exit_loop", "a"), then("a", "b")], "exit_loop"),
        ([rule("run_first", "a"), rule("max_count_per_step", "a", max_count_limit=0)], "is 0"),
        ([gate("a", "b"), gate("b", "a")], "circle"),
        ([then("a", "b"), then("a", "c")], "forbid"),
        ([then("a", "b"), gate("c", "b")], "forbid"),
        ([branch("a", "b"), then("a", "c")], "forbid"),
        ([branch("a", "b"), branch("a", "c")], "differently"),
        ([rule("run_first", "a", args={"x": 1}), rule("run_first", "a", args={"x": 2})], "different values"),
        ([rule("exit_loop", "a")] * 513, "at most 512"),
    ],
)
def test_rules_that_cannot_hold_are_refused_with_the_cause(rules, cause):
    with pytest.raises(Invalid, match=f"tool_rules: .*{cause}"):
        parse_rules(rules)


def test_a_circle_with_a_way_in_is_taken():
    assert len(parse_rules([rule("run_first", "a"), gate("a", "b"), gate("b", "a")])) == 3
