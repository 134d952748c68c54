import stat
import subprocess
import sys

from souveraine.settings import load_settings
from souveraine.store import open_store, users
from tests.support.stack import clean_environment


def step(data, *args):
    env = clean_environment() | {
        "SOUVERAINE_SERVER__DATA_DIR": str(data),
        "SOUVERAINE_CLUSTER__SECRET_FILE": str(data / "server/secret"),
    }
    command = [sys.executable, "-m", "souveraine_cli.first_start", *args]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_the_brokers_follow_a_restored_secret_and_postgresql_keeps_its_password(tmp_path):
    data, shared = tmp_path / "data", tmp_path / "secrets"
    assert step(data, "secrets", shared, "/nats").returncode == 0
    password = (shared / "postgres-password").read_text()
    (data / "server/secret").write_text("restored\n")
    assert step(data, "secrets", shared, "/nats").returncode == 0
    assert all('"restored"' in (shared / name).read_text() for name in ("nats.conf", "redis.conf"))
    assert (shared / "pgpass").read_text() == f"*:*:*:*:{password}\n"
    assert {stat.S_IMODE(path.stat().st_mode) for path in shared.iterdir()} == {0o600}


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
