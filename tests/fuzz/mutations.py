"""Damages a good sample. It is far quicker than Hypothesis, and also makes input long or deep."""

import copy
import json
import re

from tests.support.damage import AWKWARD, ODD_VALUES, places_in

_NUMBERS = [
    "0",
    "00",
    "-1",
    "13",
    "24",
    "29",
    "31",
    "60",
    "99",
    "0001",
    "9999",
    "2147483648",
    "9" * 19,
    "9" * 5000,
]
_LONGEST = 100_000


def damage(chance, sample):
    """Text, bytes and JSON values each stay what they are."""
    if isinstance(sample, str):
        return _text(chance, sample)
    return _bytes(chance, sample) if isinstance(sample, bytes) else _json(chance, sample)


def _text(chance, text):
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(text))
        end, kind = start + chance.choice([0, 0, 1, 2, 8]), chance.random()
        if kind < 0.25 and (numbers := list(re.finditer(r"\d+", text[:2000]))):
            (start, end), filler = chance.choice(numbers).span(), chance.choice(_NUMBERS)
        elif kind < 0.55:
            filler = chance.choice(["", *AWKWARD])
        else:
            filler = text[(source := chance.randint(0, len(text))) : source + chance.choice([1, 2, 4, 8, 30])]
        if filler and chance.random() < 0.01:
            filler *= chance.choice([2000, _LONGEST]) // len(filler)
        text = text[:start] + filler + text[end:]
    return text


def _bytes(chance, content):
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(content))
        filler = chance.choice([b"\0", b"\xff", b"\xff\xff\xff\x7f", b"9", b"-", chance.randbytes(1)])
        # Mostly in place, since offsets in the file would otherwise all be wrong.
        content = (
            content[:start] + filler + content[start + chance.choice([*[len(filler)] * 8, 0, _LONGEST]) :]
        )
    return content


def _json(chance, sample):
    document = json.loads(json.dumps(sample))
    for _ in range(chance.randint(1, 3)):
        if not (places := list(places_in(document))):
            break
        (holder, key), kind = chance.choice(places), chance.random()
        if kind < 0.15:
            del holder[key]
        elif kind < 0.2 and isinstance(holder, list):
            holder.append(copy.deepcopy(holder[key]))
        elif kind < 0.35:
            other, its_key = chance.choice(places)
            holder[key] = copy.deepcopy(other[its_key])
        elif kind < 0.7 and isinstance(holder[key], str):
            holder[key] = _text(chance, holder[key])
        else:
            holder[key] = copy.deepcopy(chance.choice(ODD_VALUES))
    return document
