"""One call of a custom tool."""

import asyncio
import json
from typing import Any

from pydantic import RootModel

from souveraine.domain.inline_secrets import masked
from souveraine.domain.tool_source import pip_requirements
from souveraine.errors import SouveraineError
from souveraine.runtime.secrets import unseal
from souveraine.store.agent.tools import DEFAULT_RETURN_LIMIT, MAX_RETURN_LIMIT, ToolRecord
from souveraine_consciousness.common.python.inside.provided_names import API_URL
from souveraine_consciousness.common.python.interpreter import Report, run_program
from souveraine_consciousness.common.sandbox import Sandbox
from souveraine_consciousness.common.web.url_mentions import urls_in
from souveraine_consciousness.tools.custom.source import ToolSource
from souveraine_consciousness.tools.definition import Tool, ToolContext

_Arguments = RootModel[dict[str, Any]]

_SHORTEST_MASKED = 4
_PROXY_VARIABLES = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), API_URL)


def custom_tool(record: ToolRecord) -> Tool[_Arguments]:
    async def run(context: ToolContext, arguments: _Arguments) -> str:
        report, refusals = await _call(context, record, arguments.root)
        warnings = "".join(f"\nWarning: {refusal}" for refusal in refusals)
        if report.error:
            raise SouveraineError(report.error + warnings)
        value = report.value
        return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)) + warnings

    return Tool(
        record.name,
        record.description,
        _Arguments,
        run,
        repeatable=False,
        ordered=not record.definition.get("enable_parallel_execution"),
        urls=lambda arguments: urls_in(arguments.root),
    )


async def call(context: ToolContext, record: ToolRecord, arguments: dict[str, Any]) -> Report:
    """For a direct run, which shows what the tool printed. The refused connections follow its errors."""
    report, refusals = await _call(context, record, arguments)
    report.stderr += "".join(f"Warning: {refusal}\n" for refusal in refusals)
    return report


async def _call(
    context: ToolContext, record: ToolRecord, arguments: dict[str, Any]
) -> tuple[Report, list[str]]:
    # Most workers never run a custom tool.
    from souveraine_consciousness.common.python.packages import package_folders
    from souveraine_consciousness.tools.custom import agent_api, blocks
    from souveraine_consciousness.tools.custom.port import open_port

    settings, agent, definition = context.backend.settings, context.agent, record.definition
    source = await asyncio.to_thread(ToolSource.of, record)
    packages = await package_folders(settings, pip_requirements(definition))
    names = {*source.unbound, *source.injected}
    held = await blocks.readable_blocks(context) if "agent_state" in names else {}
    secrets = {key: unseal(settings, sealed, "tools") for key, sealed in agent.config.sealed_secrets.items()}
    job = {
        "source": source.text,
        "function": source.function.name,
        "names": [*names, *(source.annotated - {"Letta", "client"})],
        "injected": source.injected,
        "arguments": arguments,
        "args_json_schema": definition.get("args_json_schema"),
        "agent_state": await agent_api.agent_json(context, held) if "agent_state" in names else None,
        "secrets": list(secrets),
        "limit": min(definition.get("return_char_limit") or DEFAULT_RETURN_LIMIT, MAX_RETURN_LIMIT),
    }
    # The key is only there because the SDK wants one. What grants access is the sandbox's own port.
    environment = {"LETTA_BASE_URL": API_URL, "LETTA_API_KEY": "sandbox", **secrets, **_PROXY_VARIABLES}
    environment |= {"LETTA_AGENT_ID": agent.id, "LETTA_TOOL_ID": record.id}
    if project_id := agent.config.client_data.get("project_id"):
        environment["LETTA_PROJECT_ID"] = str(project_id)
    async with open_port(context) as port:
        box = Sandbox(environment=environment, descriptors=[port.channel])
        report = await run_program(settings, "call_tool", job | {"channel": port.channel}, box, packages)
    if report.error.startswith("ModuleNotFoundError"):
        report.error += ". Name its package in the tool's pip_requirements."
    try:
        await blocks.save_changes(context, held, report.blocks)
    except SouveraineError as error:
        report.error = f"the tool ran, but {error}"
    for name in ("error", "stdout", "stderr"):
        setattr(report, name, _masked(getattr(report, name), secrets))
    return report, [_masked(refusal, secrets) for refusal in port.refusals]


def _masked(text: str, secrets: dict[str, str]) -> str:
    return masked(text, (each for each in secrets.values() if len(each) >= _SHORTEST_MASKED), "[secret]")
