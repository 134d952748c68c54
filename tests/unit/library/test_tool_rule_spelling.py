"""A slip in a rule's name is found, and a client's tool is not taken for one."""

import pytest

from souveraine.domain.tool_rules.checks import parse_rules
from souveraine.domain.tool_rules.spelling import misspelling
from souveraine.errors import Invalid
from tests.support.tool_rules import rule

HELD = ["check_id", "refund", "get_user", "step_1", "lock_door", "grep_file"]


def gate(*children):
    return parse_rules([rule("parent_last_tool", "verify", children=list(children))])


@pytest.mark.parametrize("name", ["refnud", "refun", "refunds", "refunt", "Refund", "refund ", "re-fund"])
def test_a_slip_names_the_tool_that_was_meant(name):
    assert "did you mean refund?" in misspelling(gate(name), HELD)


@pytest.mark.parametrize(
    "given",
    [
        rule("requires_approval", "check_di"),
        rule("max_count_per_step", "checkId", max_count_limit=1),
        rule("constrain_child_tools", "refund", children=["chek_id"]),
        rule("conditional", "refund", child_output_mapping={"no": "check-id"}),
        rule("conditional", "refund", child_output_mapping={"no": "log"}, default_child="check_ids"),
    ],
)
def test_every_place_of_a_name_is_read(given):
    assert "did you mean check_id?" in misspelling(parse_rules([given]), HELD)


@pytest.mark.parametrize("name", ["refund", "reject", "set_user", "step_2", "unlock_door", "grep_files"])
def test_another_tool_is_no_slip(name):
    assert misspelling(gate(name), HELD) is None


def test_a_near_name_stands_if_it_is_registered_or_beside_the_real_one():
    assert misspelling(gate("get_users"), HELD, known=["get_users"]) is None
    assert misspelling(gate("get_users", "get_user"), HELD) is None


def test_a_rule_without_a_type_is_told_so():
    with pytest.raises(Invalid, match="0: a rule needs a type"):
        parse_rules([{"tool_name": "refund"}])
