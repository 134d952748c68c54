"""Agent files written as Letta writes them, and what tests compare."""

import io
import json
import tarfile

TIME = "2025-03-01 10:00:00 AM UTC+0000"


def packed(**fields):
    return json.dumps(fields | {"time": TIME}, indent=2)


def said(role, text=None, **fields):
    return {"role": role, "content": text and [{"type": "text", "text": text}], **fields}


def call(call_id, name, **arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def agent_entry(name, messages=(), **fields):
    numbered = [
        {"id": f"message-{number}", "created_at": "2025-03-01T10:00:00+00:00", **message}
        for number, message in enumerate([said("system", "The compiled prompt."), *messages])
    ]
    llm = {"model": "far-away", "handle": "cloud/far-away", "context_window": 200_000}
    return {
        "name": name,
        "system": "Be brief.",
        "llm_config": llm,
        "messages": numbered,
        "tags": None,
        **fields,
    }


def agent_file(*agents, **parts):
    return json.dumps({"agents": agents, "metadata": {"revision_id": "0"}, **parts}).encode()


def imported(letta, content, **options):
    return letta.agents.import_file(file=("agent.af", content), **options)


def blocks(letta, agent_id):
    listed = letta.agents.blocks.list(agent_id)
    return {b.label: b.model_dump(exclude={"id"}) for b in listed if b.label != "memory_filesystem"}


def story(messages):
    """A history without its ids."""
    ids = {"id", "otid", "step_id", "run_id"}
    return [message.model_dump(exclude=ids, exclude_none=True) for message in messages]


def history(letta, agent_id):
    return story(letta.agents.messages.list(agent_id, order="asc"))


def tool_schemas(letta, agent_id):
    return {tool.name: tool.json_schema for tool in letta.agents.tools.list(agent_id)}


def run(stack, *arguments):
    done = stack.cli("agents", *arguments)
    assert done.returncode == 0, done.stderr
    return done


def repacked(tar, changes):
    """A change is a member's new content, or None to leave it out."""
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        contents = {member.name: archive.extractfile(member).read() for member in archive} | changes
    with tarfile.open(fileobj=(result := io.BytesIO()), mode="w") as archive:
        for name, content in contents.items():
            if content is not None:
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return result.getvalue()
