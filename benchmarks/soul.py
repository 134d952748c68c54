"""What the constitution costs: one evaluation, and the time that it adds to a tool call.

Run from the checkout: .venv/bin/python -m benchmarks.soul [--json]
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # So that it also runs as a file.

from souveraine import soul
from souveraine.core.policy.authorizer import Authorizer
from souveraine.core.policy.loader import derive_key
from souveraine.domain.ids import new_id
from souveraine.settings import load_settings
from souveraine.store import open_store
from souveraine.store.account import usage, users
from souveraine.store.agent import agents
from souveraine.v1.memfs_pb2 import CreateAgentRequest

RULES = 200
SAMPLES = 400
ACTIONS = ["tool:memory", "write:memory/notes/today.md"]


def constitution():
    """Half allows and half denies. Only the last matches, so that every rule is tried."""
    rules = [
        {"name": f"Rule {n}", "action": ("allow", "deny")[n % 2], "scope": f"write:memory/notes/{n}/*"}
        for n in range(RULES - 1)
    ]
    return soul.Constitution(constraints=[*rules, {"name": "The rest", "action": "allow", "scope": "*"}])


def medians(*works, clock=time.perf_counter):
    """In milliseconds. They take turns, so that a busy moment slows all alike."""
    samples = [[] for _ in works]
    for _ in range(SAMPLES):
        for work, taken in zip(works, samples, strict=True):
            started = clock()
            work()
            taken.append((clock() - started) * 1000)
    return map(statistics.median, samples)


def new_agent(connection, settings):
    agent = agents.Agent(new_id("agent"), users.ensure_user(connection, users.OWNER), "measured")
    agents.begin_creation(connection, agent, CreateAgentRequest())
    agents.finish_creation(connection, agent.id, b"")
    court = Authorizer(connection, settings, agent.id, "operator")
    court.amend(soul.sign(constitution(), derive_key(settings, "constitution", agent.id)), users.OWNER)
    court.close()
    return agent.id


def measure(settings, store):
    agent_id = store.write_now(new_agent, settings)
    policy = soul.verify(soul.sign(constitution(), "secret"), "secret")

    def step(connection):
        """Stands for the commit that stores the model's reply, which a turn makes in any case."""
        agents.take_numbers(connection, agent_id, 1)

    def gate(connection):
        court = Authorizer(connection, settings, agent_id, "agent")
        if not all(verdict.evaluation.allowed for verdict in court.decide(ACTIONS)):
            raise RuntimeError("the call was refused")
        court.close(usage.TURN)

    def gated_step(connection):
        gate(connection)
        step(connection)
        usage.add(connection, agent_id, usage.TURN, usage.Counts(model_calls=1, tool_calls=1))

    (evaluation,) = medians(lambda: policy.evaluate(ACTIONS[1]))
    commits = [partial(store.write_now, work) for work in (step, gated_step, gate)]
    plain, gated, alone = medians(*commits)
    plain_cpu, gated_cpu = medians(*commits[:2], clock=time.process_time)
    return {
        f"evaluation with {RULES} rules, ms": evaluation,
        "added to a tool call, ms": gated - plain,
        "added to a tool call, CPU ms": gated_cpu - plain_cpu,
        "a check in a commit of its own, ms": alone,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        settings = load_settings(Path(scratch), cluster={"secret": "measured"})
        with open_store(settings) as store:
            figures = measure(settings, store)
    lines = (f"{name:<40}{value:>8.3f}" for name, value in figures.items())
    print(json.dumps(figures, indent=2) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
