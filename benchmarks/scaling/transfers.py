"""Imports and exports, and the searches of what they brought. An import counts until it is all indexed."""

from tests.support import exports
from tests.support.agent_files import agent_entry, agent_file, said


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
    yield "Exporting it", site.once(export, "export")
    yield "Exporting the whole agent", site.once(export, "export/whole")
    yield "Importing that", site.once(bring, "/v1/agents/import/whole", content=exported[-1])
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

    def bring(agent_id, export):
        path = f"/v1/agents/{agent_id}/imports"
        site.wait_until(f"{path}/{site.post(path, export)['id']}", lambda job: job["status"] == "done")
        site.wait_until_indexed(agent_id)

    agent_id, agent = site.new_agent()
    yield "Importing ChatGPT's export", site.once(bring, agent_id, chats(exports.chatgpt_chat))
    yield "The same again", site.once(bring, agent_id, chats(exports.chatgpt_chat))
    yield "Importing Claude's export", site.once(bring, site.new_agent()[0], chats(exports.claude_chat))
    site.settle()
    yield "Search of their list", site.get(f"{agent}/conversations", search="t7")
    yield "Estimate for learning from them", site.get(f"{agent}/learning")
    yield "Exporting the whole agent", site.once(site.request, "GET", f"{agent}/export/whole")


AREAS = {"messages": (messages, 1000), "conversations": (conversations, 30)}
