"""A full room, and the block `facts` that the archivist of format 1 kept."""

import pytest

from tests.support.facts import keeps, listed, number_of, question, save_as_format_1_did, texts, tidy_up
from tests.support.passes import agent_with, memory_files, say

VITAL = [
    "The user is called Ada.",
    "The user is allergic to penicillin.",
    "The user wants replies in German.",
]
CORE = dict.fromkeys(VITAL, "core")
TRIVIA = [f"The user has seen film number {n:03}." for n in range(80)]
OWN = "Likes tea."


def knowing(letta, script, human, blocks=(), **switches):
    """With room for 1,024 tokens of facts."""
    fields = {"memory_blocks": [{"label": "human", "value": human}, *blocks], "context_window_limit": 8192}
    return agent_with(letta, script, fields, **{"archivist_enabled": True} | switches)


def dated(facts, day="2020-01-05"):
    return "".join(f"- [{day}] {fact}\n" for fact in facts)


def questions(script):
    return [question(request) for request in script.schema_requests("facts")]


def test_a_full_room_is_rated_merged_and_archived_and_nothing_is_dropped(stack, letta, http, script):
    merged = "The user has seen films 000 and 001."

    def review(facts):
        return {"merges": [{"numbers": [number_of(each, facts) for each in TRIVIA[:2]], "text": merged}]}

    script.on_schema("facts", keeps(CORE | {TRIVIA[0]: "high"}, review=review))
    agent = knowing(letta, script, f"{OWN}\n{dated(VITAL)}{dated(TRIVIA, '2021-01-01')}")
    tidy_up(stack, agent)

    active, archived, retired = (texts(http, agent, status) for status in ("active", "archived", "retired"))
    assert active[:4] == [*VITAL, merged] and retired == TRIVIA[:2]
    assert sorted(active[4:] + archived) == TRIVIA[2:]
    human = letta.agents.blocks.retrieve("human", agent_id=agent.id).value
    assert human.startswith(OWN) and 700 * 3.5 < len(human.removeprefix(OWN)) <= 769 * 3.5
    assert questions(script) == ["Ratings", "Ratings", "Review"]
    tidy_up(stack, agent)
    assert len(questions(script)) == 3


def test_a_room_full_of_core_facts_is_paid_for_once(stack, letta, http, script):
    script.on_schema("facts", keeps({"": "core"}))
    agent = knowing(letta, script, dated(TRIVIA))
    tidy_up(stack, agent)
    paid = questions(script)
    tidy_up(stack, agent)
    assert questions(script) == paid and texts(http, agent, "active") == TRIVIA


def test_a_very_small_model_rates_nothing_so_nothing_unrated_leaves(stack, letta, http, script):
    agent = knowing(letta, script, dated(VITAL + TRIVIA), n1_form="cautious")
    tidy_up(stack, agent)
    assert not questions(script) and not listed(http, agent, "archived")


def test_a_vital_fact_that_was_archived_by_age_comes_back(stack, letta, http, script):
    script.on_schema("facts", keeps(CORE))
    agent = knowing(letta, script, "")
    old = {"content": dated([VITAL[1], TRIVIA[0]])}
    http.put(f"/v1/agents/{agent.id}/memory/files/archive/facts-2020-01.md", json=old).raise_for_status()
    tidy_up(stack, agent)
    assert (texts(http, agent, "active"), texts(http, agent, "archived")) == (VITAL[1:2], TRIVIA[:1])


@pytest.mark.parametrize("at_root", [False, True])
def test_the_archivists_block_moves_whole_without_a_model(stack, letta, http, script, at_root):
    index = [{"label": "MEMORY", "value": "An index."}] * at_root
    agent = knowing(letta, script, f"{OWN}\n", index, archivist_enabled=False)
    path = "facts.md" if at_root else "system/facts.md"
    save_as_format_1_did(stack, agent.id, *VITAL, path=path)
    save_as_format_1_did(stack, agent.id, OWN, *TRIVIA[:2], path=path)
    tidy_up(stack, agent)

    assert not script.schema_requests() and not memory_files(stack, agent, path)
    human = [fact["text"] for fact in listed(http, agent, "active") if fact["path"].endswith("human.md")]
    assert human == [OWN, *VITAL, *TRIVIA[:2]]


def test_a_moved_line_gives_way_to_a_fact_that_contradicts_it(stack, letta, http, script):
    def review(facts):
        graz, linz, own = (number_of(words, facts) for words in ("Graz", "Linz", OWN))
        pairs = [(linz, graz), (own, linz), (graz, linz)]
        return {"outdated": [{"number": number, "by": by} for number, by in pairs]}

    script.on_schema("facts", keeps(review=review))
    agent = knowing(letta, script, f"{OWN}\n{dated(['The user lives in Linz.'])}")
    save_as_format_1_did(stack, agent.id, "The user lives in Graz.")
    block = letta.agents.blocks.retrieve("facts", agent_id=agent.id)
    letta.agents.blocks.update(
        "facts", agent_id=agent.id, value=f"{block.value.strip()}\n- Written by hand.\n"
    )
    tidy_up(stack, agent)

    assert texts(http, agent, "retired") == ["The user lives in Graz."]
    assert memory_files(stack, agent, "system/facts") == {"system/facts.md": "- Written by hand.\n"}
    say(letta, agent, "Hello")
    prompt = script.requests[-1].system
    assert "Linz" in prompt and OWN in prompt and "Graz" not in prompt


@pytest.mark.parametrize("whose", ["made", "shared", "read_only"])
def test_a_users_own_block_named_facts_stays(stack, letta, http, script, whose):
    agent = knowing(letta, script, "", [{"label": "facts", "value": "Mine.\n"}] * (whose == "made"))
    save_as_format_1_did(stack, agent.id, VITAL[0])
    block = letta.agents.blocks.retrieve("facts", agent_id=agent.id)
    if whose == "shared":
        letta.agents.create(model=script.handle, block_ids=[block.id])
    elif whose == "read_only":
        letta.agents.blocks.update("facts", agent_id=agent.id, read_only=True)
    tidy_up(stack, agent)
    assert letta.agents.blocks.retrieve("facts", agent_id=agent.id).value == block.value
    assert not letta.agents.blocks.retrieve("human", agent_id=agent.id).value
