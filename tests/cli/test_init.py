import stat

import pytest

from souveraine.settings import load_settings
from souveraine_cli.addresses import free_port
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
    return Stack(tmp_path)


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
