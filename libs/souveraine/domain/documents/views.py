"""A document's numbered lines, and as many of them as a prompt has room for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from souveraine.domain.text import clip, escape_closing_tags, estimate_tokens

LINE_CHARACTERS = 1000
"""A longer line counts as several, so that every part of it can be opened."""
# The rest of the line, or else as many whole words as fit.
_PIECE = re.compile(rf".{{1,{LINE_CHARACTERS}}}$|.{{1,{LINE_CHARACTERS - 1}}} |.{{{LINE_CHARACTERS}}}")
_FRAME_TOKENS = 30
_USEFUL_TOKENS = 400


class Line(NamedTuple):
    number: int
    page: int
    """0 if the document has no pages."""
    text: str


def lines_of(text: str, page: int, first_number: int) -> Iterator[Line]:
    lines = text.removesuffix("\n").split("\n") if text else []
    pieces = (piece for line in lines for piece in _PIECE.findall(line) or [line])
    return (Line(number, page, piece) for number, piece in enumerate(pieces, first_number))


@dataclass(frozen=True)
class View:
    """Consecutive lines of one document."""

    name: str
    lines: Sequence[Line]
    is_cut: bool
    """Whether the lines that were asked for go on beyond these."""

    def text(self, tokens: int = 10**9) -> str:
        """The lines that fit, and how to read on if that is not all of them."""
        rows, room, page = list[str](), tokens, 0
        for line in self.lines:
            row = (f"[page {line.page}]\n" if line.page != page else "") + f"{line.number}: {line.text}"
            if (room := room - estimate_tokens(f"{row}\n")) < 0:
                if not rows and tokens > _FRAME_TOKENS:  # Or no offset would ever lead past this line.
                    rows.append(clip(row, tokens))
                break
            rows.append(row)
            page = line.page
        if self.lines and (self.is_cut or len(rows) < len(self.lines)):
            rows.append(f"[More follows: open_files with offset {self.lines[0].number - 1 + len(rows)}]")
        return "\n".join(rows)

    def tagged(self, tokens: int = 10**9) -> str:
        name = escape_closing_tags(self.name).replace('"', "'")
        text = self.text(tokens - _FRAME_TOKENS - estimate_tokens(name))
        return f'<file name="{name}">\n{escape_closing_tags(text)}\n</file>'


def share_room(views: Sequence[View], tokens: int) -> list[str]:
    """The views within `tokens`. Each gets an equal share, and what a short one leaves goes to the others.

    Where the shares would be too small to be of use, the first views are left out.
    """
    if (
        len(views) * _USEFUL_TOKENS > tokens
        and sum(estimate_tokens(view.tagged()) for view in views) > tokens
    ):
        views = views[-max(1, tokens // _USEFUL_TOKENS) :]
    shown = {}
    by_size = sorted(range(len(views)), key=lambda index: _size(views[index].lines))
    for done, index in enumerate(by_size):
        text = views[index].tagged(tokens // (len(views) - done))
        if (cost := estimate_tokens(f"{text}\n")) <= tokens:
            shown[index], tokens = text, tokens - cost
    return [shown[index] for index in sorted(shown)]


def _size(lines: Iterable[Line]) -> int:
    return sum(len(line.text) + 5 for line in lines)
