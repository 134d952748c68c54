import shutil
import stat
import subprocess
import sys

from souveraine.runtime.secrets import seal, unseal
from souveraine.settings import Settings, load_settings
from souveraine.settings.cluster import HOLDERS, PASSWORDS
from souveraine.store import open_store
from souveraine.store.account import users
from souveraine_cli.common.files import write_private
from tests.support.stack import clean_environment


def step(data, *args):
    env = clean_environment() | {"SOUVERAINE_SERVER__DATA_DIR": str(data)}
    command = [sys.executable, "-m", "souveraine_cli.first_start", *args]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_each_container_gets_only_its_secrets_and_older_data_keeps_its_keys(tmp_path):
    data, shared = tmp_path / "data", tmp_path / "secrets"
    write_private(data / "server/secret", "from before\n")
    write_private(shared / "nats.conf", "from before")
    sealed = seal(Settings(cluster={"secret": "from before"}), "token", "git")
    assert step(data, "secrets", shared, "/nats").returncode == 0
    assert not (data / "server/secret").exists()
    files = [path for path in shared.rglob("*") if path.is_file()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    for purpose in ("operator", *PASSWORDS, "signing", "providers"):
        secret = (data / "secrets" / purpose).read_text().strip()
        told = {path.parent.name for path in files if secret in path.read_text()}
        assert told == {*HOLDERS[purpose], *({purpose} & {"nats", "redis"})}
    shutil.copytree(shared / "memfs", tmp_path / "container/secrets")
    assert unseal(load_settings(tmp_path / "container"), sealed, "git") == "token"


def test_the_brokers_follow_a_changed_secret_and_postgresql_keeps_its_password(tmp_path):
    data, shared = tmp_path / "data", tmp_path / "secrets"
    assert step(data, "secrets", shared, "/nats").returncode == 0
    password = (shared / "postgres-password").read_text()
    for name in ("nats", "redis"):
        (data / "secrets" / name).write_text(f"new for {name}\n")
    assert step(data, "secrets", shared, "/nats").returncode == 0
    for name in ("nats", "redis"):
        assert f'"new for {name}"' in (shared / name / f"{name}.conf").read_text()
    assert (shared / "pgpass").read_text() == f"*:*:*:*:{password}\n"


def test_the_first_key_is_an_operators_and_is_made_once_even_if_its_file_is_deleted(tmp_path):
    told = step(tmp_path, "key").stderr
    assert str(tmp_path / "first-key") in told
    assert (tmp_path / "first-key").read_text().strip() not in told
    (tmp_path / "first-key").unlink()
    again = step(tmp_path, "key")
    assert (again.returncode, again.stderr) == (0, "")
    with open_store(load_settings(tmp_path)) as store:
        assert [(key.user, key.operator) for key in store.read_now(users.list_keys)] == [("owner", True)]


def test_a_volume_that_cannot_be_written_is_one_line(tmp_path):
    (tmp_path / "taken").touch()
    result = step(tmp_path / "data", "secrets", tmp_path / "taken/secrets", "/nats")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "cannot write" in result.stderr
