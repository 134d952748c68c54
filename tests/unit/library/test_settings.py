import os

import pytest

from souveraine.errors import Invalid
from souveraine.settings import RUNTIME_FILE, load_settings
from tests.support.stack import clean_environment

FULL_CONFIG = """\
[server]
enabled = true
bind = "0.0.0.0:9000"
data_dir = "~/elsewhere/server"

[server.letta_compat]
version = "1.0"
extensions = ["souveraine.git"]

[consciousness]
n1_enabled = false
reflection_interval = 10
archivist_threshold = 0.5

[git]
auto_commit = false
remote_template = "https://git.example.org/{agent_id}.git"

[bifrost]
base_url = "http://models.example.org:8000"
default_model = "vendor/accounts/team/routers/large"
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in os.environ.keys() - clean_environment().keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".souveraine/server").mkdir(parents=True)
    return tmp_path / ".souveraine"


def test_the_defaults_are_private_and_name_no_provider(home):
    settings = load_settings()
    assert (settings.server.bind, settings.data_dir) == ("127.0.0.1:8283", home)
    assert not settings.bifrost.configured


@pytest.mark.parametrize("name", ["config.toml", "souveraine.toml", "server/config.toml"])
@pytest.mark.parametrize(
    "saved", [FULL_CONFIG, "\ufeff" + FULL_CONFIG.replace("\n", "\r\n\r\n")], ids=["plain", "windows"]
)
def test_a_full_config_loads(home, name, saved):
    (home / name).write_bytes(saved.encode())
    settings = load_settings()
    assert settings.data_dir == home.parent / "elsewhere"
    assert (settings.server.host, settings.server.port) == ("0.0.0.0", 9000)
    assert settings.server.letta_compat.extensions == {"souveraine.git"}
    assert (settings.consciousness.n1_enabled, settings.consciousness.reflection_interval) == (False, 10)
    assert not settings.git.auto_commit
    assert settings.bifrost.default_model == "vendor/accounts/team/routers/large"


def test_flags_beat_variables_beat_a_running_server_beat_the_file(home, monkeypatch):
    (home / "config.toml").write_text('[server]\nbind = "127.0.0.1:1"\nlog_level = "debug"')
    assert load_settings().server.port == 1
    (home / RUNTIME_FILE).write_text('server.bind = "127.0.0.1:2"')
    assert load_settings().server.port == 2
    monkeypatch.setenv("SOUVERAINE_SERVER__BIND", "127.0.0.1:3")
    assert load_settings().server.port == 3
    settings = load_settings(server={"bind": "127.0.0.1:4"})
    assert (settings.server.port, settings.server.log_level) == (4, "debug")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[server]\nbnid = 'x'", "server.bnid"),
        ("[srever]\nbind = 'x'", "srever"),
        ("[server]\nbind = '8283'", "HOST:PORT"),
        ("[consciousness]\narchivist_threshold = 70", "archivist_threshold"),
        ("[starter]\nmodel = '../../elsewhere'", "starter.model"),
        ("[server\n", "line 1"),
    ],
)
def test_a_bad_setting_is_named(home, config, cause):
    (home / "config.toml").write_text(config)
    with pytest.raises(Invalid, match=cause):
        load_settings()


def test_a_refused_value_is_not_repeated(home, monkeypatch):
    monkeypatch.setenv("SOUVERAINE_STORE__URL", "mysql://me:hunter2@db.example.org")
    with pytest.raises(Invalid, match=r"store\.url") as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)
