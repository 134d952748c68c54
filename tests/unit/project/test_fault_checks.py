"""The fault harness's checks can fail, and its plans hold what was asked for."""

from collections import Counter
from types import SimpleNamespace

import pytest

from tests.e2e.faults.checks.counting import once_and_in_order
from tests.e2e.faults.checks.knowledge import documents_hold, facts_hold, imports_hold, none_left
from tests.e2e.faults.clients.client import Attempt
from tests.e2e.faults.clients.knowledge import Word, document_text, imported_texts
from tests.e2e.faults.faults import KINDS
from tests.e2e.faults.outside import word_of
from tests.e2e.faults.plan import WORK, plan

WORD = word_of("a-0")


def test_what_is_lost_doubled_foreign_or_out_of_order_is_named():
    def problems(found):
        return list(once_and_in_order("it", found, attempted="abc", promised="ac"))

    assert problems("abc") == problems("ac") == problems("acb") == []
    assert problems("a") == ["it: c is lost"]
    assert problems("aac") == ["it: a is there 2 times"]
    assert problems("acx") == ["it: x should not be there"]
    assert problems("ca") == ["it: out of order"]


@pytest.mark.parametrize(
    ("state", "statuses", "problem"),
    [
        ({}, ["archived"], None),
        ({"corrected": True}, ["retired"], None),
        ({"forgotten": None}, [], None),
        ({}, [], "is lost"),
        ({}, ["retired"], "is lost"),
        ({}, ["active", "archived"], "is in 2 facts"),
        ({"corrected": True}, ["active"], "was corrected, but is current"),
    ],
)
def test_a_fact_that_is_lost_doubled_or_true_again_is_named(state, statuses, problem):
    facts = [{"text": f"It is {WORD}.", "status": status} for status in statuses]
    found = facts_hold({WORD: Word("chat", told=True, **state)}, facts)
    assert list(found) == [f"{WORD} {problem}"] * bool(problem)


def test_a_forgotten_word_is_found_wherever_it_is():
    places = {"a file": f"\0x{WORD}x", "another": word_of("a-10")}
    assert list(none_left({WORD}, places)) == [f"{WORD} is in a file"]


@pytest.mark.parametrize(
    ("deleted", "changes", "in_git", "problem"),
    [
        (False, [{}], 1, None),
        (True, [], 0, None),
        (False, [], 0, "is lost"),
        (False, [{}], 2, "2 times in git"),
        (False, [{"content": "These are"}], 1, "reads"),
        (False, [{"processing_status": "parsing"}], 0, "is parsing"),
        (True, [{}], 1, "should not be there"),
        (True, [], 1, "its text is in git"),
    ],
)
def test_a_document_that_is_lost_doubled_stuck_or_back_is_named(deleted, changes, in_git, problem):
    read = {"processing_status": "completed", "error_message": None, "content": document_text("a-0")}
    files = [read | {"file_name": "a-0.txt"} | change for change in changes]
    attempts = [Attempt("a-0", acknowledged=True, deleted=deleted)]
    found = documents_hold(attempts, {WORD: Word("document")}, files, Counter({WORD: in_git}))
    assert [problem in each for each in found] == [True] * bool(problem)


def test_an_import_that_is_lost_doubled_or_partial_is_named():
    def problems(*chats):
        importer = SimpleNamespace(attempts=[Attempt("a-0", acknowledged=True)])
        return "".join(imports_hold(importer, {WORD: Word("import")}, [("a-0", texts) for texts in chats]))

    whole = imported_texts("a-0")
    assert not problems(whole)
    assert "is lost" in problems()
    assert "is there 2 times" in problems(whole, whole)
    assert "reads" in problems(whole[:1])
    assert "reads" in problems(whole * 2)


def test_a_plan_has_all_its_faults_and_every_kind_of_fault_and_work():
    rounds = plan(1, 2000, "postgresql", small_disk=True)
    kinds = Counter(fault.kind for one in rounds for fault in one.faults)
    assert (kinds.total(), kinds.keys()) == (2000, KINDS.keys())
    assert {work for one in rounds for work in one.head_starts} == set(WORK)
