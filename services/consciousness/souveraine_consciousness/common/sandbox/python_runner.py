"""Runs inside the sandbox, as text given to `python -c`: calls one function and prints a report."""

import ast
import json
import os
import sys
import tempfile
import traceback
import types
import typing
from typing import Any

_PRINTED_BYTES = 10_000


def call(job: dict[str, Any]) -> Any:
    # Letta's tools count on typing's names, and name in annotations types that they never import.
    module = sys.modules["tool"] = types.ModuleType("tool")
    vars(module).update({name: getattr(typing, name) for name in typing.__all__}, AgentState=Any)
    tree = ast.parse(job["source"], "tool.py")
    names = [node.name for node in tree.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))]
    exec(compile(tree, "tool.py", "exec"), vars(module))
    function = getattr(module, job["name"] if job["name"] in names or not names else names[-1])
    code, arguments = getattr(function, "__code__", None), job["arguments"]
    if code and "agent_state" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
        arguments["agent_state"] = types.SimpleNamespace(**job["agent"])
    value = function(**arguments)
    if isinstance(value, types.CoroutineType):
        import asyncio

        return asyncio.run(value)
    return value


def within(value: Any, limit: int) -> Any:
    try:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError):
        text = value = str(value)
    return value if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit} characters left out]"


def main() -> None:
    job = json.load(sys.stdin)
    report: dict[str, Any] = {}
    with os.fdopen(os.dup(1), "w") as channel, tempfile.TemporaryFile() as printed:
        os.dup2(printed.fileno(), 1)
        try:
            report["value"] = within(call(job), job["limit"])
        except BaseException as error:
            lines = [
                at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == "tool.py"
            ]
            where = f" (line {lines[-1]})" if lines else ""
            report["error"] = f"{type(error).__name__}: {str(error)[:_PRINTED_BYTES]}{where}"
        report["stdout"] = os.pread(printed.fileno(), _PRINTED_BYTES, 0).decode(errors="replace")
        json.dump(report, channel)
    # Threads that the tool left running do not hold its result back.
    os._exit(0)


if __name__ == "__main__":
    main()
