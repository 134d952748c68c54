"""Buffers that join streamed fragments of text, tool calls and reasoning details."""

import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from souveraine.domain.text import clean
from souveraine.v1.messages_pb2 import ToolCall
from souveraine_bifrost.errors import invalid
from souveraine_bifrost.quirks.json_values import Json, parse_object
from souveraine_bifrost.quirks.turns import short_id

MAX_CALLS = 128


def storable(text: str) -> str:
    """Joins the halves of surrogate pairs that came apart, and cleans what is left."""
    return clean(text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass"))


class TextBuffer:
    """Collects streamed text, and hands it out in pieces that are safe to store."""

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

    @property
    def begun(self) -> bool:
        return bool(self._taken)

    def whole(self) -> str:
        self.take(last=True)
        return "".join(self._taken)


@dataclass
class _Call:
    index: object
    id: str = ""
    name: str = ""
    arguments: str = ""
    part: Json = field(default_factory=dict)


class ToolCallBuffer:
    def __init__(self) -> None:
        self._calls: list[_Call] = []

    def __bool__(self) -> bool:
        return bool(self._calls)

    def add(self, index: object, call_id: str, name: str, arguments: Any, part: Json | None) -> int:
        """Takes a piece of a call, and says how many characters it added. `part` will be given its id."""
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        if not (call_id or name or arguments):
            return 0
        call = self._continued(index, call_id, name, arguments)
        if call is None:
            if len(self._calls) >= MAX_CALLS:
                raise invalid(f"made more than {MAX_CALLS} tool calls at once")
            self._calls.append(call := _Call(index))
        call.id = call.id or call_id
        if name != call.name:
            call.name += name
        call.arguments += arguments
        if part is not None:
            call.part = part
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

    def finish(self, ids_in_prompt: Iterable[str], names: Mapping[str, str]) -> list[ToolCall]:
        """The whole calls, with unique ids. `names` maps wire names back to the tools' own."""
        if not self._calls:
            return []
        taken, calls = {"", *ids_in_prompt}, []
        for call in self._calls:
            if not call.name.strip():
                raise invalid("called a tool without naming it")
            call_id = storable(call.id)
            if call_id in taken:
                call_id = short_id(uuid.uuid4().hex)
            taken.add(call_id)
            arguments = storable(call.arguments) if call.arguments.strip() else "{}"
            call.part["call"] = call_id
            calls.append(
                ToolCall(id=call_id, name=storable(names.get(call.name, call.name)), arguments=arguments)
            )
        return calls


def joined_details(pieces: list[Json]) -> str:
    """`reasoning_details` as JSON, with the fragments of each block put back together."""
    blocks: list[Json] = []
    for piece in pieces:
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(piece.get("type")))
        last = blocks[-1] if blocks else {}
        if key and all(last.get(name) == piece.get(name) for name in ("type", "index")):
            text = f"{last.get(key) or ''}{piece.get(key) or ''}"
            last.update({name: value for name, value in piece.items() if value} | {key: text})
        else:
            blocks.append(dict(piece))
    return storable(json.dumps(blocks, ensure_ascii=False)) if blocks else ""
