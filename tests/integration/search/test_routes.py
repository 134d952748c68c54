"""Search through the public API, with no embedder."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.model import Say
from tests.support.search import Memory


def said(content, date, role="user", name=None):
    return {"role": role, "content": content, "date": date, "name": name}


def test_both_sides_of_a_turn_are_found_with_their_ids(letta, script, memory):
    script.then(Say("Miso is a fine name for a cat."))
    memory.say("I adopted a cat")
    memory.settle()
    found = letta.messages.search(query="cats", agent_id=memory.id)
    stored = letta.agents.messages.list(memory.id)
    assert {(hit.message_type, hit.message_id) for hit in found} == {
        (message.message_type, message.id) for message in stored if message.message_type != "system_message"
    }
    assert {hit.agent_id for hit in found} == {memory.id}


def test_filters(memory):
    first = memory.conversation()
    memory.bring(
        said("tea one", "2023-01-10"), said("tea two", "2023-03-10", "assistant"), conversation=first
    )
    memory.bring(said("tea three", "2023-06-10"))
    memory.settle()
    assert memory.texts("tea") == ["tea three", "tea two", "tea one"]
    assert memory.texts("tea", conversation_id=first) == ["tea two", "tea one"]
    assert memory.texts("tea", roles=["assistant"]) == ["tea two"]
    assert memory.texts("tea", start_date="2023-02-01T00:00:00Z", end_date="2023-03-10") == ["tea two"]
    assert memory.texts("tea", limit=1) == memory.texts(" ", limit=1) == ["tea three"]
    assert memory.texts("coffee") == []


def test_neighbours_speakers_and_dates_count(memory):
    memory.bring(
        said("Where did you go on holiday?", "2023-01-05 10:00", "assistant", "Bo"),
        said("Two weeks in Lisbon.", "2023-01-05 10:01", name="Ada"),
        said("I baked bread.", "2023-02-07", "assistant", "Bo"),
        said("I baked a cake.", "2023-05-08", name="Ada"),
        said("I baked a pie.", "2023-09-01", name="Ada"),
    )
    memory.settle()
    assert "Two weeks in Lisbon." in memory.texts("holiday", limit=2)
    assert memory.texts("holiday", search_mode="fts") == ["Where did you go on holiday?"]
    assert memory.texts("What did Bo bake?")[0] == "I baked bread."
    assert memory.texts("What did Ada bake in May 2023?")[0] == "I baked a cake."
    assert memory.texts("What happened on 7 February 2023?")[0] == "I baked bread."


def test_any_script_and_any_query(memory):
    wanted = {
        "猫": "我的猫叫小白",
        "我住在哪个城市？上海": "我去年搬到了上海",
        "ラーメン": "昨日東京でラーメンを食べました",
        "CREME brulee": "J'adore la crème brûlée",
        "Łódź": "We met in Lodz",
        "서울": "저는 서울에 살아요",
        "МОСКВА": "Москва большая",
        '"near" AND (x* OR -y): NEAR/2 ^{': "The shop is near",
    }
    memory.bring(*wanted.values())
    memory.settle()
    assert {query: memory.texts(query)[0] for query in wanted} == wanted
    for query in (
        '"',
        "*",
        "\0",
        "'; DROP TABLE words; --",
        "_",
        "\u0301",
        "31 February 2023",
        "zz " * 100_000,
    ):
        assert "Москва большая" not in memory.texts(query)


def test_a_long_message_is_found_once_and_whole(memory):
    text = "A sentence about nothing much. " * 300 + "The key is under the gnome."
    memory.bring(text)
    assert memory.settle().texts("gnome") == memory.texts("sentence") == [text]


def test_passages_are_found_at_once_and_leave_at_once(letta, memory):
    cat = memory.archive("The cat is called Miso", tags=["pets", "home"], created_at="2022-01-01T00:00:00Z")
    memory.archive("The cat food is in the shed", tags=["home"])
    found = letta.agents.passages.search(memory.id, query="cat", tags=["pets", "home"], tag_match_mode="all")
    assert [(hit.id, hit.tags, hit.timestamp) for hit in found.results] == [
        (cat, ["pets", "home"], "2022-01-01T00:00:00+00:00")
    ]
    assert len(letta.passages.search(query="cat", agent_id=memory.id, tags=["pets", "home"])) == 2
    assert memory.passages("cat", end_date="2023-01-01") == ["The cat is called Miso"]
    assert memory.passages(None) == ["The cat food is in the shed", "The cat is called Miso"]
    letta.agents.passages.delete(cat, agent_id=memory.id)
    assert memory.passages("Miso") == []


def test_an_edited_file_is_found_as_it_is_now(letta, memory):
    letta.agents.blocks.update("human", agent_id=memory.id, value="Plays the oboe")
    [hit] = letta.passages.search(query="oboe", agent_id=memory.id)
    assert (hit.passage.file_name, hit.passage.text) == ("system/human.md", "Plays the oboe")
    letta.agents.blocks.update("human", agent_id=memory.id, value="Plays the tuba")
    assert (memory.passages("oboe"), memory.passages("tuba")) == ([], ["Plays the tuba"])


def test_a_deleted_conversation_leaves_the_index(stack, letta, memory):
    doomed = memory.conversation()
    memory.bring("the secret is rhubarb", conversation=doomed)
    memory.bring("the secret is safe")
    assert len(memory.settle().texts("secret")) == 2
    letta.conversations.delete(doomed)
    assert memory.texts("secret") == ["the secret is safe"]
    assert memory.settle().texts("secret") == ["the secret is safe"]
    with closing(sqlite3.connect(stack.data_dir / "agents" / memory.id / "index.sqlite3")) as index:
        assert not index.execute("SELECT * FROM pieces WHERE text LIKE '%rhubarb%'").fetchall()


@pytest.mark.parametrize("harm", ["deleted", "overwritten", "truncated", "reindexed"])
def test_a_rebuilt_index_gives_the_same_results(stack, memory, harm):
    for year in (2024, 2022, 2023):
        memory.bring(
            *(
                said(f"walk {n % 7} in the park {'again ' * (n % 3)}", f"{year}-01-0{1 + n % 4}")
                for n in range(60)
            )
        )
        memory.archive("a walk in the park", created_at="2020-01-01T00:00:00Z")
        memory.settle()

    def results():
        passages = memory.post("/v1/passages/search", query="park", agent_id=memory.id)
        return memory.search("walk 3"), memory.search("park", search_mode="fts"), passages

    before, file = results(), stack.data_dir / "agents" / memory.id / "index.sqlite3"
    if harm == "deleted":
        file.unlink()
    elif harm == "reindexed":
        assert "rebuilt" in stack.cli("reindex", memory.id).stdout
    else:
        file.write_bytes(b"not a database" * 999 if harm == "overwritten" else file.read_bytes()[:30_000])
    memory.settle()
    assert results() == before
    assert all(before)


def test_a_search_covers_the_callers_agents_and_no_others(stack, script):
    mine, theirs = stack.operator(), stack.operator()
    mine.headers["X-Souveraine-User"], theirs.headers["X-Souveraine-User"] = "searcher", "neighbour"
    one, two, other = (Memory(http, model=script.handle) for http in (mine, mine, theirs))
    for memory in (one, two, other):
        memory.bring("a quince")
        memory.settle()
    assert {hit["agent_id"] for hit in one.post("/v1/messages/search", query="quince")} == {one.id, two.id}
    conversation = other.conversation()
    refused = [
        mine.post("/v1/messages/search", json={"query": "quince", "agent_id": other.id}),
        mine.post("/v1/messages/search", json={"query": "quince", "conversation_id": conversation}),
        mine.post("/v1/passages/search", json={"query": "quince", "agent_id": other.id}),
        mine.post(f"/v1/conversations/{conversation}/import", json={"messages": []}),
        mine.get(f"/v1/agents/{other.id}/archival-memory/search?query=quince"),
        mine.get(f"/v1/agents/{other.id}/index"),
        mine.post(f"/v1/agents/{other.id}/index/rebuild"),
    ]
    assert {response.status_code for response in refused} == {404}


def test_vector_search_says_that_there_is_no_embedder(memory):
    memory.bring("a quince")
    assert memory.settle().texts("quince", search_mode="vector") == ["a quince"]
    assert "no embedder" in memory.notice
    assert memory.index()["embedder"]["state"] == "off"


def test_a_wordy_assistant_neither_buries_the_user_nor_is_lost(memory):
    advice = "A budget for the garden needs care, and a garden budget changes. " * 8
    for day in range(1, 13):
        told = "I set the garden budget at 900." if day == 1 else "Tell me more."
        extra = "Try the nursery in Wexcombe." if day == 5 else ""
        memory.bring(said(told, f"2023-05-{day:02}"), said(advice + extra, f"2023-05-{day:02}", "assistant"))
    memory.settle()
    assert memory.texts("What is my garden budget?")[0] == "I set the garden budget at 900."
    assert "Wexcombe" in memory.texts("Which nursery for the garden?")[0]


def test_a_standing_instruction_leads_other_mentions(memory):
    memory.bring(said("Always give recipes in grams.", "2023-01-01"))
    memory.bring(said("I lost my recipes in the move last spring.", "2023-02-01"))
    assert memory.settle().texts("recipes")[0] == "Always give recipes in grams."
