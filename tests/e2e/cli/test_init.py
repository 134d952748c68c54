import stat
from urllib.parse import urlsplit

import pytest

from souveraine.settings import load_settings
from souveraine_cli.common.addresses import free_port
from tests.support.model import Say
from tests.support.providers import PROVIDERS
from tests.support.stack import Stack

BEFORE = """\
# Tuned by hand.
[consciousness]
reflection_interval = 10

[bifrost]
base_url = "http://old.example.org"
api_key = "old-key"
retries = 0
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "config.toml").write_text(BEFORE)
    return Stack(tmp_path, {"OLLAMA_HOST": f":{free_port()}", "LLAMA_ARG_PORT": free_port()})


def test_init_checks_the_provider_and_saves_it_privately(tmp_path, model_server, script):
    fresh = Stack(tmp_path / "new")
    result = fresh.cli("init", "--base-url", model_server.url, "--model", script.name, "--api-key", 'k"1')
    assert "32768 tokens" in result.stdout
    assert script.requests[0].headers["Authorization"] == 'Bearer k"1'
    assert stat.S_IMODE((fresh.data_dir / "config.toml").stat().st_mode) == 0o600
    saved = load_settings(fresh.data_dir).bifrost
    assert (saved.base_url, saved.default_model) == (model_server.url, script.name)
    assert saved.api_key.get_secret_value() == 'k"1'


def test_init_keeps_the_rest_of_the_file_but_not_another_providers_key(folder, model_server, script):
    assert folder.cli("init", "--base-url", model_server.url, "--model", script.name).returncode == 0
    text = (folder.data_dir / "config.toml").read_text()
    assert text.startswith("# Tuned by hand.\n[consciousness]\nreflection_interval = 10\n")
    assert "retries = 0" in text
    assert "old-key" not in text + str(script.requests[0].headers)


def test_a_provider_that_does_not_answer_is_not_saved(folder, model_server):
    for flags, cause in [
        (["--base-url", model_server.url, "--model", "missing"], "missing"),
        (["--base-url", f"http://127.0.0.1:{free_port()}"], "127.0.0.1"),
        (["--base-url", "localhost:11434"], "base_url"),
        ([], "--base-url"),
    ]:
        result = folder.cli("init", *flags)
        assert result.returncode == 1
        assert result.stderr.splitlines()[-1].startswith("souveraine: ")
        assert cause in result.stderr.splitlines()[-1]
    assert (folder.data_dir / "config.toml").read_text() == BEFORE


def test_a_model_that_fails_a_check_is_saved_only_by_force(tmp_path, model_server, script):
    script.on_schema("colours", Say("Red and green."))
    fresh, flags = Stack(tmp_path), ("init", "--base-url", model_server.url, "--model", script.name)
    refused = fresh.cli(*flags)
    assert refused.returncode == 1 and "the structured answer failed" in refused.stderr
    assert refused.stdout.startswith("ok       tool call\nok       tool result\nfailed   structured answer")
    assert not (tmp_path / "config.toml").exists()
    assert fresh.cli(*flags, "--force").returncode == 0
    assert load_settings(tmp_path).bifrost.default_model == script.name


def test_a_provider_is_chosen_by_name_and_needs_its_key(tmp_path):
    fresh = Stack(tmp_path, {"MISTRAL_API_KEY": ""})
    assert "set MISTRAL_API_KEY" in fresh.cli("init", "--provider", "Mistral ").stderr
    assert "there are anthropic, openai" in fresh.cli("init", "--provider", "mistrel").stderr
    with PROVIDERS["anthropic"]() as mock:
        flags = (
            "--provider",
            "claude",
            "--base-url",
            mock.url,
            "--api-key",
            mock.api_key,
        )
        assert "window of 1000000 tokens" in fresh.cli("init", *flags).stdout
    saved = load_settings(tmp_path).bifrost
    assert (saved.format, saved.default_model) == ("anthropic", mock.model)


def test_a_local_server_is_found(tmp_path):
    with PROVIDERS["llama-cpp-router"]() as mock:
        ports = {"LLAMA_ARG_PORT": urlsplit(mock.url).port, "OLLAMA_HOST": f"0.0.0.0:{free_port()}"}
        result = Stack(tmp_path, ports).cli("init")
    assert f"Found llama.cpp on this machine, with {mock.model}" in result.stdout
    assert load_settings(tmp_path).bifrost.base_url == mock.url


def test_init_warns_of_agents_whose_model_would_be_gone(new_stack, script):
    stack = new_stack()
    stack.letta().agents.create(name="gardener", model=script.handle)
    with PROVIDERS["kimi"]() as mock:
        result = stack.cli("init", "--base-url", mock.url, "--api-key", mock.api_key)
    assert f"the model {script.handle} of gardener is gone" in result.stdout
