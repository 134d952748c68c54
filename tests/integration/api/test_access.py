import pytest

from tests.support.chat import say


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "attacker.example"},
        {"Origin": "https://attacker.example"},
        {"Origin": "http://localhost.attacker.example"},
        {"Origin": "null"},
        {"X-Forwarded-For": "127.0.0.1"},
    ],
)
def test_a_keyless_server_is_closed_to_web_pages_and_proxies(http, headers):
    assert http.get("/v1/agents/count", headers={"Origin": "http://localhost:3000"}).status_code == 200
    assert http.get("/v1/agents/count", headers=headers).status_code == 401


def test_the_first_key_ends_keyless_access_and_users_see_only_their_own(new_stack):
    stack = new_stack()
    agent = stack.letta().agents.create()
    owner, other = stack.create_key("owner"), stack.create_key("other")
    assert (
        stack.http().get("/v1/agents").status_code == stack.http("wrong").get("/v1/agents").status_code == 401
    )
    assert stack.http().get("/v1/health").status_code == 200
    assert say(stack.letta(owner), agent, "Hi") == "OK."
    assert stack.http().get(f"/v1/agents/{agent.id}", auth=("letta", owner)).status_code == 200
    assert stack.http(other).get("/v1/agents").json() == stack.http(other).get("/v1/runs").json() == []
    assert stack.http(other).get(f"/v1/agents/{agent.id}").status_code == 404
