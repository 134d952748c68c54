"""What a turn costs, through the Letta SDK, against a model that answers 20 tokens at once.

Run from the checkout: .venv/bin/python -m benchmarks.turn [--only passes-off|defaults] [--json]
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # So that it also runs as a file.

from benchmarks.support.instant_model import ANSWER, instant_model
from benchmarks.support.usage import cpu_seconds, pss_megabytes, wait_until_idle
from souveraine.domain.text import estimate_tokens
from tests.support.stack import Stack

AGENTS = 16
WARM_UP_TURNS = 10
SHORT_TURNS = 20
QUESTION = "What shall we do today?"
PASSES_OFF = {
    "SOUVERAINE_MEMFS__EMBEDDING": "none",
    **{
        f"SOUVERAINE_CONSCIOUSNESS__{switch}_ENABLED": "false"
        for switch in ("N1", "REFLECTION", "ARCHIVIST", "RECALL")
    },
}
SETUPS = {"passes-off": PASSES_OFF, "defaults": {}}


def turn(client, agent_id):
    """Milliseconds to the first token. A wrong answer ends the benchmark."""
    started, first, text = time.perf_counter(), None, ""
    for frame in client.agents.messages.create(agent_id, input=QUESTION, streaming=True, stream_tokens=True):
        if frame.message_type == "assistant_message":
            first = first or time.perf_counter()
            text += frame.content
    if text != ANSWER:
        raise RuntimeError(f"the turn gave {text!r}")
    return (first - started) * 1000


def floor(model, turns):
    """Milliseconds to the first token with no server between the client and the model."""
    body = {"model": model.name, "messages": [{"role": "user", "content": QUESTION}], "stream": True}
    with httpx.Client(base_url=model.url) as client:
        for _ in range(turns):
            started = time.perf_counter()
            with client.stream("POST", "/chat/completions", json=body) as response:
                arrivals = [time.perf_counter() for line in response.iter_lines() if line]
            yield (arrivals[0] - started) * 1000


def start_seconds(stack):
    """The median of three starts, after one that downloads what is missing and makes the database."""
    stack.start(timeout=900)
    samples = []
    for _ in range(3):
        stack.stop()
        started = time.perf_counter()
        stack.start()
        samples.append(time.perf_counter() - started)
    return statistics.median(samples)


def turns_a_second(client, turns_each):
    agent_ids = [client.agents.create().id for _ in range(AGENTS)]
    with ThreadPoolExecutor(AGENTS) as pool:
        list(pool.map(lambda agent_id: turn(client, agent_id), agent_ids))
        started = time.perf_counter()
        list(pool.map(lambda agent_id: [turn(client, agent_id) for _ in range(turns_each)], agent_ids))
        return AGENTS * turns_each / (time.perf_counter() - started)


def cost(stack, client, agent_ids, lowest):
    """Of one turn for each id in the list, with all the work behind the replies."""
    wait_until_idle(stack)
    before = cpu_seconds(stack)
    waits = [turn(client, agent_id) for agent_id in agent_ids]
    wait_until_idle(stack)
    cpu = {name: seconds * 1000 / len(waits) for name, seconds in (cpu_seconds(stack) - before).items()}
    return {
        "first token, median, ms": statistics.median(waits),
        "first token, 95th percentile, ms": statistics.quantiles(waits, n=20)[-1],
        "first token over floor": statistics.median(waits) / lowest,
        "CPU per turn, ms": sum(cpu.values()),
        **{f"CPU per turn, ms: {name}": value for name, value in sorted(cpu.items())},
    }


def measure(stack, model, turns):
    figures = {"start to healthy, s": start_seconds(stack)}
    client = stack.letta()
    agent_id = client.agents.create().id
    for _ in range(WARM_UP_TURNS):
        turn(client, agent_id)
    request = model.first_request()
    prompt = json.dumps([request["messages"], request.get("tools", [])], ensure_ascii=False)
    figures["first prompt with its tools, estimated tokens"] = estimate_tokens(prompt)
    wait_until_idle(stack)
    memory = pss_megabytes(stack)
    lowest = figures["floor, median, ms"] = statistics.median(floor(model, turns))
    young = [client.agents.create().id for _ in range(max(1, turns // SHORT_TURNS))]
    lengths = {"short": [one for one in young for _ in range(SHORT_TURNS)], "long": [agent_id] * turns}
    for length, agent_ids in lengths.items():
        figures |= {
            f"{length}: {row}": value for row, value in cost(stack, client, agent_ids, lowest).items()
        }
    return figures | {
        f"turns a second, {AGENTS} agents": turns_a_second(client, max(1, turns // 10)),
        "PSS after all these turns, MB": pss_megabytes(stack).total(),
        "PSS at rest, MB": memory.total(),
        **{f"PSS at rest, MB: {name}": value for name, value in sorted(memory.items())},
    }


def measured(env, turns):
    with instant_model() as model, tempfile.TemporaryDirectory() as scratch:
        stack = Stack(Path(scratch, "data"), model.env | env)
        try:
            return measure(stack, model, turns)
        except Exception:
            print(stack.log_text()[-5000:], file=sys.stderr)
            raise
        finally:
            stack.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=SETUPS)
    parser.add_argument("--turns", type=int, default=200, help="turns timed for each length of conversation")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    columns = {
        name: measured(env, options.turns) for name, env in SETUPS.items() if options.only in (None, name)
    }
    if options.json:
        print(json.dumps(columns, indent=2))
        return
    print(" " * 52 + "".join(f"{name:>12}" for name in columns))
    for row in next(iter(columns.values())):
        print(f"{row:<52}" + "".join(f"{figures.get(row, 0):>12.1f}" for figures in columns.values()))


if __name__ == "__main__":
    main()
