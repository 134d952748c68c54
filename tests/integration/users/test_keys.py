import json

from tests.support.chat import events, say
from tests.support.keys import ALLOWED_ORIGIN, new_key
from tests.support.model_steps import Gate, Say


def test_the_command_line_makes_lists_and_revokes_keys(stack):
    key = stack.create_key("Zoë")
    agent = stack.letta(key).agents.create()
    assert stack.cli("keys", "revoke", key).returncode == 0
    assert stack.http(key).get("/v1/agents").status_code == 401
    listing = stack.cli("keys", "list", "--json").stdout
    [listed] = [entry for entry in json.loads(listing) if entry["user"] == "Zoë"]
    assert listed["revoked_at"] and not listed["operator"] and key not in listing
    assert stack.letta(new_key(stack, "Zoë")).agents.retrieve(agent.id).id == agent.id
    acting = {b"X-Souveraine-User": "Zoë".encode()}
    assert stack.operator().get(f"/v1/agents/{agent.id}", headers=acting).status_code == 200


def test_only_operators_manage_keys(stack, http):
    operator = stack.http(new_key(stack, "chief", operator=True))
    made = operator.post("/v1/keys", json={"user": "guest"}).json()
    assert http.post("/v1/keys", json={"user": "guest"}).status_code == 403
    assert http.get("/v1/keys").status_code == http.delete(f"/v1/keys/{made['id']}").status_code == 403
    assert stack.http(made["key"]).get("/v1/agents").status_code == 200
    assert made["id"] in (listing := operator.get("/v1/keys").text) and made["key"] not in listing
    first, again = (operator.delete(f"/v1/keys/{made['id']}").json() for _ in range(2))
    assert first["revoked_at"] and first == again
    assert stack.http(made["key"]).get("/v1/agents").status_code == 401
    assert operator.delete("/v1/keys/key-0").status_code == 404
    assert operator.post("/v1/keys", json={"user": " "}).status_code == 400


def test_no_key_but_the_servers_secret_acts_for_another_user(stack, agent):
    [name] = [key["user"] for key in stack.operator().get("/v1/keys").json()[-1:]]
    for key, status in ((stack.secret, 200), (new_key(stack, "chief", operator=True), 404)):
        answer = stack.http(key).get(f"/v1/agents/{agent.id}", headers={"X-Souveraine-User": name})
        assert answer.status_code == status


def test_revoking_a_key_ends_its_streams_and_no_others(stack, script):
    doomed = stack.operator().post("/v1/keys", json={"user": "streamer"}).json()
    spare = new_key(stack, "streamer")
    agent = stack.letta(spare).agents.create(model=script.handle)
    script.then(Say("Private words.", hold=(gate := Gate())))
    http, path = stack.http(doomed["key"]), f"/v1/agents/{agent.id}"
    with (
        http.stream("GET", f"{path}/events") as watching,
        stack.http(spare).stream("GET", f"{path}/events") as kept,
        http.stream("POST", f"{path}/messages/stream", json={"input": "Hi"}) as sending,
    ):
        gate.wait_reached()
        stack.operator().delete(f"/v1/keys/{doomed['id']}")
        assert b"Private" not in watching.read() + sending.read()
        gate.open()
        assert any(event["message_type"] == "stop_reason" for event in events(kept))
    assert say(stack.letta(spare), agent, "Again") == "OK."


def test_cors_is_off_until_an_origin_is_allowed(stack, tight, key):
    def preflight(url, origin):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        answer = stack.http().options(f"{url}/v1/agents/", headers={"Origin": origin, **asking})
        return answer.is_success and answer.headers["access-control-allow-origin"]

    assert preflight(tight, ALLOWED_ORIGIN) == ALLOWED_ORIGIN
    assert not preflight(tight, "https://other.example") and not preflight(stack.url, ALLOWED_ORIGIN)
    page = {"Origin": ALLOWED_ORIGIN}
    for client, status in (
        (stack.http(key), 200),
        (stack.http(), 401),
        (stack.http(auth=("remembered by the browser", key)), 401),
    ):
        answer = client.get(f"{tight}/v1/agents", headers=page)
        assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (status, ALLOWED_ORIGIN)


def test_keyless_access_is_not_for_allowed_origins_and_ends_with_the_first_key(new_stack):
    stack = new_stack(SOUVERAINE_SERVER__CORS_ORIGINS='["*"]')
    http, agent = stack.http(), stack.letta().agents.create()
    assert http.get("/v1/agents", headers={"Origin": ALLOWED_ORIGIN}).status_code == 401
    assert http.post("/v1/keys", json={"user": "me"}).status_code == 403
    with http.stream("GET", f"/v1/agents/{agent.id}/events") as watching:
        new_key(stack, "me")
        assert [event["message_type"] for event in events(watching)] == ["ping"]
