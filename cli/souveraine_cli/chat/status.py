"""The progress line above the draft, and the footer below it."""

import time

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from souveraine_cli.chat.render import marked
from souveraine_cli.common.output import plain_line

SPIN_SECONDS = 0.125
_SPINNER = "⠋⠙⠸⠴⠦⠇"
_GAUGE_CELLS = 8


def progress(doing: str, since: float, style: str = "dim") -> RenderableType:
    seconds = time.monotonic() - since
    mark = _SPINNER[int(seconds / SPIN_SECONDS) % len(_SPINNER)]
    return marked(mark, plain_line(f"{doing} · {seconds:.0f} s"), style)


def footer(name: str, pressure: float | None, hint: Text) -> RenderableType:
    about = Text(plain_line(name)[:24], "dim")
    if pressure is not None:
        filled = round(pressure * _GAUGE_CELLS)
        about.append(f" · context {pressure:.0%} {'▰' * filled}{'▱' * (_GAUGE_CELLS - filled)}")
    grid = Table.grid(expand=True, padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(justify="right", no_wrap=True, ratio=1, overflow="crop")
    grid.add_row(hint, about)
    return grid
