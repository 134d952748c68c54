"""Renders text and Markdown as styled lines. All output passes `draw`, which removes escape codes."""

import os
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, ClassVar

from markdown_it import MarkdownIt
from rich import markdown
from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from souveraine_cli.common.output import plain, plain_line

# HTML and the rest stay as they were typed: rich would hide them, or decode them into control characters.
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["strikethrough", "table"])
    .disable(["autolink", "entity", "image", "reference"])
)
# The terminal's own colours and no backgrounds, to suit light and dark themes.
_THEME = Theme({"markdown.code": "cyan", "markdown.code_block": "none", "markdown.block_quote": "italic"})
_HEAD_LINES = {"fence": 1, "table_open": 2}


def draw(renderable: RenderableType, width: int) -> list[str]:
    console = Console(width=width, height=25, theme=_THEME, markup=False, emoji=False, highlight=False)
    lines = ["".join(_styled(line)).rstrip() for line in console.render_lines(renderable, pad=False)]
    filled = [number for number, line in enumerate(lines) if line]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _styled(line: list[Segment]) -> Iterator[str]:
    while line and not line[-1].text.strip():
        line.pop()
    for text, style, _ in line:
        if style and os.environ.get("NO_COLOR"):
            style = style.without_color
        shown = plain(text)
        yield style.update_link(None).render(shown, color_system=ColorSystem.STANDARD) if style else shown


def shorten(text: str, most: int = 160) -> str:
    line = plain_line(text)
    return line if len(line) <= most else line[: most - 1] + "…"


def marked(mark: str, text: str | RenderableType, style: str = "") -> RenderableType:
    """The text with a hanging indent, after a mark of one character."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(width=1)
    grid.add_column(overflow="fold")
    grid.add_row(Text(mark, style), Text(plain(text).strip(), style) if isinstance(text, str) else text)
    return grid


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> RenderableType:
    grid = Table(box=None, header_style="dim", pad_edge=False)
    for name in header:
        grid.add_column(name, overflow="fold")
    grid.show_header = any(column.header for column in grid.columns)
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    return indented(grid)


def indented(renderable: RenderableType) -> RenderableType:
    return Padding.indent(renderable, 2)


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme="ansi_light", word_wrap=True, padding=(0, 0, 0, 2))


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar[dict[str, Any]] = {}


class _Rule(markdown.HorizontalRule):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text("─" * min(options.max_width, 24), "dim")


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for part in super().__rich_console__(console, options):
            for column in part.columns if isinstance(part, Table) else ():
                column.overflow = "fold"
            yield part


class Markdown(markdown.Markdown):
    """Keeps line breaks, and shows a link's address beside its text."""

    elements: ClassVar[dict[str, type[markdown.MarkdownElement]]] = markdown.Markdown.elements | {
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
        "hr": _Rule,
        "table_open": _Table,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(plain(text))
        for token in self._flatten_tokens(self.parsed):
            if token.type == "softbreak":
                token.type = "hardbreak"


class MarkdownStream:
    """Markdown that is still arriving. A block can change until the next begins, and never after."""

    def __init__(self) -> None:
        self._text = ""
        self._head_lines = 0

    def add(self, text: str) -> None:
        self._text += plain(text)

    def take(self, *, ended: bool = False) -> list[str]:
        """The sources of the blocks that have become final."""
        lines = self._text.split("\n")
        # Half a line may yet turn out to continue the block before it.
        tokens = _PARSER.parse("\n".join(lines if ended else lines[:-1]))
        openings = [token for token in tokens if token.level == 0 and token.map]
        self._head_lines = _HEAD_LINES.get(openings[-1].type, 0) if openings else 0
        starts = [token.map[0] for token in openings if token.map] + [len(lines)] * ended
        self._text = "\n".join(lines[starts[-1] :]) if starts else self._text
        return ["\n".join(lines[start:end]) for start, end in pairwise(starts)]

    def ending(self, rows: int) -> str:
        """The end of the unfinished block, enough to draw `rows` rows, so a long block costs no more."""
        lines = self._text.split("\n")
        return "\n".join(lines[: self._head_lines] + lines[self._head_lines :][-2 * rows :])
