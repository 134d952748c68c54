"""Printing. Text from a server or a model goes through `plain`, so that it cannot steer the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence

# Control characters but tab and newline, marks that reorder text, and halves of surrogate pairs.
_STEERING = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    return _STEERING.sub("\ufffd", str(text).replace("\r", ""))


def plain_line(text: object) -> str:
    return " ".join(plain(text).split())


def print_error(error: object) -> None:
    print(f"souveraine: {plain_line(error)}", file=sys.stderr)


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
