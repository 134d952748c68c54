"""The invariants of what goes out through a channel."""

from collections import Counter, defaultdict


def delivered_once(sent, doubts, expected, others):
    """`sent` is all that the person got, and `doubts` counts by id why a send's outcome was unknown.

    `expected` holds, in order, the texts of the replies and the buttons' values of the requests, which all
    differ. `others` is how many other messages were queued, such as failures, whose words may recur.
    """
    copies, known = defaultdict(list), set(expected)
    for one in sent:
        name = one.buttons.get("Approve", one.text)
        copies[name if name in known else None].append(one)
    rest = copies.pop(None, [])
    yield from (f"{name!r} never reached the chat" for name in expected if name not in copies)
    if list(copies) != [name for name in expected if name in copies]:
        yield "the chat is out of order"
    for name, each in copies.items():
        if len(each) > 1 + _count(doubts, each[:-1]):
            yield f"{name!r} came {len(each)} times, though its outcome was known"
    if not others <= len(rest) <= others + _count(doubts, rest):
        yield f"{others} others were queued, but {len(rest)} came: {Counter(one.text for one in rest)}"


def _count(doubts, sends):
    return sum(doubts[one.id] for one in sends)
