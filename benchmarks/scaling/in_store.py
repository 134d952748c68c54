"""The lists that the store answers. Where rows alone will do, they are written straight into it."""

import time

from sqlalchemy import insert

from benchmarks.scaling.site import PAGE
from souveraine.domain.ids import new_id
from souveraine.store.account import usage
from souveraine.store.agent import archives, identities
from souveraine.store.channels.outbox import outbox
from souveraine.store.conversation.conversations import default_conversation_id
from souveraine.store.db import schema
from souveraine.store.documents import folders
from tests.support import rows


def agents(site, size):
    folder = site.post("/v1/folders", {"name": "books"})["id"]
    block = site.post("/v1/blocks", {"label": "team", "value": "Shared."})["id"]
    person = site.post("/v1/identities", {"identifier_key": "ada", "name": "Ada", "identity_type": "user"})[
        "id"
    ]
    held = {"folder_ids": [folder], "block_ids": [block], "identity_ids": [person], "tags": ["first"]}
    agent_id, agent = site.new_agent(name="First", **held)
    site.post(f"{agent}/messages", {"input": "On topic t7?"})
    for number in range(size - 1):
        site.new_agent(tags=[f"tag-{number % 10}"])
    site.settle()
    yield "Page of agents", site.page("/v1/agents")
    yield "Agents on the socket", site.command("agent_list", query={"limit": PAGE})
    yield "Agents by last run", site.page("/v1/agents", order_by="last_run_completion")
    yield "Agents by name", site.page("/v1/agents", name="First")
    yield "Agents by tag", site.page("/v1/agents", tags="first")
    yield "Count of agents", site.get("/v1/agents/count")
    yield "Tags", site.page("/v1/tags")
    yield "Agents as OpenAI models", site.get("/openai/v1/models")
    yield "Stopped agents", site.page("/v1/stopped-agents")
    yield "Page of blocks", site.page("/v1/blocks")
    yield "Count of blocks", site.get("/v1/blocks/count")
    yield "Blocks by an absent label", site.page("/v1/blocks", label="absent")
    yield "An identity's blocks", site.page(f"/v1/identities/{person}/blocks")
    yield "An identity's agents", site.page(f"/v1/identities/{person}/agents")
    yield "A block's agents", site.page(f"/v1/blocks/{block}/agents")
    yield "A folder's agents", site.page(f"/v1/folders/{folder}/agents")
    site.wait_until_indexed(agent_id)
    yield "Message search over agents", site.search("/v1/messages/search", query="t7")


def runs(site, size):
    """Half are in one conversation, and the rest in one each."""
    agent_id, agent = site.new_agent()
    site.store.write_now(rows.add_chats, agent_id, size // 2)
    site.store.write_now(rows.add_turns, agent_id, default_conversation_id(agent_id), size // 2)
    run = site.request("GET", "/v1/runs").json()[0]["id"]
    yield "Runs", site.page("/v1/runs")
    yield "An agent's runs", site.page("/v1/runs", agent_id=agent_id)
    yield "Active runs", site.page("/v1/runs", active=True)
    yield "A run's messages", site.page(f"/v1/runs/{run}/messages")
    yield "A run's steps", site.page(f"/v1/runs/{run}/steps")
    yield "Steps", site.page("/v1/steps")
    yield "All messages", site.page("/v1/messages")
    yield "A conversation's messages", site.page(f"{agent}/messages")
    named = {"conversation_id": "default", "query": {"limit": PAGE, "agent_id": agent_id}}
    yield "Messages on the socket", site.command("conversation_messages_list", **named)
    yield "A transcript", site.get("/v1/conversations/default/transcript", agent_id=agent_id)
    yield "Conversations", site.page("/v1/conversations")
    yield "Conversations on the socket", site.command("conversation_list", query={"limit": PAGE})
    yield "Conversations with previews", site.page(f"{agent}/conversations")
    yield "Fired reminders", site.get("/v1/fired-reminders")
    yield "Passes", site.listed(f"{agent}/passes")


def records(site, size):
    """This many of each kind."""
    agent_id, agent = site.new_agent()

    def fill(connection):
        now, user_id = time.time(), site.user_id
        for number in range(size):
            name = f"name_{number}"
            identities.save(connection, identities.Identity(new_id("identity"), user_id, name, name, "user"))
            archives.add(connection, archives.Archive(new_id("archive"), user_id, name))
            folders.add(connection, folders.Folder(new_id("source"), user_id, name))
            tool = {
                "id": new_id("tool"),
                "user_id": user_id,
                "name": name,
                "kind": "custom",
                "description": name,
            }
            tool |= {"parameters": {}, "definition": {}, "is_default": False, "requires_approval": False}
            connection.execute(insert(schema.tools), tool | {"created_at": now + number})
            sent = {"id": new_id("delivery"), "agent_id": agent_id, "number": number, "kind": "callback"}
            sent |= {"urgent": False, "status": "sent", "status_at": now, "created_at": now - number}
            connection.execute(insert(outbox), sent)
            since = now - number * usage.BUCKET_SECONDS
            spent = {"user_id": user_id, "agent_id": agent_id, "purpose": usage.TURN, "model": "scripted"}
            spent |= {"since": since, "day": int(since // usage.DAY_SECONDS)}
            connection.execute(insert(usage.usage), spent | vars(usage.Counts(model_calls=1)))

    site.store.write_now(fill)
    for number in range(size):
        site.post("/v1/blocks", {"label": f"label_{number}", "value": "Shared."})
        site.post(
            f"{agent}/tools/memory/run", {"args": {"command": "status"}}
        )  # An entry in the audit trail.
    site.settle()
    for kind in ("identities", "archives", "folders", "tools"):
        yield f"Page of {kind}", site.page(f"/v1/{kind}")
    yield "Count of identities", site.get("/v1/identities/count")
    yield "Count of tools", site.get("/v1/tools/count")
    yield "Tool search", site.search("/v1/tools/search", query="7")
    yield "Shared blocks", site.page("/v1/blocks")
    yield "Deliveries", site.page(f"{agent}/deliveries")
    assert len(site.request("GET", f"{agent}/audit", params={"limit": PAGE}).json()) == PAGE
    yield "Audit trail", site.page(f"{agent}/audit")
    yield "Verifying the audit trail", site.get(f"{agent}/audit/verify")
    yield "An agent's usage", site.get(f"{agent}/usage")
    yield "A user's usage", site.get("/v1/usage")
    yield "The server's usage", site.get("/v1/server/usage")


AREAS = {
    "agents": (agents, 20, "agents"),
    "runs": (runs, 2000, "runs"),
    "records": (records, 20, "tools, identities and other records"),
}
