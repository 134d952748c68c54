import json
import subprocess
import uuid

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from letta_client import ConflictError, NotFoundError

from tests.support.chat import say, transcript
from tests.support.waiting import wait_until


def test_health_and_models(letta, script):
    assert letta.health().version == "0.16.8"
    letta.agents.create(model=script.handle)
    listed = next(model for model in letta.models.list() if model.name == script.name)
    assert listed.max_context_window == script.window
    assert say(letta, letta.agents.create(model=listed.handle), "Hi") == "OK."
    assert len(script.requests) == 1


def test_an_agent_keeps_what_it_was_given(letta, script):
    created = letta.agents.create(
        name="Ani",
        description="First",
        model=script.handle,
        system="Speak plainly.",
        tags=["b", "a"],
        metadata={"team": {"size": 3}},
        timezone="Asia/Tokyo",
        model_settings={"provider_type": "openai", "temperature": 0.25, "max_output_tokens": 300},
        memory_blocks=[{"label": "human", "value": "Likes tea."}],
        initial_message_sequence=[{"role": "assistant", "content": "Welcome."}],
    )
    agent = letta.agents.retrieve(created.id)
    assert (agent.name, agent.description, agent.tags) == ("Ani", "First", ["b", "a"])
    assert agent.metadata == {"team": {"size": 3}}
    assert {block.label: block.value for block in agent.memory.blocks}["human"] == "Likes tea."

    say(letta, agent, "Hi")
    request = script.requests[0]
    assert request.system.startswith("Speak plainly.")
    assert request.system == json.loads(letta.agents.recompile(agent.id))
    assert request["temperature"] == 0.25
    assert "JST" in request.last
    assert transcript(letta, agent) == [("assistant", "Welcome."), ("user", "Hi"), ("assistant", "OK.")]


def test_an_update_changes_only_what_it_names(letta, agent, model_server):
    other = model_server.script(window=9000)
    letta.agents.update(agent.id, description="Kept", tags=["kept"])
    updated = letta.agents.update(agent.id, name="Renamed", model=other.handle)
    assert (updated.name, updated.description, updated.tags) == ("Renamed", "Kept", ["kept"])
    assert updated.llm_config.context_window == 9000
    say(letta, agent, "Hi")
    assert len(other.requests) == 1


def test_switches_come_in_both_spellings_and_null_resets_one(http, agent):
    url = f"/v1/agents/{agent.id}"
    body = {"_souveraine": {"reflection_interval": 5}, "souveraine.n1_enabled": False}
    state = http.patch(url, json=body).json()
    assert (state["souveraine.reflection_interval"], state["_souveraine"]["n1_enabled"]) == (5, False)
    state = http.patch(url, json={"_souveraine": {"reflection_interval": None}}).json()
    assert (state["_souveraine"]["reflection_interval"], state["_souveraine"]["n1_enabled"]) == (25, False)
    refused = http.patch(url, json={"_souveraine": {"archivist_threshold": 7}})
    assert refused.status_code == 422
    assert "archivist_threshold" in refused.json()["detail"]


def test_lists_filter_and_page_to_the_end(letta, http):
    tag = uuid.uuid4().hex
    ids = [letta.agents.create(name=f"{tag}%{n}", tags=[tag, f"n{n % 2}"]).id for n in range(5)]

    def listed(**options):
        return [agent.id for agent in letta.agents.list(**{"tags": [tag], "limit": 2} | options)]

    assert listed() == ids[::-1]
    assert listed(order="asc") == ids
    assert sorted(listed(order="asc", before=ids[3])) == sorted(ids[:3])
    assert listed(tags=[tag, "n1"], match_all_tags=True) == [ids[3], ids[1]]
    assert listed(name=f"{tag}%2") == listed(query_text="%2") == [ids[2]]
    assert [a["id"] for a in http.get(f"/v1/agents?tags={tag}&limit=2&offset=3").json()] == [ids[1], ids[0]]
    assert http.get(f"/v1/agents/count?tags={tag}").json() == 5


def test_a_client_can_delete_while_it_pages(letta, stack):
    tag = uuid.uuid4().hex
    ids = [letta.agents.create(tags=[tag]).id for _ in range(3)]
    for agent in letta.agents.list(tags=[tag], limit=1):
        letta.agents.delete(agent.id)
    assert list(letta.agents.list(tags=[tag])) == []
    with pytest.raises(NotFoundError):
        letta.agents.retrieve(ids[0])
    assert not (stack.data_dir / "agents" / ids[0] / "seed").exists()


def test_an_id_can_be_chosen_once(letta):
    chosen = {"id": str(uuid.uuid4())}
    assert letta.agents.create(extra_body=chosen).id == f"agent-{chosen['id']}"
    with pytest.raises(ConflictError):
        letta.agents.create(extra_body=chosen)


def test_tools_attach_and_detach(letta, http, agent, script):
    def names():
        return [tool.name for tool in letta.agents.tools.list(agent.id, limit=2)]

    memory = next(tool for tool in agent.tools if tool.name == "memory")
    assert names() == [tool.name for tool in agent.tools]
    letta.agents.tools.detach(memory.id, agent_id=agent.id)
    say(letta, agent, "Hi")
    assert "memory" not in names() + script.requests[-1].tool_names
    letta.agents.tools.attach(memory.id, agent_id=agent.id)
    assert "memory" in names()
    http.patch(f"/v1/agents/{agent.id}/tools", json={"tools": ["memory"]}).raise_for_status()
    assert names() == ["memory"]
    assert http.patch(f"/v1/agents/{agent.id}/tools", json={"attach": ["nope"]}).status_code == 404
    assert letta.agents.create(include_base_tools=False).tools == []


def test_the_journal_holds_every_exchange_under_a_signed_head(letta, agent, stack, tmp_path):
    def git(*args):
        repository = stack.data_dir / "agents" / agent.id / "memory.git"
        return subprocess.run(["git", "-C", repository, *args], capture_output=True, text=True)

    def in_journal(text):
        return git("grep", "-q", text, "main", "--", "journal").returncode == 0

    conversation = letta.conversations.create(agent_id=agent.id)
    list(letta.conversations.messages.create(conversation.id, input="The code is 4417"))
    wait_until(lambda: in_journal("The code is 4417"))

    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(agent.model_extra["_souveraine"]["public_key"]))
    signers = tmp_path / "allowed_signers"
    signers.write_bytes(b"* " + key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))
    assert git("-c", f"gpg.ssh.allowedSignersFile={signers}", "verify-commit", "main").returncode == 0

    letta.conversations.delete(conversation.id)
    wait_until(lambda: not in_journal("The code is 4417"))
