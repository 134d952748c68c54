"""Calls a custom tool's function."""

import ast
import copy
import inspect
import os
import socket
import sys
import types
from typing import Any

from souveraine_consciousness.common.python.inside import agent_state
from souveraine_consciousness.common.python.inside.arguments import SchemaTypes, converted, field_defaults
from souveraine_consciousness.common.python.inside.provided_names import API_PORT, provided
from souveraine_consciousness.common.python.inside.reports import described, within

_FILE = "tool.py"


def main(job: dict[str, Any]) -> dict[str, Any]:
    _hand_over_port(job["channel"])
    agent_state.stand_in_for_letta()
    shown, secrets = job["agent_state"], {name: os.environ[name] for name in job["secrets"]}
    state = agent_state.agent_state_from(copy.deepcopy(shown), secrets) if shown else None
    try:
        value = within(_call(job, state), job["limit"])
        blocks = agent_state.changed_blocks(state, shown) if state else {}
        return {"value": value, "blocks": within(blocks, sys.maxsize)}
    except BaseException as error:
        return {"error": described(error, _FILE)}


def _hand_over_port(channel: int) -> None:
    """Listens in the sandbox's network, and gives the socket to the worker, which answers on it."""
    with socket.socket(fileno=channel) as worker, socket.create_server(("127.0.0.1", API_PORT)) as listener:
        socket.send_fds(worker, [b"."], [listener.fileno()])


def _call(job: dict[str, Any], state: agent_state.AgentState | None) -> Any:
    module = sys.modules["tool"] = types.ModuleType("tool")
    schema_types = SchemaTypes(job["args_json_schema"]) if job["args_json_schema"] else None
    own = {"agent_state": state, "agent_id": os.environ["LETTA_AGENT_ID"]}
    vars(module).update(provided(job["names"]) | own | (schema_types.named if schema_types else {}))
    exec(compile(ast.parse(job["source"], _FILE), _FILE, "exec"), vars(module))
    function = getattr(module, job["function"])
    parameters, arguments = inspect.signature(function).parameters, job["arguments"]
    if "request_heartbeat" not in parameters:  # Older servers added it to every schema.
        arguments.pop("request_heartbeat", None)
    if inspect.isfunction(plain := inspect.unwrap(function)):
        arguments = converted(plain, arguments, schema_types)
    arguments |= {name: vars(module)[name] for name in job["injected"]}
    if "agent_id" in parameters and not arguments.get("agent_id"):
        arguments["agent_id"] = own["agent_id"]
    value = function(**arguments, **field_defaults(function, arguments))
    if isinstance(value, types.CoroutineType):
        import asyncio

        return asyncio.run(value)
    return list(value) if isinstance(value, types.GeneratorType) else value
