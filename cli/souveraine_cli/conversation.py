"""A plain chat: answers stream to standard output, and everything else goes to standard error."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from souveraine.errors import SouveraineError
from souveraine_cli.api import Api
from souveraine_cli.output import one_line, plain, print_error

FIRST_NAME = "Souveraine"


def first_agent(api: Api) -> Any:
    if agents := api.get("/v1/agents/", order="asc", limit=1):
        return agents[0]
    _remark(f"made a first agent, {FIRST_NAME}")
    return api.request("POST", "/v1/agents/", json={"name": FIRST_NAME})


def converse(api: Api, agent: Any) -> None:
    if not sys.stdin.isatty():
        for line in sys.stdin:
            if line.strip():
                answer(api, agent, line.strip())
        return
    _remark(f"talking to {agent['name']}; Ctrl-C stops an answer, Ctrl-D leaves")
    for text in _typed_lines():
        try:
            answer(api, agent, text)
        except KeyboardInterrupt:
            _remark("stopped")
        except SouveraineError as error:
            print_error(error)


def answer(api: Api, agent: Any, text: str) -> None:
    """Prints the answer as it comes. Ctrl-C cancels the turn on the server too."""
    messages = f"/v1/agents/{agent['id']}/messages"
    body = {"input": text, "streaming": True, "stream_tokens": True, "include_pings": True}
    printer = _Printer()
    try:
        for frame in api.stream("POST", messages, json=body):
            printer.show(frame)
    except KeyboardInterrupt:
        with contextlib.suppress(SouveraineError):
            api.request("POST", f"{messages}/cancel", json={})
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
        match frame.get("message_type"):
            case "assistant_message":
                if frame["id"] != self._open_message:
                    self.end_line()
                self._open_message = frame["id"]
                print(plain(frame["content"]), end="", flush=True)
            case "tool_call_message" | "approval_request_message":
                for call in frame.get("tool_calls") or [frame["tool_call"]]:
                    if call.get("name"):
                        self.end_line()
                        _remark(f"calls {call['name']}")
            case "error_message":
                self.failure = frame.get("detail") or frame["message"]
            case "stop_reason" if frame["stop_reason"] != "end_turn":
                self.failure = self.failure or f"the turn stopped early: {frame['stop_reason']}"

    def end_line(self) -> None:
        if self._open_message:
            print(flush=True)
            self._open_message = None


def _typed_lines() -> Iterator[str]:
    from prompt_toolkit import PromptSession

    session: PromptSession[str] = PromptSession("> ")
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            if text := session.prompt().strip():
                yield text


def _remark(text: str) -> None:
    print(f"({one_line(text)})", file=sys.stderr)
