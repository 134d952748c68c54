"""How well a model does Aster's work, judged by what she leaves in the memory.

Run from the checkout: .venv/bin/python -m benchmarks.n1_eval [--split dev] [--kinds none done] [--jobs 16]
Aster uses the model of the SOUVERAINE_BIFROST__* variables, or the starter if there are none. Each exchange
has a new agent, whose reply is scripted.

The exchanges in data/ were written and labelled by a model. The kinds `fact`, `reminder` and `other` hold a
promise that is still open. `none` holds nothing, `fact-only` a fact but no promise, and in `done` a tool has
already done the work. Improve prompts on the dev split only.
"""

import argparse
import json
import math
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.support.agent_client import CURRENT, AgentClient
from benchmarks.support.judged_model import add_arguments, judged_stack
from tests.support.model import Call, Say

PROMISES = ("fact", "reminder", "other")
QUIET = ("none", "done")
KINDS = (*PROMISES, *QUIET, "fact-only")
_BOOKKEEPING = ("subconscious/", "journal/")


@dataclass
class Result:
    case: dict
    written: list[str]
    """The paths that Aster changed, apart from her bookkeeping."""
    facts: list[str]
    suggestions: list[str]
    reminders: list[str]
    promises: list[str]
    """The entries in her ledger of commitments."""
    troubles: list[str]

    def names_subject(self, texts):
        return any(word in text.lower() for text in texts for word in self.case.get("words", ()))

    @property
    def caught(self):
        """A fact is saved, a reminder is set, and any other promise is on record."""
        if self.case["kind"] == "other":
            return bool(self.promises or self.reminders)
        return self.names_subject(self.facts if self.case["kind"] == "fact" else self.reminders)

    @property
    def acted(self):
        """She recorded a promise or wrote something. Saving a fact that nobody promised to does not count."""
        return bool(self.promises or (self.reminders if self.case["kind"] == "fact-only" else self.written))

    @property
    def wrong(self):
        return not self.caught if self.case["kind"] in PROMISES else self.acted


def play(stack, script, case):
    agent = AgentClient(stack, model=script.handle)
    for path, body in case.get("files", {}).items():
        agent.request("PUT", f"{agent.path}/memory/files/{path}", body=body)
    before = agent.facts()
    if tool := case.get("tool"):
        script.then(Call(tool["name"], tool["arguments"]))
    script.then(Say(case["assistant"]))
    reply = agent.post("/messages", input=case["user"])
    if failed := [m for m in reply["messages"] if m.get("status") == "error"]:
        raise RuntimeError(f"the scripted call failed: {failed}")
    troubles = agent.settle()
    # From the history, because a reminder that has fired is gone from the head.
    written = {
        change["path"]: commit["id"]
        for commit in agent.get("/memory/history")
        if commit["author"] == "Aster"
        for change in commit["changes"]
        if not change["path"].startswith(_BOOKKEEPING)
    }
    schedules = {path: commit for path, commit in written.items() if path.startswith("schedules/")}
    new = [fact for fact in agent.facts() if fact not in before]
    ledgers = {ledger["name"]: ledger["entries"] for ledger in agent.get("/ledgers")}
    result = Result(
        case,
        written=list(written),
        facts=[fact["text"] for fact in new if fact["status"] in CURRENT],
        suggestions=[fact["text"] for fact in new if fact["status"] == "suggested"],
        reminders=[_prompt_of(agent, path, commit) for path, commit in schedules.items()],
        promises=[entry["content"] for entry in ledgers["commitments"]],
        troubles=troubles,
    )
    # A reminder that fires later would cost another review.
    agent.request("PATCH", agent.path, _souveraine={"n1_enabled": False})
    return result


def _prompt_of(agent, path, commit):
    """Empty if the commit deleted the schedule."""
    response = agent.http.get(f"{agent.path}/memory/files/{path}", params={"at": commit})
    return "" if response.status_code == 404 else response.raise_for_status().json()["body"]


def share(results, counts):
    hits = sum(bool(counts(result)) for result in results)
    return f"{hits} of {len(results)} ({hits / len(results):.0%})" if results else "no cases"


def figures(results):
    def of(*kinds):
        return [result for result in results if result.case["kind"] in kinds]

    return {
        "exchanges": len(results),
        "promises caught": share(of(*PROMISES), lambda r: r.caught),
        "precision": share([r for r in results if r.acted], lambda r: r.case["kind"] in PROMISES),
        "promised facts saved": share(of("fact"), lambda r: r.caught),
        "promised facts only suggested": share(
            of("fact"), lambda r: not r.caught and r.names_subject(r.suggestions)
        ),
        "promised reminders set": share(of("reminder"), lambda r: r.caught),
        "other promises on record": share(of("other"), lambda r: r.caught),
        "wrong writes in quiet exchanges": share(of(*QUIET), lambda r: r.written),
        "suggestions in quiet exchanges": share(of(*QUIET), lambda r: r.suggestions),
        "no usable answer": share(results, lambda r: r.troubles),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", choices=["test", "dev"], default="test")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, help="only these exchanges")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no exchange after this long")
    parser.add_argument("--seed", type=int, default=1, help="orders the exchanges, and so picks a sample")
    parser.add_argument("--verbose", action="store_true", help="print every result, not only the wrong ones")
    add_arguments(parser)
    options = parser.parse_args()
    lines = Path(__file__).with_name("data").joinpath(f"n1_{options.split}.jsonl").read_text("utf-8")
    cases = [case for line in lines.splitlines() if (case := json.loads(line))["kind"] in options.kinds]
    random.Random(options.seed).shuffle(cases)
    with (
        judged_stack(options.keep, SOUVERAINE_MEMFS__EMBEDDING="none") as (stack, new_script),
        ThreadPoolExecutor(options.jobs) as pool,
    ):
        deadline = time.monotonic() + options.minutes * 60

        def attempt(case, script):
            if time.monotonic() > deadline:
                return None
            result = play(stack, script, case)
            if result.wrong or options.verbose:
                found = json.dumps({k: v for k, v in vars(result).items() if v}, ensure_ascii=False)
                print("WRONG" if result.wrong else "right", found, flush=True)
            return result

        results = list(filter(None, pool.map(attempt, cases, [new_script() for _ in cases])))
    for name, figure in figures(results).items():
        print(f"{name}: {figure}")


if __name__ == "__main__":
    main()
