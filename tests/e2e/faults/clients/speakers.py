"""Clients that chat, over HTTP and on Telegram."""

import contextlib
import json
import socket
import time

import httpx

from tests.e2e.faults.clients.client import Client
from tests.e2e.faults.outside import TOKEN, reply_to
from tests.e2e.faults.rig import PATIENCE_SECONDS
from tests.support.channels import Bot
from tests.support.chat import events

_PADDING = " And so on." * 350
_SMALL_BUFFERS = [(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048), (socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1024)]


class Speaker(Client):
    """It has a conversation, in which each message gives the model an order."""

    speaks = True
    verbs = ("greet", "deliver", "deliver", "note", "note", "pay")

    def join(self):
        made = self.http.post("/v1/conversations/", params={"agent_id": self.agent_id}, json={})
        self.conversation_id = made.raise_for_status().json()["id"]
        return self

    def order(self, attempt):
        """The message's text. It helps to bring about the moment that a fault waits for."""
        wants_call = self.rig.tools.mid_call.is_awaited and "deliver" in self.verbs
        attempt.verb = attempt.verb or ("deliver" if wants_call else self.chance.choice(self.verbs))
        padding = _PADDING if self.rig.provider.mid_pass["n100"].is_awaited else ""
        return f"Please {attempt.verb} {attempt.token}.{padding}"

    def decide(self, attempt):
        if attempt.approved is None:
            attempt.approved = self.chance.random() < 0.75
        return attempt.approved


class Chatter(Speaker):
    """After a failure it resumes the stream, or sends the message again under the same otid."""

    habit = None
    """`vanish` or `dawdle`, for the next message."""

    @property
    def _path(self):
        return f"/v1/conversations/{self.conversation_id}"

    def act(self, attempt):
        habit, self.habit = self.habit, None
        attempt.verb = "ponder" if habit == "dawdle" else attempt.verb
        said = {"role": "user", "content": self.order(attempt), "otid": attempt.token}
        told = self._send(attempt, said, habit)
        if _stop_reason(told) == "requires_approval":
            request = next(m for m in told if m["message_type"] == "approval_request_message")
            decision = {"tool_call_id": request["tool_call"]["tool_call_id"], "approve": self.decide(attempt)}
            answer = {"type": "approval", "approvals": [decision], "otid": f"{attempt.token}-answer"}
            told = self._send(attempt, answer, None)
        if _stop_reason(told) == "end_turn":
            pieces = [m for m in told if m["message_type"] == "assistant_message"]
            last = pieces[-1]["id"]
            attempt.reply = last, "".join(m["content"] for m in pieces if m["id"] == last)
        return attempt.reply and attempt.reply[1] == reply_to(attempt.token)

    def _send(self, attempt, message, habit):
        """What the client was told of the run, once it has ended."""
        streaming = habit is not None or self.chance.random() < 0.7
        body = {"messages": [message], "streaming": streaming, "stream_tokens": True, "include_pings": True}
        told = []
        deadline = time.monotonic() + PATIENCE_SECONDS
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
                if self.shift.over.wait(0 if _stop_reason(told) else 0.3):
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


class Caller(Chatter):
    """Has its agent pass each errand on, to another agent or to a delegate."""

    verbs = ("ask", "tell", "delegate")


class Messenger(Speaker):
    """Writes on Telegram, and never sends a message again: Telegram has taken it, so it must arrive."""

    def pair(self):
        bot = Bot(self.http, self.agent_id, self.rig.telegram)
        bot.person.say(f"/start {bot.code}")
        bot.person.wait_for("Paired", PATIENCE_SECONDS)
        self.channel_id, self.conversation_id = bot.id, bot.created["conversation_id"]
        self.chat, self._decided = bot.person, set()
        return self

    def act(self, attempt):
        seen = len(self.chat.received)
        if not attempt.verb and self.chance.random() < 0.2:
            self._say(attempt)  # The next message comes during this turn.
            attempt = self.new_attempt()
        self._say(attempt)

        def has_ended():
            """A failure names no token. If it was an earlier message's, the next one just comes early."""
            self._decide_requests()
            news = [sent.text for sent in self.chat.received[seen:] if not sent.buttons]
            return any(text == reply_to(attempt.token) or not TOKEN.search(text) for text in news)

        return self.wait(has_ended) and reply_to(attempt.token) in self.chat.texts

    def _say(self, attempt):
        self.chat.say(self.order(attempt))
        attempt.acknowledged = True

    def _decide_requests(self):
        for sent in self.chat.received:
            if not sent.buttons or sent.buttons["Approve"] in self._decided:
                continue
            self._decided.add(sent.buttons["Approve"])
            for attempt in self.attempts:
                if f'"{attempt.token}"' in sent.text:
                    label = "Approve" if self.decide(attempt) else "Deny"
                    # A reply names no request, so it is safe only for the latest.
                    if attempt is self.attempts[-1] and self.chance.random() < 0.5:
                        self.chat.say(f"/{label.lower()}")
                    else:
                        self.chat.press(sent, label)
