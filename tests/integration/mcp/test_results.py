import base64
import json

import pytest

from tests.integration.mcp.calls import LOST, Holder, call, register, results
from tests.support.chat import say
from tests.support.model_steps import Call, Say
from tests.support.providers import PROVIDERS

PNG = b"\x89PNG\r\n\x1a\n"
OBJECT = {"type": "object"}


def image(size=10, kind="image/png"):
    return {"type": "image", "mimeType": kind, "data": base64.b64encode(PNG + b"x" * size).decode()}


def test_faulty_tools_are_left_out_one_by_one_with_the_reason(letta, script, plain):
    faulty = {
        "needs a name": {"inputSchema": OBJECT},
        "same name": {"name": "count", "inputSchema": OBJECT},
        "not describe an object": {"name": "list", "inputSchema": {"type": "array"}},
        "not a JSON Schema": {"name": "typo", "inputSchema": {"properties": {"a": {"type": 7}}}},
        "leads nowhere": {"name": "lost", "inputSchema": {"properties": {"a": {"$ref": "#/$defs/gone"}}}},
    }
    odd = [{"name": "a b", "description": 5}, {"name": "a.b", "inputSchema": OBJECT, "outputSchema": 1}]
    server, tools = register(letta, plain | {"env": {"MORE_TOOLS": json.dumps([*faulty.values(), *odd])}})
    assert tools.keys() == {"count", "answer", "misbehave", "read", "weather", "a_b", "notes_a_b"}
    skipped = letta.mcp_servers.retrieve(server.id).skipped_tools
    assert skipped == server.skipped_tools == letta.mcp_servers.refresh(server.id)["skipped_tools"]
    for (reason, tool), shown in zip(faulty.items(), skipped, strict=True):
        assert shown["name"] == tool.get("name", "") and reason in shown["reason"]
    assert Holder(letta, script, tools)("count") == "1"


def test_a_faulty_result_costs_only_its_call(letta, script, plain):
    agent = Holder(letta, script, register(letta, plain)[1])
    faults = {
        "more than 8 MB": call("misbehave", how="flood"),
        "not a valid JSON-RPC message": call("misbehave", how="nonsense"),
        "does not follow the protocol": call("answer", content=[{"type": "text"}]),
        "'warm' is not of type 'number'": call("weather", structuredContent={"degrees": "warm"}),
        "no structured content": call("weather", content=[]),
    }
    first, *failed, last = results(letta, agent.agent, script, call("count"), *faults.values(), call("count"))
    assert (first, last) == (("success", "1"), ("success", "2"))
    for reason, (status, text) in zip(faults, failed, strict=True):
        assert status == "error" and reason in text
    (_, died), (_, after) = results(letta, agent.agent, script, call("misbehave", how="die"), call("count"))
    assert "out of ink" in died and "may or may not have run" in died
    assert after.startswith("1\n") and LOST in after and "status 1" in after


def test_structured_content_and_images_reach_a_direct_caller(letta, plain):
    server, tools = register(letta, plain)
    answer = {"content": [{"type": "text", "text": "Mild."}, image()], "structuredContent": {"degrees": 18}}
    ran = letta.mcp_servers.tools.run(tools["weather"].id, mcp_server_id=server.id, args=answer)
    assert ran.func_return == 'Mild.\n[image 1]\n{"degrees": 18}'
    assert ran.structured_content == {"degrees": 18}
    assert [part["source"]["data"] for part in ran.images] == [image()["data"]]


def test_an_image_larger_than_the_bus_carries_reaches_the_model_and_the_stream(stack, letta, script, plain):
    agent = Holder(letta, script, register(letta, plain)[1]).agent
    (workspace := stack.data_dir / "workspaces" / agent.id).mkdir(parents=True)
    large = image(2_000_000)
    (workspace / "large").write_text(json.dumps({"content": [large]}))
    script.then(call("answer", file="large"), Say("A cat."))
    with letta.agents.messages.create(agent.id, input="Go", streaming=True) as stream:
        [result] = [message for message in stream if message.message_type == "tool_return_message"]
    text, picture = result.tool_returns[0].tool_return
    assert (result.tool_return, text.text, picture.source.data) == ("[image 1]", "[image 1]", large["data"])
    assert len(script.requests[-1].images) == 1
    ran = letta.agents.tools.run("answer", agent_id=agent.id, args={"file": "large"})
    assert ran.status == "success" and "Image 1 was left out" in ran.stderr[0]


@pytest.mark.parametrize("kind", ["anthropic", "gpt-6-responses", "gpt-4o", "deepseek"])
def test_an_image_reaches_each_format_or_is_named_to_a_model_without_vision(stack, letta, plain, kind):
    with PROVIDERS[kind]() as mock:
        body = {"name": kind, "base_url": mock.url, "api_key": mock.api_key, "format": mock.format}
        stack.operator().post("/v1/providers", json=body).raise_for_status()
        mock.script.handle = f"{kind}/{mock.model}"
        agent = Holder(letta, mock.script, register(letta, plain)[1])
        mock.script.then(Call("answer", {"content": [image(kind="image/jpeg")]}), Say("Done."))
        assert say(letta, agent.agent, "Look") == "Done."
        request = mock.script.requests[-1]
        assert len(request.images) == mock.sees_images
        assert ("an image that you cannot see" in str(request.messages)) != mock.sees_images
        stack.operator().delete(f"/v1/providers/{kind}")
