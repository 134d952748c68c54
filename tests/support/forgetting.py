"""Telling an agent things, making it forget them, and looking for what is left."""

import time
import uuid

from souveraine.domain.facts import lines
from tests.support.model import Say
from tests.support.passes import memory_files, say


def new_word():
    """A word that nothing else in a stack holds, and that a scripted model streams in one piece."""
    return "Zq" + uuid.uuid4().hex[:12].translate(str.maketrans("0123456789", "ghijklmnop"))


def forget(http, agent, **body):
    response = http.post(f"/v1/agents/{agent.id}/forget", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def tell(letta, agent, script, text, reply="Noted.", reasoning=""):
    """One exchange. Returns the id of the user's message."""
    script.then(Say(reply, reasoning=reasoning))
    say(letta, agent, text)
    newest = letta.agents.messages.list(agent.id, limit=10, order="desc")
    return next(message.id for message in newest if message.message_type == "user_message")


def next_prompt(letta, agent, script):
    """All that the model is sent in one more turn, in lower case."""
    tell(letta, agent, script, "Go on.")
    return str(script.requests[-1]).lower()


def files_text(stack, agent, prefix=""):
    return "\n".join(memory_files(stack, agent, prefix).values())


def put_fact(stack, agent, text, *sources, earlier=(), path="system/human.md"):
    """Writes a fact and its record as a pass would, and returns its id."""
    fact_id = lines.id_of(text)
    record = lines.Record(time.time(), "normal", sources, tuple(earlier))
    added = {
        path: lines.dated_line("2030-03-06", text),
        lines.record_path(fact_id): lines.record_line(fact_id, record),
    }
    with stack.operator() as operator:
        for name, line in added.items():
            held = files_text(stack, agent, name).rstrip("\n")
            body = {"body": f"{held}\n{line}".lstrip("\n"), "description": "Facts"}
            operator.put(f"/v1/agents/{agent.id}/memory/files/{name}", json=body).raise_for_status()
    return fact_id
