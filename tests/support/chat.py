"""Short ways to talk to an agent and read what came back."""

import json

from tests.support.waiting import wait_until


def say(letta, agent, text, **options):
    """Sends to the default conversation, and gives the reply's text."""
    return spoken(letta.agents.messages.create(agent.id, input=text, **options).messages)


def spoken(messages):
    return "".join(m.content for m in messages if m.message_type == "assistant_message")


def kinds(messages):
    return [message.message_type for message in messages]


def history(letta, agent, conversation_id="default", **options):
    return list(letta.agents.messages.list(agent.id, conversation_id=conversation_id, order="asc", **options))


def transcript(letta, agent, conversation_id="default"):
    """What was said, as (`user` or `assistant`, text)."""
    return [
        (message.message_type.removesuffix("_message"), message.content)
        for message in history(letta, agent, conversation_id)
        if message.message_type in ("user_message", "assistant_message")
    ]


def events(response):
    """The JSON of each event of a raw stream, as it arrives."""
    for line in response.iter_lines():
        if line.startswith("data: {"):
            yield json.loads(line.removeprefix("data: "))


def ended_run(letta, run_id, timeout=30):
    def ended():
        run = letta.runs.retrieve(run_id)
        return run.completed_at and run

    return wait_until(ended, timeout)
