"""Joining what providers send in pieces: text, inline thinking and tool calls."""

import json
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from souveraine.text import clean
from souveraine.v1.messages_pb2 import ToolCall
from souveraine_bifrost.failures import invalid
from souveraine_bifrost.json_tools import parse_object

MAX_CALLS = 128


def storable(text: str) -> str:
    """Joins the halves of surrogate pairs that came apart, and cleans what is left."""
    return clean(text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass"))


class Text:
    """A growing text, handed out in clean pieces."""

    def __init__(self) -> None:
        self._taken: list[str] = []
        self._waiting = ""

    def add(self, text: str) -> None:
        self._waiting += text

    def take(self, *, last: bool = False) -> str:
        text, self._waiting = self._waiting, ""
        if not last and not self._taken and text.isspace():
            # Blank space alone is no answer yet, and must not rule out a retry.
            text, self._waiting = "", text
        elif not last and "\ud800" <= text[-1:] <= "\udbff":
            text, self._waiting = text[:-1], text[-1]
        if text:
            self._taken.append(text := storable(text))
        return text

    def whole(self) -> str:
        self.take(last=True)
        return "".join(self._taken)


class Thinking:
    """Splits off a `<think>` block that opens a reply. Further on, the tag is just text."""

    _OPEN, _CLOSE = "<think>", "</think>"

    def __init__(self) -> None:
        self._held = ""
        self._state = "start"

    def feed(self, piece: str) -> tuple[str, str]:
        """The reasoning and the text in this piece."""
        text, self._held, thought = self._held + piece, "", ""
        if self._state == "start":
            if text.lstrip().startswith(self._OPEN):
                self._state, text = "inside", text.lstrip().removeprefix(self._OPEN)
            elif self._OPEN.startswith(text.lstrip()):
                self._held, text = text, ""
            else:
                self._state = "text"
        if self._state == "inside":
            thought, closed, text = text.partition(self._CLOSE)
            if closed:
                self._state = "after"
            elif (at := thought.rfind("<")) >= 0 and self._CLOSE.startswith(thought[at:]):
                thought, self._held = thought[:at], thought[at:]
        if self._state == "after" and (text := text.lstrip()):
            self._state = "text"
        return thought, text

    def finish(self) -> tuple[str, str]:
        return (self._held, "") if self._state == "inside" else ("", self._held)


@dataclass
class _Call:
    index: object
    id: str = ""
    name: str = ""
    arguments: str = ""


class Calls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []

    def add(self, delta: dict[str, Any]) -> int:
        """Takes one entry of `tool_calls`, and says how many characters it added."""
        function = delta.get("function") or {}
        call_id, name = str(delta.get("id") or ""), str(function.get("name") or "")
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        if not (call_id or name or arguments):
            return 0
        call = self._continued(delta.get("index"), call_id, name, arguments)
        if call is None:
            if len(self._calls) >= MAX_CALLS:
                raise invalid(f"made more than {MAX_CALLS} tool calls at once")
            self._calls.append(call := _Call(delta.get("index")))
        call.id = call.id or call_id
        if name != call.name:
            call.name += name
        call.arguments += arguments
        return len(name) + len(arguments)

    def _continued(self, index: object, call_id: str, name: str, arguments: str) -> _Call | None:
        # Ollama gives every call index 0, or none, and may give no id.
        candidates = [call for call in reversed(self._calls) if index in (None, call.index)]
        if same := next((call for call in candidates if call_id and call.id == call_id), None):
            return same
        if not candidates or not name:
            return next(iter(candidates), None)
        latest = candidates[0]
        complete = (arguments or name != latest.name) and parse_object(latest.arguments) is not None
        return None if (call_id and latest.id) or complete else latest

    def finish(self, ids_in_prompt: Iterable[str]) -> list[ToolCall]:
        if not self._calls:
            return []
        taken, calls = {"", *ids_in_prompt}, []
        for call in self._calls:
            if not call.name.strip():
                raise invalid("called a tool without naming it")
            call_id = storable(call.id)
            if call_id in taken:
                call_id = f"call_{uuid.uuid4().hex[:24]}"
            taken.add(call_id)
            arguments = storable(call.arguments) if call.arguments.strip() else "{}"
            calls.append(ToolCall(id=call_id, name=storable(call.name), arguments=arguments))
        return calls


def joined_details(pieces: list[dict[str, Any]]) -> str:
    """`reasoning_details` as JSON, with the fragments of each block put back together."""
    blocks: list[dict[str, Any]] = []
    for piece in pieces:
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(piece.get("type")))
        last = blocks[-1] if blocks else {}
        if field and all(last.get(key) == piece.get(key) for key in ("type", "index")):
            text = f"{last.get(field) or ''}{piece.get(field) or ''}"
            last.update({key: value for key, value in piece.items() if value} | {field: text})
        else:
            blocks.append(dict(piece))
    return storable(json.dumps(blocks, ensure_ascii=False)) if blocks else ""
