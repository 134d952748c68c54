import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from mcp.client.oauth import issuer_hash
from mcp.shared.auth import OAuthClientInformationFull

from souveraine.core.key_rotation import change_data_key
from souveraine.runtime.secrets import unseal
from souveraine.store import open_store
from souveraine.store.agent.mcp_oauth import mcp_oauth_values
from tests.integration.mcp.calls import Holder, over_http
from tests.support.keys import new_key

ISSUER = "/.well-known/oauth-authorization-server"
RESOURCE = "/.well-known/oauth-protected-resource/mcp"


@pytest.fixture
def http(stack, user):
    return stack.http(new_key(stack, user))


@pytest.fixture
def server(letta, protected):
    yield letta.mcp_servers.create(server_name="protected", config=over_http(f"{protected.url}/mcp"))
    protected.documents, protected.wants_scope = {}, None


@contextlib.contextmanager
def connecting(http, server, **query):
    with http.stream("GET", f"/v1/mcp-servers/connect/{server.id}", params=query) as response:
        yield (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def agree(events):
    """Where the browser is sent back to."""
    seen = [next(events) for _ in range(2)]
    assert [event["event"] for event in seen] == ["connection_attempt", "oauth_required"], seen
    url = next(events)["url"]
    assert parse_qs(urlsplit(url).query)["code_challenge_method"] == ["S256"]
    assert next(events)["event"] == "waiting_for_auth"
    return httpx.get(url, timeout=60).headers["location"]


def sign_in(http, server, **query):
    with connecting(http, server, **query) as events:
        assert "signed in" in httpx.get(agree(events), timeout=120).text
        [done] = events
    assert [tool["name"] for tool in done["tools"]] == ["whoami"]


def last_event(http, server):
    with connecting(http, server) as events:
        return list(events)[-1]


def tools_of(letta, server):
    return {tool.name: tool for tool in letta.mcp_servers.tools.list(server.id)}


def test_signing_in_refreshing_and_signing_in_again(stack, letta, http, script, protected, server):
    route = f"/v1/mcp-servers/connect/{server.id}"
    assert route in server.error and route in letta.mcp_servers.retrieve(server.id).error
    assert "signed_in" not in http.get("/v1/mcp-servers").json()[0]
    sign_in(http, server)
    assert http.get("/v1/mcp-servers").json()[0]["signed_in"]
    assert "error" not in http.get(f"/v1/mcp-servers/{server.id}").json()
    assert last_event(http, server)["event"] == "success"
    tools = tools_of(letta, server)
    agent = Holder(letta, script, tools)
    known = agent("whoami")
    assert known.endswith(" with [secret]")

    # Two sessions find the token expired at once, and the refresh token works only once.
    protected.provider.access.clear()
    with ThreadPoolExecutor() as pool:
        direct = pool.submit(letta.mcp_servers.tools.run, tools["whoami"].id, mcp_server_id=server.id)
        assert agent("whoami") == direct.result().func_return == known
    stored = str(stack.sql("SELECT * FROM mcp_oauth_values"))
    assert server.id in stored and "canary" not in stored + stack.log_text()

    protected.wants_scope = "notes more"
    assert f"{route}?scope=notes%20more" in agent("whoami")
    protected.wants_scope = None

    protected.provider.access.clear()
    protected.provider.refresh.clear()
    assert route in agent("whoami")
    sign_in(http, server)
    assert "with [secret]" in agent("whoami")

    assert http.delete(route).json() == {"revoked": True}
    assert route in agent("whoami") and not protected.provider.refresh


def test_any_gateway_finishes_a_sign_in_after_its_stream_and_worker_are_gone(stack, letta, http, server):
    with connecting(http, server) as events:
        callback = agree(events)
    stack.kill("turn")
    other = stack.serve("gateway")
    stack.wait_healthy()
    try:
        assert httpx.get(callback.replace("state=", "state=x"), timeout=120).status_code == 404
        for _ in ("first", "reloaded"):
            assert "signed in" in httpx.get(callback.replace(stack.url, other.url), timeout=120).text
    finally:
        other.terminate()
    assert list(tools_of(letta, server)) == ["whoami"]


def test_a_refusal_reaches_the_browser_and_the_stream(http, server):
    with connecting(http, server) as events:
        page = httpx.get(agree(events).replace("code=", "error=access_denied&x="), timeout=120)
        [event] = events
    assert page.status_code == 400 and page.headers["content-type"].startswith("text/plain")
    assert event["event"] == "error" and "access_denied" in event["message"]


def test_a_configured_client_signs_in_where_none_can_register(stack, letta, http, protected, server):
    metadata = httpx.get(protected.url + ISSUER, timeout=60).json()
    del metadata["registration_endpoint"]
    protected.documents[ISSUER] = metadata
    redirect_uri = f"{stack.url}/v1/mcp-oauth/{issuer_hash(protected.url)}/callback"
    assert redirect_uri in last_event(http, server)["message"]
    protected.provider.clients["ours"] = OAuthClientInformationFull(
        client_id="ours",
        client_secret="canary-client",
        redirect_uris=[redirect_uri],
        scope="notes more",
        token_endpoint_auth_method="client_secret_basic",
    )
    config = {
        "oauth_issuer": protected.url,
        "oauth_client_id": "ours",
        "oauth_client_secret": "canary-client",
    }
    assert "canary" not in letta.mcp_servers.update(server.id, config=config).to_json()
    sign_in(http, server)
    sign_in(http, server, scope="more")
    assert set([*protected.provider.access.values()][-1].scopes) == {"notes", "more"}
    ran = letta.mcp_servers.tools.run(tools_of(letta, server)["whoami"].id, mcp_server_id=server.id)
    assert ran.func_return == "ours with [secret]"
    assert "sign in" in letta.mcp_servers.update(server.id, config={"oauth_scopes": ["notes"]}).error


@pytest.mark.parametrize(
    "field", ["authorization_servers", "authorization_endpoint", "token_endpoint", "registration_endpoint"]
)
def test_no_discovered_url_gets_past_the_address_guard(http, protected, private, server, field):
    path, value = (RESOURCE, [private.url]) if field == "authorization_servers" else (ISSUER, private.url)
    protected.documents[path] = httpx.get(protected.url + path, timeout=60).json() | {field: value}
    private.headers.clear()
    assert "network.allowed_hosts" in last_event(http, server)["message"]
    assert private.headers == []


def test_tokens_move_to_a_new_key_and_go_with_their_server(stack, letta, http, server):
    sign_in(http, server)
    settings, own = (
        stack.settings(),
        mcp_oauth_values.select().where(mcp_oauth_values.c.server_id == server.id),
    )
    renewed = stack.settings(cluster={"tools_secret": "a" * 64})

    def rotate_and_undo(connection):
        old = settings.cluster.read_secret("tools")
        change_data_key(connection, settings, "tools", old, "a" * 64)
        values = [unseal(renewed, row.sealed_value, "tools") for row in connection.execute(own)]
        raise LookupError(values)

    with open_store(settings) as store, pytest.raises(LookupError, match="canary"):
        store.write_now(rotate_and_undo)
    letta.mcp_servers.delete(server.id)
    assert server.id not in str(stack.sql("SELECT * FROM mcp_oauth_values"))
