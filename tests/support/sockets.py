"""A plain client of the App Server protocol, which keeps all that it was sent."""

import itertools
import json

from websockets.sync.client import connect

WAIT_SECONDS = 120


def tool(name):
    return {"name": name, "description": name, "parameters": {"type": "object", "properties": {}}}


class Socket:
    def __init__(self, url, key=None, path="/ws", **options):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        defaults = {"proxy": None, "max_size": None, "max_queue": None, "open_timeout": WAIT_SECONDS}
        opening = connect(f"ws{url[4:]}{path}", additional_headers=headers, **defaults | options)
        self.wire = opening.__enter__()
        self.seen, self.runtime = [], None
        self._taken, self._ids = set(), itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wire.close()

    def send(self, kind, **fields):
        self.wire.send(json.dumps({"type": kind, **fields}))

    def take(self, kind, **fields):
        """The first event with this type or `message_type`, and these fields, that has not been taken."""
        place = -1
        while True:
            place += 1
            if place == len(self.seen):
                self.seen.append(json.loads(self.wire.recv(WAIT_SECONDS)))
            event = self.seen[place].get("delta", self.seen[place])
            fits = kind == event.get("message_type", event.get("type")) and fields.items() <= event.items()
            if fits and place not in self._taken:
                self._taken.add(place)
                return event

    def ask(self, kind, **fields):
        request_id = f"request-{next(self._ids)}"
        self.send(kind, request_id=request_id, **fields)
        return self.take("input_accepted" if kind == "input" else f"{kind}_response", request_id=request_id)

    def do(self, kind, **fields):
        answer = self.ask(kind, **({"runtime": self.runtime} if self.runtime else {}) | fields)
        assert answer["success"], answer
        return answer

    def refusal(self, kind, **fields):
        answer = self.ask(kind, **({"runtime": self.runtime} if self.runtime else {}) | fields)
        assert answer["success"] is False, answer
        return answer["error"]

    def start(self, agent, tools=(), **fields):
        fields = {"recover_approvals": False, "external_tools": [{"tools": [*map(tool, tools)]}]} | fields
        self.runtime = self.do("runtime_start", agent_id=agent.id, **fields)["runtime"]
        return self

    def say(self, text, message_id=None, **fields):
        return self.do("input", payload=message(text, message_id, **fields))["disposition"]

    def decide(self, request, behavior="allow", **more):
        decision = {"behavior": behavior, **more}
        payload = {"kind": "approval_response", "request_id": request["request_id"], "decision": decision}
        return self.ask("input", runtime=self.runtime, payload=payload)

    def give(self, request, text):
        result = {"content": [{"type": "text", "text": text}]}
        self.send("external_tool_call_response", request_id=request["request_id"], result=result)

    def reply(self, stop_reason="end_turn"):
        """Waits for the next turn's end, and gives the text of its last run."""
        end = self.take("turn_finished")
        assert end["stop_reason"] == stop_reason, end
        return "".join(
            one["content"] for one in self.deltas("assistant_message") if one["run_id"] == end["run_id"]
        )

    def deltas(self, kind):
        return [event["delta"] for event in self.seen if event.get("delta", {}).get("message_type") == kind]

    def kinds(self):
        return [event["type"] for event in self.seen]

    def status(self):
        self.do("sync", recover_approvals=False)
        return [event["device_status"] for event in self.seen if "device_status" in event][-1]


def message(text, message_id=None, **fields):
    sent = {"role": "user", "content": text, "client_message_id": message_id}
    return {"kind": "create_message", "messages": [sent], **fields}
