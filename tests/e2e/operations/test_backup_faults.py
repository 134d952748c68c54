"""What a backup cannot hold, it does not pass over in silence."""

import stat
import subprocess

from souveraine.runtime.secrets import seal
from souveraine.store import open_store
from souveraine.store.account.providers import StoredProvider, save_provider
from souveraine_cli.installation.secret_files import with_own_secret
from tests.e2e.operations.format_1 import TALKER, unpacked
from tests.support.commands import done
from tests.support.model import Call, Say
from tests.support.stack import SOUVERAINE, clean_environment


def test_a_redirected_backup_is_private_and_a_file_left_out_is_no_success(tmp_path):
    home, file = unpacked(tmp_path / "data"), tmp_path / "backup.tar.gz"
    (home / "workspaces" / TALKER).joinpath(*"d" * 201).mkdir(parents=True)
    file.touch(0o644)
    with file.open("wb") as output:
        command = [*SOUVERAINE, "backup", "-", "--data-dir", home]
        result = subprocess.run(command, env=clean_environment(), stdout=output, stderr=subprocess.PIPE)
    assert result.returncode == 3 and b"its path is too long" in result.stderr
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_lost_data_key_is_a_fault_before_and_after_it_is_made_anew(new_stack, script, tmp_path):
    stack = new_stack()
    http = stack.http(stack.secret)
    fields = {"name": "Ani", "model": script.handle, "secrets": {"TOKEN": "beans"}}
    agent = http.post("/v1/agents", json=fields).raise_for_status()
    script.then(Call("memory", {"command": "ls"}), Say("Audited."))
    http.post(f"/v1/agents/{agent.json()['id']}/messages", json={"input": "Hello"}).raise_for_status()
    stack.stop()
    settings = with_own_secret(stack.settings())
    with open_store(settings) as store:
        store.write_now(save_provider, StoredProvider("far", {}, seal(settings, "peas")))
    done(stack.cli("backup", tmp_path / "sound.tar.gz"))
    for purpose in ("tools", "signing", "providers"):
        (stack.data_dir / "secrets" / purpose).unlink()

    def faults(file):
        result = stack.cli("backup", file)
        assert result.returncode == 3 and file.exists() and "every secret" not in result.stderr
        assert "the tools secret does not fit TOKEN of Ani" in result.stderr
        assert "the signing secret does not fit the rules and audit of Ani" in result.stderr
        return result.stderr

    assert "left out the providers secret" in faults(tmp_path / "stopped.tar.gz")
    stack.start()
    assert "the providers secret does not fit the key of far" in faults(tmp_path / "started.tar.gz")
