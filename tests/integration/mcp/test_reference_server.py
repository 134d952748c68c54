"""Against the protocol's own reference server, which is built on its TypeScript SDK."""

import json
import shutil
from pathlib import Path

from tests.integration.mcp.calls import Holder, register
from tests.support.typescript import install, needs_npm

PACKAGE = "@modelcontextprotocol/server-everything"


@needs_npm
def test_state_structured_content_images_and_resources(letta, script, npm_folder):
    install(f"{PACKAGE}@2026.8.31", npm_folder)
    program = npm_folder / "node_modules" / PACKAGE / "dist/index.js"
    config = {"command": str(Path(shutil.which("node")).resolve()), "args": [str(program), "stdio"]}
    server, tools = register(letta, config, "everything")
    assert not getattr(server, "skipped_tools", None)
    agent = Holder(letta, script, tools)
    assert [agent("toggle-simulated-logging").split()[0] for _ in "12"] == ["Started", "Stopped"]
    assert "humidity" in json.loads(agent("get-structured-content", location="Chicago"))
    assert "[image 1]" in agent("get-tiny-image") and len(script.requests[-1].images) == 1
    assert "demo://resource/dynamic/" in agent("get-resource-links", count=2)
    assert "This is a base64 blob" in agent("get-resource-reference", resourceType="Blob", resourceId=1)
    letta.mcp_servers.delete(server.id)
