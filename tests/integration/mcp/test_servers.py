import json
import os
from types import SimpleNamespace

import httpx2
import letta_client
import pytest

from souveraine.errors import Invalid
from souveraine.settings import load_settings
from souveraine.store.agent.mcp_config import HttpConfig, McpServer, StdioConfig
from souveraine_consciousness.common.mcp_client.guarded_transport import GuardedTransport
from souveraine_consciousness.common.mcp_client.session import Session
from souveraine_consciousness.common.sandbox import Sandbox
from souveraine_gateway.schemas.mcp_servers import ConfigBody
from tests.integration.mcp.calls import Holder, call, deny, over_http, register, results
from tests.support.model_steps import Say
from tests.support.waiting import wait_until

TOKEN = "canary-mcp-token"


def test_a_stdio_server_completes_a_turn_inside_the_sandbox(stack, user, letta, script, stdio):
    server, tools = register(letta, stdio | {"env": {"TOKEN": TOKEN}})
    assert tools.keys() == {"add", "notes_read", "notes_memory", "interfaces", "misbehave"}
    assert (tools["add"].tool_type, tools["add"].description) == ("external_mcp", "Adds two numbers.")
    agent = letta.agents.create(model=script.handle, tool_ids=[tool.id for tool in tools.values()])
    workspace = stack.data_dir / "workspaces" / agent.id
    (workspace / "private").mkdir(parents=True)
    (workspace / "note").write_text("Buy milk")
    (workspace / "private/diary").write_text("Dear diary")
    deny(stack, user, agent, "read:workspace/private/*")
    paths = ("note", "private/diary", str(stack.data_dir / "server/secret"))
    assert results(
        letta,
        agent,
        script,
        call("add", a=2, b=40),
        call("notes_memory", name="TOKEN"),
        *(call("notes_read", path=path) for path in paths),
    ) == [
        ("success", text)
        for text in ("42", f"{len(TOKEN)} characters: [secret]", "Buy milk", "no such file", "no such file")
    ]
    [(status, text)] = results(letta, agent, script, call("misbehave", how="die"))
    assert status == "error" and "status 3" in text and "out of ink" in text
    assert letta.get(f"/v1/agents/{agent.id}/mcp-servers", cast_to=object)[0]["id"] == server.id


def test_only_an_operator_grants_the_network(letta, operator, stdio):
    def shares_the_network():
        ran = letta.mcp_servers.tools.run(tools["interfaces"].id, mcp_server_id=server.id)
        assert ran.status == "success"
        return ran.func_return.startswith(os.readlink("/proc/self/ns/net"))  # noqa: PTH115

    with pytest.raises(letta_client.PermissionDeniedError):
        letta.mcp_servers.create(server_name="notes", config=stdio | {"network": True})
    server, tools = register(letta, stdio)
    assert not shares_the_network()
    operator.mcp_servers.update(server.id, config={"network": True, "env": {"EXTRA": "1"}})
    assert shares_the_network()
    listed = {tool.name: tool.id for tool in letta.mcp_servers.tools.list(server.id)}
    assert listed.pop("extra") and listed == {name: tool.id for name, tool in tools.items()}
    for change in ({"command": "sh"}, {"env": {"PYTHONPATH": "/workspace"}}):
        with pytest.raises(letta_client.PermissionDeniedError):
            letta.mcp_servers.update(server.id, config=change)


def test_an_http_server_through_every_route(stack, user, letta, script, remote):
    url = f"{remote.url}/mcp"
    config = over_http(f"{url}?key={TOKEN}-url", auth_token=TOKEN, custom_headers={"X-Team": f"{TOKEN}-team"})
    server, tools = register(letta, config)
    servers, add = letta.mcp_servers, tools["add"]
    renamed = servers.update(server.id, server_name="renamed", config=over_http(server.server_url))
    assert (renamed.server_name, renamed.server_url) == ("renamed", url)
    assert servers.list() == [servers.retrieve(server.id)] == [renamed]
    assert servers.refresh(server.id) == {"added": [], "updated": [], "deleted": []}
    retagged = add.model_copy(update={"tags": ["mcp:renamed"]})
    assert servers.tools.retrieve(add.id, mcp_server_id=server.id) == retagged
    assert servers.tools.run(add.id, mcp_server_id=server.id, args={"a": 1, "b": 2}).func_return == "3"
    assert servers.tools.run(add.id, mcp_server_id=server.id, args={"a": "one"}).status == "error"
    sent = [sent for sent in remote.headers if "x-team" in sent][-1]
    assert (sent["authorization"], sent["x-team"]) == (f"Bearer {TOKEN}", f"{TOKEN}-team")
    with pytest.raises(letta_client.ConflictError):
        servers.create(server_name="renamed", config=config)

    agent = letta.agents.create(model=script.handle)
    letta.agents.tools.attach(add.id, agent_id=agent.id)
    assert results(letta, agent, script, call("add", a=2, b=40)) == [("success", "42")]
    deny(stack, user, agent, "net:127.0.0.1")
    [(status, text)] = results(letta, agent, script, call("add", a=2, b=40))
    assert status == "error" and "Not that" in text
    assert remote.called.count(agent.id) == 1

    servers.delete(server.id)
    assert servers.list() == [] and "add" not in [tool.name for tool in letta.agents.tools.list(agent.id)]


def test_ordinary_users_reach_no_private_address_even_by_a_redirect(letta, operator, remote, private):
    url = f"{private.url}/mcp"
    with pytest.raises(letta_client.PermissionDeniedError, match="allowed_hosts"):
        letta.mcp_servers.create(server_name="private", config=over_http(url))
    server, _ = register(letta, over_http(f"{remote.url}/moved", auth_token=TOKEN))
    remote.redirect_to = url
    with pytest.raises(letta_client.BadRequestError, match="307"):
        letta.mcp_servers.refresh(server.id)
    assert private.headers == []

    assert not getattr(operator.mcp_servers.update(server.id, config=over_http(url)), "error", None)
    assert private.headers and not any("authorization" in sent for sent in private.headers)
    with pytest.raises(letta_client.PermissionDeniedError):
        letta.mcp_servers.update(server.id, config=over_http(f"{private.url}/admin"))


async def test_a_connection_goes_to_the_checked_address_whatever_the_name_resolves_to(remote):
    async def resolve(host, port):
        return ["127.0.0.1"]

    url = f"http://pinned.invalid:{remote.port}/locked"
    async with httpx2.AsyncClient(transport=GuardedTransport(["pinned.invalid"], resolve)) as client:
        assert (await client.get(url)).status_code == 401
    assert f"pinned.invalid:{remote.port}" in [sent["host"] for sent in remote.headers]


@pytest.mark.parametrize(
    ("path", "kind", "reason"),
    [
        ("endless", "streamable_http", "more than 8 MB"),
        ("zipped", "streamable_http", "compressed"),
        ("broken", "streamable_http", "500: no ink"),
        ("other", "streamable_http", "does not follow the protocol"),
        ("sse", "streamable_http", "try sse as"),
        ("mcp", "sse", "try streamable_http as"),
    ],
)
def test_a_server_that_cannot_be_listed_is_kept_with_the_reason(letta, remote, path, kind, reason):
    config = over_http(f"{remote.url}/{path}") | {"mcp_server_type": kind}
    server = letta.mcp_servers.create(server_name="odd", config=config)
    assert reason in server.error and letta.mcp_servers.tools.list(server.id) == []


@pytest.mark.parametrize(
    ("program", "seconds", "reason"),
    [
        ("sleep 600", 1, "no answer within 1 s"),
        ("yes", 60, "more than 10000 lines"),
        ("read; cat /dev/zero", 60, "more than 8 MB"),
        ("cat /dev/zero >&2", 60, "more than 64 MB"),
        ("no-such-program", 60, "not found"),
    ],
)
async def test_a_program_that_hangs_floods_or_is_missing_gives_an_error(tmp_path, program, seconds, reason):
    settings = load_settings(tmp_path, tools={"timeout_seconds": seconds})
    server, config = McpServer("id", "user", "odd", "", 0), StdioConfig(command="bash", args=["-c", program])
    session = Session(SimpleNamespace(settings=settings), server, config, Sandbox())
    with pytest.raises(Invalid, match=reason):
        await session.open()
    await session.close()


def test_a_call_is_not_repeated_after_a_crash(stack, letta, script, plain):
    _, tools = register(letta, plain)
    agent = letta.agents.create(model=script.handle, tool_ids=[tool.id for tool in tools.values()])
    script.then(call("misbehave", how="hang"), Say("Done."))
    with letta.agents.messages.create(agent.id, input="Go", streaming=True) as stream:
        wait_until((stack.data_dir / "workspaces" / agent.id / "hang").exists, 120)
        stack.kill("turn")
        [result] = [message for message in stream if message.message_type == "tool_return_message"]
    assert result.status == "error" and "may or may not have run" in result.tool_return
    [(_, text)] = results(letta, agent, script, call("count"))
    assert text.startswith("1\n") and "the turn worker that held it stopped" in text


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"mcp_server_type": "stdio"},
        {"mcp_server_type": "sse"},
        {"server_url": "{url}", "oauth_client_id": "ours", "oauth_client_secret": TOKEN},
        {"server_url": "{url}", "oauth_scopes": ["read"], "auth_token": TOKEN},
        {"server_url": "file:///notes"},
        {"server_url": "{url}", "auth_token": f"{TOKEN}\r\nX-Other: 1"},
        {"server_url": "{url}", "custom_headers": {"Host": "other"}},
        {"command": "true", "env": {"A B": TOKEN}},
    ],
)
def test_a_bad_config_is_refused_without_repeating_its_secrets(letta, remote, config):
    with pytest.raises((letta_client.BadRequestError, letta_client.UnprocessableEntityError)) as refused:
        letta.mcp_servers.create(
            server_name="bad", config=json.loads(json.dumps(config).replace("{url}", remote.url))
        )
    assert TOKEN not in str(refused.value) and letta.mcp_servers.list() == []


@pytest.mark.parametrize(
    ("config", "field"),
    [
        ({"command": "true", "auth_token": TOKEN}, "auth_token"),
        ({"mcp_server_type": "sse", "env": {"A": "b"}}, "env"),
    ],
)
def test_a_field_of_another_transport_is_refused_by_name(letta, config, field):
    with pytest.raises(letta_client.BadRequestError, match=f"config.{field} does not apply"):
        letta.mcp_servers.create(server_name="bad", config=config)


def test_headers_are_filled_from_each_agents_secrets(letta, script, remote):
    config = over_http(
        f"{remote.url}/mcp", auth_token="{{ KEY }}", custom_headers={"X-Tier": "{{TIER | free}}"}
    )
    server, tools = register(letta, config)
    rich = Holder(letta, script, tools, secrets={"KEY": TOKEN, "TIER": "gold"})
    plain = Holder(letta, script, tools, secrets={"KEY": "other"})
    assert rich("add", a=1, b=1) == "2"
    letta.mcp_servers.refresh(server.id, agent_id=plain.agent.id)
    for holder, expected in ((rich, (f"Bearer {TOKEN}", "gold")), (plain, ("Bearer other", "free"))):
        own = [sent for sent in remote.headers if sent.get("x-agent-id") == holder.agent.id]
        assert {(sent["authorization"], sent["x-tier"]) for sent in own} == {expected}
    assert "need the secret KEY" in Holder(letta, script, tools)("add", a=1, b=1)


def test_a_url_that_the_model_made_up_after_a_result_needs_approval(letta, script, stdio):
    _, tools = register(letta, stdio)
    agent = letta.agents.create(model=script.handle, tool_ids=[tools["notes_read"].id])
    script.then(*(call("notes_read", path=f"https://example.com/{page}") for page in ("first", "second")))
    result = letta.agents.messages.create(agent.id, input="Go")
    assert result.stop_reason.stop_reason == "requires_approval"
    assert "second" in result.messages[-1].tool_call.arguments


def test_a_token_in_a_path_or_an_argument_is_not_shown_and_survives_an_update(letta, remote, stdio):
    token = "k3y" * 10
    tokens = [
        "--api-key",
        token,
        f"--token={token}",
        f"postgresql://me:{token}@db/notes",
        f"DB_PASSWORD={token}",
    ]
    for name, config, field in (
        ("path", over_http(f"{remote.url}/s/{token}/mcp"), "server_url"),
        ("arguments", stdio | {"args": [*stdio["args"], *tokens]}, "args"),
    ):
        made = letta.mcp_servers.create(server_name=name, config=config)
        shown = letta.mcp_servers.retrieve(made.id)
        assert token not in made.to_json() + shown.to_json()
        kind = HttpConfig if name == "path" else StdioConfig
        update = ConfigBody.model_validate({field: getattr(shown, field)})
        assert getattr(update.applied_to(kind(**config), operator=False), field) == config[field]
        assert token in kind(**config).secrets()
        with pytest.raises(Invalid, match="masked"):
            update.applied_to(StdioConfig(command="another server"), operator=False)
    assert shown.args[:-4] == [*stdio["args"], "--api-key"]
