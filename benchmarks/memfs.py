"""What memfs's calls cost over gRPC, on a fresh agent and on one with a long past.

Run from the project's root: python -m benchmarks.memfs [--commits N]
"""

import argparse
import asyncio
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from souveraine.domain.ids import new_id
from souveraine.domain.messages import new_message
from souveraine.runtime.rpc import Peer
from souveraine.settings.cluster import ClusterSettings
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_USER
from tests.support.memfs import SECRET, MemfsProcess, Memory

PROMPT = {"patterns": ["system/**", "*.md", "skills/*/SKILL.md", "subconscious/*.md"], "with_outline": True}


async def report(name, call, times=50):
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        await call()
        taken.append(1000 * (time.perf_counter() - start))
    print(f"  {name}: {statistics.median(taken):.1f} ms (median of {times})", flush=True)


def record(memory, turns=1):
    messages = [new_message(role, "word " * 40) for _ in range(turns) for role in (ROLE_USER, ROLE_ASSISTANT)]
    batch = pb.JournalBatch(operation_id=new_id("turn"), messages=messages)
    return memory.stub.AppendJournal(
        pb.AppendJournalRequest(agent_id=memory.id, batches=[batch]), timeout=600
    )


async def measure(memory):
    known = (await memory.read(**PROMPT)).version
    await report("read, unchanged", lambda: memory.read(**PROMPT, known_version=known))
    await report("read, whole", lambda: memory.read(**PROMPT))
    await report("write", lambda: memory.change("system/state.md", write=new_id("state")))
    await report("repeated write", lambda: memory.change("a.md", write="x", operation="again"))
    await report("journal append", lambda: record(memory))

    async def keep_writing():
        while True:
            await record(memory)

    known = (await memory.read(**PROMPT)).version
    writer = asyncio.create_task(keep_writing())
    await report("read, unchanged, beside a writer", lambda: memory.read(**PROMPT, known_version=known))
    writer.cancel()


async def main(commits, passages):
    with tempfile.TemporaryDirectory() as folder:
        server = MemfsProcess(Path(folder))
        server.start(stderr=subprocess.DEVNULL)
        peer = Peer("memfs", server.address, ClusterSettings(secret=SECRET))
        try:
            memory = Memory(server, peer.channel, new_id("agent"))
            await memory.create()
            print("A fresh agent")
            await report("create", lambda: Memory(server, peer.channel, new_id("agent")).create(), 10)
            await measure(memory)

            print(f"After {commits:,} commits, 20,000 turns today and {passages:,} passages")
            for number in range(commits):
                await memory.change("count.md", write=str(number))
            await report("import of 10,000 messages", lambda: record(memory, 5000), 4)
            added = [
                pb.Passage(id=new_id("passage"), text="word " * 40, created_at=n) for n in range(passages)
            ]
            add = pb.AddPassagesRequest(repository=memory.repository, operation_id="add", passages=added)
            await report("adding the passages", lambda: memory.stub.AddPassages(add, timeout=600), 1)
            page = pb.ListPassagesRequest(repository=memory.repository, limit=50, descending=True)
            await report("first page of passages", lambda: memory.stub.ListPassages(page), 1)
            await report("later pages", lambda: memory.stub.ListPassages(page))
            await measure(memory)
            print(f"  resident: {psutil.Process(server.process.pid).memory_info().rss / 2**20:.0f} MB")
        finally:
            await peer.close()
            server.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=2000)
    parser.add_argument("--passages", type=int, default=10_000)
    asyncio.run(main(**vars(parser.parse_args())))
