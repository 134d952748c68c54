"""The handlers of the gateway's calls to a turn worker, which use tools outside any run."""

import json

from google.protobuf.message import Message as Payload
from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.policy.kill_switches import check_switches
from souveraine.core.worker_rpc import Handler
from souveraine.domain.ids import new_id
from souveraine.domain.text import clean, clip, parse_json
from souveraine.errors import Conflict, SouveraineError
from souveraine.store.account import usage
from souveraine.store.agent import agents, tools
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.tools import ToolRecord
from souveraine.store.conversation.conversations import default_conversation_id
from souveraine.v1.errands_pb2 import PrepareTool, RunTool, ToolRun, TrySandbox
from souveraine.v1.mcp_pb2 import (
    ConnectMcpServer,
    FinishMcpSignIn,
    RefreshMcpTools,
    RunMcpTool,
    SignOutOfMcpServer,
)
from souveraine_consciousness.common import sandbox
from souveraine_consciousness.common.guard import Guard
from souveraine_consciousness.tools import custom, mcp, mcp_setup
from souveraine_consciousness.tools.definition import ToolContext
from souveraine_consciousness.tools.registry import tool_for

_RESULT_TOKENS = 40_000


async def run_tool(backend: Backend, request: RunTool) -> ToolRun:
    """Runs one of an agent's tools. As in a turn, an error in the tool becomes its result."""
    agent, record = await backend.store.write(_admit, request)
    guard = Guard(backend, agent.id)
    context = ToolContext(backend, agent, default_conversation_id(agent.id), new_id("call"), guard)
    try:
        return await _run(context, record, request.arguments)
    except SouveraineError as error:
        return ToolRun(failed=True, value=_as_json(f"Error: {error}"))
    finally:
        await check_switches(backend, agent.id)


def _admit(connection: Connection, request: RunTool) -> tuple[Agent, ToolRecord]:
    if reason := agents.lock_for_new_work(connection, request.agent_id):
        raise Conflict(reason)
    record = tools.find_tool(tools.attached_tools(connection, request.agent_id), request.name)
    usage.add(connection, request.agent_id, usage.TURN, usage.Counts(tool_calls=1))
    return agents.get_agent(connection, request.agent_id), record


async def _run(context: ToolContext, record: ToolRecord, written: str) -> ToolRun:
    tool = tool_for(record)
    arguments = tool.validate(parse_json(written))
    await context.guard.authorize(tool.actions(arguments))
    if record.kind == "mcp":
        return await mcp.run_for_agent(context, record, arguments.root)
    if record.kind != "custom":
        return ToolRun(value=_as_json(await tool.run(context, arguments)))
    result = await custom.call(context, record, arguments.root)
    value = (
        _as_json(f"Error: {result.error}") if result.error else json.dumps(result.value, ensure_ascii=False)
    )
    return ToolRun(failed=bool(result.error), value=value, stdout=result.stdout, stderr=result.stderr)


def _as_json(text: str) -> str:
    return json.dumps(clip(clean(text), _RESULT_TOKENS), ensure_ascii=False)


async def try_sandbox(backend: Backend, request: TrySandbox) -> TrySandbox:
    await sandbox.run(backend.settings, sandbox.Sandbox(), ["true"])
    return request


HANDLERS: dict[type[Payload], Handler] = {
    RunTool: run_tool,
    PrepareTool: custom.prepare_tool,
    TrySandbox: try_sandbox,
    RefreshMcpTools: mcp_setup.refresh_tools,
    ConnectMcpServer: mcp_setup.connect,
    FinishMcpSignIn: mcp_setup.finish_sign_in,
    SignOutOfMcpServer: mcp_setup.sign_out,
    RunMcpTool: mcp.run_for_user,
}
