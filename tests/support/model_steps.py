"""What the scripted model can be told to answer. Tests import these from `tests.support.model`."""

import json
import re
import threading
import uuid
from dataclasses import dataclass, field

WAIT_SECONDS = 30
HANG_UP = object()
"""Among a step's events: close the connection here."""


class Gate:
    """Holds replies until a test opens it. Any number of requests may wait at one gate."""

    def __init__(self):
        self.reached = 0
        self.abandoned = 0
        self._changed = threading.Condition()
        self._open = threading.Event()

    def open(self):
        self._open.set()

    def wait_reached(self, timeout=WAIT_SECONDS, *, count=1):
        return self._wait(lambda: self.reached >= count, timeout, "no request reached the gate")

    def wait_abandoned(self, timeout=WAIT_SECONDS, *, count=1):
        return self._wait(lambda: self.abandoned >= count, timeout, "the client did not hang up")

    def hold(self, client_left):
        """The server's side: whether the gate opened while the client was still there."""
        with self._changed:
            self.reached += 1
            self._changed.notify_all()
        while not self._open.wait(0.02):
            if client_left():
                with self._changed:
                    self.abandoned += 1
                    self._changed.notify_all()
                return False
        return True

    def _wait(self, condition, timeout, complaint):
        with self._changed:
            if not self._changed.wait_for(condition, timeout):
                raise TimeoutError(f"{complaint} within {timeout} s")
        return True


def chunk(finish=None, **delta):
    """One event of a streamed completion, such as `chunk(content="Hi")` or `chunk("stop")`."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"object": "chat.completion.chunk", "choices": [choice]}


def words(text):
    return re.findall(r"\s*\S+|\s+", text)


def _ending(request, finish, output):
    usage = {"prompt_tokens": request.tokens, "completion_tokens": max(1, len(output) // 4)}
    usage["total_tokens"] = sum(usage.values())
    return [chunk(finish), {"choices": [], "usage": usage}, "data: [DONE]\n\n"]


def _spoken(request, text):
    """The text word by word, inside bifrost's JSON envelope when the request asks for that."""
    if not request.tools_as_json:
        return [chunk(content=word) for word in words(text)]
    pieces = [json.dumps(word)[1:-1] for word in words(text)] or [""]
    pieces[0] = '{"reply": "' + pieces[0]
    pieces[-1] += '"}'
    return [chunk(content=piece) for piece in pieces]


@dataclass
class Say:
    """Streams word by word. With `hold`, stops after `after` words until the gate opens."""

    text: str
    reasoning: str = ""
    hold: Gate | None = None
    after: int = 0
    finish: str = "stop"

    def events(self, request):
        said = [chunk(reasoning_content=word) for word in words(self.reasoning)]
        held_at = len(said) + self.after if self.after else 0
        said += _spoken(request, self.text)
        if self.hold:
            said.insert(held_at, self.hold)
        return [*said, *_ending(request, self.finish, self.reasoning + self.text)]


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str | None = None
    text: str = ""
    reasoning: str = ""
    hold: Gate | None = None

    @property
    def arguments_text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)

    def events(self, request):
        return Calls([self], self.text, self.reasoning, self.hold).events(request)


@dataclass
class Calls:
    """Parallel calls. With `hold`, stops between the text and the calls."""

    calls: list[Call]
    text: str = ""
    reasoning: str = ""
    hold: Gate | None = None

    def events(self, request):
        output = self.reasoning + self.text + "".join(c.name + c.arguments_text for c in self.calls)
        events = [chunk(reasoning_content=word) for word in words(self.reasoning)]
        gate = [self.hold] if self.hold else []
        if request.tools_as_json:
            (call,) = self.calls  # The envelope has room for one call and no text.
            envelope = f'{{"tool": {json.dumps(call.name)}, "arguments": {call.arguments_text}}}'
            return [*events, *gate, chunk(content=envelope), *_ending(request, "stop", output)]
        events += [*_spoken(request, self.text), *gate]
        for index, call in enumerate(self.calls):
            opening = {"index": index, "id": call.id or f"call_{uuid.uuid4().hex[:16]}", "type": "function"}
            events.append(chunk(tool_calls=[{**opening, "function": {"name": call.name, "arguments": ""}}]))
            half = len(call.arguments_text) // 2
            for piece in (call.arguments_text[:half], call.arguments_text[half:]):
                events.append(chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
        return [*events, *_ending(request, "tool_calls", output)]


@dataclass
class Json:
    value: object
    hold: Gate | None = None

    def events(self, request):
        text = json.dumps(self.value)
        return [*([self.hold] if self.hold else []), chunk(content=text), *_ending(request, "stop", text)]


@dataclass
class BreakOff:
    """Streams the text, then drops the connection."""

    text: str = ""

    def events(self, request):
        return [*_spoken(request, self.text), HANG_UP]


@dataclass
class Raw:
    """Sends exactly this: a dict as one `data:` event, text or bytes as they are. A Gate holds."""

    chunks: list
    content_type: str = "text/event-stream"

    def events(self, request):
        return self.chunks


@dataclass
class Fail:
    """An HTTP error. Bifrost tries a 408, 409, 429 or 5xx three times, so queue three or use a 400."""

    status: int = 500
    body: dict | str = "the scripted model failed"
    headers: dict = field(default_factory=dict)
