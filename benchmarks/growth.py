"""How cost grows with history, agents, simultaneous work and time. A wrong or missing answer ends it.

Run from the checkout: .venv/bin/python -m benchmarks.growth [PART ...]
"""

import argparse
import contextlib
import resource
import socket
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from letta_client import RateLimitError

from benchmarks.support.bystander import post
from benchmarks.support.instant_model import ANSWER, instant_model
from benchmarks.support.usage import cpu_seconds, pss_megabytes, wait_until_idle
from benchmarks.turn import PASSES_OFF, QUESTION, turn
from tests.support.stack import Stack
from tests.support.waiting import wait_until

EXCHANGE = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ANSWER}]
SAMPLES = 100
IDLE_SECONDS = 30
SLOW_SECONDS = 5


@contextlib.contextmanager
def running(model, **env):
    with tempfile.TemporaryDirectory() as folder:
        with Stack(Path(folder, "data"), model.env | PASSES_OFF | env) as stack:
            yield stack
        errors = [line for line in stack.log_text().splitlines() if '"level": "ERROR"' in line]
        assert not errors, errors[0]


def settle(stack):
    wait_until(lambda: not stack.sql("SELECT 1 FROM tasks LIMIT 1"), 600)
    wait_until_idle(stack, 900)


def cost(stack, client, agent_ids):
    """Of one turn for each id in the list."""
    settle(stack)
    before = cpu_seconds(stack).total()
    waits = [turn(client, agent_id) for agent_id in agent_ids]
    settle(stack)
    cpu = (cpu_seconds(stack).total() - before) * 1000 / len(waits)
    return f"first token {statistics.median(waits):.1f} ms, CPU {cpu:.1f} ms"


def idle_share(stack):
    before = cpu_seconds(stack).total()
    time.sleep(IDLE_SECONDS)
    return f"{(cpu_seconds(stack).total() - before) / IDLE_SECONDS:.1%} of a core"


def new_agents(stack, count):
    http = stack.http()
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda _: post(http, "/v1/agents", json={})["id"], range(count)))


def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


def wide_client(stack):
    """The SDK's own pool would hold back all but 100 requests."""
    return stack.letta(http_client=httpx.Client(limits=httpx.Limits(max_connections=None)))


def messages(model):
    """The shortest side is spread over agents, so that each stays near its length."""
    with running(model) as stack:
        client, http = stack.letta(), stack.http(timeout=600)
        for size, count in ((50, 20), (5000, 1), (50_000, 1)):
            agent_ids = new_agents(stack, count)
            for agent_id in agent_ids:
                for _ in range(0, size, 5000):
                    share = EXCHANGE * (min(size, 5000) // 2)
                    post(http, f"/v1/conversations/{agent_id}/import", json={"messages": share})
                turn(client, agent_id)
            for window in (2048, 32768):
                for agent_id in agent_ids:
                    client.agents.update(agent_id, context_window_limit=window)
                turns = [agent_id for agent_id in agent_ids for _ in range(SAMPLES // count)]
                print(f"{size:,} messages, window {window:,}: {cost(stack, client, turns)}")


def agents(model):
    """Ten agents are timed, drawn from all that there are."""
    with running(model) as stack:
        client, agent_ids = stack.letta(), []
        for size in (10, 1000, 10_000):
            new = new_agents(stack, size - len(agent_ids))
            agent_ids += new
            drawn = new[:: len(new) // 10][:10]
            for agent_id in drawn:
                turn(client, agent_id)
            figures = cost(stack, client, [agent_id for agent_id in drawn for _ in range(SAMPLES // 10)])
            print(
                f"{size:,} agents: {figures}, {pss_megabytes(stack).total():.0f} MB, idle {idle_share(stack)}"
            )
        sizes = [path.lstat().st_blocks * 512 for path in stack.data_dir.glob("*agents/**/*")]
        print(
            f"On disk, an agent: {sum(sizes) / size / 1000:.0f} kB, {len(sizes) / size:.0f} files and folders"
        )


def idle(model):
    with running(model) as stack:
        new_agents(stack, 10)
        settle(stack)
        print(f"Idle, with 10 agents: {idle_share(stack)}")


def open_stream(stack, agent_id):
    client = socket.create_connection(("127.0.0.1", stack.port), timeout=60)
    client.sendall(f"GET /v1/agents/{agent_id}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    assert client.recv(4096).startswith(b"HTTP/1.1 200")
    return client


def crowd(model):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    with running(model) as stack, contextlib.ExitStack() as held:
        talking, watched = new_agents(stack, 200), new_agents(stack, 50)
        for number in range(1000):
            held.enter_context(open_stream(stack, watched[number % len(watched)]))
        settle(stack)
        print(f"1,000 idle streams: {idle_share(stack)}, {pss_megabytes(stack).total():.0f} MB")
        model.delay("turns", SLOW_SECONDS)
        client = wide_client(stack)
        slowest = max(at_once(lambda agent_id: turn(client, agent_id), talking)) / 1000
        model.delay("turns", 0)
        print(f"200 turns of {SLOW_SECONDS} s beside them: all answered, the last after {slowest:.1f} s")


def overload(model):
    limits = {"SOUVERAINE_CONSCIOUSNESS__MAX_TURNS": 20, "SOUVERAINE_LIMITS__MAX_STREAMS": 100}
    with running(model, **limits) as stack:
        client, agent_ids = wide_client(stack), new_agents(stack, 200)

        def outcome(agent_id):
            try:
                turn(client, agent_id)
            except RateLimitError:
                return "refused with 429"
            return "answered"

        model.delay("turns", 2)
        outcomes = Counter(at_once(outcome, agent_ids))
        model.delay("turns", 0)
        assert stack.sql("SELECT count(*) FROM messages") == [(2 * outcomes["answered"],)]
        print(f"200 sends, with room for 20 turns and 100 open requests: {dict(outcomes)}")


def endurance(model):
    """The window is full after the first 2,000, so prompts stop growing there."""
    with running(model) as stack:
        client = stack.letta()
        agent_ids = [client.agents.create(context_window_limit=4096).id for _ in range(16)]
        for done in range(2000, 20_001, 2000):
            at_once(lambda agent_id: [turn(client, agent_id) for _ in range(125)], agent_ids)
            settle(stack)
            memory = pss_megabytes(stack)
            print(
                f"{done:,} turns: {memory.total():.0f} MB", {name: round(mb) for name, mb in memory.items()}
            )


PARTS = {part.__name__: part for part in (messages, agents, idle, crowd, overload, endurance)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    with instant_model() as model:
        for name in parser.parse_args().parts or PARTS:
            PARTS[name](model)


if __name__ == "__main__":
    main()
