"""Cuts a long text into messages, where a reader would."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable
from itertools import accumulate

from wcwidth import iter_graphemes

from souveraine_gateway.channel_kinds.markup import Run, Tags, parse, shared_depth, to_html

MOST_TAGS = 100
"""Telegram drops further formatting unsaid, and with it the addresses of links."""
PAUSES = [re.compile(pause) for pause in (r"\n\n", r"\n", r"[.!?…] |[。！？]", r" ")]
"""The best first."""
LONGEST_GRAPHEME = 64

Size = Callable[[str], int]
"""What a text takes of a message, which is at least 1 for each character."""


def split_to_html(markdown: str, room: int, size: Size) -> list[str]:
    """Each part has balanced tags, and fits in `room` even with its links' addresses written out."""
    waiting = deque(parse(markdown))
    parts = []
    while waiting:
        runs, fitting = _take(waiting, room, size)
        if fitting is not None:
            runs, rest = _cut(runs, _best_cut(runs, fitting))
            waiting.extendleft(reversed(rest))
        if runs := _trimmed(runs):
            parts.append(to_html(runs))
    return parts


def _take(waiting: deque[Run], room: int, size: Size) -> tuple[list[Run], int | None]:
    """Takes runs up to the first that overflows. Says how many characters fit, unless all do."""
    runs: list[Run] = []
    before: Tags = ()
    characters = tags = 0
    while waiting:
        runs.append(run := waiting.popleft())
        opened = run.tags[shared_depth(before, run.tags) :]
        before = run.tags
        tags += len(opened)
        room -= sum(size(f" ({tag.detail})") for tag in opened if tag.name == "a")
        if tags > MOST_TAGS or room <= 0:
            return runs, characters
        if (needed := size(run.text[: room + 1])) > room:
            return runs, characters + _longest_start(run.text, room, size)
        room -= needed
        characters += len(run.text)
    return runs, None


def _longest_start(text: str, room: int, size: Size) -> int:
    return bisect_right(range(1, room + 1), room, key=lambda length: size(text[:length]))


def _best_cut(runs: list[Run], fitting: int) -> int:
    seen = fitting + LONGEST_GRAPHEME
    text = "".join(run.text[:seen] for run in runs)[:seen]
    outside = "".join(
        "x" * len(run.text[:seen]) if run.within("pre", "code", "a") else run.text[:seen] for run in runs
    )
    between_graphemes = {end for end in accumulate(map(len, iter_graphemes(text))) if end <= fitting}
    # Code and links stay whole, unless that leaves a message mostly empty.
    for searched in (outside, text):
        for pause in PAUSES:
            ends = {found.end() for found in pause.finditer(searched, fitting // 3, fitting)}
            if ends := ends & between_graphemes:
                return max(ends)
    return max(between_graphemes, default=max(fitting, 1))


def _cut(runs: list[Run], place: int) -> tuple[list[Run], list[Run]]:
    for number, run in enumerate(runs):
        if place < len(run.text):
            start = [Run(run.text[:place], run.tags)] if place else []
            return [*runs[:number], *start], [Run(run.text[place:], run.tags), *runs[number + 1 :]]
        place -= len(run.text)
    return runs, []


def _trimmed(runs: list[Run]) -> list[Run]:
    """Without blank space at either end, except the first line's indentation."""
    filled = [number for number, run in enumerate(runs) if run.text.strip()]
    if not filled:
        return []
    runs = runs[filled[0] : filled[-1] + 1]
    runs[0] = Run(runs[0].text.lstrip("\n"), runs[0].tags)
    runs[-1] = Run(runs[-1].text.rstrip(), runs[-1].tags)
    return runs
