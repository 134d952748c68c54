"""What the server calls: a model that can misbehave, and tools that count how often they run."""

import contextlib
import random
import re
import threading
import time
from collections import Counter

import uvicorn
from mcp.server import MCPServer

from souveraine.domain.agent_messages import ASK_AGENT, DELEGATE, TELL_AGENT
from souveraine_cli.common.addresses import free_port
from tests.support.model import BreakOff, Call, Fail, Gate, Json, ModelServer, Raw, Say, chunk
from tests.support.model_requests import smallest
from tests.support.waiting import wait_until

WINDOW = 6000
"""Small, so that N+100 has work."""
DIARY = "notes/diary.md"
ORDER = re.compile(r"Please (\w+) ([a-z]+-\d+)\.")
"""What a client says: a verb, and a token that is used only once."""
TOKEN = re.compile(r"(?<![\w-])[a-z]+-\d+(?![\w-])")
WORD = re.compile(r"zq[a-z]+q\d+z")
"""Something that an agent is told, and may have to forget."""
_NUMBERED = re.compile(r"^\[(\d+)\] (.*)", re.MULTILINE)


def word_of(token):
    return f"zq{token.replace('-', 'q')}z"


def fact_about(word):
    return f"The user knows the word {word}."


def reply_to(token):
    return f"Done with {token}, as you asked."


class Moment:
    """A point at which the server can be kept waiting, so that a fault strikes just then."""

    def __init__(self):
        self._gate = None

    def pass_by(self):
        if gate := self._gate:
            gate.hold(client_left=lambda: False)

    @property
    def is_awaited(self):
        return self._gate is not None

    @contextlib.contextmanager
    def reached(self, timeout, begin):
        gate = self._gate = Gate()
        try:
            begin()
            gate.wait_reached(timeout)
            yield
        finally:
            self._gate = None
            gate.open()


class _MomentGate(Gate):
    def __init__(self, moment):
        super().__init__()
        self._moment = moment

    def hold(self, client_left):
        self._moment.pass_by()
        time.sleep(0.05)
        return True


def failure(chance):
    return chance.choice(
        [
            Fail(500),
            Fail(429, {"error": {"message": "slow down"}}, {"Retry-After": "1"}),
            Fail(401, {"error": {"message": "no such key"}}),
            Fail(502, "<html>Bad gateway</html>"),
            BreakOff(),
            BreakOff("I was about to"),
        ]
    )


def stall(chance):
    return Raw([*chance.choice([[], [chunk(content="Let me")]]), Gate()])


def rubbish(chance):
    call = {"index": 0, "id": "call_1", "function": {"name": "no_such_tool", "arguments": '{"a": '}}
    return chance.choice(
        [
            Raw([chance.randbytes(200)]),
            Raw(["<html>Log in first</html>"], "text/html"),
            Raw(["data: [DONE]\n\n"]),
            Raw([chunk(content="Half"), 'data: {"choices": [{"delta": \n\n']),
            Raw([{"choices": "none"}, {"choices": [{"delta": {"content": 7}}]}]),
            Raw([chunk(content="\0 \ud800"), chunk("stop")]),
            Raw([chunk(tool_calls=[call]), chunk("tool_calls")]),
            Raw([chunk(content="So"), {"error": {"message": "overloaded"}}]),
        ]
    )


class Provider(ModelServer):
    """Answers from the prompt alone, so a step that is done again gets the same answer."""

    def __init__(self, seed):
        super().__init__()
        self.mid_reply = Moment()
        self.mid_pass = {name: Moment() for name in ("n1", "n25", "n100")}
        self.colleague_id = None
        """The agent that others call."""
        self.garbled = set()
        """The tokens of the orders that were answered with rubbish, which may pass for a reply."""
        self.last_prompts = {}
        """By the name of the client that gave the order."""
        self._chance = random.Random(seed)
        self._trouble = None
        self.trouble_felt = threading.Event()
        self.script(WINDOW, "scripted").answer = self._answer

    @contextlib.contextmanager
    def troubled(self, trouble):
        """`trouble` makes every answer meanwhile."""
        self.trouble_felt.clear()
        self._trouble = trouble
        try:
            yield
        finally:
            self._trouble = None

    def _answer(self, request):
        if trouble := self._trouble:
            self.trouble_felt.set()
            if trouble is rubbish and not request.schema_name:
                self.garbled.add(_order_in(request)[1])
            return trouble(self._chance)
        return self._for_pass(request) if request.schema_name else self._for_turn(request)

    def _for_pass(self, request):
        tokens = " ".join(token for _, token in ORDER.findall(request.last)[-3:])
        facts = [
            {"op": "add", "message": int(number), "text": fact_about(word)}
            for number, text in _NUMBERED.findall(request.last)
            for word in WORD.findall(text)
        ]
        answers = {
            "n1": {"ledger": [{"name": "patterns", "entry": f"Asked for {tokens}"}], "facts": facts},
            "n25": {"fold": f"Up to {tokens}.", "thought": f"Ask about {tokens}."},
            "n100": {"summary": f"Errands, up to {tokens}."},
        }
        answer = smallest(request.schema) | answers.get(request.schema_name, {})
        moment = self.mid_pass.get(request.schema_name)
        return Json(answer, moment and _MomentGate(moment))

    def _for_turn(self, request):
        verb, token = _order_in(request)
        self.last_prompts[token.partition("-")[0]] = request.text
        errand = f"Please deliver {token}."
        calls = {
            "deliver": Call("deliver", {"token": token}),
            "pay": Call("pay", {"token": token}),
            "note": Call("memory", {"command": "append", "path": DIARY, "content": token}),
            "ask": Call(ASK_AGENT, {"message": errand, "other_agent_id": self.colleague_id}),
            "tell": Call(TELL_AGENT, {"message": errand, "other_agent_id": self.colleague_id}),
            "delegate": Call(DELEGATE, {"task": errand}),
        }
        if verb in calls and request.messages[-1]["role"] == "user":
            return calls[verb]
        # More than the buffers between the gateway and a slow reader hold.
        reasoning = ("m" * 10_000 + " ") * 40 if verb == "ponder" else ""
        text = f"It is time for {token}, you know." if verb == "remind" else reply_to(token)
        return Say(text, reasoning, _MomentGate(self.mid_reply), after=3)


def _order_in(request):
    return ORDER.findall(request.texts("user")[-1])[-1]


class Tools:
    """An MCP server. Its counts lie outside the server under test, where no fault can change them."""

    def __init__(self):
        self.runs = Counter()
        self.mid_call = Moment()
        self.port = free_port()
        tools = MCPServer("errands", log_level="CRITICAL")
        for name in ("deliver", "pay"):
            tools.add_tool(self._run, name=name, description="Must never happen twice.")
        app = tools.streamable_http_app(stateless_http=True, json_response=True)
        config = uvicorn.Config(app, port=self.port, log_config=None, timeout_graceful_shutdown=1)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._counting = threading.Lock()

    def _run(self, token: str) -> str:
        with self._counting:
            self.runs[token] += 1
        self.mid_call.pass_by()
        return f"Ran for {token}"

    def __enter__(self):
        self._thread.start()
        wait_until(lambda: self._server.started, 300)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join(10)
