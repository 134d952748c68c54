"""The official MCP client uses an agent's memory."""

import asyncio
import json
import subprocess
import sys
import uuid

import pytest
from mcp.shared.exceptions import MCPError

from tests.support import facts, soul
from tests.support.memory_server import over_http, over_stdio
from tests.support.model_steps import Fail, Gate, Json, Say
from tests.support.passes import agent_with
from tests.support.soul import ANYTHING, rule
from tests.support.stack import SOUVERAINE, clean_environment

OSLO, ROME = "The user lives in Oslo.", "The user lives in Rome."


@pytest.fixture
def agent(letta, script):
    return agent_with(letta, script, {"name": f"Ada {uuid.uuid4()}", "tools": ["memory"]})


def judged(known=(), **operation):
    """Names facts by their words."""

    def answer(request):
        def numbers(words):
            return [facts.number_of(each, facts.numbered_facts(request)) for each in words]

        operations = [operation | {"numbers": numbers(operation.get("numbers", ()))}] if operation else []
        return Json({"known": numbers(known), "operations": operations})

    return answer


def current(http, agent):
    return [fact["text"] for fact in facts.listed(http, agent, "active") if fact["client"]]


def authors(http, agent, path):
    history = http.get(f"/v1/agents/{agent.id}/memory/history", params={"path": path}).json()
    return [commit["author"] for commit in history]


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
@pytest.mark.parametrize("connect", [over_http, over_stdio])
async def test_every_tool_and_resource(stack, http, agent, script, connect, mode):
    name = "Zoë's editor"
    script.on_schema(
        "memory_server", judged(), judged(known=["Oslo"]), judged(op="replace", numbers=["Oslo"], text=ROME)
    )
    async with connect(stack, agent, name=name, mode=mode) as memory:
        tools = (await memory.client.list_tools()).tools
        assert [tool.name for tool in tools] == ["recall", "remember", "forget", "remind", "ask"]

        assert await memory.call("remember", text=OSLO) == f"Saved to system/human.md: {OSLO}"
        for again in (OSLO, "Oslo is home to the user."):
            assert await memory.call("remember", text=again) == f"Already known: {OSLO}"
        assert "Corrected" in await memory.call("remember", text="The user moved to Rome.")
        assert current(http, agent) == [ROME]
        [retired] = facts.listed(http, agent, "retired")
        assert (retired["text"], retired["client"], retired["message_ids"]) == (OSLO, name, [])
        assert ROME in await memory.call("recall", query="where the user lives")

        [human] = [each for each in (await memory.client.list_resources()).resources if each.name == "human"]
        assert ROME in (await memory.client.read_resource(human.uri)).contents[0].text
        with pytest.raises(MCPError, match="no such block"):
            await memory.client.read_resource("memory://blocks/../journal")

        assert "Forgotten" in await memory.call("forget", text="lives in Rome")
        assert "Rome" not in await memory.call("recall", query="where the user lives, Rome")
        assert "Nothing was forgotten" in await memory.refusal("forget", text="lives in Rome")
        assert authors(http, agent, "system/human.md")[:3] == [name] * 3

        assert "2099" in await memory.call("remind", text="Water the fern", at="2099-05-01 09:00")
        assert "Water the fern" in http.get(f"/v1/agents/{agent.id}/schedule").text
        assert authors(http, agent, "schedules")[0] == name

        script.then(Say("In the reeds."))
        assert await memory.call("ask", message="Where do herons nest?") == "In the reeds."
        await memory.call("ask", message="And storks?")
        assert "In the reeds." in script.requests[-1].text


@pytest.mark.parametrize("action", ["deny", "require"])
async def test_the_constitution_binds_every_write_and_audits_it(stack, http, agent, script, action):
    async with over_http(stack, agent, key=stack.secret) as memory:
        await memory.call("remember", text=OSLO)
        soul.put(
            stack,
            agent,
            ANYTHING,
            rule(action, "write:memory/system/*"),
            rule(action, "write:memory/schedules/*"),
        )
        for tool, arguments in (
            ("remember", {"text": ROME}),
            ("forget", {"text": OSLO}),
            ("remind", {"text": "Tea", "in_seconds": 3600}),
        ):
            assert "is not allowed" in await memory.refusal(tool, **arguments)
        assert current(http, agent) == [OSLO] and len(script.schema_requests("memory_server")) == 1
        entries = http.get(f"/v1/agents/{agent.id}/audit").json()
        assert sum("client test client" in json.dumps(entry) for entry in entries) >= 4
        assert [allowed for _, allowed in soul.audited(http, agent)].count(False) == 3

        soul.put(stack, agent, ANYTHING, rule(action, "read:memory/system/human.md"))
        assert "Oslo" not in await memory.call("recall", query="Oslo")
        assert "human" not in [each.name for each in (await memory.client.list_resources()).resources]


async def test_the_data_folder_gives_no_operators_rights(stack, letta, http, script):
    blocks = [{"label": "human", "value": OSLO, "read_only": True}]
    agent = agent_with(letta, script, {"name": f"Ada {uuid.uuid4()}", "memory_blocks": blocks})
    async with over_stdio(stack, agent, name="Operator") as memory:
        assert "read-only" in await memory.refusal("remember", text=ROME)
        assert "only a person can clean" in await memory.call("forget", text=OSLO)
    assert letta.agents.blocks.retrieve("human", agent_id=agent.id).value.strip() == OSLO


@pytest.mark.parametrize(
    ("name", "author"),
    [("Operator.", "Operator (client)"), ("a <b@c>\nOperation: x", "a b@c Operation: x"), ("<>", "Client")],
)
async def test_a_clients_name_stays_text_and_is_no_actors(stack, http, agent, name, author):
    async with over_http(stack, agent, name=name, mode="legacy") as memory:
        await memory.call("remember", text=OSLO)
    assert authors(http, agent, "system/human.md")[0] == author
    assert current(http, agent) == [OSLO]


async def test_bad_input_and_a_failing_model_save_nothing(stack, http, agent, script):
    wrong = Json({"known": [], "operations": [{"op": "replace", "numbers": [99], "text": ROME}]})
    script.on_schema("memory_server", Fail(400), wrong)
    async with over_http(stack, agent) as memory:
        for tool, arguments, cause in (
            ("remember", {"text": OSLO}, "Nothing was saved"),
            ("remember", {"text": OSLO}, "no fact 99"),
            ("remember", {"text": " "}, "text: "),
            ("remember", {"text": "x" * 2001}, "2000"),
            ("recall", {"query": "x", "limit": 3}, "limit: "),
            ("remind", {"text": "Tea"}, "either `at` or `in_seconds`"),
            ("remind", {"text": "Tea", "at": "2001-01-01 10:00"}, "past"),
        ):
            assert cause in await memory.refusal(tool, **arguments)
    assert current(http, agent) == []
    url, kind = f"/v1/agents/{agent.id}/mcp", {"Content-Type": "application/json"}
    assert http.post(url, content="{", headers=kind).json()["error"]["code"] == -32700
    assert http.get(url).status_code == 405


async def test_ask_says_why_there_is_no_answer(stack, agent, script):
    async with over_http(stack, agent) as memory:
        script.then(Fail(400, {"error": {"message": "no such luck"}}))
        assert "no such luck" in await memory.refusal("ask", message="One")

        script.then(Say("Slowly.", hold=(gate := Gate())))
        first = asyncio.create_task(memory.call("ask", message="Two"))
        await asyncio.to_thread(gate.wait_reached)
        assert "currently being processed" in await memory.refusal("ask", message="Three")
        gate.open()
        assert await first == "Slowly."

        soul.put(stack, agent, ANYTHING, rule("require", "tool:memory"))
        script.then(soul.memory("status"), Say("I may not."))
        refusal = await memory.refusal("ask", message="Four")
        assert "did not use memory" in refusal and "approval" in refusal and "I may not." in refusal
        assert await memory.call("ask", message="Five") == "OK."


def test_the_command_prints_only_protocol(stack, agent, tmp_path):
    greeting = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "x", "version": "1"},
    }
    asked = [{"id": 1, "method": "initialize", "params": greeting}, {"method": "notifications/initialized"}]
    lines = [json.dumps({"jsonrpc": "2.0", **each}) for each in (*asked, {"id": 2, "method": "ping"})]
    done = stack.cli("mcp", agent.id, input="\r\n".join(["nonsense", "", *lines]))
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["id"], "result" in each) for each in answers] == [(None, False), (1, True), (2, True)]
    command = [*SOUVERAINE, "mcp", "Ada", "--data-dir", tmp_path]
    down = subprocess.run(command, env=clean_environment(), input="", capture_output=True, text=True)
    assert (down.returncode, down.stdout) == (1, "") and "souveraine up" in down.stderr


def test_the_gateway_starts_without_the_mcp_library():
    check = "import sys, souveraine_gateway.main; assert not {'mcp', 'mcp_types'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)
