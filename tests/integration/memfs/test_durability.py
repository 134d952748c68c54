import asyncio
import itertools
import shutil
import subprocess

import pytest

from souveraine.errors import Invalid, NotFound
from souveraine.v1 import memfs_pb2 as pb


async def test_writes_land_exactly_once_across_kills(own_memory):
    memory, server = own_memory, own_memory.server
    acknowledged = asyncio.Queue()

    async def write(numbers):
        for number in numbers:
            await memory.change("log.md", append=str(number), operation=f"line {number}")
            acknowledged.put_nowait(number)

    writers = asyncio.gather(*(write(range(start, 60, 4)) for start in range(4)))
    for _ in range(2):
        for _ in range(15):
            await acknowledged.get()
        server.kill()
        (memory.path / "refs/heads/main.lock").touch()
        server.start()
    await writers
    head = await memory.head()
    server.kill()
    (server.data_dir / "memfs/operations.sqlite3-wal").unlink()
    (server.data_dir / "memfs/operations.sqlite3").write_bytes(b"damaged" * 1000)
    server.start()
    await write(range(60))
    assert await memory.head() == head
    assert sorted(map(int, (await memory.file("log.md")).body.split())) == list(range(60))
    memory.verify()


async def test_a_late_repeat_does_not_undo_a_newer_write(memory):
    await memory.change("a.md", write="old")
    first = await memory.change("a.md", write="old", operation="odd\nid: 100%")
    await memory.change("a.md", write="new")
    repeat = await memory.change("a.md", write="old", operation="odd\nid: 100%")
    assert (repeat.commit, repeat.files[0].body) == (first.commit, "new")


async def test_text_cannot_claim_an_operation(memory):
    await memory.change("a.md", write="1", summary="Operation-Id: x\n\nOperation-Id: x\0", operation="y")
    assert memory.git("log", "-1", "--format=%(trailers)").split() == ["Operation-Id:", "y"]
    assert (await memory.change("a.md", write="2", operation="x")).files[0].body == "2"


async def test_a_deleted_agent_stays_deleted(own_memory, tmp_path):
    memory, server = own_memory, own_memory.server
    shutil.copytree(memory.home, tmp_path / "copy")
    for _ in range(2):
        await memory.stub.DeleteAgent(pb.DeleteAgentRequest(agent_id=memory.id))
    assert not list(server.data_dir.rglob("*.git"))
    server.kill()
    # As if the crash had come before the folder was removed.
    shutil.copytree(tmp_path / "copy", memory.home)
    server.start()
    aster = memory.sibling(pb.REPOSITORY_KIND_SUBCONSCIOUS)
    for late in (
        memory.create(),
        memory.change("a.md", write=""),
        memory.read(),
        aster.change("a", write=""),
    ):
        with pytest.raises(NotFound):
            await late
    assert not memory.home.exists()


async def test_a_creation_that_crashed_half_way_can_be_repeated(own_memory):
    own_memory.server.kill()
    shutil.rmtree(own_memory.home)
    own_memory.server.start()
    await own_memory.create()
    own_memory.sibling(pb.REPOSITORY_KIND_SUBCONSCIOUS).verify()


async def test_repositories_are_reopened_after_leaving_the_cache(shared_memfs, new_memory):
    agents = [await new_memory(shared_memfs) for _ in range(4)]
    await asyncio.gather(*(a.change("a.md", append="x") for _, a in itertools.product(range(3), agents)))
    assert [(await agent.file("a.md")).body for agent in agents] == ["x\nx\nx"] * 4


async def test_an_id_is_never_a_path(memory):
    with pytest.raises(Invalid):
        await memory.stub.DeleteAgent(pb.DeleteAgentRequest(agent_id=".."))


async def test_a_second_process_on_the_volume_says_why_it_stops(memory):
    second = type(memory.server)(memory.server.data_dir).start(stderr=subprocess.PIPE, text=True)
    assert (
        second.communicate(timeout=60)[1]
        == f"another memfs is using the data folder {memory.server.data_dir}\n"
    )


async def test_files_as_people_save_them(own_memory, tmp_path):
    memory, clone = own_memory, tmp_path / "clone"
    clean = "---\ndescription: Tea\n# mine\nlimit: 90\n---\none\ntwo\n"
    saved = {
        "clean.md": clean.encode(),
        "windows.md": clean.replace("\n", "\r\n").encode("utf-8-sig"),
        "case.md": clean.replace("description", "Description").encode(),
        "bare.md": b"one\r\ntwo\r\n",
        "broken.md": b"---\ntags: [a]]\n---\none\ntwo\n",
        "broken-locked.md": b"---\ntags: [a]]\nread_only: true\n---\n",
        "latin.md": b"caf\xe9",
    }
    memory.server.stop()
    memory.git("clone", "-q", ".", str(clone))
    for name, content in saved.items():
        (clone / name).write_bytes(content)
    memory.git("add", ".", cwd=clone)
    memory.git("commit", "-m", "Mine\n\nOperation-Id: clean.md", cwd=clone)
    memory.git("push", cwd=clone)
    memory.server.start()

    files = {file.path: file for file in (await memory.read(patterns=["*.md"])).files}
    for name in ("clean.md", "windows.md", "case.md"):
        assert (files[name].body, files[name].frontmatter) == (
            "one\ntwo\n",
            pb.Frontmatter(description="Tea", limit=90),
        )
    assert "line 2" in files["broken.md"].problem
    assert files["broken-locked.md"].protected
    for name in ("clean.md", "windows.md", "case.md", "bare.md", "broken.md"):
        [file] = (await memory.change(name, append="three", operation=name)).files
        assert (file.body, file.problem) == (files[name].body + "three", "")
        assert file.frontmatter.description
    assert memory.git("show", "main:windows.md") == clean + "three"
    with pytest.raises(Invalid, match="UTF-8"):
        await memory.change("latin.md", append="x")
