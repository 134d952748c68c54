"""A client of the App Server protocol."""

import json
from collections import defaultdict

from websockets.exceptions import WebSocketException

from tests.e2e.faults.clients.speakers import Speaker
from tests.e2e.faults.outside import TOKEN, reply_to
from tests.e2e.faults.rig import PATIENCE_SECONDS
from tests.support.sockets import Socket, message


class SocketSpeaker(Speaker):
    """Keeps its socket between rounds. If that breaks, it sends its message again under the same id."""

    _socket = None

    def act(self, attempt):
        if not attempt.verb and self.chance.random() < 0.3:
            self._converse(attempt, self.order(attempt), waits=False)  # The next one is queued behind it.
            attempt = self.new_attempt()
        return self._converse(attempt, self.order(attempt), waits=True)

    def close(self):
        if self._socket:
            self._socket.wire.close_socket()
        self._socket = None

    def _converse(self, attempt, text, waits):
        while not self.shift.over.is_set():
            try:
                self._socket = self._socket or Socket(self.rig.lines["gateway"].url, ping_interval=None)
                if (outcome := self._send(attempt, text, waits)) is not None:
                    return outcome
            except TimeoutError:
                self.surprises.append(f"{attempt.token}: the socket fell silent")
                self.close()
                break
            except (WebSocketException, OSError):
                pass
            self.close()
            self.shift.over.wait(0.3)
        return False

    def _send(self, attempt, text, waits):
        """Whether it was answered, or None if the server refused for now."""
        socket, runtime = self._socket, {"agent_id": self.agent_id, "conversation_id": self.conversation_id}
        if not socket.runtime:
            socket.send("runtime_start", request_id="start", mode="unrestricted", **runtime)
            socket.runtime, self._replies = runtime, defaultdict(dict)
        socket.send("input", request_id=attempt.token, runtime=runtime, payload=message(text, attempt.token))
        while True:
            event = json.loads(socket.wire.recv(PATIENCE_SECONDS))
            delta = event.get("delta", {})
            if event.get("success") is False:
                return None
            if event["type"] == "input_accepted" and event["request_id"] == attempt.token:
                attempt.acknowledged = True
                if not waits:
                    return True
            elif event["type"] == "control_request":
                self._answer(event)
            elif delta.get("message_type") == "assistant_message":
                said = self._replies[delta["run_id"]]
                said[delta["id"]] = said.get(delta["id"], "") + delta["content"]
            elif event["type"] == "turn_finished" and attempt.acknowledged:
                reply = [("", ""), *self._replies.pop(event["run_id"], {}).items()][-1]
                if event["stop_reason"] != "end_turn" or not TOKEN.search(reply[1]):
                    return False  # If that was an earlier message's, the next one just comes early.
                if attempt.token in TOKEN.findall(reply[1]):
                    attempt.reply = reply
                    return reply[1] == reply_to(attempt.token)

    def _answer(self, event):
        asked = next(one for one in self.attempts if one.token == event["request"]["input"]["token"])
        decision = {"behavior": "allow" if self.decide(asked) else "deny"}
        payload = {"kind": "approval_response", "request_id": event["request_id"], "decision": decision}
        self._socket.send("input", request_id="answer", runtime=self._socket.runtime, payload=payload)
