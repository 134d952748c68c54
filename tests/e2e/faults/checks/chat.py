"""The invariants of what goes out through the outbox."""

import json
from collections import Counter, defaultdict

from tests.e2e.faults.outside import TOKEN


def delivered_once(sent, doubts, expected, others, lapses=0):
    """`sent` is all that the person got, and `doubts` counts by id why a send's outcome was unknown.

    `expected` holds, in order, the texts of the replies and the buttons' values of the requests, which all
    differ. `others` is how many other messages were queued, such as failures, whose words may recur.
    Each of the `lapses` of the channel's lease excuses one more repeat.
    """
    copies, known = defaultdict(list), set(expected)
    for one in sent:
        name = one.buttons.get("Approve", one.text)
        copies[name if name in known else None].append(one)
    rest = copies.pop(None, [])
    yield from (f"{name!r} never reached the chat" for name in expected if name not in copies)
    if list(copies) != [name for name in expected if name in copies]:
        yield "the chat is out of order"
    yield from _repeats(copies, doubts, lapses)
    if not others <= len(rest) <= others + _count(doubts, rest) + lapses:
        yield f"{others} others were queued, but {len(rest)} came: {Counter(one.text for one in rest)}"


def reminded_once(sent, doubts, attempts, garbled, lapses=0):
    """A reminder whose token is `garbled` may have come as the model's rubbish, which names no token."""
    copies = {attempt.token: [] for attempt in attempts}
    for one in sent:
        for token in copies.keys() & TOKEN.findall(one.text):
            copies[token].append(one)
    for attempt in attempts:
        if attempt.acknowledged and not copies[attempt.token] and attempt.token not in garbled:
            yield f"{attempt.token} never reached the chat"
    yield from _repeats(copies, doubts, lapses)


def called_back(posts, run_ids):
    """A callback may come again, but only under the same id."""
    ids = defaultdict(set)
    for post in posts:
        ids[json.loads(post.body)["run_id"]].add(post.headers["webhook-id"])
    yield from (f"{run_id} was never called back" for run_id in run_ids - ids.keys())
    yield from (f"{run_id} came under {len(each)} ids" for run_id, each in ids.items() if len(each) > 1)


def _repeats(copies, doubts, lapses):
    unexcused = {name: len(each) - 1 - _count(doubts, each[:-1]) for name, each in copies.items()}
    if sum(count for count in unexcused.values() if count > 0) > lapses:
        for name in (name for name, count in unexcused.items() if count > 0):
            yield f"{name!r} came {len(copies[name])} times, though its outcome was known"


def _count(doubts, sends):
    return sum(doubts[one.id] for one in sends)
