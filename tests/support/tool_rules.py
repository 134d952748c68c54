"""Tool rules written briefly, and a client that plays the tools which they name."""

from tests.support.passes import agent_with

SHOP = ("check_id", "refund", "reject", "log")
TOOLS = [{"name": name, "parameters": {"type": "object"}} for name in SHOP]


def rule(kind, tool_name, **fields):
    return {"type": kind, "tool_name": tool_name, **fields}


GATE = rule("parent_last_tool", "check_id", children=["refund"])


class Shop:
    """An agent whose tools run on the client, so that each call ends a run and a new one goes on."""

    def __init__(self, letta, script, *rules, **fields):
        self.letta, self.ran, self.results = letta, [], {}
        self.agent = agent_with(letta, script, {"tool_rules": rules, "include_base_tools": False} | fields)

    def send(self, text="Go"):
        """Runs each call that it is handed, and gives the last response."""
        response = self.letta.agents.messages.create(self.agent.id, input=text, client_tools=TOOLS)
        while response.stop_reason.stop_reason == "requires_approval":
            asked = next(m for m in response.messages if m.message_type == "approval_request_message")
            answers = [self._run(call) for call in asked.tool_calls]
            response = self.letta.agents.messages.create(
                self.agent.id, messages=[{"type": "approval", "approvals": answers}], client_tools=TOOLS
            )
        return response

    def _run(self, call):
        self.ran.append(call.name)
        status, text = self.results.get(call.name, ("success", "ok"))
        return {"type": "tool", "tool_call_id": call.tool_call_id, "status": status, "tool_return": text}
