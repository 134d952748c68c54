"""Facts, traits, episodes, fading and forgetting, and what a crash does to them."""

from datetime import UTC, datetime, timedelta

from tests.support.beliefs import REFUTATION, TRIAL, Mind, extraction, revision, score
from tests.support.git import store_unchecked
from tests.support.model import Call, Fail, Gate, Json
from tests.support.passes import say

COHORT = "In a cohort of 530 nurses, coffee improved recall by 14% as well."
FACT = "Coffee improved recall by 14%."
EVIDENCE_LINES = """- effect: formed
- valence: 0.5
- confidence: 0.5
- direction: 1
- source_id: m
- digest: d10"""


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


def belief_file(text, confidence=0.5, more=""):
    return f"---\nvalence: 0.5\nconfidence: {confidence}\n{more}---\n{text}\n"


def test_facts_and_traits_grow_stronger_and_a_contradiction_supersedes(mind):
    mind.hears(
        TRIAL, score(), revision(), extraction(FACT, "Owls hunt mice.", traits=["I enjoy careful trials."])
    )
    mind.hears(
        COHORT, score(), revision(), extraction(FACT, traits=["I really enjoy careful medical trials."])
    )
    assert mind.get("snapshot")["traits"] == [
        {"text": "I enjoy careful trials.", "category": "preferences", "mentions": 2}
    ]
    mind.script.then(Call("recall_memory", {"query": "coffee recall"}))
    mind.hears("What do you know?", score("no_argument"))
    assert f"[fact, sources: 2] {FACT}" in mind.tool_result()
    assert "[belief] coffee" in mind.tool_result()
    assert "My trait: I enjoy careful trials." in mind.script.requests[-1].system

    newer = {"fact": "Recall fell 3% among coffee drinkers.", "contradicts": FACT}
    mind.hears(REFUTATION, score(), revision(-0.5), extraction(newer))
    [facts] = mind.files("beliefs/knowledge/").values()
    assert [line for line in facts.splitlines() if line.startswith("## ")] == [f"## {newer['fact']}"]


def test_an_episode_is_found_by_a_question_that_it_answers(mind):
    mind.hears(TRIAL).script.then(Call("recall_memory", {"query": "espresso sharpen"}))
    mind.hears("Hm?", score("no_argument"))
    assert f"[episode] Does espresso sharpen the mind? {TRIAL}" in mind.tool_result()


def test_unreinforced_beliefs_fade_and_go(mind):
    long_ago = f"reinforced_at: {days_ago(100)}\n"
    mind.put("beliefs/tea.md", belief_file("Tea calms.", 0.5, long_ago))
    mind.put("beliefs/cocoa.md", belief_file("Cocoa warms.", 0.05, long_ago))
    mind.put("beliefs/water.md", belief_file("Water is wet.", 0.05, f"{long_ago}read_only: true\n"))
    mind.hears("Hello.", score("no_argument")).hears("Hello again.")
    assert {b["topic"]: b["confidence"] for b in mind.get("beliefs")} == {"tea": 0.25, "water": 0.05}
    assert [entry["effect"] for entry in mind.get("beliefs/tea")["history"]] == ["faded"]
    assert "tea (valence +0.50, confidence 0.25): Tea calms." in mind.script.requests[-1].system


def test_a_broken_file_is_named_kept_and_skipped(mind):
    store_unchecked(mind.stack, mind.agent.id, {"beliefs/coffee.md": belief_file("Coffee is fine.", "lots")})
    both = {"beliefs": revision()["beliefs"] + revision(topic="placebos")["beliefs"]}
    assert [b["topic"] for b in mind.hears(TRIAL, score(), both).get("beliefs")] == ["placebos"]
    assert mind.files()["beliefs/coffee.md"] == "Coffee is fine.\n"
    [problem] = mind.get("snapshot")["problems"]
    assert problem.startswith("beliefs/coffee.md: confidence")
    assert mind.http.get(f"{mind.base}/beliefs/coffee").status_code == 409


def test_forgetting_spares_a_beliefs_only_evidence_and_what_was_stored_on_purpose(mind):
    mind.letta.agents.passages.create(mind.agent.id, text="A passage.")
    mind.hears("Please remember: a census of 88 ponds found more frogs.", score(), revision(topic="frogs"))
    mind.put("beliefs/tea.md", belief_file("Tea calms.\n## 2020-01-01\n" + EVIDENCE_LINES))
    for number in range(11):
        fields = (
            f"date: {days_ago(60 + number)}\nscore: 0.5\ncredibility: 0.5\nsource_id: m\ndigest: d{number}"
        )
        mind.put(f"beliefs/episodes/old{number}.md", f"---\n{fields}\n---\nOld {number}.\n")
    actions = ["keep", "archive", *["forget"] * 20]
    decisions = [{"number": number, "action": action} for number, action in enumerate(actions, 1)]
    mind.script.on_schema("forgetting", Json({"decisions": decisions}))
    mind.hears(TRIAL, score(), revision()).hears(COHORT)

    assert set(mind.files("beliefs/episodes/old").values()) == {"Old 10.\n", "Old 9.\n"}
    assert list(mind.files("beliefs/archived/").values()) == ["Old 8.\n"]
    assert len(mind.files("beliefs/kept/")) == len(mind.files("archive/passages/")) == 1
    assert mind.calls().count("forgetting") == 1


def test_a_provider_that_fails_after_the_scoring_is_asked_again(mind):
    mind.script.on_schema("belief_revision", Fail(400), Json(revision()))
    assert mind.hears(TRIAL).get("beliefs/coffee")["evidence_count"] == 1
    assert mind.calls().count("evidence_score") == 1


def test_killing_the_worker_mid_bookkeeping_loses_nothing_and_counts_nothing_twice(new_stack, script):
    stack, gate = new_stack(SOUVERAINE_CONSCIOUSNESS__LEASE_SECONDS="3"), Gate()
    mind = Mind(stack, script).judges(extracted=Json(extraction(FACT), gate))
    say(mind.letta, mind.agent, TRIAL)
    gate.wait_reached(60)
    formed = mind.get("beliefs/coffee")
    stack.kill("n25")
    mind.judges(score("no_argument"), revision(-1, "another-answer"), extraction(FACT)).settled()

    assert mind.get("beliefs/coffee") == formed
    assert [subject.split()[0] for subject in mind.commits()] == ["Belief", "Take"]
    assert "- mentions: 1\n" in "".join(mind.files("beliefs/knowledge/").values())
    assert len(mind.files("beliefs/episodes/")) == 1
    assert stack.sql("SELECT * FROM belief_answers") == []
