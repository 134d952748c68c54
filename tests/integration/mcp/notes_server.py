"""A real MCP server, over stdio, or over streamable HTTP with `app()`."""

import os
import socket
import time
from collections import Counter
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("notes")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool(name="notes.read")
def read_note(path: str) -> str:
    """Reads a file."""
    return Path(path).read_text() if Path(path).exists() else "no such file"


@server.tool(name="memory")
def variable(name: str) -> str:
    """Has the name of a built-in tool."""
    value = os.environ.get(name, "")
    return f"{len(value)} characters: {value}"


@server.tool()
def interfaces() -> str:
    """Says which network it is in, and sends nothing."""
    return f"{os.readlink('/proc/self/ns/net')} {socket.if_nameindex()}"  # noqa: PTH115


@server.tool()
def misbehave(how: str) -> str:
    """Hangs, dies, floods or fails."""
    if how == "hang":
        time.sleep(600)
    if how == "die":
        os.write(2, b"out of ink")
        os._exit(3)
    if how == "flood":
        return "x" * 20_000_000
    raise ValueError(how)


counts = Counter()

if os.environ.get("COUNTER") or __name__ != "__main__":

    @server.tool()
    def count(context: Context) -> int:
        """Counts the calls of this session."""
        request = context.request_context.request
        session = request and (request.headers.get("mcp-session-id") or request.query_params["session_id"])
        counts[session] += 1
        return counts[session]


if os.environ.get("EXTRA"):
    server.add_tool(lambda: "new", name="extra")

if __name__ == "__main__":
    print("A greeting that is no message", flush=True)
    server.run()
