"""On a server with keys, only an operator may give a channel a private address."""

import httpx
import pytest

from souveraine_gateway.channel_kinds.guarded_client import guarded_client
from tests.support.channels import Bot
from tests.support.keys import new_key
from tests.support.telegram import TelegramServer


@pytest.fixture
def telegram():
    with TelegramServer() as server:
        yield server


def test_an_ordinary_key_cannot_reach_the_servers_own_network(stack, script, telegram):
    http = stack.http(new_key(stack, "chatter"))
    agent_id = http.post("/v1/agents", json={"model": script.handle}).json()["id"]
    body = {"kind": "telegram", "token": telegram.token, "api_url": telegram.url}
    refused = http.post(f"/v1/agents/{agent_id}/channels", json=body)
    assert (refused.status_code, "network.allowed_hosts" in refused.text, telegram.calls) == (403, True, [])

    bot = Bot(stack.http(new_key(stack, "chatter", operator=True)), agent_id, telegram).pair()
    assert bot.ask("Hello").text == "OK."
    assert http.patch(bot.path, json={"api_url": telegram.url}).status_code == 422
    http.delete(bot.path).raise_for_status()
    assert telegram.token.partition(":")[2] not in stack.log_text()


async def test_every_request_is_checked_and_goes_to_the_address_that_was_checked(telegram):
    async def resolve(host, port):
        return ["127.0.0.1"]

    url = f"http://localhost:{telegram.server_port}/bot{telegram.token}/getMe"
    async with guarded_client([], resolve) as client:
        with pytest.raises(httpx.ConnectError, match="not a public address"):
            await client.post(url)
    assert not telegram.calls
    async with guarded_client(["bots.invalid"], resolve) as client:
        assert (await client.post(url.replace("localhost", "bots.invalid"))).json()["ok"]
