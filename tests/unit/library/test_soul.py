import posixpath
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from souveraine import soul
from tests.support.paths import ROOT
from tests.support.soul import ANYTHING, SECRET, policy, rule, signed, switch

names = st.sampled_from(["a", "ab", "Key", "caf\u00e9", "stra\u00dfe", "\u01c6", "x.md"])
paths = st.lists(names, min_size=1, max_size=3).map("/".join)
actions = st.builds("{}:workspace/{}".format, st.sampled_from(["read", "write"]), paths)
scopes = st.sampled_from(["*", "read:*", "write:*"]) | st.builds(
    str.__add__, actions, st.sampled_from(["", "*", "/*"])
)
levels = st.sampled_from(["hard", "soft", "advisory"])
rules = st.lists(st.builds(rule, st.sampled_from(["allow", "deny", "require"]), scopes, levels), max_size=6)


@st.composite
def disguised(draw, path):
    """Another way to write the path."""
    spellings = [str, str.upper, str.swapcase, lambda name: unicodedata.normalize("NFD", name), "\u200b".join]
    detours = st.sampled_from(["/", "//", "/./", "/zz/../"])
    return "".join(draw(detours) + draw(st.sampled_from(spellings))(name) for name in path.split("/"))


@given(
    rules,
    rules,
    paths,
    st.sampled_from(["", "*", "/*"]),
    st.sampled_from(["", "/inner", "/", "/."]),
    st.data(),
)
def test_nothing_gets_past_a_hard_deny(before, after, path, ending, inner, data):
    deny = rule("deny", f"write:workspace/{path}{ending}")
    action = f"{data.draw(st.sampled_from(['write', 'WRITE']))}:workspace{data.draw(disguised(path))}{inner}"
    result = policy(ANYTHING, *before, deny, *after).evaluate(action)
    assert not result.allowed and not result.requires_approval


@given(st.lists(st.sampled_from(["..", ".", "", "open", "opened", "Open", "workspace"]), max_size=6))
def test_an_allow_reaches_nothing_outside_its_folder(parts):
    path = "/".join(["workspace", "open", *parts])
    if policy(rule("allow", "read:workspace/open/*")).evaluate(f"read:{path}").allowed:
        assert f"{posixpath.normpath(path)}/".startswith("workspace/open/")


@given(rules, rules, actions)
def test_a_merge_allows_only_what_both_allow(server, agent, action):
    both = [policy(*server), policy(*agent)]
    assert soul.merge(*both).evaluate(action).allowed == all(one.evaluate(action).allowed for one in both)


@given(rules, actions)
def test_order_is_of_no_account_and_only_an_allow_grants(constraints, action):
    one, other = policy(*constraints).evaluate(action), policy(*reversed(constraints)).evaluate(action)
    assert (one.allowed, one.requires_approval) == (other.allowed, other.requires_approval)
    without = policy(*(c for c in constraints if c["action"] != "allow")).evaluate(action)
    assert (without.allowed, without.requires_approval) == (False, False)


def test_the_strictest_match_decides():
    ladder = [
        ANYTHING,
        rule("deny", "*", "advisory"),
        rule("deny", "*", "soft"),
        rule("require", "*"),
        rule("deny", "*"),
    ]
    found = [policy(*ladder[:count]).evaluate("exec:bash") for count in range(6)]
    assert [(r.allowed, r.requires_approval, bool(r.warning)) for r in found] == [
        (False, False, False),
        (True, False, False),
        (True, False, False),
        (True, False, True),
        (False, True, True),
        (False, False, False),
    ]
    assert (found[0].constraint_id, found[0].enforcement_level) == (None, "hard")


def test_a_denied_host_takes_its_subdomains_along():
    rules = policy(ANYTHING, rule("deny", "net:Example.com"))
    hosts = ["example.com", "EXAMPLE.com.", "www.example.com", "notexample.com"]
    assert [rules.evaluate(f"net:{host}").allowed for host in hosts] == [False, False, False, True]


def test_every_character_of_a_document_is_signed():
    original = signed(rule("deny", "net:*", description="No"), switches=[switch("memory_gb > 22", "halt")])
    text = original.model_dump_json()
    for index, character in enumerate(text):
        changed = text[:index] + chr(ord(character) ^ 1) + text[index + 1 :]
        with pytest.raises((soul.Unverified, ValidationError)):
            soul.verify(soul.Constitution.model_validate_json(changed), SECRET)
    for document, secret in ((original, "other"), (original.model_copy(update={"signature": ""}), SECRET)):
        with pytest.raises(soul.Unverified):
            soul.verify(document, secret)


@pytest.mark.parametrize("metrics", [{}, {"m": None}, {"m": True}, {"m": "1"}, {"m": float("nan")}, {"m": 6}])
def test_all_tripped_switches_count_and_none_fails_open(metrics):
    rules = policy(switches=[switch("m > 5", "alert"), switch("M>=5.5", "halt")])
    assert [trip.switch.action for trip in rules.check_kill_switches(metrics)] == ["halt", "alert"]
    assert rules.check_kill_switches({"m": 5}) == []


def test_an_audit_shows_a_changed_dropped_or_forged_entry():
    rules, entries = policy(ANYTHING), [None]
    for action in ("a:1", "a:2", "a:3"):
        result = rules.evaluate(action)
        entries.append(soul.audit("agent", action, result, policy=rules, previous=entries[-1], secret=SECRET))
    _, first, second, third = entries
    assert soul.verify_audit([first, second, third], SECRET) == third
    forged = soul.audit("agent", "a:9", third.evaluation, policy=rules, previous=second, secret="guess")
    for trail in (
        [first, third],
        [second],
        [first, second, forged],
        [first.model_copy(update={"actor": "x"})],
    ):
        with pytest.raises(soul.Unverified):
            soul.verify_audit(trail, SECRET)


def test_the_documented_examples_work():
    docs = ROOT / "docs"
    library = (docs / "reference/soul.md").read_text()
    exec(re.search(r"```python\n(.*?)```", library, re.DOTALL)[1], {})
    assert all(f"`{name}" in library for name in soul.__all__)
    soul.Constitution.model_validate_json(
        re.search(r"```json\n(.*?)```", (docs / "guide/constitution.md").read_text(), re.DOTALL)[1]
    )
