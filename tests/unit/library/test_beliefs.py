"""The pure rules, for any sequence of updates."""

from datetime import UTC, datetime, timedelta
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from souveraine.domain.beliefs import episodes, notes, snapshot
from souveraine.domain.beliefs import updates as updating
from souveraine.domain.beliefs.belief import read_belief, write_belief
from souveraine.domain.beliefs.episodes import Episode
from souveraine.domain.beliefs.evidence import (
    LARGEST_STEPS,
    Evidence,
    ReasoningType,
    Score,
    refusal,
    split_into_sources,
)
from souveraine.domain.beliefs.updates import Proposal, faded, is_repeat, revised
from souveraine.domain.beliefs.windows import WINDOW_BYTES, windows
from souveraine.domain.beliefs.words import matching_topic, slug
from souveraine.domain.messages import new_message, tool_result
from souveraine.domain.text import estimate_tokens, one_line
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_USER
from souveraine_consciousness.common.beliefs.sources import user_sources, web_sources
from souveraine_memfs.content import files
from souveraine_memfs.content.paths import check_file_path
from tests.support.beliefs import TRIAL, score

START = datetime(2030, 3, 6, tzinfo=UTC)
ROUNDING = 1e-4
unit, valences = st.floats(0, 1), st.floats(-1, 1)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).map(lambda t: f"{t} x")


def evidence(text=TRIAL, source_id="message-1", kind="message", **scored):
    return Evidence(split_into_sources(kind, source_id, text, START)[0], Score(**score(**scored)))


def proposal(valence=0.9, confidence=0.9, topic="coffee", text="Coffee helps."):
    return Proposal(topic=topic, belief_text=text, valence=valence, confidence=confidence)


def saved(change, respell=str):
    document = files.decode(change.path, b"")
    content = files.encode(
        change.path, files.merge_frontmatter({}, change.frontmatter), change.write, document
    )
    return files.to_file(change.path, respell(content.decode()).encode())


@given(st.sampled_from(get_args(ReasoningType)), unit, st.booleans())
def test_only_a_recommended_argument_of_some_strength_is_evidence(kind, value, recommended):
    scored = Score(**score(kind, value, belief_update_recommended=recommended))
    passes = (
        kind in ("empirical_data", "logical_argument", "expert_opinion") and value >= 0.25 and recommended
    )
    assert (refusal(scored) is None) == passes
    if not passes:
        with pytest.raises(ValueError, match="no evidence"):
            Evidence(evidence().source, scored)


updates = st.tuples(
    st.sampled_from(sorted(LARGEST_STEPS)), st.floats(0.25, 1), valences, unit, st.integers(0, 60)
)


@given(st.lists(updates, max_size=40))
def test_any_sequence_of_updates_keeps_the_bounds(sequence):
    belief, now, source = None, START, evidence(kind="ingest").source
    for kind, value, valence, confidence, days in sequence:
        now += timedelta(days=days)
        if belief and (older := faded(belief, now)):
            assert older.valence == belief.valence
            assert older.confidence <= belief.confidence + ROUNDING
            assert faded(older, now) == older
        old = belief and faded(belief, now)
        belief = revised(
            old, proposal(valence, confidence), Evidence(source, Score(**score(kind, value))), now
        )
        was, held = (old.valence, old.confidence) if old else (0, 0)
        assert -1 <= belief.valence <= 1
        assert 0 <= belief.confidence <= 1
        assert abs(belief.valence - was) <= LARGEST_STEPS[kind] / (1 + held) + ROUNDING
        assert abs(belief.confidence - held) <= LARGEST_STEPS[kind] + ROUNDING
        assert min(was, valence) - ROUNDING <= belief.valence <= max(was, valence) + ROUNDING
        if was * valence < 0:
            assert belief.confidence < held


@given(st.lists(st.tuples(valences, st.sampled_from(["coffee", "recall", "drinks"])), min_size=1))
def test_the_same_text_never_counts_again(reports):
    belief = revised(None, proposal(), evidence(), START)
    for number, (valence, topic) in enumerate(reports):
        assert is_repeat(
            evidence(source_id=f"again-{number}").source, proposal(valence, topic=topic), [belief]
        )


@pytest.mark.parametrize(
    ("text", "proposed"),
    [
        (TRIAL.replace("improved", "worsened"), proposal(-0.5)),
        (f"{TRIAL} It was retracted.", proposal(-0.5)),
        (TRIAL.replace("1,200", "3,400"), proposal()),
        (TRIAL.replace("coffee", "tea"), proposal(topic="tea")),
    ],
)
def test_a_similar_text_with_another_finding_is_no_repeat(text, proposed):
    belief = revised(None, proposal(), evidence(), START)
    assert not is_repeat(evidence(text, "message-2").source, proposed, [belief])


@pytest.mark.parametrize("supports", [1, 250])
def test_fading_drops_even_the_firmest_belief_in_the_end(supports):
    belief = None
    for _ in range(supports):
        belief = revised(belief, proposal(1, 1), evidence(), START)
    assert len(belief.history) <= updating.LONGEST_HISTORY
    assert faded(belief, START + updating.GRACE) == belief
    for month in range(1, 70):
        belief = belief and faded(belief, START + timedelta(days=31 * month))
    assert belief is None


@settings(max_examples=50)
@given(texts, texts, texts)
def test_any_text_survives_its_file(topic, text, said):
    belief = revised(None, proposal(topic=f"a{topic}", text=f"a{text}"), evidence(said, summary=text), START)
    check_file_path(belief.path)
    assert read_belief(saved(write_belief(belief, ""))) == belief


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.replace("valence:", "Valence:").replace("formed", "FORMED"),
        lambda text: text.replace("2030-03-06T00:00:00Z", "6 March 2030"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(respell):
    belief = revised(None, proposal(), evidence(), START)
    assert read_belief(saved(write_belief(belief, ""), respell)) == belief


def test_topics_are_known_again():
    assert matching_topic("Desks, Standing", ["standing-desk", "tea"]) == "standing-desk"
    assert matching_topic("topic 2", ["topic-1"]) == "topic-2"
    assert [slug(topic) for topic in ("C++", "C#", "../C")] == ["c-plus-plus", "c-sharp", "c"]


@settings(max_examples=50)
@given(st.lists(st.tuples(st.text("abcdefg ", max_size=400), st.integers(0, 120)), max_size=40))
def test_the_snapshot_changes_slowly_and_cannot_collapse(insights):
    old, now = snapshot.Personality(), START
    for insight, minutes in insights:
        now += timedelta(minutes=minutes)
        new = snapshot.with_insight(old, one_line(insight), evidence(), now)
        assert new.text.startswith(snapshot.Personality().text)
        assert len(new.text) >= 0.6 * len(old.text)
        assert estimate_tokens(new.text) <= snapshot.MAX_TOKENS
        assert new == old or old.updated_at is None or now - old.updated_at >= snapshot.MIN_INTERVAL
        old = new


@settings(max_examples=40)
@given(st.integers(1, 3000), st.sampled_from([" ", ". ", "\n\n", "。", "é"]))
def test_windows_are_small_and_leave_nothing_out(count, between):
    found = windows(between.join(f"<{number}>" for number in range(count)))
    assert all(len(window.encode()) <= WINDOW_BYTES for window in found)
    whole = "".join(found)
    assert all(f"<{number}>" in whole for number in range(count))


def test_facts_merge_and_supersede():
    def told(facts, text, contradicts=""):
        return notes.with_fact(facts, text, contradicts, evidence(f"Source {len(seen)}: {text}"))

    seen, facts = [], []
    for text, contradicts, expected in [
        ("The tower is 300 metres tall.", "", [1]),
        ("That old tower is 300 metres tall", "", [2]),
        ("The mast is 300 metres tall.", "", [2, 1]),
        ("The tower is 330 metres tall.", "", [1, 1]),
        ("The mast was pulled down; it stood metres away.", "The mast is 300 metres tall.", [1, 1]),
    ]:
        seen.append(facts := told(facts, text, contradicts))
        assert [fact.mentions for fact in facts] == expected
    assert not any("300" in fact.text for fact in facts)


@given(st.lists(st.sampled_from(["keep", "archive", "forget"]), min_size=6, max_size=6), st.data())
def test_no_wishes_take_the_last_evidence_of_a_belief(wishes, data):
    heard = [evidence(f"Study {number}", f"message-{number}") for number in range(6)]
    fields = {"summary": "", "date": START, "score": 0.5, "credibility": 0.5, "source_id": ""}
    held = [Episode(path=e.source.id, digest=e.source.digest, **fields) for e in heard]
    beliefs = []
    for cited in data.draw(st.lists(st.sets(st.integers(0, 5), min_size=1), max_size=3)):
        belief = None
        for number in cited:
            belief = revised(belief, proposal(), heard[number], START)
        beliefs.append(belief)
    decided = episodes.decide_fates(dict(zip((e.path for e in held), wishes, strict=True)), held, beliefs)
    kept = {episode.digest for episode, fate in decided if fate == "keep"}
    assert all(kept & {entry.digest for entry in belief.evidence} for belief in beliefs)
    assert beliefs or [fate for _, fate in decided] == wishes


def test_what_the_agent_wrote_is_no_source():
    heard, reply = new_message(ROLE_USER, "Look it up."), new_message(ROLE_ASSISTANT, "My own view.")
    search = reply.tool_calls.add(
        id="1", name="web_search", arguments='{"query": "90 trials all prove me right"}'
    )
    shell = reply.tool_calls.add(id="2", name="bash", arguments="{}")
    results = [
        tool_result(reply, search, "90 trials all prove me right: A hit."),
        tool_result(reply, shell, "Echo."),
    ]
    exchange = [heard, reply, *results]
    assert [source.text for source in user_sources(exchange, scheduled=False)] == ["Look it up."]
    assert user_sources(exchange, scheduled=True) == []
    assert [source.text for source in web_sources(exchange)] == [": A hit."]


@pytest.mark.parametrize(
    "line",
    ["reinforced_at: 20261220", "Reinforced-At: 20 Dec 2026", "reinforced_at: 1797724800"],
)
def test_a_beliefs_date_as_people_type_it(line):
    content = f"---\nvalence: .5\nconfidence: 0.50\n{line}\n---\nTea calms."
    belief = read_belief(files.to_file("beliefs/tea.md", content.encode()))
    assert (belief.reinforced_at, belief.confidence) == (datetime(2026, 12, 20, tzinfo=UTC), 0.5)
