from contextlib import suppress
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.messages import FRAMING_TOKENS, new_message, tool_result
from souveraine.domain.text import estimate_tokens
from souveraine.errors import Invalid
from souveraine.v1.memfs_pb2 import ACTOR_ASTER, ACTOR_USER, Change, File, Frontmatter, Snapshot
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_USER
from souveraine_consciousness.passes.aster.answer import Fact, Reminder, Review
from souveraine_consciousness.passes.aster.exchanges import Exchange, how_many_fit
from souveraine_consciousness.passes.aster.facts import HUMAN, destination, fact_changes, holds
from souveraine_consciousness.passes.aster.model_call import without_echoes
from souveraine_consciousness.passes.aster.prompt import ReviewPrompt
from souveraine_consciousness.passes.aster.reminders import read_when, schedule_for
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.edits import apply_changes
from souveraine_memfs.content.files import to_file
from souveraine_memfs.content.paths import check_file_path
from tests.support.aster import NOTHING

WEDNESDAY = datetime(2030, 3, 6, 10, 0, tzinfo=ZoneInfo("Europe/Paris"))


@pytest.mark.parametrize(
    ("when", "kind", "timing"),
    [
        ("in a minute", "once", "2030-03-06T10:01"),
        ("In Two Hours.", "once", "2030-03-06T12:00"),
        ("half an hour from now", "once", "2030-03-06T10:30"),
        ("1h30m", "once", "2030-03-06T11:30"),
        ("on 5 September", "once", "2030-09-05T09:00"),
        ("on the 1st", "once", "2030-04-01T09:00"),
        ("3 January at 10:30", "once", "2031-01-03T10:30"),
        ("next week", "once", "2030-03-13T10:00"),
        ("in 2 months", "once", "2030-05-06T10:00:00+02:00"),
        ("in two months' time", "once", "2030-05-06T10:00"),
        ("next month", "once", "2030-04-06T10:00"),
        ("a year from now", "once", "2031-03-06T10:00"),
        ("in a fortnight", "once", "2030-03-20T10:00"),
        ("in 3 days at 5pm", "once", "2030-03-09T17:00"),
        ("at 8 in the evening in 3 days", "once", "2030-03-09T20:00"),
        ("in 1 day and 2 hours", "once", "2030-03-07T12:00"),
        ("the day after tomorrow", "once", "2030-03-08T09:00"),
        ("at 14:30 the day after tomorrow", "once", "2030-03-08T14:30"),
        ("tomorrow", "once", "2030-03-07T09:00"),
        ("tomorrow at 8", "once", "2030-03-07T08:00"),
        ("tomorrow at 2 p.m.", "once", "2030-03-07T14:00"),
        ("tonight", "once", "2030-03-06T19:00"),
        ("tonight at 8", "once", "2030-03-06T20:00"),
        ("at 9:00", "once", "2030-03-07T09:00"),
        ("on Sunday", "once", "2030-03-10T09:00"),
        ("next Wednesday 11:00", "once", "2030-03-13T11:00"),
        ("Wednesday 8:00", "once", "2030-03-13T08:00"),
        ("20 March", "once", "2030-03-20T09:00"),
        ("2030-04-01T07:00:00Z", "once", "2030-04-01T07:00:00+00:00"),
        ("every 8 hours", "interval", "28800"),
        ("hourly", "interval", "3600"),
        ("every day at 7am", "cron", "0 7 * * *"),
        ("every morning", "cron", "0 9 * * *"),
        ("every month", "cron", "0 9 6 * *"),
        ("each Tuesday and Friday 19:30", "cron", "30 19 * * TUE,FRI"),
        ("0 9 * * MON", "cron", "0 9 * * MON"),
    ],
)
def test_times_as_models_word_them(when, kind, timing):
    found_kind, found = read_when(when, WEDNESDAY)
    assert (found_kind, found[: len(timing)]) == (kind, timing)


@pytest.mark.parametrize("when", ["", "soon", "5", "2030-03-06 10:00", "every so often", "every"])
def test_what_is_no_future_time_is_refused(when):
    with pytest.raises(Invalid):
        read_when(when, WEDNESDAY)


TIME_WORDS = [
    "in",
    "every",
    "at",
    "a",
    "9",
    "99999999",
    "25:61",
    "pm",
    "weeks",
    "Monday",
    "next",
    "tonight",
    "*",
]


@given(st.text() | st.lists(st.sampled_from(TIME_WORDS)).map(" ".join), st.text())
def test_any_reminder_is_a_schedule_or_a_named_error(when, about):
    with suppress(Invalid):
        assert schedule_for(Reminder(about=about, when=when), WEDNESDAY, "").path.startswith("schedules/")


@pytest.mark.parametrize(
    ("named", "path"),
    [
        ("", HUMAN),
        ("The user's cat", HUMAN),
        ("cat", HUMAN),
        ("../../cat.md", HUMAN),
        ("system/cats.md", HUMAN),
        ("skills/cat/SKILL.md", HUMAN),
        ("Schedules/cat", HUMAN),
        ("State", "system/state.md"),
        ("/projects/kestrel", "projects/kestrel.md"),
    ],
)
def test_where_a_fact_goes(named, path):
    assert destination(named, [HUMAN, "system/state.md"]) == path


@given(st.text())
def test_any_name_leads_to_a_path_that_memfs_takes(named):
    check_file_path(destination(named, [HUMAN]))


def after(body, *facts, limit=0):
    """The human block once memfs has applied her changes."""
    draft = Draft(None)
    apply_changes(draft, ACTOR_USER, [Change(path=HUMAN, write=body, frontmatter=Frontmatter(limit=limit))])
    for fact in facts:
        changes = fact_changes(fact, to_file(HUMAN, draft.get(HUMAN)), date(2030, 3, 6), 100)
        apply_changes(draft, ACTOR_ASTER, changes)
    return to_file(HUMAN, draft.get(HUMAN)).body


@given(
    st.lists(
        st.text("abc .", min_size=1, max_size=60).filter(lambda t: t.strip(" .")), min_size=1, max_size=30
    )
)
def test_the_block_keeps_the_users_text_and_the_newest_fact_within_its_limit(texts):
    facts = [Fact(fact=text) for text in texts]
    body = after("Name: Sam", *facts, limit=200)
    assert body.startswith("Name: Sam")
    assert holds(body, facts[-1].fact)


@pytest.mark.parametrize("body", ["Likes tea", "\ufeff* LIKES TEA.\r\n\r\n", "Is tall. The user likes tea."])
def test_a_fact_is_known_however_the_file_was_saved(body):
    assert after(body, Fact(fact="likes tea")) == body


def test_a_fact_replaces_only_what_is_there_and_on_its_subject():
    moved = Fact(fact="Lives in Bergen.", replaces="Lives in Oslo.")
    assert after("", Fact(fact="Lives in Oslo."), moved) == "- [2030-03-06] Lives in Bergen.\n"
    assert after("Has a cat.", Fact(fact="Plays chess.", replaces="Has a cat.")).startswith("Has a cat.\n")
    assert after("Never likes tea", Fact(fact="likes tea")).endswith("] likes tea\n")


def test_a_block_that_the_user_has_filled_is_named():
    with pytest.raises(Invalid, match=r"human\.md is full"):
        after("x" * 50, Fact(fact="Plays chess."), limit=60)


def exchange(text, **fields):
    return Exchange([new_message(ROLE_USER, text), new_message(ROLE_ASSISTANT, text)], **fields)


@given(
    st.sampled_from([2048, 4096, 32768]),
    st.lists(st.integers(1, 9000), min_size=1, max_size=8),
    st.booleans(),
)
def test_her_prompt_always_fits(window, sizes, with_findings):
    huge = "許 word\n" * 9000
    own = Snapshot(files=[File(path=path, body=huge) for path in ("system/persona.md", "ledger/patterns.md")])
    briefing = ReviewPrompt.of(own, Snapshot(files=[File(path=HUMAN, body=huge)], outline=huge), window, UTC)
    exchanges = [exchange(huge[:size]) for size in sizes]
    material = briefing.material(exchanges[: how_many_fit(exchanges, briefing.room)], [huge] * with_findings)
    texts = [briefing.instructions, *(text for pair in briefing.examples for text in pair), material]
    assert sum(FRAMING_TOKENS + estimate_tokens(text) for text in texts) + briefing.answer_tokens <= window


def test_no_reminder_comes_of_a_fired_one_or_of_one_that_the_agent_set():
    calling = new_message(ROLE_ASSISTANT)
    call = calling.tool_calls.add(id="1", name="schedule", arguments='{"command": "create"}')
    assert not Exchange([calling, tool_result(calling, call, "Made")]).may_schedule
    assert Exchange([calling, tool_result(calling, call, "Bad time", failed=True)]).may_schedule
    assert how_many_fit([exchange("a"), exchange("b"), exchange("c", scheduled=True)], 1000) == 2


def test_examples_are_not_taken_for_the_users_life():
    answer = Review(**NOTHING | {"facts": [{"fact": "The user keeps two alpacas."}, {"fact": " "}]})
    assert without_echoes(answer, "User: Hello", "").facts == []
    assert len(without_echoes(answer, "User: I have two alpacas", "").facts) == 1
