"""Strategies that damage a good sample, and so reach further into a parser than noise does."""

import copy

from hypothesis import strategies as st

AWKWARD = [
    "\n",
    "\r",
    "\r\n",
    "\t",
    " ",
    "\0",
    "\ufeff",
    "\u2028",
    "\x85",
    "²",
    "٣",
    "ß",
    "İ",
    "😀",
    "9" * 400,
]
AWKWARD += [*"\"'\\:,.-+*/#[]{}<>&!%=|?", "0", "1e999", "nan", "null"]
ODD_VALUES = [None, True, -1, 0, 2**31, 2**64, 1.5, 1e308, "", " ", "\0", "\ud800", "x" * 300, "..", "a/b"]
ODD_VALUES += [
    [],
    {},
    [None],
    [[]],
    [{}],
    ["x"],
    {"x": None},
    "0001-01-01T00:00:00+14:00",
    "9999-12-31T23:59:59",
]


@st.composite
def damaged_text(draw, samples, pieces=()):
    """A sample with a few stretches replaced, by the format's own `pieces` among others."""
    text = draw(st.sampled_from(samples))
    fillers = st.sampled_from(["", *pieces]) | st.sampled_from(AWKWARD) | st.text(max_size=2)
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(fillers) + text[start + draw(st.sampled_from([0, 0, 1, 2, 8])) :]
    return text


@st.composite
def damaged_json(draw, sample):
    """The sample with a few values dropped, doubled, or replaced by odd ones or by others of its own."""
    document = copy.deepcopy(sample)
    for _ in range(draw(st.integers(1, 3))):
        if not (places := list(places_in(document))):
            break
        holder, key = places[draw(st.integers(0, len(places) - 1))]
        match draw(st.sampled_from(["odd", "odd", "own", "drop", "double", "text"])):
            case "drop":
                del holder[key]
            case "double" if isinstance(holder, list):
                holder.append(copy.deepcopy(holder[key]))
            case "own":
                other, its_key = places[draw(st.integers(0, len(places) - 1))]
                holder[key] = copy.deepcopy(other[its_key])
            case "text" if isinstance(holder[key], str):
                holder[key] = draw(damaged_text([holder[key]]))
            case _:
                holder[key] = copy.deepcopy(draw(st.sampled_from(ODD_VALUES)))
    return document


def places_in(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])
