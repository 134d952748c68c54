"""People at work. Each does one thing after another, and records what the server acknowledged."""

import contextlib
import itertools
import json
import random
import socket
import threading
import time
import traceback
from dataclasses import dataclass, field

import httpx

from tests.e2e.faults.outside import DIARY, reply_to
from tests.e2e.faults.rig import PATIENCE_SECONDS
from tests.support.channels import Bot
from tests.support.chat import events
from tests.support.git import Clone

BLOCK = "slate"
PUSHED = "pushed/lines.md"
_VERBS = ("greet", "deliver", "deliver", "note", "note", "pay")
_SMALL_BUFFERS = [(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048), (socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1024)]


@dataclass
class Attempt:
    """One message or write. If it was not acknowledged, it may have been carried out or not."""

    token: str
    verb: str = ""
    acknowledged: bool = False
    approved: bool | None = None
    reply: tuple[str, str] | None = None
    """The id and the text, as received, of a reply that ended the turn."""
    made: str | None = None
    deleted: bool | None = False


@dataclass
class Client:
    name: str
    rig: object
    agent_id: str
    chance: random.Random
    attempts: list[Attempt] = field(default_factory=list)
    successes: int = 0
    surprises: list[str] = field(default_factory=list)
    """Answers that no fault excuses."""
    pause_seconds = 2.0

    def __post_init__(self):
        self.stopping, self._nudged = threading.Event(), threading.Event()
        self.http = self.rig.stack.http(base_url=self.rig.lines["gateway"].url, timeout=PATIENCE_SECONDS)

    def work(self):
        while not self.stopping.is_set():
            try:
                self.once()
            except Exception:
                self.surprises.append(traceback.format_exc())
            self._nudged.wait(self.chance.uniform(0, 2 * self.pause_seconds))
            self._nudged.clear()

    def nudge(self):
        self._nudged.set()

    def once(self, verb=""):
        self.attempts.append(attempt := Attempt(f"{self.name}-{len(self.attempts)}", verb))
        with contextlib.suppress(httpx.TransportError):
            self.successes += bool(self.act(attempt))
        return attempt

    def act(self, attempt):
        """Returns whether all went well."""
        raise NotImplementedError

    def succeeded(self, response, *excused):
        if not response.is_success and response.status_code not in (503, *excused):
            request, said = response.request, response.read().decode()
            self.surprises.append(f"{request.method} {request.url.path}: {response.status_code} {said}")
        return response.is_success


class Chatter(Client):
    """After a failure it resumes the stream, or sends the message again under the same otid."""

    pause_seconds = 0.4
    habit = None
    """`vanish` or `dawdle`, for the next message."""
    _patience = 2 * PATIENCE_SECONDS

    def join(self):
        made = self.http.post("/v1/conversations/", params={"agent_id": self.agent_id}, json={})
        self.conversation_id = made.raise_for_status().json()["id"]
        self._path = f"/v1/conversations/{self.conversation_id}"
        return self

    def last_word(self, patience):
        self.stopping.clear()
        self.habit, self._patience = None, patience
        return self.once("greet")

    def act(self, attempt):
        habit, self.habit = self.habit, None
        verb = "deliver" if self.rig.tools.mid_call.is_awaited else self.chance.choice(_VERBS)
        attempt.verb = attempt.verb or ("ponder" if habit == "dawdle" else verb)
        said = {"role": "user", "content": f"Please {attempt.verb} {attempt.token}.", "otid": attempt.token}
        told = self._send(attempt, said, habit)
        if _stop_reason(told) == "requires_approval":
            request = next(m for m in told if m["message_type"] == "approval_request_message")
            attempt.approved = self.chance.random() < 0.75
            decision = {"tool_call_id": request["tool_call"]["tool_call_id"], "approve": attempt.approved}
            answer = {"type": "approval", "approvals": [decision], "otid": f"{attempt.token}-answer"}
            told = self._send(attempt, answer, None)
        if _stop_reason(told) == "end_turn":
            pieces = [m for m in told if m["message_type"] == "assistant_message"]
            last = pieces[-1]["id"]
            attempt.reply = last, "".join(m["content"] for m in pieces if m["id"] == last)
        return attempt.reply

    def _send(self, attempt, message, habit):
        """What the client was told of the run, once it has ended."""
        streaming = habit is not None or self.chance.random() < 0.7
        body = {"messages": [message], "streaming": streaming, "stream_tokens": True, "include_pings": True}
        told = []
        deadline = time.monotonic() + self._patience
        with self._connection(habit) as http:
            while not _stop_reason(told) and time.monotonic() < deadline:
                path = f"{self._path}/messages"
                if told:
                    path = f"/v1/runs/{told[-1]['run_id']}/stream"
                    body = {"starting_after": told[-1]["seq_id"]}
                with (
                    contextlib.suppress(httpx.TransportError),
                    http.stream("POST", path, json=body) as answer,
                ):
                    if self._is_over(attempt, answer, told, habit):
                        break
                if self.stopping.wait(0 if _stop_reason(told) else 0.2) and not attempt.acknowledged:
                    break
        return told

    def _is_over(self, attempt, answer, told, habit):
        if not self.succeeded(answer, 409, 502):
            detail = json.loads(answer.read())["detail"]
            if "waiting for approval" in detail:
                # Asked for while this client was away.
                self.succeeded(self.http.post(f"{self._path}/cancel"))
            has_failed = answer.status_code != 409 and "(run_id=" in detail
            attempt.acknowledged |= has_failed
            return has_failed or answer.status_code not in (409, 503)
        attempt.acknowledged = True
        if "event-stream" not in answer.headers["Content-Type"]:
            result = json.loads(answer.read())
            told += [*result["messages"], result["stop_reason"]]
            return True
        for number, event in enumerate(events(answer)):
            if habit == "vanish":
                return True
            if habit == "dawdle" and number < 3:
                time.sleep(0.6)
            if event["message_type"] != "ping":
                told.append(event)
        return False

    def _connection(self, habit):
        if habit != "dawdle":
            return contextlib.nullcontext(self.http)
        # Past the line, whose own buffers would take what this client does not.
        transport = httpx.HTTPTransport(verify=False, socket_options=_SMALL_BUFFERS)
        return httpx.Client(base_url=self.rig.stack.url, transport=transport, timeout=PATIENCE_SECONDS)


def _stop_reason(told):
    return next((m["stop_reason"] for m in told if m["message_type"] == "stop_reason"), None)


class Messenger(Client):
    """Writes on Telegram, and never sends a message again: Telegram has taken it, so it must arrive."""

    pause_seconds = 0.4

    def pair(self):
        bot = Bot(self.http, self.agent_id, self.rig.telegram).pair()
        self.channel_id, self.conversation_id = bot.id, bot.created["conversation_id"]
        self.chat, self._decided = bot.person, set()
        return self

    def last_word(self, patience):
        """Whether a greeting is answered, and with it all that was sent before."""
        self.stopping.clear()
        self.attempts.append(attempt := Attempt(f"{self.name}-{len(self.attempts)}", "greet"))
        self._say(attempt)
        return self._wait(lambda: reply_to(attempt.token) in self.chat.texts, patience)

    def act(self, attempt):
        attempt.verb, seen = self.chance.choice(_VERBS), len(self.chat.received)
        self._say(attempt)
        if self.chance.random() < 0.2:
            return False  # The next message comes during this turn.

        def has_ended():
            """A failure names no token. If it was an earlier message's, the next one just comes early."""
            news = [sent.text for sent in self.chat.received[seen:] if not sent.buttons]
            return any(text == reply_to(attempt.token) or not text.startswith("Done") for text in news)

        return self._wait(has_ended, 2 * PATIENCE_SECONDS) and reply_to(attempt.token) in self.chat.texts

    def _say(self, attempt):
        self.chat.say(f"Please {attempt.verb} {attempt.token}.")
        attempt.acknowledged = True

    def _wait(self, condition, patience):
        deadline = time.monotonic() + patience
        while not condition():
            if time.monotonic() > deadline or self.stopping.wait(0.05):
                return False
            self._decide_requests()
        return True

    def _decide_requests(self):
        for sent in self.chat.received:
            if not sent.buttons or sent.buttons["Approve"] in self._decided:
                continue
            self._decided.add(sent.buttons["Approve"])
            for attempt in self.attempts:
                if f'"{attempt.token}"' in sent.text:
                    attempt.approved = self.chance.random() < 0.75
                    label = "Approve" if attempt.approved else "Deny"
                    # A reply names no request, so it is safe only for the latest.
                    if attempt is self.attempts[-1] and self.chance.random() < 0.5:
                        self.chat.say(f"/{label.lower()}")
                    else:
                        self.chat.press(sent, label)


class Editor(Client):
    """Overwrites a block. It never tries an edit again, since nothing would mark that as a repeat."""

    def act(self, attempt):
        path = f"/v1/agents/{self.agent_id}/core-memory/blocks/{BLOCK}"
        attempt.acknowledged = self.succeeded(self.http.patch(path, json={"value": attempt.token}))
        return attempt.acknowledged


class Pusher(Client):
    """Adds a line to a file with stock git. A commit that is refused is given up."""

    def clone(self, folder):
        self._clone = Clone.of(f"{self.rig.lines['gateway'].url}/v1/git/{self.agent_id}/state.git", folder)
        return self

    def act(self, attempt):
        if self._clone.attempt("fetch").returncode:
            return False
        self._clone.git("reset", "--hard", "origin/main")
        lines = self._clone.attempt("show", f"HEAD:{PUSHED}").stdout
        self._clone.commit({PUSHED: f"{lines}{attempt.token}\n"}, attempt.token)
        pushed = self._clone.attempt("push")
        if "error: 500" in pushed.stderr or "HTTP 500" in pushed.stderr:
            self.surprises.append(f"git push: {pushed.stderr}")
        attempt.acknowledged = pushed.returncode == 0
        return attempt.acknowledged


class AgentCreator(Client):
    """Creates agents, and deletes most of them again."""

    pause_seconds = 10.0

    def act(self, attempt):
        made = self.http.post("/v1/agents/", json={"name": attempt.token})
        if self.succeeded(made):
            attempt.acknowledged, attempt.made = True, made.json()["id"]
            if self.chance.random() < 0.9:
                attempt.deleted = None
                attempt.deleted = self.succeeded(self.http.delete(f"/v1/agents/{attempt.made}")) or None
        return attempt.acknowledged


class Workload:
    """Two agents, each of which has two conversations at once."""

    def __init__(self, rig, folder, seed):
        chances = (random.Random(f"{seed}/{number}") for number in itertools.count())
        first, second = self.agent_ids = _agents(rig)
        homes = {"ann": first, "ben": first, "cleo": second}
        self.chatters = [Chatter(name, rig, home, next(chances)).join() for name, home in homes.items()]
        self.editor = Editor("edit", rig, first, next(chances))
        self.pusher = Pusher("push", rig, second, next(chances)).clone(folder / "clone")
        self.founder = AgentCreator("agent", rig, "", next(chances))
        self.messenger = Messenger("tess", rig, second, next(chances)).pair()
        self.speakers = [*self.chatters, self.messenger]
        self.writers = [self.editor, self.pusher, self.founder]
        self.clients = [*self.speakers, *self.writers]

    @contextlib.contextmanager
    def working(self):
        threads = [threading.Thread(target=client.work, daemon=True) for client in self.clients]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            for client in self.clients:
                client.stopping.set()
                client.nudge()
            deadline = time.monotonic() + PATIENCE_SECONDS
            for client, thread in zip(self.clients, threads, strict=True):
                thread.join(max(0, deadline - time.monotonic()))
                if thread.is_alive():
                    client.surprises.append(f"{client.attempts[-1].token} never got an answer")


def _agents(rig):
    letta = rig.stack.letta()
    config = {"mcp_server_type": "streamable_http", "server_url": f"http://127.0.0.1:{rig.tools.port}/mcp"}
    server = letta.mcp_servers.create(server_name="errands", config=config)
    agents = [
        letta.agents.create(
            memory_blocks=[{"label": BLOCK, "value": ""}],
            tool_ids=[tool.id for tool in letta.mcp_servers.tools.list(server.id)],
            tool_rules=[{"type": "requires_approval", "tool_name": "pay"}],
            extra_body={"_souveraine": {"reflection_interval": 5, "beliefs_enabled": has_beliefs}},
        )
        for has_beliefs in (False, True)
    ]
    for agent in agents:
        diary = f"/v1/agents/{agent.id}/memory/files/{DIARY}"
        rig.stack.http().put(diary, json={"body": "", "description": "Errands"}).raise_for_status()
    return [agent.id for agent in agents]
