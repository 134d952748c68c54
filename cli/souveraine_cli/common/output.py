"""Printing. Text from a server or a model goes through `plain`, so that it cannot control the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from souveraine.domain.text import one_line
from souveraine.errors import SouveraineError

# Control characters but tab and newline, marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    return _UNSAFE.sub("\ufffd", str(text).replace("\r", ""))


def plain_line(text: object) -> str:
    return one_line(plain(text))


def print_error(error: object) -> None:
    print(f"souveraine: {plain_line(error)}", file=sys.stderr)


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Wraps a whole program, so that an expected error becomes one line and exit code 1."""
    try:
        yield
    except SouveraineError as error:
        print_error(error)
        sys.exit(1)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns are never cut or wrapped, so that an id can be copied."""
    from rich.cells import cell_len

    lines = [list(header), *([plain_line("" if cell is None else cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def print_remark(text: str) -> None:
    print(f"({plain_line(text)})", file=sys.stderr)
