"""Commands for an agent's memory as files with a history."""

from souveraine.domain.text import one_line
from souveraine.v1.memfs_pb2 import Change
from souveraine_gateway.api.app_server.client import AGENT, Client, Handler, Reply
from souveraine_gateway.schemas import app_server as wire
from souveraine_gateway.schemas.agents import AgentUpdate, MemoryFields
from souveraine_gateway.schemas.common import date
from souveraine_gateway.schemas.memory_files import FileUpdate
from souveraine_gateway.usecases import agents, memory_files

_FILES_PER_ANSWER = 50
_FILE = AGENT + "/memory/files/{path}"


async def enable_memfs(client: Client, command: wire.AgentCommand, reply: Reply) -> None:
    agent = await client.context.agent(command.agent_id)
    await agents.update_agent(client.context, agent, AgentUpdate(memory=MemoryFields(git_enabled=True)))
    await reply({})


async def list_memory(client: Client, command: wire.MemoryList, reply: Reply) -> None:
    """Answers in parts, of which the last is `done`."""
    agent = await client.context.agent(command.agent_id)
    listing = await memory_files.list_files(client.context, agent)
    sizes = {one.path: one.size for one in listing.entries if not one.is_folder and one.path.endswith(".md")}
    paths = list(sizes)
    for start in range(0, max(len(paths), 1), _FILES_PER_ANSWER):
        entries = [
            {
                "relative_path": file.path,
                "is_system": file.path.startswith("system/"),
                "description": file.frontmatter.description or None,
                "content": file.body,
                "size": sizes[file.path],
                "kind": "markdown",
            }
            for file in await memory_files.read_files(
                client.context, agent, paths[start : start + _FILES_PER_ANSWER]
            )
            if file.path in sizes
        ]
        done = start + _FILES_PER_ANSWER >= len(paths)
        await reply({"entries": entries, "done": done, "total": len(paths), "memfs_enabled": True})


async def read_file(client: Client, command: wire.FileCommand, reply: Reply) -> None:
    await reply({"content": await _text(client, command.agent_id, command.path, ""), "encoding": "utf8"})


async def read_old_file(client: Client, command: wire.FileAtCommit, reply: Reply) -> None:
    await reply({"content": await _text(client, command.agent_id, command.file_path, command.ref)})


async def write_file(client: Client, command: wire.FileWrite, reply: Reply) -> None:
    await _change(client, command, FileUpdate(content=command.content).change(command.path), "Edit", reply)


async def delete_file(client: Client, command: wire.FileCommand, reply: Reply) -> None:
    await _change(client, command, Change(path=command.path, delete=True), "Delete", reply)


async def list_history(client: Client, command: wire.FileHistory, reply: Reply) -> None:
    agent = await client.context.agent(command.agent_id)
    commits = [
        {
            "sha": one.id,
            "message": one.summary,
            "timestamp": date(one.committed_at),
            "author_name": one.author,
        }
        for one in await memory_files.list_commits(
            client.context, agent, command.file_path, "", command.limit
        )
    ]
    await reply({"commits": commits})


async def _text(client: Client, agent_id: str, path: str, revision: str) -> str:
    version = await memory_files.read_file(
        client.context, await client.context.agent(agent_id), path, revision
    )
    return version.content.decode(errors="replace")


async def _change(client: Client, command: wire.FileCommand, change: Change, verb: str, reply: Reply) -> None:
    agent = await client.context.agent(command.agent_id)
    summary = one_line(command.commit_message or f"{verb} {command.path}")
    commit = await memory_files.change_file(client.context, agent, change, summary)
    await reply({"committed": True, "commit_sha": commit})


HANDLERS = {
    "enable_memfs": Handler(wire.AgentCommand, enable_memfs, f"PATCH {AGENT}"),
    "list_memory": Handler(wire.MemoryList, list_memory, f"GET {_FILE}"),
    "read_memory_file": Handler(wire.FileCommand, read_file, f"GET {_FILE}"),
    "memory_file_at_ref": Handler(wire.FileAtCommit, read_old_file, f"GET {_FILE}"),
    "write_memory_file": Handler(wire.FileWrite, write_file, f"PUT {_FILE}"),
    "delete_memory_file": Handler(wire.FileCommand, delete_file, f"DELETE {_FILE}"),
    "memory_history": Handler(wire.FileHistory, list_history, f"GET {AGENT}/memory/history"),
}
