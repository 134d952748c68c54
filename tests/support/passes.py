"""Looking at what the background passes have done."""

import json

import pygit2

from souveraine.v1.events_pb2 import Notice
from tests.support.waiting import wait_until


def settle(stack, agent, name, timeout=90):
    """Until the pass has no task left."""
    query = "SELECT 1 FROM tasks WHERE agent_id = ? AND pass_name = ?"
    wait_until(lambda: not stack.sql(query, agent.id, name), timeout)


def failures(stack, agent, name):
    rows = stack.sql("SELECT failures FROM passes WHERE agent_id = ? AND name = ?", agent.id, name)
    return rows[0][0] if rows else 0


def drafted(stack, agent):
    """What N+25 and N+100 have decided for the agent and not yet finished, as text."""
    reflections = stack.sql("SELECT details FROM tasks WHERE agent_id = ?", agent.id)
    joined = "compaction_drafts JOIN conversations ON id = conversation_id"
    return json.dumps(reflections + stack.sql(f"SELECT draft FROM {joined} WHERE agent_id = ?", agent.id))


def notices(stack, agent, kind):
    rows = stack.sql("SELECT body FROM notices WHERE agent_id = ? ORDER BY number", agent.id)
    return [getattr(n, kind) for (body,) in rows if (n := Notice.FromString(body)).HasField(kind)]


def memory_files(stack, agent, prefix):
    """The bodies, by path, of the files whose path starts so."""
    repository = pygit2.Repository(stack.data_dir / "agents" / agent.id / "memory.git")
    index = pygit2.Index()
    index.read_tree(repository.revparse_single("main").tree)
    found = (entry for entry in index if entry.path.startswith(prefix))
    return {entry.path: repository[entry.id].data.decode().split("---\n", 2)[-1] for entry in found}


def say(letta, agent, text, **options):
    response = letta.agents.messages.create(agent.id, input=text, **options)
    assert response.stop_reason.stop_reason == "end_turn"


def agent_with(letta, script, fields=None, **switches):
    """An agent with no pass but those that the switches turn on."""
    off = dict.fromkeys(["n1_enabled", "reflection_enabled", "archivist_enabled", "recall_enabled"], False)
    return letta.agents.create(
        model=script.handle, extra_body={"_souveraine": off | switches}, **fields or {}
    )
