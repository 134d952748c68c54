"""Sends the reads of many repositories to memfs in one call, since a call costs more than a small read."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from souveraine.runtime.rpc import Peer
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.memfs_pb2_grpc import MemfsStub

_MOST_IN_A_CALL = 100


class _Batch:
    def __init__(self, memfs: Peer) -> None:
        self.questions: list[pb.Question] = []
        self.is_sent = False
        self.answers = asyncio.create_task(self._send(memfs))

    async def _send(self, memfs: Peer) -> pb.Answers:
        """It starts once the tasks that are ready to run have added their questions."""
        self.is_sent = True
        return await memfs.stub(MemfsStub).ReadMany(pb.Questions(questions=self.questions))


_batches: ContextVar[dict[Peer, _Batch] | None] = ContextVar("batches", default=None)


@contextmanager
def reading_together() -> Iterator[None]:
    """Joins the reads and listings that the tasks started in here ask for at the same moment."""
    token = _batches.set({})
    try:
        yield
    finally:
        _batches.reset(token)


async def read(memfs: Peer, request: pb.ReadRequest) -> pb.Snapshot:
    if (batches := _batches.get()) is not None:
        answer = await _ask(batches, memfs, pb.Question(read=request))
        if answer.HasField("snapshot"):
            return answer.snapshot
    return await memfs.stub(MemfsStub).Read(request)


async def list_folder(memfs: Peer, request: pb.ListRequest) -> pb.Listing:
    if (batches := _batches.get()) is not None:
        answer = await _ask(batches, memfs, pb.Question(list=request))
        if answer.HasField("listing"):
            return answer.listing
    return await memfs.stub(MemfsStub).List(request)


async def _ask(batches: dict[Peer, _Batch], memfs: Peer, question: pb.Question) -> pb.Answer:
    """The answer is empty if it failed or was too large. Asked alone, it gets its answer or its own error."""
    batch = batches.get(memfs)
    if batch is None or batch.is_sent or len(batch.questions) == _MOST_IN_A_CALL:
        batch = batches[memfs] = _Batch(memfs)
    place = len(batch.questions)
    batch.questions.append(question)
    return (await asyncio.shield(batch.answers)).answers[place]
