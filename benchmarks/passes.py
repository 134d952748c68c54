"""What the background passes cost a turn, through the Letta SDK.

Run from the checkout: .venv/bin/python -m benchmarks.passes [--json] [--beliefs]
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # So that it also runs as a file.

from benchmarks.support.instant_model import ANSWER, instant_model
from benchmarks.support.usage import cpu_seconds, wait_until_idle
from benchmarks.turn import QUESTION, turn
from tests.support.passes import settle
from tests.support.stack import Stack

ROUNDS = 4
TURNS_A_ROUND = 25
BACKGROUND_SECONDS = 2
PASSES = ("n1", "n25", "n100")
EXCHANGE = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ANSWER}]


def new_agent(client, *, passes, window=None, messages=0, beliefs=False):
    """Recall is no pass, so it is off on both sides."""
    switches = dict.fromkeys(["n1_enabled", "reflection_enabled", "archivist_enabled"], passes)
    agent = client.agents.create(
        context_window_limit=window,
        initial_message_sequence=EXCHANGE * (min(messages, 1000) // 2),
        extra_body={"_souveraine": switches | {"recall_enabled": False, "beliefs_enabled": beliefs}},
    )
    for _ in range(1000, messages, 1000):
        client.agents.messages.create(agent.id, messages=(EXCHANGE * 500)[:-1])
    return agent


def wait_until_done(stack, *agents):
    for agent in agents:
        for name in ("journal", *PASSES):
            settle(stack, agent, name, timeout=600)
    wait_until_idle(stack)


def first_token(stack, model):
    """The two sides take turns, and each round begins with no background work left."""
    client = stack.letta()
    agents = {passes: new_agent(client, passes=passes, window=4096) for passes in (False, True)}
    waits = {passes: [] for passes in agents}
    for _ in range(ROUNDS):
        for passes, agent in agents.items():
            model.delay("background", BACKGROUND_SECONDS)
            waits[passes] += [turn(client, agent.id) for _ in range(TURNS_A_ROUND)]
            model.delay("background", 0)
            wait_until_done(stack, agent)
    off, on = (statistics.median(waits[passes]) for passes in (False, True))
    return {"first token, passes off, ms": off, "first token, passes on, ms": on, "on over off": on / off}


def background_calls(stack, model):
    """Each turn's passes end before the next turn, so that none can share a call."""
    client, turns = stack.letta(), 50
    agent, before = new_agent(client, passes=True), model.background_calls()
    calls = []
    for _ in range(turns):
        turn(client, agent.id)
        for name in PASSES:
            settle(stack, agent, name)
        calls.append((model.background_calls() - before).total() - sum(calls))
    by_pass = model.background_calls() - before
    return {
        "background calls in a turn, median": statistics.median(calls),
        **{f"background calls per turn, mean: {name}": by_pass[name] / turns for name in PASSES},
    }


def beliefs(stack, model):
    """Small talk with beliefs on and off, and the other passes on at both sides."""
    client = stack.letta()
    agents = {on: new_agent(client, passes=True, beliefs=on) for on in (False, True)}
    waits, calls = {on: [] for on in agents}, Counter()
    for _ in range(ROUNDS * TURNS_A_ROUND // 2):
        for on, agent in agents.items():
            before = model.background_calls().total()
            waits[on].append(turn(client, agent.id))
            for name in ("journal", *PASSES, "beliefs"):
                settle(stack, agent, name)
            calls[on] += model.background_calls().total() - before
    off, on = (statistics.median(waits[on]) for on in (False, True))
    return {
        "beliefs: more calls per turn of small talk": (calls[True] - calls[False]) / len(waits[True]),
        "beliefs: first token, off, ms": off,
        "beliefs: first token, on, ms": on,
        "beliefs: on over off": on / off,
    }


def long_against_short(stack, window):
    """CPU of the whole stack, with the passes. The short side takes new agents, so that it stays near 50."""
    client, turns = stack.letta(), 5
    long = new_agent(client, passes=True, window=window, messages=5000)
    cpu, waits = Counter(), {50: [], 5000: []}
    for _ in range(ROUNDS):
        short = [new_agent(client, passes=True, window=window, messages=44) for _ in range(3)]
        for agent in (*short, long):
            turn(client, agent.id)
        wait_until_done(stack, *short, long)
        for size, agents in ((50, short), (5000, [long] * len(short))):
            before = cpu_seconds(stack).total()
            waits[size] += [turn(client, agent.id) for agent in agents for _ in range(turns)]
            wait_until_done(stack, *agents)
            cpu[size] += (cpu_seconds(stack).total() - before) * 1000
    figures = {f"CPU per turn at {size}, ms": cpu[size] / len(waits[size]) for size in waits}
    figures["CPU, 5000 over 50"] = cpu[5000] / cpu[50]
    figures |= {f"first token at {size}, ms": statistics.median(waits[size]) for size in waits}
    return {f"window {window}: {name}": value for name, value in figures.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--beliefs", action="store_true", help="only the rows about beliefs")
    options = parser.parse_args()
    with instant_model() as model, tempfile.TemporaryDirectory() as scratch:
        env = model.env | {"SOUVERAINE_MEMFS__EMBEDDING": "none"}
        with Stack(Path(scratch, "data"), env) as stack:
            figures = beliefs(stack, model)
            if not options.beliefs:
                figures |= background_calls(stack, model) | first_token(stack, model)
                for window in (4096, 32768):
                    figures |= long_against_short(stack, window)
    lines = (f"{name:<48}{value:>8.2f}" for name, value in figures.items())
    print(json.dumps(figures, indent=2) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
