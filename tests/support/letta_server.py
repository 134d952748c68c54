"""A server on loopback that answers reads as Letta's retired server did, quirks included."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

KEY = "old-password"
DATE = "2025-03-01T10:00:00+00:00"


def new(prefix, **fields):
    return {"id": f"{prefix}-{uuid.uuid4()}", **fields}


def stored(*pieces):
    """One stored message, which a list shows as several with one id."""
    head = new("message", date=DATE)
    return [head | {"message_type": f"{kind}_message", **fields} for kind, fields in pieces]


def exchange(number):
    call = {"name": "memory_insert", "arguments": '{"label": "human"}', "tool_call_id": f"call_{number}"}
    result = {"tool_return": f"Result {number}", "status": "success", "tool_call_id": call["tool_call_id"]}
    return [
        stored(("user", {"content": f"Question {number}", "otid": str(uuid.uuid4())})),
        stored(
            ("reasoning", {"reasoning": "Hm."}),
            ("approval_request", {"tool_call": call, "tool_calls": [call]}),
        ),
        stored(("approval_response", {"approvals": [{"type": "tool", **result}]})),
        stored(("tool_return", result | {"tool_returns": [{"type": "tool", **result}]})),
        stored(("assistant", {"content": f"Answer {number}"})),
    ]


def talk(numbers):
    return [
        stored(("system", {"content": "The compiled prompt."})),
        *(m for n in numbers for m in exchange(n)),
    ]


def _window(items, query, key=lambda item: item["id"]):
    ids = list(map(key, items))
    start = ids.index(query["after"]) + 1 if "after" in query else 0
    return items[start : ids.index(query["before"]) if "before" in query else None]


class OldLetta:
    def __init__(self):
        self.agents, self.conversations, self.blocks = [], [], []
        self.held = {}
        """Lists by the id of their agent or conversation, and the rest of their path."""
        self.knows_order = True
        self.broken = None
        """A request for a path that ends so fails, once it is past the first page."""

    def add_agent(self, name, blocks, messages=(), passages=(), tools=()):
        llm = {"model": "gpt-4o-mini", "handle": "openai-proxy/gpt-4o-mini", "context_window": 128000}
        agent = new(
            "agent", name=name, system="Be brief.", llm_config=llm, model=llm["handle"], timezone="UTC"
        )
        agent |= {"tags": ["old"], "secrets": [{"key": "TOKEN", "value": "hunter2"}], "tool_rules": None}
        agent["message_ids"] = [message[0]["id"] for message in messages[-5:]]
        self.agents.append(agent)
        self.blocks += [block for block in blocks if block not in self.blocks]
        lists = {
            "core-memory/blocks": blocks,
            "messages": messages,
            "archival-memory": passages,
            "tools": tools,
        }
        self.held |= {(agent["id"], rest): list(items) for rest, items in lists.items()}
        return agent

    def add_conversation(self, agent, summary, messages):
        conversation = new("conv", agent_id=agent["id"], summary=summary, created_at=DATE)
        self.conversations.append(conversation)
        self.held[conversation["id"], "messages"] = messages
        return conversation

    def answer(self, path, lists):
        query = {name: values[0] for name, values in lists.items()}
        limit, (kind, owner, rest) = int(query.get("limit", 50)), [*path.split("/", 4)[2:], ""][:3]
        if self.broken and path.endswith(self.broken) and "after" in query:
            return 500, {"detail": "An unknown error occurred"}
        if kind == "archives":
            return 404, {"detail": "Not Found"}
        if rest == "messages":
            return 200, self._messages(self.held[owner, rest], query, limit)
        if rest:
            items = self.held[owner, rest]
            return 200, items if rest == "tools" else _window(items, query)[:limit]
        items = [i for i in getattr(self, kind) if i.get("agent_id") == query.get("agent_id") or owner]
        if not owner:
            return 200, _window(items if query.get("order") == "asc" else items[::-1], query)[:limit]
        (item,) = (item for item in items if item["id"] == owner)
        if kind == "conversations":
            return 200, item | {"in_context_message_ids": [m[0]["id"] for m in self.held[owner, "messages"]]}
        asked = lists.get("include", [])
        return 200, item | {
            n: [] for n in ("blocks", "tools", "tags", "secrets") if f"agent.{n}" not in asked
        }

    def _messages(self, messages, query, limit):
        """`after` is newer and `before` older in either order, and the limit counts stored messages."""
        window = _window(messages, query, key=lambda message: message[0]["id"])
        oldest_first = self.knows_order and query.get("order") == "asc"
        from_start = oldest_first or (not self.knows_order and "after" in query)
        return [piece for message in (window[:limit] if from_start else window[-limit:]) for piece in message]

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.letta = self
        self.url = f"http://127.0.0.1:{self._http.server_address[1]}"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, status, body = urlsplit(self.path), 401, {"detail": "Unauthorized"}
        if self.headers["Authorization"] == f"Bearer {KEY}":
            status, body = self.server.letta.answer(url.path, parse_qs(url.query))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
