"""The tools of MCP servers, called in a turn or directly."""

import json
from typing import Any

from pydantic import RootModel

from souveraine.core import worker_rpc
from souveraine.core.backend import Backend
from souveraine.domain.text import parse_json
from souveraine.errors import Invalid, SouveraineError
from souveraine.store.agent import mcp_servers, tools
from souveraine.store.agent.tools import ToolRecord
from souveraine.v1.errands_pb2 import ToolRun
from souveraine.v1.mcp_pb2 import RunMcpTool
from souveraine_consciousness.common.mcp_client.outcomes import Result
from souveraine_consciousness.common.mcp_client.pool import SESSIONS, Target
from souveraine_consciousness.common.mcp_client.targets import agent_target, user_target
from souveraine_consciousness.common.web.url_mentions import urls_in
from souveraine_consciousness.tools.definition import Tool, ToolContext

_Arguments = RootModel[dict[str, Any]]
_NOTES_BYTES = 10_000


def mcp_tool(record: ToolRecord) -> Tool[_Arguments]:
    async def run(context: ToolContext, arguments: _Arguments) -> str:
        result, notes = await _call_as_agent(context, record, arguments.root)
        context.images.extend(result.images)
        text = "\n".join([result.text, *(f"[{note}]" for note in notes)])
        if result.failed:
            raise Invalid(text)
        return text

    scopes = [f"net:{host}"] if (host := record.definition.get("host")) else []
    return Tool(
        record.name,
        record.description,
        _Arguments,
        run,
        repeatable=False,
        ordered=not record.definition.get("read_only"),
        scopes=lambda _: scopes,
        urls=lambda arguments: urls_in(arguments.root),
    )


async def run_for_agent(context: ToolContext, record: ToolRecord, arguments: dict[str, Any]) -> ToolRun:
    return _tool_run(*await _call_as_agent(context, record, arguments))


async def run_for_user(backend: Backend, request: RunMcpTool) -> ToolRun:
    server = await backend.store.read(mcp_servers.get_server, request.server_id, request.user_id)
    offered = await backend.store.read(mcp_servers.server_tools, server.id, server.user_id)
    record = tools.find_tool(offered, request.tool_id)
    return _tool_run(
        *await _call(backend, user_target(backend, server), record, parse_json(request.arguments))
    )


async def _call_as_agent(
    context: ToolContext, record: ToolRecord, arguments: dict[str, Any]
) -> tuple[Result, list[str]]:
    backend, server_id = context.backend, str(mcp_servers.server_id_of(record))
    server = await backend.store.read_small(mcp_servers.get_server, server_id, context.agent.user_id)
    conversation_id = context.home_conversation_id
    async with agent_target(backend, server, context.agent, conversation_id, context.guard) as target:
        return await _call(backend, target, record, arguments)


async def _call(
    backend: Backend, target: Target, record: ToolRecord, arguments: dict[str, Any]
) -> tuple[Result, list[str]]:
    """The result, and a note if the server's state was lost before the call."""
    name, schema = record.definition["remote_name"], record.definition.get("output_schema")
    losses: list[str] = []
    try:
        result = await SESSIONS.ask(
            backend, target, lambda session: session.call(name, arguments, schema), losses.append
        )
    except SouveraineError as error:
        result = Result(str(error), failed=True)
    return result, [
        f"This call began a new session with the MCP server {target.server.name}. The last one ended because "
        f"{reason}, and whatever the server kept only in that session is gone."
        for reason in losses[-1:]
    ]


def _tool_run(result: Result, notes: list[str]) -> ToolRun:
    """As much of the result as one reply on the bus can carry."""
    text = f"Error: {result.text}" if result.failed else result.text
    ran = ToolRun(failed=result.failed, value=json.dumps(text, ensure_ascii=False))

    def fits(addition: str, what: str) -> bool:
        if ran.ByteSize() + len(addition.encode()) + _NOTES_BYTES <= worker_rpc.MAX_BYTES:
            return True
        notes.append(f"{what} was left out, since a direct run returns at most {worker_rpc.MAX_BYTES} bytes.")
        return False

    structured = json.dumps(result.structured, ensure_ascii=False)
    if result.structured is not None and fits(structured, "The structured content"):
        ran.structured_content = structured
    for number, image in enumerate(result.images, 1):
        if fits(image, f"Image {number}"):
            ran.images.add(image_url=image)
    ran.stderr = "\n".join(notes)
    return ran
