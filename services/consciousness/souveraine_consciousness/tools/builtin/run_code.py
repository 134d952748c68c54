"""The `run_code` tool. The model writes the code, so it gets no network, secret, memory or workspace."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from souveraine.errors import SouveraineError
from souveraine_consciousness.common.python.interpreter import run_program
from souveraine_consciousness.tools.definition import Tool, ToolContext

KEPT_BYTES = 50_000


class CodeArguments(BaseModel):
    code: str
    language: Annotated[Literal["python"], BeforeValidator(lambda name: str(name).lower())] = "python"


async def _run(context: ToolContext, arguments: CodeArguments) -> str:
    job = {"code": arguments.code, "printed_bytes": KEPT_BYTES}
    report = await run_program(context.backend.settings, "run_code", job)
    # In the shape of Letta's result.
    result: dict[str, Any] = {
        "results": [] if report.value is None else [report.value],
        "logs": {"stdout": [*filter(None, [report.stdout])], "stderr": [*filter(None, [report.stderr])]},
    }
    if report.error:
        raise SouveraineError(json.dumps(result | {"error": report.error}, ensure_ascii=False))
    return json.dumps(result, ensure_ascii=False)


TOOLS = [
    Tool(
        "run_code",
        "Run Python code, and get what it prints and the value of its last line. "
        "There is no network, and nothing is kept from one call to the next.",
        CodeArguments,
        _run,
        repeatable=True,
    )
]
