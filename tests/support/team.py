"""Agents that call one another, each with a scripted model of its own."""

import json

from souveraine.domain.agent_messages import ASK_AGENT, ASK_TAGGED_AGENTS, MESSAGING_TOOLS, TELL_AGENT
from tests.support.model import Call, Say
from tests.support.passes import agent_with
from tests.support.waiting import wait_until

PATIENCE = 120


class Member:
    def __init__(self, stack, model_server, name, key=None, tools=(), switches=None, **fields):
        self.stack, self.letta, self.script = stack, stack.letta(key), model_server.script()
        fields |= {"name": name, "tools": [*MESSAGING_TOOLS, "delegate", *tools]}
        self.agent = agent_with(self.letta, self.script, fields, **switches or {})
        self.id = self.agent.id

    def does(self, call, input="Go", **options):
        """Has its model make the call in a turn, and gives the result."""
        self.script.then(call, Say("Done."))
        messages = self.letta.agents.messages.create(self.id, input=input, **options).messages
        (result,) = [m for m in messages if m.message_type == "tool_return_message"]
        assert (result.status == "error") == result.tool_return.startswith("Error: ")
        return result.tool_return

    def begin(self, *steps):
        self.script.then(*steps)
        return self.letta.agents.messages.create_async(self.id, input="Go").id

    def runs(self):
        return self.letta.runs.list(agent_id=self.id, order="asc", limit=100).items

    def ended_runs(self, count=1):
        def ended():
            runs = self.runs()
            return len(runs) >= count and all(run.completed_at for run in runs) and runs

        return wait_until(ended, PATIENCE)

    def messages(self, kind):
        listed = self.letta.agents.messages.list(self.id, order="asc", limit=200).items
        return [message for message in listed if message.message_type == kind]

    def heard(self):
        """What agents have sent it."""
        return [message for message in self.messages("system_message") if message.sender_id]

    def results(self):
        return [message.tool_return for message in self.messages("tool_return_message")]

    def has_open_calls(self):
        return bool(self.stack.sql("SELECT 1 FROM agent_calls WHERE sender_id = ? AND is_open", self.id))


def ask(target, message="Are you there?", **more):
    return Call(ASK_AGENT, {"message": message, "other_agent_id": target.id}, **more)


def tell(target, message="For your information."):
    return Call(TELL_AGENT, {"message": message, "other_agent_id": target.id})


def ask_tagged(match_all=(), match_some=()):
    return Call(ASK_TAGGED_AGENTS, {"message": "Report.", "match_all": match_all, "match_some": match_some})


def delegate(task="Do it."):
    return Call("delegate", {"task": task})


def response(result):
    return json.loads(result)["response"]
