import contextlib
import os

import psutil

from tests.support.chat import spoken
from tests.support.model_steps import Call, Calls, Say

LOST = "began a new session"


def register(letta, config, name="notes"):
    server = letta.mcp_servers.create(server_name=name, config=config)
    assert not getattr(server, "error", None), server.error
    return server, {tool.name: tool for tool in letta.mcp_servers.tools.list(server.id)}


def over_http(url, **more):
    return {"mcp_server_type": "streamable_http", "server_url": url, **more}


def results(letta, agent, script, *calls):
    script.then(Calls(list(calls)), Say("Done."))
    messages = letta.agents.messages.create(agent.id, input="Go").messages
    assert spoken(messages) == "Done."
    returns = {m.tool_call_id: m for m in messages if m.message_type == "tool_return_message"}
    return [(returns[call.id].status, returns[call.id].tool_return) for call in calls]


def call(tool, **arguments):
    return Call(tool, arguments, id=f"call_{os.urandom(4).hex()}")


def deny(stack, user, agent, scope):
    path, operator = f"/v1/agents/{agent.id}/constitution", stack.operator()
    operator.headers["X-Souveraine-User"] = user
    document = operator.get(path).json()
    document["constraints"].append({"id": scope, "name": "Not that", "action": "deny", "scope": scope})
    operator.put(path, json=document).raise_for_status()


class Holder:
    """An agent that holds all of a server's tools."""

    def __init__(self, letta, script, tools, /, **options):
        self.letta, self.script = letta, script
        ids = [tool.id for tool in tools.values()]
        self.agent = letta.agents.create(model=script.handle, tool_ids=ids, **options)

    def __call__(self, tool, /, **arguments):
        """What the model is told, in a turn of its own."""
        [(status, text)] = results(self.letta, self.agent, self.script, call(tool, **arguments))
        assert (status == "error") == text.startswith("Error: ")
        return text


def programs(stack, mark):
    """The running stdio servers that have this among their arguments."""
    found = []
    for process in stack.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] if mark in process.cmdline() else []
    return found
