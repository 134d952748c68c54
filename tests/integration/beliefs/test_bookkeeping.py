"""Facts, traits, episodes, fading and forgetting, and what a crash does to them."""

from datetime import UTC, datetime, timedelta

from tests.support.beliefs import REFUTATION, TRIAL, BeliefAgent, extraction, revision, score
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


def test_facts_and_traits_grow_stronger_and_a_contradiction_supersedes(belief_agent):
    belief_agent.hears(
        TRIAL, score(), revision(), extraction(FACT, "Owls hunt mice.", traits=["I enjoy careful trials."])
    )
    belief_agent.hears(
        COHORT, score(), revision(), extraction(FACT, traits=["I really enjoy careful medical trials."])
    )
    assert belief_agent.get("snapshot")["traits"] == [
        {"text": "I enjoy careful trials.", "category": "preferences", "mentions": 2}
    ]
    belief_agent.script.then(Call("recall_memory", {"query": "coffee recall"}))
    belief_agent.hears("What do you know?", score("no_argument"))
    assert f"[fact, sources: 2] {FACT}" in belief_agent.tool_result()
    assert "[belief] coffee" in belief_agent.tool_result()
    assert "My trait: I enjoy careful trials." in belief_agent.script.requests[-1].system

    newer = {"fact": "Recall fell 3% among coffee drinkers.", "contradicts": FACT}
    belief_agent.hears(REFUTATION, score(), revision(-0.5), extraction(newer))
    [facts] = belief_agent.files("beliefs/knowledge/").values()
    assert [line for line in facts.splitlines() if line.startswith("## ")] == [f"## {newer['fact']}"]


def test_an_episode_is_found_by_a_question_that_it_answers(belief_agent):
    belief_agent.hears(TRIAL).script.then(Call("recall_memory", {"query": "espresso sharpen"}))
    belief_agent.hears("Hm?", score("no_argument"))
    assert f"[episode] Does espresso sharpen the mind? {TRIAL}" in belief_agent.tool_result()


def test_unreinforced_beliefs_fade_and_go(belief_agent):
    long_ago = f"reinforced_at: {days_ago(100)}\n"
    belief_agent.put("beliefs/tea.md", belief_file("Tea calms.", 0.5, long_ago))
    belief_agent.put("beliefs/cocoa.md", belief_file("Cocoa warms.", 0.05, long_ago))
    belief_agent.put("beliefs/water.md", belief_file("Water is wet.", 0.05, f"{long_ago}read_only: true\n"))
    belief_agent.hears("Hello.", score("no_argument")).hears("Hello again.")
    assert {b["topic"]: b["confidence"] for b in belief_agent.get("beliefs")} == {"tea": 0.25, "water": 0.05}
    assert [entry["effect"] for entry in belief_agent.get("beliefs/tea")["history"]] == ["faded"]
    assert "tea (valence +0.50, confidence 0.25): Tea calms." in belief_agent.script.requests[-1].system


def test_a_broken_file_is_named_kept_and_skipped(belief_agent):
    store_unchecked(
        belief_agent.stack,
        belief_agent.agent.id,
        {"beliefs/coffee.md": belief_file("Coffee is fine.", "lots")},
    )
    both = {"beliefs": revision()["beliefs"] + revision(topic="placebos")["beliefs"]}
    assert [b["topic"] for b in belief_agent.hears(TRIAL, score(), both).get("beliefs")] == ["placebos"]
    assert belief_agent.files()["beliefs/coffee.md"] == "Coffee is fine.\n"
    [problem] = belief_agent.get("snapshot")["problems"]
    assert problem.startswith("beliefs/coffee.md: confidence")
    assert belief_agent.http.get(f"{belief_agent.base}/beliefs/coffee").status_code == 409


def test_forgetting_spares_a_beliefs_only_evidence_and_what_was_stored_on_purpose(belief_agent):
    belief_agent.letta.agents.passages.create(belief_agent.agent.id, text="A passage.")
    belief_agent.hears(
        "Please remember: a census of 88 ponds found more frogs.", score(), revision(topic="frogs")
    )
    belief_agent.put("beliefs/tea.md", belief_file("Tea calms.\n## 2020-01-01\n" + EVIDENCE_LINES))
    for number in range(11):
        fields = (
            f"date: {days_ago(60 + number)}\nscore: 0.5\ncredibility: 0.5\nsource_id: m\ndigest: d{number}"
        )
        belief_agent.put(f"beliefs/episodes/old{number}.md", f"---\n{fields}\n---\nOld {number}.\n")
    actions = ["keep", "archive", *["forget"] * 20]
    decisions = [{"number": number, "action": action} for number, action in enumerate(actions, 1)]
    belief_agent.script.on_schema("forgetting", Json({"decisions": decisions}))
    belief_agent.hears(TRIAL, score(), revision()).hears(COHORT)

    assert set(belief_agent.files("beliefs/episodes/old").values()) == {"Old 10.\n", "Old 9.\n"}
    assert list(belief_agent.files("beliefs/archived/").values()) == ["Old 8.\n"]
    assert len(belief_agent.files("beliefs/kept/")) == len(belief_agent.files("archive/passages/")) == 1
    assert belief_agent.calls().count("forgetting") == 1


def test_a_provider_that_fails_after_the_scoring_is_asked_again(belief_agent):
    belief_agent.script.on_schema("belief_revision", Fail(400), Json(revision()))
    assert belief_agent.hears(TRIAL).get("beliefs/coffee")["evidence_count"] == 1
    assert belief_agent.calls().count("evidence_score") == 1


def test_killing_the_worker_mid_bookkeeping_loses_nothing_and_counts_nothing_twice(crash_stack, script):
    stack, gate = crash_stack, Gate()
    belief_agent = BeliefAgent(stack, script).judges(extracted=Json(extraction(FACT), gate))
    say(belief_agent.letta, belief_agent.agent, TRIAL)
    gate.wait_reached(60)
    formed = belief_agent.get("beliefs/coffee")
    stack.kill("n25")
    belief_agent.judges(score("no_argument"), revision(-1, "another-answer"), extraction(FACT)).settled()

    assert belief_agent.get("beliefs/coffee") == formed
    assert [subject.split()[0] for subject in belief_agent.commits()] == ["Belief", "Take"]
    assert "- mentions: 1\n" in "".join(belief_agent.files("beliefs/knowledge/").values())
    assert len(belief_agent.files("beliefs/episodes/")) == 1
    assert stack.sql("SELECT * FROM belief_answers") == []
