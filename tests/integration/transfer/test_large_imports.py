"""An import is written in many transactions, and must still arrive whole or not at all."""

import io
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from souveraine.domain.agent_export import conversation_file
from souveraine.store.conversation.conversations import default_conversation_id
from tests.support.agent_files import agent_entry, agent_file, repacked, said
from tests.support.waiting import wait_until

MANY = 20_000


def talk(count):
    return [said(("user", "assistant")[n % 2], f"line n{n}") for n in range(count)]


def count(stack, table):
    return stack.sql(f"SELECT count(*) FROM {table}")[0][0]


def test_imports_that_a_crash_cuts_off_leave_nothing(new_stack, script):
    stack = new_stack()
    letta, http = stack.letta(), stack.http()
    agent = letta.agents.create(model=script.handle)
    letta.agents.messages.create(agent.id, input="Before.")
    conversation = letta.conversations.create(agent_id=agent.id)
    content, before = agent_file(agent_entry("large", talk(MANY))), count(stack, "messages")

    def stored_under(transition):
        joined = (
            "messages m JOIN conversations c ON c.id = m.conversation_id JOIN agents a ON a.id = c.agent_id"
        )
        return stack.sql(f"SELECT count(*) FROM {joined} WHERE a.transition {transition}")[0][0]

    with ThreadPoolExecutor() as pool:
        path = f"/v1/conversations/{conversation.id}/import"
        calls = [
            pool.submit(http.post, path, json={"messages": talk(50_000)}),
            pool.submit(http.post, "/v1/agents/import", files={"file": content}),
        ]
        wait_until(lambda: stored_under("= 'importing'") and stored_under("IS NULL") > before, 120)
        assert [each.id for each in letta.agents.list()] == [agent.id]
        stack.kill("gateway")
        for call in calls:
            with pytest.raises(httpx.TransportError):
                call.result()
    stack.wait_healthy()
    stack.sql("UPDATE pending_histories SET lease_until = 0")
    stack.sql("UPDATE agents SET created_at = 0 WHERE transition = 'importing'")
    wait_until(lambda: count(stack, "agents") == 1 and not count(stack, "pending_histories"), 120)
    assert count(stack, "messages") == before
    assert letta.agents.messages.create(agent.id, input="After.").messages[-1].content == "OK."


def test_a_long_history_is_stored_in_order_and_journaled_once(letta, http, agent, stack):
    conversation = letta.conversations.create(agent_id=agent.id)
    answer = http.post(f"/v1/conversations/{conversation.id}/import", json={"messages": talk(1200)})
    stored = f"SELECT id FROM messages WHERE conversation_id = '{conversation.id}' ORDER BY number"
    assert [row[0] for row in stack.sql(stored)] == answer.json()["message_ids"]
    wait_until(lambda: http.get(f"/v1/agents/{agent.id}/index").json()["pending"] == 0)
    for word in ("n499", "n500", "n1199"):
        search = {"query": word, "agent_id": agent.id, "search_mode": "fts"}
        assert len(http.post("/v1/messages/search", json=search).json()) == 1


def test_a_bad_message_late_in_a_file_is_named(http):
    content = agent_file(
        agent_entry("first"), agent_entry("second", [*talk(700), said("narrator", "Later.")])
    )
    answer = http.post("/v1/agents/import", files={"file": content})
    assert answer.status_code == 422
    assert "agents.1.messages.701.role" in answer.json()["detail"]


def test_a_conflict_after_some_pieces_leaves_nothing(stack, letta, http, agent):
    http.post(f"/v1/conversations/default/import?agent_id={agent.id}", json={"messages": talk(700)})
    tar = http.get(f"/v1/agents/{agent.id}/export/whole").content
    copy_id = agent.id[:-12] + "0" * 12
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        saved = json.load(archive.extractfile("agent.json"))
        (name,) = (name for name in archive.getnames() if name.startswith("conversations/"))
        conversation = json.load(archive.extractfile(name))
    for number, message in enumerate(conversation["messages"][:-1]):
        message["id"] = f"message-{copy_id}-{number}"
    default = default_conversation_id(copy_id)
    changes = {
        "agent.json": json.dumps(saved | {"id": copy_id, "conversations": [default]}).encode(),
        name: None,
        conversation_file(default): json.dumps(conversation).encode(),
    }
    answer = http.post("/v1/agents/import/whole", content=repacked(tar, changes))
    assert (answer.status_code, "is taken" in answer.json()["detail"]) == (409, True)
    assert http.get(f"/v1/agents/{copy_id}").status_code == 404
    wait_until(lambda: not stack.sql(f"SELECT id FROM agents WHERE id = '{copy_id}'"), 120)
    assert not stack.sql(f"SELECT id FROM messages WHERE conversation_id = '{default}'")
