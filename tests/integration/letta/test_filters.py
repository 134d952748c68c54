"""A filter never widens."""

import pytest

from tests.support.chat import say
from tests.support.lists import ids, new_user
from tests.support.waiting import wait_until

FILTERS = {
    "/agents": "name tags last_stop_reason project_id template_id base_template_id created_by_id"
    " identity_id identifier_keys",
    "/blocks": "label name tags project_id identity_id identifier_keys",
    "/tools": "name names tool_ids tool_types",
    "/runs": "agent_id agent_ids conversation_id stop_reason",
    "/steps": "agent_id project_id model tags trace_ids",
    "/messages": "agent_id conversation_id include_return_message_types",
    "/agents/{agent}/messages": "conversation_id group_id",
    "/conversations": "agent_id",
    "/archives": "name agent_id",
    "/folders": "name",
    "/identities": "name identifier_key",
    "/models": "provider_name provider_type provider_category",
}
COUNTED = ("/agents", "/blocks", "/tools")


def test_a_value_that_nothing_has_gives_nothing_even_when_it_is_empty(stack, script):
    letta, http = new_user(stack)
    agent = letta.agents.create(model=script.handle)
    say(letta, agent, "Hello")
    letta.conversations.create(agent_id=agent.id)
    letta.archives.create(name="Handbook")
    letta.folders.create(name="Papers")
    http.post("/v1/identities", json={"identifier_key": "ann", "name": "Ann", "identity_type": "user"})
    for path, names in FILTERS.items():
        for url in [f"/v1{path.format(agent=agent.id)}", *[f"/v1{path}/count"] * (path in COUNTED)]:
            assert http.get(url).raise_for_status().json(), url
            for query in ({name: value} for name in names.split() for value in ("nothing", "")):
                answer = http.get(url, params=query)
                assert answer.status_code == 404 or not answer.raise_for_status().json(), (url, query)


@pytest.mark.parametrize(("option", "header"), [("project_id", "X-Project-Id"), ("project", "X-Project")])
def test_a_client_with_a_project_keeps_to_it(stack, script, option, header):
    letta, http = new_user(stack)
    made = {}
    for name, client in (("none", letta), ("shop", letta.with_options(**{option: "shop"}))):
        made[name] = agent = client.agents.create(model=script.handle, tags=[name])
        say(client, agent, "Hello")
        client.agents.passages.create(agent.id, text="Hello")
        client.conversations.create(agent_id=agent.id)
        client.blocks.create(label="rules", value="")
        identity = {"identifier_key": "ann", "name": "Ann", "identity_type": "user"}
        client.post("/v1/identities", body=identity, cast_to=object)
    for path in ("agents", "blocks", "identities", "conversations", "runs", "steps", "messages", "tags"):
        everything, own = (
            http.get(f"/v1/{path}", headers=headers).json() for headers in ({}, {header: "shop"})
        )
        assert len(everything) == 2 * len(own) > 0 and made["none"].id not in str(own), path
    wait_until(lambda: len({hit.agent_id for hit in letta.messages.search(query="Hello")}) == 2, 90)
    assert {hit.agent_id for hit in client.messages.search(query="Hello")} == {agent.id}
    assert [hit.metadata["agent_id"] for hit in client.passages.search(query="Hello")] == [agent.id]
    assert agent.project_id == "shop" and client.agents.retrieve(made["none"].id).project_id is None
    moved = client.agents.create(project_id="office")
    assert ids(client.agents.list(project_id="office")) == [moved.id]


def test_a_name_is_found_in_any_letter_case(stack):
    letta, _ = new_user(stack)
    agent = letta.agents.create(name="Édith")
    assert ids(letta.agents.list(query_text="éDITH")) == [agent.id]


def test_a_program_finds_what_it_made_in_its_project(stack, script):
    letta, _ = new_user(stack)
    labels = {"project_id": "shop", "template_id": "clerk:2", "base_template_id": "clerk"}
    inside = letta.agents.create(model=script.handle, **labels)
    outside = letta.agents.create(model=script.handle)
    for name, value in labels.items():
        assert (getattr(inside, name), ids(letta.agents.list(**{name: value}))) == (value, [inside.id])
    assert len(ids(letta.agents.list(created_by_id=inside.created_by_id))) == 2
    for agent in (outside, inside):
        say(letta, agent, "Hello")
    assert [step.agent_id for step in letta.steps.list(project_id="shop")] == [inside.id]
    assert ids(letta.agents.list(sort_by="last_run_completion")) == [inside.id, outside.id]

    block = letta.blocks.create(
        label="human", value="", project_id="shop", template_name="Blank", is_template=True
    )
    own = letta.agents.blocks.retrieve("human", agent_id=inside.id)
    assert ids(letta.blocks.list(project_id="shop", label="human")) == [block.id, own.id]
    assert ids(letta.blocks.list(name="Blank")) == ids(letta.blocks.list(templates_only=True)) == [block.id]
    assert letta.blocks.update(block.id, value="Sam", project_id=None).template_name == "Blank"
    letta.agents.update(inside.id, project_id="office")
    assert ids(letta.blocks.list(project_id="shop")) == ids(letta.agents.list(project_id="shop")) == []


def test_hidden_agents_and_blocks_are_listed_only_on_request(stack, script):
    letta, _ = new_user(stack)
    agent = letta.agents.create(model=script.handle, hidden=True)
    block = letta.blocks.create(label="secret", value="", hidden=True)
    assert ids(letta.agents.list()) == ids(letta.blocks.list(label="secret")) == []
    assert ids(letta.agents.list(extra_query={"show_hidden_agents": True})) == [agent.id]
    assert ids(letta.blocks.list(label="secret", extra_query={"show_hidden_blocks": True})) == [block.id]
    letta.agents.update(agent.id, hidden=False)
    assert ids(letta.agents.list()) == [agent.id]


def test_two_filters_must_both_hold(stack, script):
    letta, http = new_user(stack)
    one, other = (letta.agents.create(model=script.handle, tags=[tag]) for tag in ("red", "blue"))
    for agent in (one, other):
        say(letta, agent, "Hello")
    assert ids(letta.runs.list(agent_id=one.id, agent_ids=[other.id])) == []
    assert [run.agent_id for run in letta.runs.list(agent_id=one.id, agent_ids=[one.id, other.id])] == [
        one.id
    ]
    assert letta.tags.list(name="red", query_text="blue") == []
    theirs = {"agent_id": one.id, "conversation_id": letta.conversations.create(agent_id=other.id).id}
    assert http.get("/v1/messages", params=theirs).status_code == 404

    archive = letta.archives.create(name="Handbook")
    letta.archives.passages.create(archive.id, text="Holidays are in August.")
    letta.agents.archives.attach(archive.id, agent_id=other.id)
    wait_until(lambda: letta.passages.search(query="August", agent_id=other.id, archive_id=archive.id), 60)
    assert letta.passages.search(query="August", agent_id=one.id, archive_id=archive.id) == []


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("messages", "agent_id"),
        ("messages", "conversation_id"),
        ("passages", "agent_id"),
        ("passages", "archive_id"),
    ],
)
def test_a_search_with_an_empty_id_searches_nothing(http, path, name):
    assert http.post(f"/v1/{path}/search", json={"query": "word", name: ""}).status_code == 404


def test_a_query_without_words_finds_no_tools(letta):
    assert letta.tools.search(query="???") == []


def test_block_counts_follow_every_change(stack, script):
    letta, http = new_user(stack)
    agent = letta.agents.create(model=script.handle, memory_blocks=[{"label": "plans", "value": "Sail."}])

    def count(**query):
        counted = http.get("/v1/blocks/count", params=query).json()
        assert counted == len(http.get("/v1/blocks", params=query).json())
        return counted

    everything = count()
    assert (count(label="plans"), count(value_search="sail"), count(description_search="tides")) == (1, 1, 0)
    letta.agents.blocks.update("plans", agent_id=agent.id, value="Row.", description="Tides")
    assert (count(label="plans"), count(value_search="sail"), count(description_search="tides")) == (1, 0, 1)
    assert [block.value for block in letta.blocks.list(label="plans")] == ["Row."]
    letta.blocks.delete(letta.agents.blocks.retrieve("plans", agent_id=agent.id).id)
    assert (count(label="plans"), count()) == (0, everything - 1)


def test_a_run_is_found_by_the_background_that_it_shows(stack, script):
    letta, http = new_user(stack)
    agent = letta.agents.create(model=script.handle)
    asked = {"model": agent.id, "messages": [{"role": "user", "content": "Hello"}]}
    http.post("/v1/chat/completions", json=asked).raise_for_status()
    [run] = letta.runs.list(agent_id=agent.id)
    assert ids(letta.runs.list(agent_id=agent.id, background=run.background)) == [run.id]
    assert ids(letta.runs.list(agent_id=agent.id, background=not run.background)) == []
