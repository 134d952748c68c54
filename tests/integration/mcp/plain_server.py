"""An MCP server over stdio without the SDK, so that it starts at once and can break the protocol."""

import json
import os
import sys
import time
from pathlib import Path

OBJECT = {"type": "object"}
TEMPERATURE = {"type": "object", "properties": {"degrees": {"type": "number"}}, "required": ["degrees"]}
TOOLS = [
    *({"name": name, "inputSchema": OBJECT} for name in ("count", "answer", "misbehave", "read")),
    {"name": "weather", "inputSchema": OBJECT, "outputSchema": TEMPERATURE},
    *json.loads(os.environ.get("MORE_TOOLS", "[]")),
]
calls = 0


def text(value):
    return {"content": [{"type": "text", "text": str(value)}]}


def misbehave(how):
    Path(how).touch()
    if how == "hang":
        time.sleep(600)
    if how == "die":
        sys.exit("out of ink")
    return {"flood": text("x" * 9_000_000), "nonsense": "no object", "ignore": None}[how]


def call(name, arguments):
    global calls
    if name == "count":
        return text(calls := calls + 1)
    if name == "misbehave":
        return misbehave(**arguments)
    if name == "read":
        try:
            return text(Path(arguments["path"]).read_text())
        except OSError as error:
            return text(error)
    return json.loads(Path(arguments["file"]).read_text()) if "file" in arguments else arguments


for line in sys.stdin:
    match request := json.loads(line):
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            result = {
                "protocolVersion": version,
                "capabilities": {},
                "serverInfo": {"name": "", "version": ""},
            }
        case {"method": "tools/list"}:
            result = {"tools": TOOLS}
        case {"method": "tools/call", "params": {"name": name, "arguments": arguments}}:
            result = call(name, arguments)
        case _:
            result = None
    if result is not None:
        print(json.dumps({"result": result, "jsonrpc": "2.0", "id": request["id"]}), flush=True)
