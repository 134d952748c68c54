"""One user's real objects for every path parameter of the API, and a valid request for every route."""

import json
import uuid
from dataclasses import dataclass

from souveraine.store import open_store
from souveraine.store.channels import deliveries, outbox, sending
from souveraine.store.db.paging import Page
from souveraine_gateway.http.access import PUBLIC_PATHS
from tests.support.keys import new_key
from tests.support.soul import ANYTHING
from tests.support.telegram import TelegramServer

ADVICE = "in tests/support/route_samples.py, so that the route is checked for other users' access"


def _reply(method, answer):
    return rf's|.*"id":([0-9]+),"method":"{method}".*|{{"jsonrpc":"2.0","id":\1,{json.dumps(answer)[1:]}|p'


def quick_mcp_server(description):
    """As much of an MCP server as sed can be, which starts at once."""
    greeting = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "serverInfo": {"name": "", "version": ""},
    }
    tool = {"name": "echo", "description": description, "inputSchema": {"type": "object"}}
    replies = [
        _reply("server/discover", {"error": {"code": -32601, "message": "unknown"}}),
        _reply("initialize", {"result": greeting}),
        _reply("tools/list", {"result": {"tools": [tool]}}),
        _reply("tools/call", {"result": {"content": [{"type": "text", "text": description}]}}),
    ]
    return {"command": "sed", "args": ["-unE", ";".join(replies)]}


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    spec: dict

    def __str__(self):
        return f"{self.method} {self.path}"

    def parameters(self, place):
        return [parameter for parameter in self.spec.get("parameters", ()) if parameter["in"] == place]


def operations(document):
    """All but the public ones. What undoes comes last, and inner things go before what holds them."""
    found = [
        Operation(method.upper(), path, spec)
        for path, methods in document["paths"].items()
        for method, spec in methods.items()
        if path not in PUBLIC_PATHS
    ]

    def rank(operation):
        if operation.method == "DELETE":
            return 2, operation.path == "/v1/agents/{agent_id}", -operation.path.count("/")
        return int("/detach/" in operation.path), False, 0

    return sorted(found, key=rank)


class RouteSamples:
    """`word` is in everything that the user writes, and is the user's name unless `user` is given."""

    def __init__(self, stack, word, model, user=None):
        self.word, self.user = word, user or word
        self.key = new_key(stack, self.user)
        self.operator_key = new_key(stack, self.user, operator=True)
        self._http = http = stack.http(self.operator_key)
        post = self._post
        self._model_url = http.get("/v1/providers/default").json()["base_url"]
        block = post("/v1/blocks", label="shared", value=word)
        tool = post("/v1/tools", **self._tool(f"{word}_tool"))
        server = post("/v1/mcp-servers", server_name=word, config=quick_mcp_server(word))
        [mcp_tool] = http.get(f"/v1/mcp-servers/{server['id']}/tools").json()
        made = post(
            "/v1/agents",
            name=word,
            model=model,
            _souveraine={"beliefs_enabled": True},
            memory_blocks=[{"label": "notes", "value": word}],
            block_ids=[block["id"]],
            tool_ids=[tool["id"], mcp_tool["id"]],
        )
        agent = f"/v1/agents/{made['id']}"
        conversation = post("/v1/conversations", agent_id=made["id"], summary=word)
        [reply] = post(f"/v1/conversations/{conversation['id']}/messages", input=word, streaming=False)[
            "messages"
        ]
        self.commit = http.put(f"{agent}/memory/files/note.md", json=self._file()).json()["commit"]
        http.put(f"{agent}/workspace/files/note.md", content=word).raise_for_status()
        belief = f"---\ndescription: Tea\nvalence: 1\nconfidence: 0.5\n---\n{word}\n"
        http.put(f"{agent}/memory/files/beliefs/tea.md", json={"content": belief}).raise_for_status()
        suggested = {"content": f"- Likes {word}.\n- Dislikes {word}.\n"}
        http.put(f"{agent}/memory/files/subconscious/suggested_facts.md", json=suggested).raise_for_status()
        liked, disliked = http.get(f"{agent}/facts", params={"status": "suggested"}).json()
        kept, undone, gone = (post(f"{agent}/facts", text=f"{verb} a thing of {word}") for verb in "ABC")
        forgotten = post(f"{agent}/forget", fact_ids=[gone["id"]])
        self._forgotten = {name: forgotten[name] for name in ("fact_ids", "commits")}
        thought = {"body": f"- Ask about {word}\n"}
        http.put(f"{agent}/memory/files/subconscious/sent.md", json=thought).raise_for_status()
        archive = post("/v1/archives", name=word)
        http.patch(f"{agent}/archives/attach/{archive['id']}").raise_for_status()
        folder = post("/v1/folders", name=word)
        http.patch(f"{agent}/folders/attach/{folder['id']}").raise_for_status()
        document = (
            http.post(f"/v1/folders/{folder['id']}/upload", **self._document()).raise_for_status().json()
        )
        self.ids = {
            "folder_id": folder["id"],
            "file_id": document["id"],
            "agent_id": made["id"],
            "conversation_id": conversation["id"],
            "message_id": reply["id"],
            "run_id": reply["run_id"],
            "block_id": block["id"],
            "tool_id": tool["id"],
            "mcp_server_id": server["id"],
            "mcp_tool_id": mcp_tool["id"],
            "model": made["id"],
            "passage_id": post(f"{agent}/archival-memory", text=word)[0]["id"],
            "step_id": http.get(f"/v1/runs/{reply['run_id']}/steps").json()[0]["id"],
            "archive_id": archive["id"],
            "identity_id": post("/v1/identities", **self._identity(), agent_ids=[made["id"]])["id"],
            "archived_passage_id": post(f"/v1/archives/{archive['id']}/passages", text=word)["id"],
            "fact_id": liked["id"],
            "rejected_fact_id": disliked["id"],
            "pinned_fact_id": kept["id"],
            "undone_fact_id": undone["id"],
            "thought_id": http.get(f"{agent}/inbox").json()["sent"][0]["id"],
            "job_id": post(f"{agent}/ingest", text=word)["id"],
            "import_id": http.post(f"{agent}/imports", content=b"[]").raise_for_status().json()["id"],
            "channel_id": post(f"{agent}/channels", **self._channel())["id"],
            "schedule_id": post(f"{agent}/schedule", **self._schedule())["id"],
        }
        """Path parameters that name something which is this user's alone."""
        self.ids["delivery_id"] = self._sent_delivery(stack)
        self.names = {
            "label": "notes",
            "topic": "tea",
            "path": "note.md",
            "tool_name": tool["name"],
            "service": "git-upload-pack",
            "public_key": http.get(f"{agent}/identity").json()["public_key"],
            "pass_name": "n1",
            "secret_name": "TOKEN",
            "skill_name": post(f"{agent}/skills", **self._skill("brewing"))["name"],
            "provider_name": post("/v1/providers", **self._provider())["name"],
            "key_id": post("/v1/keys", user="spare")["id"],
        }
        """Path parameters that mean something only beside an id, or that belong to no user."""
        self.agent_file = http.get(f"{agent}/export").content
        self.constitution = http.get(f"{agent}/constitution").json()

    def path_values(self, operation):
        known = self.ids | self.names
        if operation.path.startswith("/v1/mcp-servers"):
            known["tool_id"] = known["mcp_tool_id"]
        if operation.path.startswith("/v1/archives"):
            known["passage_id"] = known["archived_passage_id"]
        if operation.path.endswith("/reject"):
            known["fact_id"] = known["rejected_fact_id"]
        if operation.path.endswith("/undo"):
            known["fact_id"] = known["undone_fact_id"]
        if operation.path.endswith("/{fact_id}"):
            known["fact_id"] = known["pinned_fact_id"]
        wanted = [parameter["name"] for parameter in operation.parameters("path")]
        for name in wanted:
            assert name in known, (
                f"{operation}: make a real {{{name}}} and add it to RouteSamples.ids {ADVICE}"
            )
        return {name: known[name] for name in wanted}

    def query(self, operation):
        known = {"query": "word", "service": "git-upload-pack", "action": "tool:memory"}
        wanted = [parameter["name"] for parameter in operation.parameters("query") if parameter["required"]]
        for name in wanted:
            assert name in known, f"{operation}: add a value for `{name}` to RouteSamples.query {ADVICE}"
        return {name: known[name] for name in wanted}

    def body(self, operation):
        """httpx's keywords. A route that is not listed, by the end of its path, takes `{}` or nothing."""
        if operation.path.endswith("state.git/{service}"):
            return {"content": b"0000", "headers": {"Content-Type": "application/x-git-upload-pack-request"}}
        if operation.path.endswith("/agents/import"):
            return {"files": {"file": self.agent_file}}
        if operation.path.endswith("/imports") and operation.method == "POST":
            return {"content": b"[]"}
        if operation.path.endswith("/mcp"):
            read = {"method": "resources/read", "params": {"uri": "memory://blocks/notes"}}
            return {"json": {"jsonrpc": "2.0", "id": 1, **read}}
        if operation.path.endswith("/upload"):
            return self._document()
        if "requestBody" not in operation.spec:
            return {}
        if operation.path.endswith("/channels"):
            return {"json": self._channel()}
        said = [{"role": "user", "content": self.word}]
        bodies = {
            "/migration/definitions": {"agents": [{"id": f"agent-{uuid.uuid4()}", "name": self.word}]},
            "/migration/agents/{agent_id}/messages": {"conversation": {"id": "old"}, "messages": []},
            "/v1/archives": {"name": "second"},
            "/v1/folders": {"name": f"second {uuid.uuid4()}"},
            "/v1/identities": self._identity(),
            "/properties": [{"key": "note", "value": self.word, "type": "string"}],
            "/{archive_id}/passages": {"text": self.word},
            "/batch": {"passages": [{"text": self.word}]},
            "/async": {"messages": said},
            "/passages": {"passages": [{"id": "passage-1", "text": self.word}]},
            "/runs/{run_id}/stream": {},
            "/messages": {"messages": said},
            "/stream": {"messages": said},
            "/import": {"messages": said},
            "/chat/completions": {"model": self.ids["agent_id"], "messages": said},
            "/search": {"query": "word"},
            "/v1/providers": self._provider(),
            "/provider-trials": self._provider() | {"model": "scripted"},
            "/{provider_name}/check": {"model": "scripted"},
            "/v1/keys": {"user": "spare"},
            "/v1/mcp-servers": {"server_name": "second", "config": quick_mcp_server(self.word)},
            "/v1/blocks": {"label": "second", "value": self.word},
            "/v1/tools": self._tool("second"),
            "/v1/conversations": {"agent_id": self.ids["agent_id"]},
            "/files/{path}": self._file(),
            "/facts": {"text": f"Has met {self.word}."},
            "/facts/{fact_id}": {"pinned": True},
            "/facts/restore": self._forgotten,
            "/restore": {"commit": self.commit, "path": "note.md"},
            "/verify": {"message": self.word, "signature": "00" * 64},
            "/ingest": {"text": self.word},
            "/forget": {"text": self.word, "dry_run": True},
            "/edit": {"text": self.word},
            "/sign": {"message": self.word},
            "/archival-memory": {"text": self.word},
            "/approval/{tool_name}": {"requires_approval": False},
            "/schedule": self._schedule(),
            "/reminders": {"text": self.word, "pattern": {"start": "2096-01-01T09:00"}},
            "/reminders/preview": {"start": "2096-01-01T09:00"},
            "/{secret_name}": {"value": self.word},
            "/skills": self._skill(uuid.uuid4().hex),
            "/server/constitution": {"constraints": [ANYTHING]},
            "/constitution": self.constitution,
        }
        return {"json": next((body for end, body in bodies.items() if operation.path.endswith(end)), {})}

    def _post(self, path, **body):
        return self._http.post(path, json=body).raise_for_status().json()

    def _sent_delivery(self, stack):
        """A callback that is over, since this stack may post to no receiver."""
        agent_id = self.ids["agent_id"]

        def add(connection):
            outbox.add_callback(connection, agent_id, self.ids["run_id"])
            [delivery] = deliveries.list_deliveries(connection, agent_id, None, None, Page())
            sending.record_sent(connection, delivery)
            return delivery.id

        with open_store(stack.settings()) as store:
            return store.write_now(add)

    def _tool(self, name):
        return {"source_code": f'def {name}():\n    """{self.word}"""\n    return "{self.word}"'}

    def _identity(self):
        return {"identifier_key": uuid.uuid4().hex, "name": self.word, "identity_type": "user"}

    def _provider(self):
        return {"name": f"p{uuid.uuid4().hex}", "base_url": self._model_url}

    def _channel(self):
        """Of a new bot, whose stand-in is left running for as long as the stack may poll it."""
        telegram = TelegramServer()
        return {"kind": "telegram", "token": telegram.token, "api_url": telegram.url}

    def _document(self):
        return {"files": {"file": ("note.txt", self.word.encode())}}

    def _file(self):
        return {"body": self.word, "description": "A note"}

    def _skill(self, name):
        return {"name": name, "description": self.word, "instructions": self.word}

    def _schedule(self):
        return {"messages": [{"role": "user", "content": self.word}], "schedule": {"scheduled_at": 4e12}}


def answer(client, method, url, **options):
    """The status and the text. Of an endless stream, only the start."""
    with client.stream(method, url, **options) as response:
        endless = response.is_success and response.url.path.endswith(("/events", "/changes"))
        body = next(response.iter_bytes()) if endless else response.read()
        return response.status_code, body.decode(errors="replace")
