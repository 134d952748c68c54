"""Trying a provider, and choosing the default model and the tiers, while the server runs."""

import contextlib
import fcntl
import os

import letta_client
import psutil
import pytest

from souveraine.local.programs import cache_dir
from tests.support.chat import say
from tests.support.providers import PROVIDERS
from tests.support.waiting import wait_until

KEY = "sk-not-to-be-seen"
NO_PROVIDER = {"SOUVERAINE_BIFROST__BASE_URL": None, "SOUVERAINE_BIFROST__DEFAULT_MODEL": None}


def test_a_trial_proves_a_provider_and_saves_nothing(stack, connect):
    operator = stack.operator()

    def tried(**body):
        return operator.post("/v1/server/provider-trials", json=body)

    with PROVIDERS["mistral"](api_key=KEY) as mock:
        wrong = tried(name="tried", base_url=mock.url, api_key="sk-wrong-key").json()
        assert [(step["name"], step["status"]) for step in wrong["steps"]] == [("list of models", "failed")]
        assert "401" in wrong["steps"][0]["detail"] and "sk-wrong-key" not in str(wrong)
        right = tried(name="tried", base_url=mock.url, api_key=KEY).json()
        assert (right["ok"], right["handle"], right["models"]) == (True, f"tried/{mock.model}", [mock.model])
        assert operator.get("/v1/providers/tried").status_code == 404

        stored = connect("mistral")
        assert tried(name=stored.name).json()["ok"]
        moved = tried(name=stored.name, base_url=mock.url)
        assert moved.status_code == 400 and "never sent to a new address" in moved.text
    assert KEY not in stack.log_text()


def test_a_saved_model_wins_over_the_settings_until_it_is_cleared(stack, letta, connect):
    operator, mock, agent = stack.operator(), connect("mistral"), letta.agents.create()
    try:
        roles = operator.patch("/v1/server/models", json={"default": mock.handle, "fast": mock.handle}).json()
        assert (roles["default"]["handle"], roles["default"]["configured"]) == (mock.handle, "scripted")
        assert (roles["fast"]["saved"], roles["reasoning"]["handle"]) == (mock.handle, None)
        assert letta.agents.retrieve(agent.id).model == mock.handle
        for body in ({"default": "nowhere/model"}, {"slow": mock.handle}):
            assert operator.patch("/v1/server/models", json=body).status_code in (400, 422)
    finally:
        operator.patch("/v1/server/models", json={"default": None, "fast": None})
    assert letta.agents.retrieve(agent.id).model == "default/scripted"


def _is_fetching(stack):
    with contextlib.suppress(psutil.NoSuchProcess):
        return any(process.name() == "souv-starter" for process in stack.processes())
    return True


@pytest.mark.timeout(600)
def test_a_server_whose_starter_fails_takes_a_provider_and_keeps_it(new_stack, tmp_path):
    ollama = tmp_path / "bin/ollama"
    ollama.parent.mkdir()
    ollama.touch(0o755)
    stack = new_stack(
        **NO_PROVIDER,
        SOUVERAINE_STARTER__MODEL="no-one/no-model",
        HF_HUB_OFFLINE="1",
        PATH=f"{ollama.parent}:{os.environ['PATH']}",
    )
    operator, letta = stack.operator(), stack.letta()
    starter = operator.get("/v1/server/models").json()["starter"]
    assert starter["stage"] == "failed" and "cannot download" in starter["problem"]
    assert operator.get("/").status_code == 200
    agent = letta.agents.create()
    with pytest.raises(letta_client.APIStatusError, match="connect a provider"):
        say(letta, agent, "Hello")

    with PROVIDERS["mistral"](api_key=KEY) as mock:
        operator.post("/v1/providers", json={"name": "cloud", "base_url": mock.url, "api_key": KEY})
        roles = operator.patch("/v1/server/models", json={"default": f"cloud/{mock.model}"}).json()
        assert roles["starter"]["stage"] == "off"
        assert say(letta, agent, "Hello") == "OK."
        stack.stop()
        stack.start()
        assert say(letta, agent, "Again") == "OK."
        assert [one["name"] for one in operator.get("/v1/providers").json()] == ["cloud"]
        assert stack.log_text().count("No model provider is configured") == 1

        # With the cache's lock held here, a download stays under way.
        with (cache_dir() / "starter/no-one/no-model.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            operator.patch("/v1/server/models", json={"default": None}).raise_for_status()
            wait_until(lambda: "which is downloading" in operator.get("/v1/health/").text, 60)
            operator.patch("/v1/server/models", json={"default": f"cloud/{mock.model}"}).raise_for_status()
            assert say(letta, agent, "And now") == "OK."
            wait_until(lambda: not _is_fetching(stack), 60)
