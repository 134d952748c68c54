"""Imports and exports, and the searches of what they brought. An import counts until it is all indexed."""

from benchmarks.scaling.in_memory import note
from souveraine.domain.ids import new_id
from tests.support import exports
from tests.support.agent_files import agent_entry, agent_file, said

_BATCH = 500


def messages(site, size):
    talk = [said(("user", "assistant")[n % 2], f"On topic t{n}.") for n in range(size)]
    made, exported = [], []

    def bring(path, **options):
        made.extend(site.post(path, **options)["agent_ids"])
        site.wait_until_indexed(made[-1])

    def export(path):
        exported.append(site.request("GET", f"/v1/agents/{made[0]}/{path}").content)

    file = agent_file(agent_entry("large", talk))
    yield "Importing an agent file", site.once(bring, "/v1/agents/import", files={"file": file})
    yield "Exporting an agent file", site.once(export, "export")
    yield "Exporting the whole agent", site.once(export, "export/whole")
    yield "Importing the whole agent", site.once(bring, "/v1/agents/import/whole", content=exported[-1])
    agent_id, agent = site.new_agent()

    def history():
        site.post(f"/v1/conversations/default/import?agent_id={agent_id}", {"messages": talk})
        site.wait_until_indexed(agent_id)

    yield "Importing a history", site.once(history)
    site.settle()
    yield "Message search", site.search("/v1/messages/search", query="t7", agent_id=agent_id)
    yield "`conversation_search`", site.tool(agent, "conversation_search", "t7", query="t7")


def conversations(site, size):
    def chats(make):
        days = (exports.MARCH_2023 + n * exports.DAY for n in range(size))
        return [make(f"Chat {n}", f"On topic t{n}?", "Yes.", at=at) for n, at in enumerate(days)]

    agent_id, agent = site.new_agent()
    yield "Importing ChatGPT's export", site.once(site.bring, agent_id, chats(exports.chatgpt_chat))
    yield "Importing it again", site.once(site.bring, agent_id, chats(exports.chatgpt_chat))
    yield "Importing Claude's export", site.once(site.bring, site.new_agent()[0], chats(exports.claude_chat))
    site.settle()
    yield "Search of the conversation list", site.get(f"{agent}/conversations", search="t7")
    yield "Estimate for learning from the import", site.get(f"{agent}/learning")
    yield "Exporting the whole agent", site.once(site.request, "GET", f"{agent}/export/whole")


def workspaces(site, size):
    """Half are skills. The rest are OpenClaw's daily notes, or the files beside Hermes's skills."""
    half = range(size // 2)
    shared = {f"skills/s{n}/SKILL.md": note("Do it well.", name=f"s{n}") for n in half}
    shared["SOUL.md"] = "I am dry and brief."
    openclaw = {"USER.md": "Has a cat.", **{f"memory/{n}.md": f"On topic t{n}." for n in half}}
    hermes = {"memories/USER.md": "Has a cat.", **{f"skills/s{n}/how.md": f"On topic t{n}." for n in half}}
    for name, files in (("OpenClaw", openclaw), ("Hermes", hermes)):
        agent_id, agent = site.new_agent()
        export = exports.zipped(shared | files)
        yield f"Importing {name}'s workspace", site.once(site.bring, agent_id, export)
        assert site.request("GET", f"{agent}/imports").json()[0]["format"] == name.lower()
        assert len(site.request("GET", f"{agent}/skills").json()["skills"]) == len(half)


def migration(site, size):
    """The requests that `souveraine migrate` makes of the new server."""
    agent_id, _ = site.new_agent()

    def copy(kind, items, **fields):
        for start in range(0, size, _BATCH):
            site.post(f"/v1/migration/agents/{agent_id}/{kind}", {kind: items[start:][:_BATCH], **fields})
        site.wait_until_indexed(agent_id)

    texts = [f"On topic t{n}." for n in range(size)]
    talk = [{"id": new_id("message"), "message_type": "user_message", "content": text} for text in texts]
    passages = [{"id": new_id("passage"), "text": text} for text in texts]
    yield "Migrating messages", site.once(copy, "messages", talk, conversation={"id": new_id("conv")})
    yield "Migrating passages", site.once(copy, "passages", passages)


AREAS = {
    "messages": (messages, 1000, "messages"),
    "conversations": (conversations, 30, "conversations"),
    "workspaces": (workspaces, 30, "files of another assistant"),
    "migration": (migration, 500, "messages and passages in Letta"),
}
