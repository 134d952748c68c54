import asyncio
from collections import Counter
from pathlib import PurePosixPath

import pytest

from souveraine.domain.ids import new_id
from souveraine.errors import Invalid, NotFound
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_TOOL
from souveraine_memfs.content import journal_format
from tests.support.journal import NOON, entries, record, said


async def test_batches_are_recorded_once_however_they_are_grouped(memory):
    call = said("", role=ROLE_ASSISTANT, tool_calls=[{"name": "memory", "arguments": "{}"}])
    first, second = [said("a\r\nb", name="Zoë")], [call, said("x" * 9000, role=ROLE_TOOL)]
    await record(memory, first=first)
    await record(memory, first=first, second=second)
    await record(memory, second=second)
    user, called, result = await entries(memory)
    assert user == journal_format.Entry(first[0].id, "conv-a", "user", "Zoë", NOON, "a\r\nb")
    assert (called.role, called.name, called.text) == ("tool_call", "memory", "{}")
    assert len(result.text) < 1200
    assert "## 12:00:00 Zoë (user)" in (await memory.file("journal/2026-05/06/0001.md")).body
    with pytest.raises(Invalid):
        await record(memory, bad=[said("x", at=float("nan"))])


async def test_a_busy_day_is_split_and_an_import_is_one_commit(memory):
    texts = [f"{n} " + "x" * 20_000 for n in range(205)]
    await record(memory, busy=[said(text) for text in texts])
    await record(memory, imported=[said("old", at=NOON - (1 + n % 90) * 86400) for n in range(10_000)])
    await record(memory, more=[said("last")])
    assert memory.git("rev-list", "--count", "main") == "4\n"
    assert memory.git("diff", "--name-only", "main~", "main") == "journal/2026-05/06/0200/0205.md\n"
    assert [entry.text for entry in await entries(memory)] == ["old"] * 10_000 + [*texts, "last"]
    paths = memory.git("ls-tree", "-rt", "--name-only", "main").split()
    assert max(Counter(PurePosixPath(path).parent for path in paths).values()) < 110


async def test_forgetting_takes_out_one_conversation(memory):
    await record(memory, a=[said("secret"), said("about conv-a", "conv-b"), said("secret", at=0)])
    await memory.stub.ForgetConversation(
        pb.ForgetConversationRequest(agent_id=memory.id, operation_id="forget", conversation_id="conv-a")
    )
    await record(memory, b=[said("later", "conv-b")])
    assert [entry.text for entry in await entries(memory)] == ["about conv-a", "later"]
    assert memory.git("ls-tree", "-r", "--name-only", "main", "journal") == "journal/2026-05/06/0001.md\n"


async def test_passages_are_paged_by_time(memory):
    given = [
        pb.Passage(id=new_id("passage"), text=f"---\nFact {n}", tags=["a, b"], created_at=NOON + n + 0.25)
        for n in range(6)
    ]
    request = pb.AddPassagesRequest(repository=memory.repository, operation_id="add", passages=given[::-1])
    assert list((await memory.stub.AddPassages(request)).passages) == given[::-1]
    await memory.change("archive/reflection_1.md", write="not a passage")

    async def page(**query):
        listed = await memory.stub.ListPassages(pb.ListPassagesRequest(repository=memory.repository, **query))
        return [given.index(passage) for passage in listed.passages]

    def delete(operation):
        return memory.stub.DeletePassage(
            pb.DeletePassageRequest(
                repository=memory.repository, operation_id=operation, passage_id=given[3].id
            )
        )

    assert await page() == [0, 1, 2, 3, 4, 5]
    assert await page(after=given[1].id, limit=2) == [2, 3]
    assert await page(before=given[4].id, limit=2) == [2, 3]
    assert await page(descending=True, after=given[4].id, before=given[1].id) == [3, 2]
    assert await page(descending=True, before=given[1].id, limit=2) == [3, 2]
    assert await page(containing="fACT 4") == [4]
    assert await delete("once") == await delete("once")
    with pytest.raises(NotFound):
        await delete("twice")
    assert await page(after=given[3].id) == [4, 5]
    await memory.stub.AddPassages(request)
    assert await page() == [0, 1, 2, 4, 5]


async def test_many_passages_arrive_as_one_sound_pack(memory):
    given = [pb.Passage(id=new_id("passage"), text=f"Fact {n}", created_at=NOON + n) for n in range(120)]
    request = pb.AddPassagesRequest(repository=memory.repository, operation_id="add", passages=given)
    await memory.stub.AddPassages(request)
    listed = await memory.stub.ListPassages(pb.ListPassagesRequest(repository=memory.repository))
    assert [(p.id, p.text, p.created_at) for p in listed.passages] == [
        (p.id, p.text, p.created_at) for p in given
    ]
    new = memory.git("rev-list", "--objects", "main~..main").splitlines()
    # All but the commit, so the folders too.
    assert f"in-pack: {len(new) - 1}\n" in memory.git("count-objects", "-v")
    memory.git("fsck", "--strict")


async def test_packs_are_merged_though_the_repository_is_closed_between_batches(memory):
    others = [memory.sibling(pb.REPOSITORY_KIND_SHARED, f"user-{n}-{memory.id}") for n in range(3)]
    for batch in range(6):
        given = [pb.Passage(id=new_id("passage"), text=f"Fact {n}", created_at=NOON) for n in range(40)]
        request = pb.AddPassagesRequest(
            repository=memory.repository, operation_id=f"add{batch}", passages=given
        )
        await memory.stub.AddPassages(request)
        for other in others:  # Only two stay open.
            await other.change("blocks/team.md", write=str(batch))
    async with asyncio.timeout(30):
        while "packs: 6\n" in memory.git("count-objects", "-v"):
            await memory.head()
