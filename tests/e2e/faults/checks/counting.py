"""Finds what is lost, doubled or out of order."""

from collections import Counter


def once_and_in_order(what, found, attempted, promised):
    """`attempted` is all that may be there, in order, and `promised` what must be."""
    counts, known, expected = Counter(found), set(attempted), set(promised)
    yield from (f"{what}: {one} is there {count} times" for one, count in counts.items() if count > 1)
    yield from (f"{what}: {one} should not be there" for one in counts if one not in known)
    yield from (f"{what}: {one} is lost" for one in promised if one not in counts)
    # A write that its client gave up on may land after a later one.
    if [one for one in counts if one in expected] != [one for one in promised if one in counts]:
        yield f"{what}: out of order"


def acknowledged_once(what, found, client):
    attempted = [attempt.token for attempt in client.attempts]
    return once_and_in_order(what, found, attempted, [a.token for a in client.attempts if a.acknowledged])
