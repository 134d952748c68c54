"""After an erasure: all of an agent's repositories, and old clones and remotes."""

import asyncio

import pytest

from souveraine.core.backend import connect
from souveraine.store.agent.agents import get_agent
from souveraine.v1.memfs_pb2 import ACTOR_USER, Change
from tests.support.git import Clone, url_of
from tests.support.traces import new_secret, traces_of
from tests.support.waiting import wait_until

REFUSAL = "history from before something was erased"


@pytest.fixture
def with_memory(stack, agent):
    async def run(work):
        async with connect(stack.settings()) as backend:
            return await work(backend.memory(await backend.store.read(get_agent, agent.id)))

    return lambda work: asyncio.run(run(work))


@pytest.fixture
def erase(with_memory):
    return lambda text: with_memory(lambda memory: memory.forget([text], erase=True, actor=ACTOR_USER))


def traces_in_memories(text, stack):
    folders = ("agents", "subconscious-agents", "users", "memfs")
    return [trace for folder in folders for trace in traces_of(text, stack.data_dir / folder)]


def test_it_covers_aster_and_what_the_agent_shares(stack, letta, agent, with_memory, erase):
    secret = new_secret()
    block = letta.blocks.create(label="team", value=f"We ship. {secret}.")
    letta.agents.blocks.attach(block.id, agent_id=agent.id)
    archive = letta.archives.create(name="Notes")
    letta.archives.passages.create(archive.id, text=secret)
    letta.agents.archives.attach(archive.id, agent_id=agent.id)
    note = Change(path="ledger/patterns.md", append=secret)
    with_memory(lambda memory: memory.subconscious.write([note], actor=ACTOR_USER, summary="Note"))
    report = erase(secret)
    assert [(file.repository, file.outcome) for file in report.files] == [
        ("subconscious", "changed"),
        ("shared", "removed"),
        ("shared", "changed"),
    ]
    assert report.files[-1].path == "system/team.md"
    assert set(report.commits) == {"memory", "subconscious", "shared"}
    assert letta.blocks.retrieve(block.id).value == "We ship."
    assert traces_in_memories(secret, stack) == []


def test_an_old_clone_cannot_bring_it_back(stack, agent, with_memory, erase, tmp_path):
    secret = new_secret()
    old = Clone.of(url_of(stack, agent.id), tmp_path / "old")
    (old.folder / "scan.bin").write_bytes(b"\xff" + secret.encode("utf-16-le"))
    old.git("add", "-A")
    old.git("commit", "-m", f"Add\n\nOn {secret}", f"--author={secret} <a@example.invalid>")
    (old.folder / "note.md").write_text(secret)
    old.git("add", "-A")
    old.git("commit", "-m", "Add a note", "--date=2026-01-01T00:00:00Z")
    pushed = old.git("rev-parse", "HEAD")
    old.git("push")
    erase(secret)
    erase(new_secret())
    assert traces_in_memories(secret, stack) == []
    verdict = with_memory(lambda memory: memory.verify_history())
    assert (verdict.bad_commit, verdict.accepted) == ("", 2)

    assert old.attempt("push").returncode
    assert REFUSAL in old.attempt("push", "--force").stderr
    old.git("pull", "--no-rebase", "--no-edit", "-X", "ours")
    assert REFUSAL in old.attempt("push").stderr
    old.git("reset", "--hard", "origin/main")
    old.git("cherry-pick", "-X", "theirs", pushed)
    assert REFUSAL in old.attempt("push").stderr
    assert traces_in_memories(secret, stack) == []

    new = Clone.of(url_of(stack, agent.id), tmp_path / "new")
    assert not (new.folder / "scan.bin").exists()
    new.commit({"other.md": "Fine."})
    new.git("push")
    new.commit({"other.md": "Forged."}, f"Edit\n\nErased-History: {'0' * 40}")
    assert "only the server writes" in new.attempt("push").stderr


def test_a_remote_is_named_and_must_be_replaced(stack, letta, http, agent, erase, tmp_path):
    secret, base = new_secret(), f"/v1/agents/{agent.id}"
    remote = Clone(tmp_path / "remote.git")
    remote.git("init", "--bare", "--initial-branch=main")
    letta.agents.blocks.update("human", agent_id=agent.id, value=f"Tea. {secret}.")
    with stack.operator() as operator:
        choices = {"remote_template": str(remote.folder), "auto_push": True}
        operator.patch(base, json={"memory": choices}).raise_for_status()
    wait_until(lambda: remote.git("branch"))
    theirs = Clone.of(remote.folder, tmp_path / "theirs")
    theirs.commit({"system/human.md": f"Coffee. {secret}."})
    theirs.git("push")
    letta.agents.blocks.update("human", agent_id=agent.id, value=f"Juice. {secret}.")
    assert http.post(f"{base}/git/pull").status_code == 409

    assert erase(secret).remotes == [str(remote.folder)]

    wait_until(lambda: REFUSAL in (http.get(f"{base}/git/status").json()["push_error"] or ""))
    pulled = http.post(f"{base}/git/pull", json={"prefer": "theirs"})
    assert (pulled.status_code, REFUSAL in pulled.text) == (409, True)
    assert traces_in_memories(secret, stack) == []
    remote.git("update-ref", "-d", "refs/heads/main")
    http.post(f"{base}/git/push").raise_for_status()
    assert remote.git("log", "-1", "--format=%s") == "Erase on request"
