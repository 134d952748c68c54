import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.core.policy.scope_validation import find_scope_problem
from souveraine.domain.tool_actions import BUILT_IN_TOOLS
from souveraine_consciousness.common.web.pages import scope_of
from souveraine_consciousness.tools.beliefs import BELIEF_TOOLS
from souveraine_consciousness.tools.registry import ATTACHABLE_TOOLS
from tests.support.scopes import NEAREST, SOUND
from tests.support.soul import ANYTHING, policy, rule


@given(st.lists(st.sampled_from([*NEAREST, *SOUND, *":/*., [{}]@"]) | st.text(max_size=3), max_size=3))
def test_what_is_suggested_can_be_saved(pieces):
    for grants in (True, False):
        if (fault := find_scope_problem("".join(pieces), grants=grants)) and fault.nearest:
            assert find_scope_problem(fault.nearest, grants=grants) is None
            policy(rule("deny", fault.nearest))


@pytest.mark.parametrize(
    "spellings",
    [
        ["bücher.example", "xn--bcher-kva.example", "BU\u0308CHER\u3002example."],
        ["straße.example", "xn--strae-oqa.example"],
        ["2001:db8::1", "[2001:DB8:0::1]"],
        ["192.0.2.1", "3221225985", "0xc0.0.02.1", "192.0.513", "::ffff:192.0.2.1"],
    ],
)
def test_every_spelling_of_a_host_is_one_host(spellings):
    for written in spellings:
        denying, allowing = (
            policy(ANYTHING, rule("deny", f"net:{written}")),
            policy(rule("allow", f"net:{written}")),
        )
        for host in spellings:
            in_url = f"[{host.strip('[]')}]" if ":" in host else host
            for action in (f"net:{host}", scope_of(f"https://{in_url}/")):
                assert not denying.evaluate(action).allowed and allowing.evaluate(action).allowed


def test_the_checker_knows_every_built_in_tool():
    assert set(BUILT_IN_TOOLS) == {"skill", *ATTACHABLE_TOOLS, *(tool.name for tool in BELIEF_TOOLS)}


@pytest.mark.parametrize(
    "ranged",
    ["10.0.0.0/8", "192.0.2.7/24", "192.0.2.0/255.255.255.0", "2001:db8::/32", "192.0.2.1-192.0.2.9"],
)
def test_a_range_of_addresses_is_refused_and_no_single_one_is_offered(ranged):
    for verb in ("net", "unseen-url"):
        fault = find_scope_problem(f"{verb}:{ranged}", grants=False)
        assert "ranges of addresses are not supported" in fault.problem and fault.nearest is None


@pytest.mark.parametrize(
    ("scope", "bound", "free"),
    [
        ("human", "system/human.md", "system/humane.md"),
        ("Projects/*", "system/projects/a.md", "system/human.md"),
        ("notes.md", "system/notes.md", "notes/a.md"),
        ("notes", "notes/a.md", "system/notes.md"),
        *(
            (f"journal/{day}", "journal/2026-12/03/0002.md", "journal/2026-12/30/0001.md")
            for day in (
                "2026-12-03",
                "2026-12-03.md",
                "2026/12/3/*",
                "20261203",
                "2026-12-0*",
                "2026-12/03.md",
            )
        ),
        *(
            (f"journal/{month}", "journal/2026-01/30/0001.md", "journal/2026-12/30/0001.md")
            for month in ("2026/01", "2026-1", "2026-01-*", "2026-01.md")
        ),
        ("journal/2026", "journal/2026-12/30", "journal/2027-01/01"),
        ("journal/2026-12/30/0001.md", "journal/2026-12/30", "journal/2026-12/31"),
    ],
)
def test_a_denial_reaches_the_block_or_the_days_that_it_names(scope, bound, free):
    rules = policy(ANYTHING, rule("deny", f"read:memory/{scope}"))
    assert [rules.evaluate(f"read:memory/{path}").allowed for path in (bound, free)] == [False, True]
    assert not policy(rule("allow", f"read:memory/{scope}")).evaluate("read:memory/system/human.md").allowed
