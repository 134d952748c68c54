"""`backup`, `restore` and `store copy`."""

import asyncio
import gzip
import io
import json
import os
import stat
import subprocess
import tarfile

import pytest

from souveraine.errors import Conflict, Invalid
from souveraine.settings import config_file, load_settings
from souveraine.v1.memfs_pb2 import ACTOR_USER, Change, DeleteAgentRequest, Repository, WriteRequest
from souveraine.v1.volumes_pb2 import ResumeWrites
from souveraine_cli.backup import create
from souveraine_cli.backup.restore import restore_backup
from souveraine_cli.installation.volumes import local_volume
from souveraine_memfs.servicers import volumes
from souveraine_memfs.servicers.memfs import MemfsService
from tests.e2e.operations.format_1 import unpacked
from tests.support.commands import done, files_of, refusal
from tests.support.documents import finished, new_folder, pdf, upload
from tests.support.load import Load, agreed_words, new_agent, send
from tests.support.postgres import shared_postgres
from tests.support.stack import SOUVERAINE, STORE_URL, clean_environment
from tests.support.stores import STORES, chosen_store
from tests.support.waiting import wait_until


def found(http, agent_id, word):
    hits = http.post("/v1/messages/search", json={"query": word, "agent_id": agent_id}).json()
    return word in [hit["content"] for hit in hits]


def test_a_backup_under_load_restores_into_an_empty_folder(new_stack, script, tmp_path):
    source, target = STORES if chosen_store() == "sqlite" else reversed(STORES)
    # So that repacking, too, goes on beside the backup.
    old = new_stack(store=source, SOUVERAINE_MEMFS__REPACK_AFTER_OBJECTS=20)
    key = old.create_key("owner")
    http = old.http(key)
    agent_ids = [new_agent(http, script, secrets={"TOKEN": "sealed"}) for _ in range(3)]
    identities = [http.get(f"/v1/agents/{each}/identity").json() for each in agent_ids]
    original = pdf("The rent is 900.")
    document = upload(old.letta(key), new_folder(old.letta(key)), "lease.pdf", original)
    with Load([http], agent_ids) as load:
        load.wait_for_more(2)
        before = load.so_far()
        done(old.cli("backup", tmp_path / "backup"))
        load.wait_for_more()
    assert "is running" in refusal(old.cli("restore", tmp_path / "backup", "--overwrite"))
    old.stop()
    assert stat.S_IMODE((tmp_path / "backup").stat().st_mode) == 0o600

    new = new_stack(start=False, store=target)
    assert "Restored 3 agents" in done(new.cli("restore", tmp_path / "backup")).stdout
    # The turns that were under way need not wait for workers that are gone.
    new.sql("UPDATE runs SET lease_until = 0")
    new.sql("UPDATE passes SET lease_until = 0")
    http = new.start().http(key)
    assert finished(new.letta(key), document).content == "The rent is 900."
    assert http.get(f"/v1/folders/{document.source_id}/files/{document.id}/original").content == original
    for agent_id, identity in zip(agent_ids, identities, strict=True):
        words = agreed_words(new, http, agent_id)
        assert len(words) >= len(before[agent_id])
        assert words == load.answered[agent_id][: len(words)]
        assert found(http, agent_id, words[0]) and found(http, agent_id, words[-1])
        assert http.get(f"/v1/agents/{agent_id}/identity").json() == identity
        assert [secret["key"] for secret in http.get(f"/v1/agents/{agent_id}/secrets").json()] == ["TOKEN"]
        # Repositories newer than the store would take this turn's journal entry for one that they have.
        send(http, agent_id, "word9x9").raise_for_status()
        assert agreed_words(new, http, agent_id) == [*words, "word9x9"]


def test_what_happens_after_the_moment_of_a_backup_is_not_in_it(new_stack, script, tmp_path, monkeypatch):
    """The exception is a deletion, which takes the agent's repositories away."""
    stack = new_stack()
    http = stack.http()
    kept, deleted = new_agent(http, script), new_agent(http, script)
    send(http, kept, "word0x0").raise_for_status()
    agreed_words(stack, http, kept)
    stack.stop()
    settings = stack.settings()
    cut = create._snapshot_together

    async def cut_then_change(shards, live, copied):
        streams = await cut(shards, live, copied)
        memfs, change = MemfsService(shards[0].service._volume), Change(path="notes.md", append="word0x1")
        repository = Repository(owner_id=kept)
        await memfs.Write(
            WriteRequest(repository=repository, operation_id="late", actor=ACTOR_USER, changes=[change]), None
        )
        await memfs.DeleteAgent(DeleteAgentRequest(agent_id=deleted), None)
        return streams

    monkeypatch.setattr(create, "_snapshot_together", cut_then_change)
    with (tmp_path / "backup").open("wb") as file:
        manifest = asyncio.run(create.create_backup(settings, config_file(stack.data_dir), file, tmp_path))
    assert manifest.agents == 1

    done(stack.cli("restore", tmp_path / "backup", "--overwrite"))
    stack.start()
    assert agreed_words(stack, http, kept) == ["word0x0"]
    wait_until(lambda: stack.sql("SELECT id FROM agents") == [(kept,)])


async def test_a_backup_that_freezes_does_not_hold_up_writes_for_long(new_stack, monkeypatch):
    monkeypatch.setattr(volumes, "PAUSE_SECONDS", 0.05)

    async def late():
        await shard.service._volume.delete_agent("agent-1")
        yield ResumeWrites()

    with local_volume(new_stack(start=False, store="sqlite").settings()) as (shard,):
        stream = shard.service.Snapshot(late())
        await anext(stream)
        with pytest.raises(Conflict, match="could not pause"):
            await anext(stream)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A stopped installation, with the operator's files and an awkward workspace."""
    home = unpacked(tmp_path_factory.mktemp("home") / "data")
    (home / "config.toml").write_text(
        f'[server]\nlog_level = "warning" # Mine.\n[store]\nurl = "sqlite:///{home}/server/database.sqlite3"\n'
    )
    (home / "known_hosts").write_text("git.example ssh-ed25519 AAAA\n")
    [workspace] = (home / "workspaces").iterdir()
    (workspace / "empty").mkdir()
    (workspace / os.fsdecode(b"odd \xff\n" + b"n" * 200)).write_bytes(os.urandom(600_000))
    (workspace / "run.sh").touch(0o700)
    (workspace / "link").symlink_to(home / "server")
    os.mkfifo(workspace / "pipe")
    return home


def run(*args, data_dir, input=b"", **env):
    command = [*SOUVERAINE, *map(str, args), "--data-dir", str(data_dir)]
    result = subprocess.run(command, env=clean_environment() | env, input=input, capture_output=True)
    result.stderr = result.stderr.decode()
    return result


@pytest.fixture(scope="module")
def backup(home):
    return done(run("backup", "-", data_dir=home)).stdout


def test_files_come_back_as_they_were_and_the_copy_does_not_point_at_the_original(home, backup, tmp_path):
    done(run("restore", "-", data_dir=tmp_path, input=backup))
    for name in ("workspaces", "skills", "known_hosts", "server/secret"):
        same = subprocess.run(["diff", "-r", "--no-dereference", "-x", "pipe", home / name, tmp_path / name])
        assert same.returncode == 0
    assert os.access(next(tmp_path.glob("workspaces/*/run.sh")), os.X_OK)
    assert (tmp_path / "config.toml").read_text() == '[server]\nlog_level = "warning" # Mine.\n[store]\n'
    for key in tmp_path.glob("agents/*/seed/private.key"):
        assert stat.S_IMODE(key.stat().st_mode) == 0o600
        subprocess.run(["git", "-C", key.parents[1] / "memory.git", "fsck", "--strict"], check=True)

    # Nothing is overwritten unasked. Asked, it also replaces a store that cannot be opened.
    (tmp_path / "skills/later").write_text("")
    (tmp_path / "server/database.sqlite3").write_bytes(b"damaged" * 1000)
    assert "restore a backup" in refusal(run("keys", "list", data_dir=tmp_path))
    before = files_of(tmp_path)
    assert "--overwrite" in refusal(run("restore", "-", data_dir=tmp_path, input=backup))
    assert files_of(tmp_path) == before
    done(run("restore", "-", "--overwrite", data_dir=tmp_path, input=backup))
    assert not (tmp_path / "skills/later").exists()
    assert b"owner" in done(run("keys", "list", data_dir=tmp_path)).stdout


def repacked(backup, change):
    """`change` is given a name-to-content dict of the backup's plain files."""
    with tarfile.open(fileobj=io.BytesIO(backup)) as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive if entry.isreg()}
    manifest = json.loads(files["backup.json"])
    files["backup.json"] = json.dumps(manifest | {"entries": len(files) - 1}).encode()
    change(files)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), 1)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def test_a_damaged_backup_is_refused_before_anything_is_touched(home, backup, tmp_path, subtests):
    damaged = {
        "empty": (b"", "damaged"),
        "another kind of file": (b"Dear diary", "damaged"),
        "cut in half": (backup[: len(backup) // 2], "damaged"),
        "cut at the end": (backup[:-1], "damaged"),
        "one bit": (flipped(backup, len(backup) - 200_000), "CRC"),
        "broken off": (repacked(backup, lambda f: f.pop("backup.json")), "backup.json"),
        "a file lost": (repacked(backup, lambda f: f.pop("known_hosts")), "entries"),
        "no store": (repacked(backup, lambda f: f.update({"server/database.sqlite3": b"x" * 999})), "store"),
        "a path outside": (repacked(backup, lambda f: f.update({"skills/../../out": b""})), "leads out"),
        "newer": (repacked(backup, lambda f: f.update({"backup.json": b'{"format": 2}'})), "upgrade"),
    }
    before = files_of(home)
    for name, (data, cause) in damaged.items():
        with subtests.test(name):
            for folder in (home, tmp_path / "new/data"):
                arguments = load_settings(folder), config_file(folder), io.BytesIO(data), pytest.fail
                with pytest.raises(Invalid, match=cause):
                    asyncio.run(restore_backup(*arguments, overwrite=True, remote_memfs=False))
            assert files_of(home) == before
            assert not (tmp_path / "new").exists()


def test_mistakes_are_one_line(home, backup, tmp_path):
    assert "nothing to back up" in refusal(run("backup", tmp_path / "file", data_dir=tmp_path / "none"))
    assert "No such file" in refusal(run("restore", tmp_path / "file", data_dir=tmp_path / "none"))
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "file").write_text("Last week's")
    assert "--overwrite" in refusal(run("backup", tmp_path / "file", data_dir=home))
    assert (tmp_path / "file").read_text() == "Last week's"


def test_store_copy_moves_an_installation_to_postgresql(new_stack, script):
    stack, url = new_stack(store="sqlite"), shared_postgres().new_database()
    http = stack.http()
    agent_id = new_agent(http, script)
    send(http, agent_id, "word0x0").raise_for_status()
    agreed_words(stack, http, agent_id)
    shown = http.get(f"/v1/agents/{agent_id}").json()
    assert "in use" in refusal(stack.cli("store", "copy", url))
    stack.stop()
    assert "Copied" in done(stack.cli("store", "copy", url)).stdout
    assert "holds data" in refusal(stack.cli("store", "copy", url))

    (stack.data_dir / "server/database.sqlite3").unlink()
    stack.env[STORE_URL] = url
    stack.start()
    assert http.get(f"/v1/agents/{agent_id}").json() == shown
    send(http, agent_id, "word0x1").raise_for_status()
    assert agreed_words(stack, http, agent_id) == ["word0x0", "word0x1"]
