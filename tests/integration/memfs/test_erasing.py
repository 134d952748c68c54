"""Erasing from a volume. Clones and remotes are in `tests/integration/git/test_erased_history.py`."""

import asyncio
import itertools
import json
import shutil

from souveraine.domain.facts import lines
from souveraine.domain.ids import new_id
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.bundles_pb2 import ImportAgentPiece
from souveraine.v1.bundles_pb2_grpc import BundlesStub
from souveraine.v1.git_pb2 import ConfigureGitRequest
from souveraine.v1.git_pb2_grpc import GitStub
from souveraine.v1.history_pb2_grpc import HistoryStub
from souveraine.v1.volumes_pb2 import ResumeWrites
from souveraine.v1.volumes_pb2_grpc import VolumesStub
from tests.support.journal import entries, record, said
from tests.support.traces import new_secret, traces_of

# Kills the process at the nth step on disk after the file `fuse` was given that number.
FUSE = """
import os, pathlib, sys
fuse = pathlib.Path(os.environ["SOUVERAINE_SERVER__DATA_DIR"]).with_name("fuse")
def count(event, arguments):
    is_scratch_file = event == "open" and str(arguments[0]).endswith("/scratch") and arguments[1]
    if (is_scratch_file or event in ("os.rename", "shutil.rmtree")) and fuse.exists():
        if (left := int(fuse.read_text())) == 0:
            fuse.unlink()
            os.kill(os.getpid(), 9)
        fuse.write_text(str(left - 1))
sys.addaudithook(count)
"""


async def tell(memory, secret):
    await memory.change("log.md", append="Before.", operation="before")
    await memory.change(
        "log.md", append=f"Tea. {secret} is mine.", summary=f"Save {secret}", operation=secret
    )
    await record(memory, told=[said(f"Hello. {secret.upper()}!")])
    await memory.change(f"notes/{secret}.md", write="A note.")
    await memory.change("log.md", append="After.", operation="after")
    assert await memory.search(secret)


async def verdict(memory):
    answer = await HistoryStub(memory.channel).VerifyHistory(memory.repository)
    assert not answer.bad_commit, answer
    return answer


async def test_no_byte_is_left_and_the_rest_of_the_history_is(memory, tmp_path):
    secret = new_secret()
    await tell(memory, secret)
    fact = lines.Fact("", f"- [2026-05-06] {secret}\n", "active")
    source = pb.Change(path=lines.record_path(fact.id), write=lines.record_line(fact.id, lines.Record()))
    await memory.change("system/human.md", write=fact.line, also=[source])
    await memory.change("system/human.md", write="")
    await memory.change("a.md", write="", summary="x" * 190 + secret)
    shutil.copytree(memory.path, memory.home / "damaged-1.git")
    memory.git("tag", "kept", "main~2")
    (tmp_path / "stray").write_text(secret)
    memory.git("hash-object", "-w", tmp_path / "stray")
    old = memory.git("rev-list", "--reverse", "main").split()

    assert (await memory.forget(secret, erase=True, dry_run=True)).rewritten_commits == len(old) - 2
    assert await memory.head() == old[-1]
    answer = await memory.forget(secret, erase=True, operation="erase")

    assert traces_of(secret[:10], memory.server.data_dir) == traces_of(fact.id, memory.home) == []
    new = memory.git("rev-list", "--reverse", "main").split()
    assert (new[:2], new[-1], len(new)) == (old[:2], answer.commit, len(old) + 2)
    assert memory.git("log", "-1", "--format=%an: %s") == "User: Erase on request\n"
    assert memory.git("show", f"{new[2]}:log.md").endswith("Before.\nTea.")
    assert memory.git("rev-parse", "kept").strip() == new[len(old) - 3]
    assert (await verdict(memory)).signed == len(new)
    memory.verify()
    assert await memory.search("hello") == ["Hello."]
    for operation in ("before", secret, "after"):
        await memory.change("log.md", append="Again.", operation=operation)
    assert (await memory.forget(secret, erase=True, operation="erase")).commit == answer.commit
    assert await memory.head() == answer.commit


async def test_what_was_forgotten_earlier_is_erased_by_its_id(memory):
    gone = said(secret := new_secret())
    await record(memory, a=[said("Hello."), gone])
    await memory.forget(message_ids=[gone.id])
    assert traces_of(secret, memory.home)
    await memory.forget(message_ids=[gone.id], erase=True)
    assert traces_of(secret, memory.server.data_dir) == []
    assert [entry.text for entry in await entries(memory)] == ["Hello."]


async def test_held_back_writes_are_erased_and_stay_held_back(memory):
    await tell(memory, secret := new_secret())
    choices = pb.GitChoices(revision=1, switches=json.dumps({"auto_commit": False}))
    await GitStub(memory.channel).ConfigureGit(ConfigureGitRequest(agent_id=memory.id, choices=choices))
    await memory.change("later.md", write=f"Later. {secret}.")
    await memory.forget(secret, erase=True)
    assert traces_of(secret, memory.server.data_dir) == []
    assert (await memory.file("later.md")).body == "Later."
    assert "later.md" not in memory.git("ls-tree", "main")
    await verdict(memory)


async def test_an_imported_history_verifies_and_its_operations_still_do_not_count(memory):
    await tell(memory, secret := new_secret())
    copy = memory.sibling(pb.REPOSITORY_KIND_MEMORY, new_id("agent"))
    bundles = BundlesStub(memory.channel)
    pieces = [
        ImportAgentPiece(data=piece.data) async for piece in bundles.ExportRepository(memory.repository)
    ]
    assert [each async for each in bundles.ImportAgent(iter([ImportAgentPiece(agent_id=copy.id), *pieces]))]
    await copy.forget(secret, erase=True)
    assert traces_of(secret, copy.home) == []
    assert len((await verdict(copy)).earlier_keys) == 1
    assert (await copy.change("log.md", write="New.", operation="after")).files[0].body == "New."


async def test_writes_and_reads_go_on_meanwhile(memory):
    await tell(memory, secret := new_secret())

    async def erase():
        for _ in range(3):
            await memory.change("a.md", append=secret)
            await memory.forget(secret, erase=True)

    async def write():
        written = []
        while not erasing.done():
            written.append(str(len(written)))
            await memory.change("numbers.md", append=written[-1])
        return written

    async def read():
        while not erasing.done():
            assert (await memory.file("log.md")).body.startswith("Before.")
            await verdict(memory)
            assert await memory.search("before")

    erasing = asyncio.create_task(erase())
    _, written, _ = await asyncio.gather(erasing, write(), read())
    assert (await memory.file("numbers.md")).body.split() == written
    assert traces_of(secret, memory.server.data_dir) == []
    memory.verify()


async def test_a_running_backup_gets_a_whole_repository(own_memory, tmp_path):
    memory = own_memory
    await tell(memory, secret := new_secret())
    # Too large for the connection's buffers, so that the backup waits for its reader.
    for number in range(30):
        (memory.home / f"ballast{number}").write_bytes(bytes(2**20))
    pieces = VolumesStub(memory.channel).Snapshot(iter([ResumeWrites()]))
    await anext(pieces), await anext(pieces)
    erasing = asyncio.create_task(memory.forget(secret, erase=True))
    await asyncio.wait([erasing], timeout=2)
    assert not erasing.done(), "it waits for the backup"
    await memory.change("log.md", append="A write does not.")
    async for piece in pieces:
        assert not piece.fault
        (file := tmp_path / "backup" / piece.path).parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as content:
            content.write(piece.data)
    await erasing
    memory.git("fsck", "--strict", cwd=tmp_path / "backup/agents" / memory.id / "memory.git")
    assert traces_of(secret, memory.server.data_dir) == []


async def test_a_kill_at_any_step_leaves_it_whole_and_a_repeat_finishes(own_memfs, new_memory):
    server = own_memfs
    server.kill()
    server.start(FUSE)
    fuse = server.data_dir.with_name("fuse")
    for step in itertools.count():
        memory = await new_memory(server)
        await tell(memory, secret := new_secret())
        shutil.copytree(memory.path, memory.home / "damaged-1.git")
        fuse.write_text(str(step))
        erasing = asyncio.create_task(memory.forget(secret, erase=True, operation="erase"))
        while not erasing.done() and server.process.poll() is None:
            await asyncio.wait([erasing], timeout=0.02)
        if erasing.done():
            await erasing
            break
        erasing.cancel()
        server.start(FUSE)
        assert (await memory.file("log.md")).body.endswith("After.")
        await verdict(memory)
        await memory.forget(secret, erase=True, operation="erase")
        assert traces_of(secret, server.data_dir) == [], step
        assert memory.git("log", "--format=%s").count("Erase on request") == 1
        memory.verify()
    assert step > 8


async def test_deleting_an_agent_leaves_nothing_of_it(memory):
    await tell(memory, secret := new_secret())
    aster = memory.sibling(pb.REPOSITORY_KIND_SUBCONSCIOUS)
    await aster.change("ledger/patterns.md", append=secret)
    assert await aster.search(secret)
    await memory.stub.DeleteAgent(pb.DeleteAgentRequest(agent_id=memory.id))
    assert traces_of(secret, memory.server.data_dir) == []
