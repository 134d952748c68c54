"""What a custom tool reaches through `agent_state` and `client`."""

import json

import pytest

from tests.support.model import Call, Say
from tests.support.soul import ANYTHING, audited, put, rule
from tests.support.waiting import wait_until

BLOCKS = [
    {"label": "human", "value": "Likes tea."},
    {"label": "short", "value": "a", "limit": 5},
    {"label": "fixed", "value": "Stays.", "read_only": True},
    {"label": "private", "value": "Hidden."},
]
WITH_STATE = """def NAME(agent_state: "AgentState", code: str):
    return eval(code, {"memory": agent_state.memory, "Block": Block})
"""
WITH_CLIENT = """def NAME(steps: list):
    import letta_client
    me, results = os.getenv("LETTA_AGENT_ID"), []
    for step in steps:
        try:
            results.append(eval(step, {"client": client, "me": me, "Letta": Letta, "os": os}))
        except letta_client.APIStatusError as error:
            results.append(error.status_code)
    return results
"""
RULES = [
    ANYTHING,
    rule("deny", "read:memory/system/private.md"),
    rule("deny", "write:memory/system/persona.md"),
]


@pytest.fixture
def shared(letta):
    return letta.blocks.create(label="team", value="Ours.")


@pytest.fixture
def ruled(stack, holding, shared):
    def make(source):
        tool_agent = holding(source, agent={"memory_blocks": BLOCKS, "block_ids": [shared.id]})
        put(stack, tool_agent.agent, *RULES)
        return tool_agent

    return make


def values(letta, tool_agent):
    blocks = letta.agents.blocks.list(tool_agent.agent.id)
    return {block.label: block.value for block in blocks if block.label != "memory_filesystem"}


def test_agent_state_shows_and_saves_blocks(letta, script, ruled, shared, name):
    tool_agent = ruled(WITH_STATE)
    labels = json.loads(tool_agent.call(name, code="memory.list_block_labels()"))
    assert {"human", "team", "fixed"} <= set(labels)
    assert "private" not in labels
    code = """(memory.update_block_value("human", memory.get_block("human").value + " And jam."),
        setattr(memory.get_block("team"), "value", "Changed."),
        memory.set_block(Block(label="new", value="Made.")))"""
    tool_agent.call(name, code=code)
    assert "Likes tea. And jam." in json.dumps(script.requests[-1].messages[0])
    assert (letta.blocks.retrieve(shared.id).value, values(letta, tool_agent)["new"]) == ("Changed.", "Made.")


def test_agent_state_shows_identities_and_names_what_it_lacks(http, holding, name):
    plan = {"key": "plan", "value": "gold", "type": "string"}
    body = {"identifier_key": name, "name": "A customer", "identity_type": "user", "properties": [plan]}
    identity = http.post("/v1/identities", json=body).json()
    source = "def NAME(agent_state, code: str):\n    return eval(code)"
    tool_agent = holding(source, agent={"identity_ids": [identity["id"]]})
    assert tool_agent.call(name, code="agent_state.identities[0].properties[0].value") == "gold"
    assert "has no message_ids on this server" in tool_agent.call(name, code="agent_state.message_ids")


def test_agent_state_saves_nothing_that_the_agent_could_not(letta, ruled, name):
    tool_agent = ruled(WITH_STATE)
    before = values(letta, tool_agent)
    for code, told in {
        "[memory.update_block_value(label, 'x') for label in ('human', 'persona')]": "persona were not saved",
        "memory.update_block_value('short', 'too long')": "short were not saved",
        "memory.update_block_value('fixed', 'x')": "fixed were not saved",
        "setattr(memory.get_block('fixed'), 'read_only', False)": "not its read_only",
        "memory.set_block(Block(label='private', value='x'))": "private were not saved",
        "memory.blocks.clear()": "cannot remove",
        "memory.update_block_value('human', 'x'), 1 / 0": "ZeroDivisionError",
    }.items():
        assert told in tool_agent.call(name, code=code)
    assert values(letta, tool_agent) == before


def test_the_client_works_on_its_own_blocks_and_passages(letta, ruled, shared, name):
    tool_agent = ruled(WITH_CLIENT)
    me = tool_agent.agent.id
    own = letta.agents.blocks.retrieve("human", agent_id=me)
    steps = {
        "client.agents.retrieve(me).name": tool_agent.agent.name,
        "'private' in [block.label for block in client.agents.blocks.list(me)]": False,
        "client.agents.blocks.update('human', agent_id=me, value='Likes jam.').id": own.id,
        f"Letta(api_key=os.getenv('LETTA_API_KEY')).blocks.update('{shared.id}', value='New.').label": "team",
        "Letta(base_url='http://localhost:8283').agents.blocks.retrieve('team', agent_id=me).value": "New.",
        "client.agents.blocks.attach(client.blocks.create(label='a/b', value='B').id, agent_id=me).id": me,
        "client.blocks.delete(client.blocks.create(label='gone', value='').id)['deleted']": True,
        "[client.agents.passages.create(me, text=t, tags=['x'])[0].text for t in ('Old', 'Quince')]": [
            "Old",
            "Quince",
        ],
        "client.agents.passages.delete(client.agents.passages.list(me)[0].id, agent_id=me)['deleted']": True,
    }
    assert json.loads(tool_agent.call(name, steps=list(steps))) == list(steps.values())
    stored = values(letta, tool_agent)
    assert (stored["human"], stored["team"], stored["a/b"], "gone" in stored) == (
        "Likes jam.",
        "New.",
        "B",
        False,
    )
    assert [one.text for one in letta.agents.passages.list(tool_agent.agent.id)] == ["Quince"]
    wait_until(lambda: letta.agents.passages.search(tool_agent.agent.id, query="quince").count, 60)
    step = "client.agents.passages.search(me, query='quince', tags=['x', 'y']).results[0].content"
    assert tool_agent.call(name, steps=[step]) == '["Quince"]'


def test_a_block_that_a_tool_makes_is_in_the_prompt_only_while_attached(letta, script, holding, name):
    tool_agent = holding(WITH_CLIENT)
    made = "client.blocks.create(label='/notes/../jam', value='Quince sets fast.', description='Mine').id"
    (block_id,) = json.loads(tool_agent.call(name, steps=[made]))
    found = "[(one.id, one.label) for one in client.blocks.list(description_search='mine')]"
    for verb, shown in (("detach", False), ("attach", True), ("detach", False)):
        steps = [f"client.agents.blocks.{verb}('{block_id}', agent_id=me).id", found]
        assert json.loads(tool_agent.call(name, steps=steps))[1] == [[block_id, "/notes/../jam"]]
        assert ("Quince sets fast." in json.dumps(script.requests[-1].messages[0])) == shown
        assert ("/notes/../jam" in values(letta, tool_agent)) == shown


def test_the_client_is_refused_all_else(stack, letta, http, agent, ruled, name):
    tool_agent = ruled(WITH_CLIENT)
    put(stack, tool_agent.agent, *RULES, rule("deny", "write:memory/archive"))
    ids = {block.label: block.id for block in letta.agents.blocks.list(tool_agent.agent.id)}
    covenant = "client.blocks.create(label='covenant/a', value='')"
    before, theirs = values(letta, tool_agent), letta.agents.blocks.retrieve("human", agent_id=agent.id)
    steps = {
        "client.agents.blocks.retrieve('private', agent_id=me)": 403,
        "client.agents.blocks.update('persona', agent_id=me, value='x')": 403,
        "client.agents.blocks.update('fixed', agent_id=me, value='x')": 403,
        "client.agents.blocks.update('short', agent_id=me, limit=99)": 403,
        f"client.agents.blocks.attach({covenant}.id, agent_id=me)": 403,
        f"client.agents.blocks.detach('{ids['persona']}', agent_id=me)": 403,
        f"client.agents.blocks.detach('{ids['private']}', agent_id=me)": 403,
        f"client.agents.blocks.detach('{ids['fixed']}', agent_id=me)": 403,
        f"client.agents.blocks.detach('{ids['team']}', agent_id=me)": 400,
        "client.blocks.create(label='human', value='x')": 409,
        "client.agents.passages.create(me, text='x')": 403,
        f"client.agents.retrieve('{agent.id}')": 403,
        f"client.agents.blocks.update('human', agent_id='{agent.id}', value='x')": 403,
        f"client.blocks.update('{theirs.id}', value='x')": 404,
        f"client.agents.blocks.attach('{theirs.id}', agent_id=me)": 404,
        "client.agents.list()": 403,
        "client.agents.update(me, tool_ids=[])": 403,
        "client.agents.messages.create(me, input='Again')": 403,
        "client.post('/v1/keys', cast_to=object, body={'user': 'x'})": 403,
        "client.put(f'/v1/agents/{me}/constitution', cast_to=object, body={})": 403,
    }
    assert dict(zip(steps, json.loads(tool_agent.call(name, steps=list(steps))), strict=True)) == steps
    assert values(letta, tool_agent) == before
    assert letta.blocks.retrieve(theirs.id) == theirs
    assert ("write:memory/system/persona.md", False) in audited(http, tool_agent.agent)


def test_a_conversations_isolated_block_is_the_one_that_its_tools_change(letta, script, holding, name):
    source = """def NAME(agent_state):
    client.agents.blocks.update("human", agent_id=agent_state.id, value="By the client.")
    agent_state.memory.update_block_value("short", "state")
    return agent_state.memory.get_block("human").id
"""
    tool_agent = holding(source, agent={"memory_blocks": BLOCKS})
    before = values(letta, tool_agent)
    isolated = {"isolated_block_labels": ["human", "short"]}
    apart = letta.conversations.create(agent_id=tool_agent.agent.id, extra_body=isolated)
    script.then(Call(name), Say("Done."))
    list(letta.conversations.messages.create(apart.id, input="Go"))
    copies = [letta.blocks.retrieve(one).value for one in apart.isolated_block_ids]
    assert sorted(copies) == ["By the client.", "state"]
    assert values(letta, tool_agent) == before
