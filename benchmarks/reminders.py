"""Whether requests for reminders end in the right times, in a question back, or silently wrong.

Run from the checkout: .venv/bin/python -m benchmarks.reminders [--noted] [--jobs 16] [--only 3 17]
The model of the SOUVERAINE_BIFROST__* variables, or the starter if there are none, plays both the agent, with
its tools, and Aster. With --noted the agent only says "Noted.", so that Aster alone is judged.
"""

import argparse
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.support.agent_client import AgentClient
from benchmarks.support.judged_model import add_arguments, judged_stack
from benchmarks.support.reminder_cases import UNCLEAR, After, Case, cases
from souveraine.domain.schedules import next_time, parse_schedule
from souveraine_memfs.content.files import to_file
from tests.support.model import Say

RIGHT, ASKED, WRONG = "right", "asked back", "silently wrong"
COMPARED = 10
"""More than the three that are stated, since three days cannot tell every day from six days a week."""
_ASTER_TOLD = ("Open: No reminder was set or changed.", "Open: Could not")


@dataclass
class Result:
    case: Case
    verdict: str
    found: list[datetime]
    expected: list[datetime] | None
    said: list[str]
    """The reply to the last message that was sent, and what Aster asked or could not do."""
    troubles: list[str]


def play(stack, case, model=None):
    """Sends the messages to a new agent, and stops at one that changes no schedule."""
    quiet = {"beliefs_enabled": False, "reflection_enabled": False}
    agent = AgentClient(stack, timezone=case.zone, _souveraine=quiet, **{"model": model} if model else {})
    schedules, unsent = [], list(case.messages)
    while unsent:
        before, entries, sent_at = schedules, len(_commitments(agent)), datetime.now(UTC)
        reply = agent.post("/messages", input=unsent.pop(0))["messages"]
        troubles, schedules = agent.settle(), _schedules(agent)
        if schedules == before:
            break
    now = datetime.now(UTC)
    replies = [each["content"] for each in reply if each["message_type"] == "assistant_message"]
    told = [entry for entry in _commitments(agent)[entries:] if entry.startswith(_ASTER_TOLD)]
    found = sorted(time for each in schedules for time in _times_of(each, now, case.zone))[:COMPARED]
    expected = None if case.expected is UNCLEAR else expected_times(case, sent_at, now)
    # "In an hour" may count from the message, or from any moment while it is being answered.
    is_relative = any(isinstance(each, After) for each in case.expected or ())
    slack = now - sent_at + timedelta(minutes=1) if is_relative else timedelta()
    if schedules == before:
        verdict = ASKED if told or any(mark in text for text in replies for mark in "?？") else WRONG
    else:
        verdict = RIGHT if expected is not None and _agree(found, expected, slack) else WRONG
    # One that fired later would cost further calls.
    for each in schedules:
        agent.request("DELETE", f"{agent.path}/schedule/{each.name}")
    return Result(case, verdict, found, expected, replies + told, troubles)


def expected_times(case, sent_at, now):
    times = (time for series in case.expected for time in series.times(case.zone, sent_at))
    return sorted(time for time in times if time > now)[:COMPARED]


def _agree(found, expected, slack):
    return len(found) == len(expected) and all(
        abs(a - b) <= slack for a, b in zip(found, expected, strict=True)
    )


def _commitments(agent):
    [ledger] = [each for each in agent.get("/ledgers") if each["name"] == "commitments"]
    return [entry["content"] for entry in ledger["entries"]]


def _schedules(agent):
    paths = [each["souveraine"]["path"] for each in agent.get("/schedule")["scheduled_messages"]]
    return [parse_schedule(to_file(p, agent.get(f"/memory/files/{p}")["content"].encode())) for p in paths]


def _times_of(schedule, after, zone):
    """When the server will fire it."""
    for _ in range(COMPARED * schedule.enabled):
        if (due := next_time(schedule, after, zone)) is None or due <= after:
            return
        yield (after := due)


def figures(results):
    groups = {"all": results}
    for result in results:
        groups.setdefault(result.case.language, []).append(result)
    for result in results:
        groups.setdefault(result.case.kind, []).append(result)
    counts = {name: Counter(result.verdict for result in some) for name, some in groups.items()}
    return {
        name: ", ".join(f"{n[each]} {each}" for each in (RIGHT, ASKED, WRONG)) for name, n in counts.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--noted", action="store_true", help='the agent only says "Noted."')
    parser.add_argument(
        "--only", nargs="+", type=int, metavar="N", help="only the requests with these numbers"
    )
    parser.add_argument("--verbose", action="store_true", help="print the right results too")
    add_arguments(parser)
    options = parser.parse_args()
    chosen = [
        pair for pair in enumerate(cases(datetime.now(UTC)), 1) if pair[0] in (options.only or pair[:1])
    ]
    with (
        judged_stack(options.keep, SOUVERAINE_MEMFS__EMBEDDING="none") as (stack, new_script),
        ThreadPoolExecutor(options.jobs) as pool,
    ):
        script = new_script()
        script.fallback = Say("Noted.")

        def attempt(numbered):
            number, case = numbered
            result = play(stack, case, script.handle if options.noted else None)
            if result.verdict != RIGHT or options.verbose:
                details = vars(result) | {"case": case.messages}
                print(number, json.dumps(details, ensure_ascii=False, default=str), flush=True)
            return result

        results = list(pool.map(attempt, chosen))
    for name, figure in figures(results).items():
        print(f"{name}: {figure}")


if __name__ == "__main__":
    main()
