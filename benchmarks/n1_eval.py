"""How well a model does Aster's work, through her own prompt and bifrost.

Run from the checkout: .venv/bin/python -m benchmarks.n1_eval [--split dev] [--minutes 20]
The model is the structured tier of the SOUVERAINE_BIFROST__* variables, or the starter if there are none.

The exchanges in data/ were written and labelled by a model. The kinds `fact`, `reminder` and `other` hold a
promise that is still open. `none` holds nothing, `fact-only` a fact but no promise, and in `done` a tool has
already done the work. Improve prompts on the dev split only.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from souveraine.core.backend import connect
from souveraine.domain.messages import new_message, tool_result
from souveraine.errors import Invalid
from souveraine.store.agent.agents import get_agent
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_USER
from souveraine_consciousness.common.llm.asker import NoAnswer
from souveraine_consciousness.passes.aster.answer import Review
from souveraine_consciousness.passes.aster.exchanges import Exchange
from souveraine_consciousness.passes.aster.model_call import Reviewer
from souveraine_consciousness.passes.aster.reminders import read_when
from tests.support.stack import Stack

PROMISES = ("fact", "reminder", "other")
NO_REVIEW = Review(promises=[], facts=[], reminders=[], alerts=[])


@dataclass
class Result:
    case: dict
    review: Review
    seconds: float

    @property
    def kept(self):
        """The right kind of action names the promise's subject, and a reminder's time can be read."""
        if self.case["kind"] == "fact":
            texts = [fact.fact for fact in self.review.facts]
        else:
            texts = [reminder.about for reminder in self.review.reminders if is_time(reminder.when)]
        return any(word in text.lower() for text in texts for word in self.case["words"])


def is_time(when):
    try:
        return bool(read_when(when, datetime.now(UTC)))
    except Invalid:
        return False


def exchange_of(case):
    messages = [new_message(ROLE_USER, case["user"])]
    if tool := case.get("tool"):
        calling = new_message(ROLE_ASSISTANT)
        call = calling.tool_calls.add(id="call", name=tool["name"], arguments=tool["arguments"])
        messages += [calling, tool_result(calling, call, tool["result"])]
    return Exchange([*messages, new_message(ROLE_ASSISTANT, case["assistant"])])


async def evaluate(settings, agent_id, cases, minutes, verbose):
    results, deadline = [], time.monotonic() + minutes * 60
    async with connect(settings) as backend:
        consultant = await Reviewer.of(backend, await backend.store.read(get_agent, agent_id))
        for case in cases:
            if (started := time.monotonic()) > deadline:
                break
            try:
                review = await consultant.review([exchange_of(case)])
            except NoAnswer:
                review = NO_REVIEW
            results.append(Result(case, review, time.monotonic() - started))
            if verbose:
                print(case["kind"], case["user"], review.model_dump_json(exclude_defaults=True), flush=True)
    return results


def share(results, counts):
    hits = sum(bool(counts(result)) for result in results)
    return f"{hits / len(results):.2f} ({hits}/{len(results)})" if results else "no cases"


def figures(results):
    def of(*kinds):
        return [result for result in results if result.case["kind"] in kinds]

    flagged = [result for result in results if result.review.promises]
    return {
        "n": len(results),
        "recall of promises": share(of(*PROMISES), lambda r: r.review.promises),
        "precision of promises": share(flagged, lambda r: r.case["kind"] in PROMISES),
        "promised facts saved": share(of("fact"), lambda r: r.kept),
        "promised reminders set": share(of("reminder"), lambda r: r.kept),
        "acted where nothing was due": share(
            of("none", "done"), lambda r: r.review.facts or r.review.reminders
        ),
        "alerts where nothing was due": share(of("none", "done"), lambda r: r.review.alerts),
        "no usable answer": share(results, lambda r: r.review is NO_REVIEW),
        "median seconds": round(statistics.median(result.seconds for result in results), 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", choices=["test", "dev"], default="test")
    parser.add_argument(
        "--minutes", type=float, default=float("inf"), help="start no exchange after this long"
    )
    parser.add_argument("--seed", type=int, default=1, help="orders the exchanges, and so picks a sample")
    parser.add_argument("--verbose", action="store_true", help="print every answer")
    options = parser.parse_args()
    lines = Path(__file__).with_name("data").joinpath(f"n1_{options.split}.jsonl").read_text("utf-8")
    cases = [json.loads(line) for line in lines.splitlines()]
    random.Random(options.seed).shuffle(cases)
    wanted = ("SOUVERAINE_BIFROST__", "SOUVERAINE_STARTER__")
    env = {name: value for name, value in os.environ.items() if name.startswith(wanted)}
    with (
        tempfile.TemporaryDirectory() as scratch,
        Stack(Path(scratch, "data"), env | {"SOUVERAINE_MEMFS__EMBEDDING": "none"}) as stack,
    ):
        agent = stack.letta().agents.create()
        results = asyncio.run(evaluate(stack.settings(), agent.id, cases, options.minutes, options.verbose))
    for name, figure in figures(results).items():
        print(f"{name}: {figure}")


if __name__ == "__main__":
    main()
