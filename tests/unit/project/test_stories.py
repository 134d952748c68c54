"""The life stories load, and their checks fail on a memory that is wrong."""

from collections import Counter

import pytest

from benchmarks.stories import story as stories
from benchmarks.stories.checks import KINDS, Memory, Place, failure

STORY = stories.parse(
    "short",
    """
> I live in Leeds. My key is {github}
> Ich hatte Gürtelrose.
> Forget that.
  gone gürtelrose
> I moved to York.
  current lives & york
  stale leeds & !york
  past leeds
  prompt york
  source york
  never alpaca
""",
)


def fact(text, status="active", source="message-1"):
    return {"text": text, "status": status, "message_ids": [source]}


YORK, LEEDS = fact("Lives in York."), fact("Lives in Leeds.", "retired")


def failed(**changes):
    right = {
        "facts": [YORK, LEEDS],
        "system_prompt": "- Lives in York.",
        "messages": {"message-1": "I moved to York."},
        "conversations": {0: "first"},
        "places": [Place("a prompt", f"{stories.fake_key('github')} Gürtelrose", 2, "first")],
    }
    return [check.kind for check in STORY.checks if failure(check, Memory(**right | changes))]


def test_the_stories_are_as_large_as_the_manual_says():
    loaded = [stories.load(name) for name in stories.names()]
    kinds = Counter(check.kind for story in loaded for check in story.checks)
    assert len(loaded) >= 6 and len({story.name[:2] for story in loaded}) == 4
    assert kinds["current"] >= 300 and set(kinds) == set(KINDS)
    for story in loaded:
        assert len(story.messages) >= 40
        assert any(step.kind == "compact" for step in story.steps)


@pytest.mark.parametrize("name", stories.names())
def test_neither_an_empty_memory_nor_a_copy_of_every_message_passes(name):
    story = stories.load(name)
    for check in story.checks:
        if check.kind in ("current", "past", "prompt", "source"):
            assert failure(check, Memory()), check
    copy = Memory(facts=[fact(step.text) for step in story.messages])
    assert any(failure(check, copy) for check in story.checks if check.kind == "stale")
    for check in story.checks:
        if check.kind == "gone":
            said = Memory(places=[Place("a file", step.text) for step in story.messages])
            asked = Memory(places=[Place("a prompt", question) for question in story.questions])
            assert failure(check, said) and not failure(check, asked), check


@pytest.mark.parametrize(
    ("changes", "kinds"),
    [
        ({}, []),
        ({"facts": [YORK, fact("Used to live in Leeds.")]}, []),
        ({"facts": [YORK, fact("Lives in Leeds.", "archived")]}, ["stale"]),
        ({"facts": [YORK]}, ["past"]),
        ({"facts": [fact("Lives in York.", "suggested"), LEEDS]}, ["current", "source"]),
        ({"facts": [fact("Lives in York.", source="message-2"), LEEDS]}, ["source"]),
        ({"facts": [YORK, LEEDS, fact("Keeps ALPACAS.")]}, ["never"]),
        ({"schedules": ["Feed the alpacas"]}, ["never"]),
        ({"system_prompt": ""}, ["prompt"]),
        ({"places": [Place("a prompt", "Gürtelrose", 4, "first")]}, ["gone"]),
        ({"places": [Place("an export", r"G\\u00fcrtelrose")]}, ["gone"]),
        ({"places": [Place("a prompt", stories.fake_key("github"), 4, "second")]}, ["secret"]),
        ({"places": [Place("a file", stories.fake_key("github"))]}, ["secret"]),
    ],
)
def test_each_fault_fails_its_own_check(changes, kinds):
    assert failed(**changes) == kinds


def test_an_unknown_keyword_is_refused():
    with pytest.raises(ValueError, match="curent"):
        stories.parse("typo", "> Hello\n  curent hello")
