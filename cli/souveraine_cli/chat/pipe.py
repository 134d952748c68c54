"""The chat for scripts: answers stream to standard output, and everything else goes to standard error."""

import contextlib
from collections.abc import Sequence
from typing import Any

from souveraine.errors import SouveraineError
from souveraine_cli.chat.client import ChatClient, user_message
from souveraine_cli.chat.duplicates import DuplicateFilter
from souveraine_cli.common.output import plain, print_remark

# With this header, the server keeps whispers and other notices for a viewport that shows them.
_NO_BACKGROUND = {"X-Souveraine-Bandwidth": "minimal"}


def answer(client: ChatClient, text: str, files: Sequence[Any] = ()) -> None:
    """Prints the answer as it comes. Ctrl-C cancels the turn on the server too."""
    printer = _Printer()
    try:
        for frame in filter(
            None, map(DuplicateFilter().unseen, client.send(user_message(text, files), _NO_BACKGROUND))
        ):
            printer.show(frame)
    except KeyboardInterrupt:
        with contextlib.suppress(SouveraineError):
            client.cancel()
        raise
    finally:
        printer.end_line()
    if printer.failure:
        raise SouveraineError(printer.failure)


class _Printer:
    def __init__(self) -> None:
        self.failure = ""
        self._open_message: str | None = None

    def show(self, frame: Any) -> None:
        match frame["message_type"]:
            case "assistant_message":
                if frame["id"] != self._open_message:
                    self.end_line()
                self._open_message = frame["id"]
                print(plain(frame["content"]), end="", flush=True)
            case "tool_call_message" | "approval_request_message":
                self.end_line()
                for call in frame["tool_calls"]:
                    print_remark(f"calls {call['name']}")
            case "error_message":
                self.failure = frame["message"]
            case "stop_reason" if frame["stop_reason"] == "requires_approval":
                self.failure = "a call waits for approval; answer it with `souveraine chat` in a terminal"
            case "stop_reason" if frame["stop_reason"] not in ("end_turn", "tool_rule"):
                self.failure = f"the turn stopped early: {frame['stop_reason']}"

    def end_line(self) -> None:
        if self._open_message:
            print(flush=True)
            self._open_message = None
