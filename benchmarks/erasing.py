"""What forgetting and erasing cost on a long history, and what another agent's writes feel of it.

Run from the project's root: python -m benchmarks.erasing [--turns N]
"""

import argparse
import asyncio
import random
import statistics
import string
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from souveraine.domain.ids import new_id
from souveraine.domain.messages import new_message
from souveraine.runtime.rpc import Peer
from souveraine.settings.cluster import ClusterSettings
from souveraine.settings.git import GitSettings
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.forgetting_pb2 import ForgetRequest
from souveraine.v1.forgetting_pb2_grpc import ForgettingStub
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_USER
from souveraine_memfs.content import journal
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.storage.repository import Address
from souveraine_memfs.volume.layout import Layout
from tests.support.memfs import SECRET, MemfsProcess, Memory

TEXT = "a private matter"
TURNS_A_DAY = 20


def write_history(memory, turns):
    """Commits each turn directly and without syncing, while memfs is stopped. The first holds the text."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(5000)]
    repo = Layout(memory.server.data_dir, GitSettings()).open(Address(memory.id))
    for turn in range(turns):
        text = " ".join(chance.choices(words, k=40)) + (f". It is {TEXT}." if turn == 0 else "")
        messages = [new_message(role, text) for role in (ROLE_USER, ROLE_ASSISTANT)]
        for message in messages:
            message.created_at = 1.7e9 + turn * 86400 / TURNS_A_DAY
        draft = Draft(repo.head.tree)
        journal.append(draft, [pb.JournalBatch(messages=messages)])
        repo.commit(draft, pb.ACTOR_SERVER, "Record 2 messages", [new_id("turn")])
    memory.git("repack", "-adq", "--threads=1")


async def measure(memory, neighbour, *, erase):
    request = ForgetRequest(
        repository=memory.repository, operation_id=new_id("forget"), texts=[TEXT], erase=erase
    )
    server, waits, peak = psutil.Process(memory.server.process.pid), [], 0
    start, cpu = time.perf_counter(), sum(server.cpu_times()[:4])
    call = asyncio.ensure_future(ForgettingStub(memory.channel).Forget(request, timeout=3600))
    while not call.done():
        began = time.perf_counter()
        await neighbour.change("a.md", write=new_id("text"))
        waits.append(1000 * (time.perf_counter() - began))
        peak = max(peak, server.memory_info().rss)
        await asyncio.wait([call], timeout=0.5)
    print(
        f"{'erase' if erase else 'forget'}: {time.perf_counter() - start:.1f} s,"
        f" {sum(server.cpu_times()[:4]) - cpu:.1f} s of CPU,"
        f" {(await call).rewritten_commits:,} commits rewritten,"
        f" {peak / 2**20:.0f} MB resident; another agent's write:"
        f" median {statistics.median(waits):.0f} ms, longest {max(waits):.0f} ms"
    )


async def main(turns):
    with tempfile.TemporaryDirectory() as folder:
        server = MemfsProcess(Path(folder))
        server.start(stderr=subprocess.DEVNULL)
        peer = Peer("memfs", server.address, ClusterSettings(secret=SECRET))
        try:
            memory, neighbour = (Memory(server, peer.channel, new_id("agent")) for _ in range(2))
            await asyncio.gather(memory.create(), neighbour.create())
            server.stop()
            write_history(memory, turns)
            server.start(stderr=subprocess.DEVNULL)
            await memory.forget("nothing that was said")  # Builds the index.
            await measure(memory, neighbour, erase=False)
            await measure(memory, neighbour, erase=True)
        finally:
            await peer.close()
            server.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=20_000)
    asyncio.run(main(**vars(parser.parse_args())))
