"""Providers that an operator adds and changes while the server runs."""

import json

import letta_client
import pytest

from tests.support.chat import say
from tests.support.passes import agent_with
from tests.support.providers import PROVIDERS

KEY = "sk-not-to-be-seen"


@pytest.fixture
def operator(stack):
    return stack.operator()


def test_a_provider_is_added_changed_and_removed_and_its_key_is_never_shown(stack, letta, operator):
    with PROVIDERS["mistral"](api_key=KEY) as mock:
        mock.handle = f"cloud/{mock.model}"
        added = operator.post(
            "/v1/providers", json={"name": "cloud", "base_url": mock.url, "api_key": "wrong"}
        )
        assert "401" in added.json()["problem"]
        agent = agent_with(letta, mock)
        with pytest.raises(letta_client.APIStatusError, match="401"):
            say(letta, agent, "Hello")

        changed = operator.patch("/v1/providers/cloud", json={"api_key": f" {KEY}\n"})
        assert (changed.json()["has_api_key"], changed.json()["problem"]) == (True, None)
        assert say(letta, agent, "Hello") == "OK."
        assert mock.handle in [model.handle for model in letta.models.list()]
        checked = operator.post("/v1/providers/cloud/check", json={"model": mock.model}).json()
        assert (checked["ok"], checked["context_window"], len(checked["steps"])) == (True, mock.window, 3)

        moved = operator.patch("/v1/providers/cloud", json={"base_url": "http://127.0.0.1:9"})
        assert moved.status_code == 400 and "never sent to a new address" in moved.text
        shown = [changed.text, operator.get("/v1/providers").text, operator.get("/v1/providers/cloud").text]
        assert KEY not in str([*shown, stack.sql("SELECT * FROM providers"), stack.log_text()])

        operator.delete("/v1/providers/cloud").raise_for_status()
        assert [one["name"] for one in operator.get("/v1/providers").json()] == ["default"]
        with pytest.raises(letta_client.APIStatusError, match="provider cloud has been removed"):
            say(letta, agent, "Still there?")
        findings = json.loads(stack.cli("doctor", "--json").stdout)
        assert [f["status"] for f in findings if mock.handle in f["detail"] and "is gone" in f["detail"]] == [
            "warning"
        ]


def test_a_provider_from_the_settings_can_be_overridden_and_restored(letta, operator, script):
    agent = agent_with(letta, script)
    assert operator.delete("/v1/providers/default").status_code == 409
    assert operator.patch("/v1/providers/default", json={"context_window": 5000}).json()["source"] == "api"
    assert letta.agents.retrieve(agent.id).llm_config.context_window == 5000
    operator.delete("/v1/providers/default").raise_for_status()
    assert letta.agents.retrieve(agent.id).llm_config.context_window == 32_768


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"name": "default", "base_url": "http://127.0.0.1:9"}, 409, "exists already"),
        ({"name": "a/b", "base_url": "http://127.0.0.1:9"}, 400, "name"),
        ({"name": "a"}, 400, "base_url"),
        ({"name": "a", "base_url": "127.0.0.1:9"}, 400, "base_url"),
        ({"name": "a", "base_url": "http://127.0.0.1:9", "format": "soap"}, 400, "format"),
        ({"name": "a", "base_url": "http://127.0.0.1:9", "key": KEY}, 400, "no such setting"),
        ({"name": "a", "base_url": "http://127.0.0.1:9", "api_key": f"{KEY}\nmore"}, 400, "api_key"),
    ],
)
def test_a_bad_provider_is_refused_with_the_cause(operator, body, status, cause):
    refused = operator.post("/v1/providers", json=body)
    assert (refused.status_code, cause in refused.text, KEY in refused.text) == (status, True, False)
    assert operator.get("/v1/providers/a").status_code == 404


def test_only_an_operator_manages_providers(http):
    assert http.get("/v1/providers").status_code == 403
    assert http.post("/v1/providers", json={"name": "a", "base_url": "http://127.0.0.1:9"}).status_code == 403
