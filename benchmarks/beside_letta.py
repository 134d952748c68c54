"""Souveraine beside Letta's App Server, each with its own defaults, through the same WebSocket client.

Run from the checkout, on Linux with npm: python -m benchmarks.beside_letta [--runs N] [--processes]
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import AsyncExitStack, closing
from pathlib import Path

from websockets.asyncio.client import connect

from benchmarks.support import letta_peer
from benchmarks.support.bystander import post, seconds_until_indexed
from benchmarks.support.instant_model import ANSWER, instant_model
from benchmarks.support.usage import cpu_seconds, pss_megabytes, wait_until_idle
from benchmarks.turn import start_seconds
from tests.support.no_network import UNSHARE, raise_loopback
from tests.support.stack import Stack

AGENTS, TURNS_EACH = 16, 10
SPACED_TURNS, PAUSE_SECONDS = 40, 0.25
FIRST, CPU, RATE = "First token, ms", "CPU a turn, all processes, ms", f"Turns a second, {AGENTS} agents"
MEMORY, START = "Memory afterwards, PSS, MB", "Start, s"
TARGETS = {FIRST: 0.17, CPU: 0.14, RATE: 8, MEMORY: 1, START: 1}
"""As shares of Letta's figure: at least this for the rate, and at most for the others."""


class Session:
    """One new agent on a socket of its own."""

    async def open(self, sockets, url, model):
        self._socket = await sockets.enter_async_context(
            connect(f"{url.replace('http', 'ws')}/ws", max_size=None, max_queue=None, proxy=None)
        )
        new = {"create_agent": {"body": {"model": model}}, "create_conversation": {"body": {}}}
        await self._send(type="runtime_start", request_id="start", **new)
        while (answer := json.loads(await self._socket.recv()))["type"] != "runtime_start_response":
            pass
        if not answer["success"]:
            raise RuntimeError(answer["error"])
        self._runtime = answer["runtime"]
        return self

    async def turns(self, count, pause=0):
        waits = []
        for _ in range(count):
            await asyncio.sleep(pause)
            waits.append(await asyncio.wait_for(self._turn(), 120))
        return waits

    async def _turn(self):
        """Milliseconds to the first token. A wrong answer ends the benchmark."""
        said = {"role": "user", "content": "What shall we do today?", "client_message_id": str(uuid.uuid4())}
        started, first, text = time.perf_counter(), None, ""
        await self._send(
            type="input", runtime=self._runtime, payload={"kind": "create_message", "messages": [said]}
        )
        while (frame := json.loads(await self._socket.recv()))["type"] != "turn_finished" or not first:
            delta = frame.get("delta", {})
            if delta.get("message_type") == "assistant_message":
                first, content = first or time.perf_counter(), delta["content"]
                text += content if isinstance(content, str) else "".join(part["text"] for part in content)
        if text != ANSWER:
            raise RuntimeError(f"the turn gave {text!r}, and ended with {frame}")
        return 1000 * (first - started)

    async def _send(self, **frame):
        await self._socket.send(json.dumps(frame))


async def under_load(server, model):
    async with AsyncExitStack() as sockets:
        sessions = [await Session().open(sockets, server.url, model) for _ in range(AGENTS)]
        await asyncio.gather(*(session.turns(1) for session in sessions))
        await asyncio.to_thread(wait_until_idle, server)
        started = time.perf_counter()
        await asyncio.gather(*(session.turns(TURNS_EACH) for session in sessions))
        rate = AGENTS * TURNS_EACH / (time.perf_counter() - started)
    async with AsyncExitStack() as sockets:
        session = await Session().open(sockets, server.url, model)
        await session.turns(1)
        await asyncio.to_thread(wait_until_idle, server)
        before = cpu_seconds(server)
        waits = await session.turns(SPACED_TURNS, PAUSE_SECONDS)
        await asyncio.to_thread(wait_until_idle, server)
        cpu, memory = cpu_seconds(server) - before, pss_megabytes(server)
    figures = {FIRST: statistics.median(waits), CPU: 1000 * cpu.total() / SPACED_TURNS, RATE: rate}
    parts = {name: (1000 * cpu[name] / SPACED_TURNS, memory[name]) for name in sorted(memory)}
    return figures | {MEMORY: memory.total()}, parts


def measure(server, model):
    with closing(server):
        start = start_seconds(server)
        figures, parts = asyncio.run(under_load(server, model))
    return figures | {START: start}, parts


def compare(runs, by_process):
    theirs, ours = [], []
    for _ in range(runs):
        with instant_model() as model, tempfile.TemporaryDirectory() as scratch:
            peer = letta_peer.LettaPeer(Path(scratch, "letta"), model)
            theirs.append(measure(peer, peer.model)[0])
            figures, parts = measure(Stack(Path(scratch, "data"), model.env), model.name)
            ours.append(figures)
    print(f"| | Letta {letta_peer.VERSION} | Souveraine | Share | Target |\n|---|---|---|---|---|")
    for row, target in TARGETS.items():
        shares = [mine[row] / other[row] for mine, other in zip(ours, theirs, strict=True)]
        share = statistics.median(shares)
        verdict = "met" if (share >= target if row == RATE else share <= target) else "missed"
        columns = [", ".join(f"{run[row]:.3g}" for run in each) for each in (theirs, ours)]
        print(f"| {row} | {' | '.join(columns)} | {share:.2f} | {target}, {verdict} |")
    for name, (cpu, memory) in parts.items() if by_process else ():
        print(f"{name:10} {cpu:5.1f} ms a turn {memory:5.0f} MB")


def download():
    """All that either needs from the network: the peer, and Souveraine's brokers and embedder."""
    letta_peer.install()
    with (
        instant_model() as model,
        tempfile.TemporaryDirectory() as scratch,
        closing(Stack(Path(scratch, "data"), model.env)) as stack,
    ):
        http = stack.start(timeout=900).http()
        agent_id = post(http, "/v1/agents", json={})["id"]
        post(http, f"/v1/agents/{agent_id}/archival-memory", json={"text": "Something to embed."})
        seconds_until_indexed(http, agent_id)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument(
        "--processes", action="store_true", help="Also list our processes, from the last run."
    )
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        raise_loopback()
        return compare(options.runs, options.processes)
    download()
    sys.exit(subprocess.call([*UNSHARE, sys.executable, "-m", __spec__.name, *sys.argv[1:], "--inside"]))


if __name__ == "__main__":
    main()
