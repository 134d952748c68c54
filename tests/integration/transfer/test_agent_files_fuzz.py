"""Damaged `.af` files, through a real server."""

import json

import pytest
from hypothesis import HealthCheck, given, settings

from tests.support.agent_files import agent_entry, call, packed, said
from tests.support.damage import damaged_json

MESSAGES = [
    said("user", packed(type="user_message", message="Hello"), name="Ann"),
    said("assistant", "Hm.", tool_calls=[call("c1", "add", a=1), call("c2", "send_message", message="Hi")]),
    said("tool", packed(status="OK", message="2"), tool_call_id="c1"),
    said("tool", tool_returns=[{"tool_call_id": "c2", "status": "success", "func_response": "None"}]),
    {"role": "user", "content": [{"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}]},
]
AGENT = {
    "tags": ["a"],
    "timezone": "Europe/Paris",
    "metadata": {"a": 1},
    "llm_config": {"model": "scripted", "context_window": 30_000, "temperature": 0.5, "max_tokens": 100},
    "block_ids": ["block-0", "block-1"],
    "tool_ids": ["tool-0"],
    "tool_rules": [{"type": "requires_approval", "tool_name": "add"}],
    "in_context_message_ids": [f"message-{number}" for number in range(6)],
    "_souveraine": {"n1_enabled": False},
}
SCHEMA = {"description": "Adds", "parameters": {"type": "object", "properties": {"a": {"type": "integer"}}}}
FILE = {
    "agents": [agent_entry("Ani", MESSAGES, **AGENT)],
    "blocks": [
        {
            "id": "block-0",
            "label": "human",
            "value": "Ann",
            "limit": 50,
            "read_only": False,
            "metadata": {"a": 1},
        },
        {"id": "block-1", "label": "team", "value": "Us", "description": "Shared", "shared_id": "block-7"},
    ],
    "tools": [{"id": "tool-0", "name": "add", "source_code": "def add(a): return a", "json_schema": SCHEMA}],
}
# Each example takes several requests.
through_a_server = settings(
    max_examples=settings().max_examples // 10, suppress_health_check=[HealthCheck.too_slow]
)


@pytest.fixture(scope="module")
def http(stack):
    """A user of its own would need a key, which the shared server must not have."""
    with stack.http() as client:
        yield client
        for kind in ("blocks", "tools"):
            for made in client.get(f"/v1/{kind}/", params={"limit": 1000}).json():
                if made.get("label") == "team" or made.get("name") == "add":
                    client.delete(f"/v1/{kind}/{made['id']}")


def upload(http, content):
    return http.post("/v1/agents/import", files={"file": ("agent.af", content)})


def assert_refused_or_usable(http, document):
    def agents():
        return {agent["id"] for agent in http.get("/v1/agents/", params={"limit": 5}).json()}

    before, answer = agents(), upload(http, json.dumps(document))
    if not answer.is_success:
        assert answer.status_code in (400, 403, 409, 413, 422), answer.text
        assert agents() == before
        return False
    for agent_id in answer.json()["agent_ids"]:
        path = f"/v1/agents/{agent_id}"
        reply = http.post(f"{path}/messages", json={"input": "Are you there?"})
        assert reply.is_success or "window" in reply.text, reply.text
        for part in ("", "/messages", "/context"):
            shown = http.get(path + part)
            assert shown.is_success, shown.text
        again = upload(http, http.get(f"{path}/export").raise_for_status().content)
        assert again.is_success, again.text
        for each in (agent_id, *again.json()["agent_ids"]):
            http.delete(f"/v1/agents/{each}").raise_for_status()
    return True


def test_the_sample_is_usable(http):
    assert assert_refused_or_usable(http, FILE)


@through_a_server
@given(document=damaged_json(FILE))
def test_a_damaged_agent_file_is_refused_whole_or_gives_an_agent_that_answers_and_exports(http, document):
    assert_refused_or_usable(http, document)
