"""Reads that share a call get what they would get alone."""

import asyncio

import pytest

from souveraine.core.memory import read_batch
from souveraine.errors import NotFound
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.memfs_pb2_grpc import MemfsStub


def reading(memory, path):
    return pb.ReadRequest(repository=memory.repository, paths=[path])


async def test_reads_share_calls_and_keep_their_own_answers_and_errors(shared_memfs, new_memory, monkeypatch):
    memories = [await new_memory(shared_memfs, pb.File(path="own.md", body=f"Note {n}.")) for n in range(3)]
    memfs, calls = memories[0].channel, []
    read_many = memfs.stub(MemfsStub).ReadMany
    monkeypatch.setattr(
        memfs.stub(MemfsStub), "ReadMany", lambda asked: calls.append(asked) or read_many(asked)
    )
    absent = pb.ListRequest(repository=memories[0].repository, folder="absent")

    with read_batch.reading_together():
        refusal, listing, *snapshots = await asyncio.gather(
            read_batch.list_folder(memfs, absent),
            read_batch.list_folder(memfs, pb.ListRequest(repository=memories[0].repository)),
            *(read_batch.read(memfs, reading(memory, "own.md")) for memory in memories * 40),
            return_exceptions=True,
        )

    with pytest.raises(NotFound, match="no memory folder absent"):
        raise refusal
    assert "own.md" in [entry.path for entry in listing.entries]
    assert [each.files[0].body for each in snapshots] == ["Note 0.", "Note 1.", "Note 2."] * 40
    assert [len(asked.questions) for asked in calls] == [100, 22]


async def test_answers_that_do_not_fit_in_one_call_still_come(memory):
    text = "long line\n" * 300_000
    await memory.change("large.txt", write=text)
    request = reading(memory, "large.txt")

    reply = await memory.stub.ReadMany(pb.Questions(questions=[pb.Question(read=request)] * 4))
    with read_batch.reading_together():
        snapshots = await asyncio.gather(*(read_batch.read(memory.channel, request) for _ in range(4)))

    assert [answer.HasField("snapshot") for answer in reply.answers] == [True, True, False, False]
    assert [each.files[0].body == text for each in snapshots] == [True] * 4
