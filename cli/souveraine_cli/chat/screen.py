"""The terminal. Finished lines go into its scrollback; only the few rows under them are ever redrawn."""

import os
import sys
from collections.abc import Callable
from typing import Protocol

from prompt_toolkit import ANSI, Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer, ThreadedCompleter
from prompt_toolkit.data_structures import Point, Size
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    AnyContainer,
    BufferControl,
    CompletionsMenu,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    VerticalAlign,
    Window,
)
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar

_DRAFT_ROWS, _MENU_ROWS = 8, 8
_STYLE = Style.from_dict(
    {
        "rule": "ansibrightblack",
        "prompt": "bold",
        "completion-menu": "bg:default default",
        "completion-menu.completion.current": "bg:default default reverse",
        "completion-menu.meta.completion": "bg:default ansibrightblack",
        "completion-menu.meta.completion.current": "bg:default default",
    }
)


class Controller(Protocol):
    def take_lines(self, width: int) -> list[str]: ...
    def tail(self, width: int, rows: int) -> list[str]: ...
    def footer(self, width: int) -> list[str]: ...
    def submit(self, text: str) -> bool:
        """Whether the text was taken. If not, it stays in the draft."""

    def interrupt(self) -> None: ...


class _WholeFrames(Vt100_Output):
    """Output that sends a frame's erasing, printing and redrawing in one write, so that nothing flickers."""

    drawing = False

    def flush(self) -> None:
        if not self.drawing:
            super().flush()


def _size() -> Size:
    columns, rows = os.get_terminal_size(sys.stdout.fileno())
    return Size(rows or 24, columns or 80)


def _offers(draft: Buffer) -> bool:
    return bool(draft.complete_state and draft.complete_state.completions)


class Screen:
    def __init__(self, controller: Controller, history: History, completer: Completer) -> None:
        self._controller = controller
        self._tail: list[str] = []
        self._footer = ""
        self._output = _WholeFrames(sys.stdout, _size, os.environ.get("TERM"), enable_cpr=False)
        self.draft = Buffer(
            history=history, completer=ThreadedCompleter(completer), complete_while_typing=True
        )
        self._tabbed: str | None = None
        self.draft.on_completions_changed += self._honour_tab
        self.app: Application[None] = Application(
            self._layout(),
            _STYLE,
            key_bindings=self._keys(),
            color_depth=ColorDepth.from_env() or ColorDepth.ANSI_COLORS_ONLY,
            erase_when_done=True,
            min_redraw_interval=0.04,
            before_render=self._begin_frame,
            after_render=self._end_frame,
            output=self._output,
        )

    def _layout(self) -> Layout:
        def rows(text: Callable[[], str], last: Callable[[], int] = lambda: 0) -> Window:
            control = FormattedTextControl(lambda: ANSI(text()), get_cursor_position=lambda: Point(0, last()))
            return Window(control, dont_extend_height=True)

        search = SearchToolbar()
        draft = Window(
            BufferControl(self.draft, search_buffer_control=search.control, preview_search=True),
            height=Dimension(min=1, max=_DRAFT_ROWS),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, wrap: [("class:prompt", "  " if line or wrap else "› ")],
        )
        parts: list[AnyContainer] = [
            rows(lambda: "\n".join(self._tail), lambda: max(len(self._tail) - 1, 0)),
            Window(height=1, char="─", style="class:rule"),
            draft,
            search,
            CompletionsMenu(_MENU_ROWS),
            rows(lambda: self._footer),
        ]
        return Layout(HSplit(parts, align=VerticalAlign.TOP), draft)

    def _keys(self) -> KeyBindings:
        keys, draft, typing = KeyBindings(), self.draft, has_focus(self.draft)

        @keys.add("enter", filter=typing)
        def send(_: KeyPressEvent) -> None:
            if draft.document.text_before_cursor.endswith("\\"):
                draft.delete_before_cursor()
                draft.insert_text("\n")
            elif (text := draft.text.strip()) and self._controller.submit(text):
                draft.reset(append_to_history=True)

        @keys.add("tab", filter=typing & Condition(lambda: not _offers(draft)))
        def complete(_: KeyPressEvent) -> None:
            self._tabbed = draft.text
            draft.start_completion()

        keys.add("escape", "enter", filter=typing)(lambda _: draft.insert_text("\n"))
        keys.add("c-c", filter=typing)(lambda _: self._controller.interrupt())
        keys.add("<sigint>")(lambda _: self._controller.interrupt())
        keys.add("c-d", filter=typing & Condition(lambda: not draft.text))(lambda _: self.app.exit())
        keys.add("c-z")(lambda _: self.app.suspend_to_background())
        return keys

    def _honour_tab(self, draft: Buffer) -> None:
        """Applies a Tab pressed while choices were being fetched, which prompt_toolkit would drop."""
        if draft.text == self._tabbed and _offers(draft):
            self._tabbed = None
            draft.complete_next()

    def _begin_frame(self, _: object) -> None:
        rows, columns = _size()
        width = max(columns - 1, 10)
        lines = self._controller.take_lines(width)
        self._tail = self._controller.tail(width, max(rows - _DRAFT_ROWS, 3))
        self._footer = "\n".join(self._controller.footer(width))
        self._output.drawing = True
        if lines:
            self.app.renderer.erase()
            self._output.write_raw("".join(f"{line}\r\n" for line in lines))

    def _end_frame(self, _: object) -> None:
        self._output.drawing = False
        self._output.flush()
