"""Walks every route with keys that are limited to one agent or to reading."""

import json
import uuid

import pytest

from souveraine_gateway.http import key_limits
from tests.integration.users.test_every_route import UNPREPARED, leaked, places_for_ids, send
from tests.support.keys import new_key
from tests.support.memory_server import over_http
from tests.support.model_steps import Call, Say
from tests.support.route_samples import RouteSamples, operations
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(600)


def limited(stack, user, **limits):
    made = stack.operator().post("/v1/keys", json={"user": user, **limits})
    return stack.http(made.raise_for_status().json()["key"])


@pytest.fixture(scope="module")
def document(stack):
    return stack.http().get("/openapi.json").json()


@pytest.fixture(scope="module")
def other(stack, model_server):
    """An agent with things of every kind. Afterwards, all that its user can read of it must be as it was."""
    samples = RouteSamples(stack, "siblingword", model_server.script().handle, user="limited keys")
    http, agent = stack.http(samples.key), f"/v1/agents/{samples.ids['agent_id']}"
    wait_until(lambda: http.post("/v1/messages/search", json={"query": samples.word}).json(), 60)
    wait_until(lambda: not any(one["lag"] for one in http.get(f"{agent}/passes").json()), 60)
    paths = [agent, *(f"{agent}/{part}" for part in ("memory/history", "audit", "workspace"))]
    paths += [f"/v1/{kind}?agent_id={samples.ids['agent_id']}" for kind in ("runs", "conversations")]
    paths += [f"/v1/conversations/{samples.ids['conversation_id']}/messages"]
    before = [http.get(path).raise_for_status().json() for path in paths]
    yield samples
    assert [http.get(path).json() for path in paths] == before


def test_only_real_routes_are_listed(document):
    listed = key_limits.READS_ONE_AGENT | key_limits.WRITES_ONE_AGENT | key_limits.READS_THE_ACCOUNT
    real = {f"{method.upper()} {path}" for path, methods in document["paths"].items() for method in methods}
    assert {route for route in listed if not route.startswith("WS ")} <= real


@pytest.mark.parametrize("for_one_agent", [False, True])
def test_a_reading_key_reads_and_changes_nothing(stack, document, other, for_one_agent):
    agent_id = other.ids["agent_id"] if for_one_agent else None
    client, faults = limited(stack, other.user, agent_id=agent_id, read_only=True), []
    allowed = key_limits.READS_ONE_AGENT | (set() if for_one_agent else key_limits.READS_THE_ACCOUNT)
    for operation in operations(document):
        status, text = send(client, operation, other)
        if not (status < 300 if str(operation) in allowed else status == 403 and "is limited" in text):
            faults.append(f"{operation}: {status} {text[:200]}")
    assert not faults, "\n".join(faults)
    git, push = f"/v1/git/{other.ids['agent_id']}/state.git", "git-receive-pack"
    assert client.get(f"{git}/info/refs", params={"service": push}).status_code == 403
    kind = {"Content-Type": f"application/x-{push}-request"}
    assert client.post(f"{git}/{push}", content=b"0000", headers=kind).status_code == 403
    assert client.get("/v1/callback-secret").status_code == 403


def test_a_key_for_one_agent_reaches_nothing_else_of_its_user(stack, document, other, script):
    own = RouteSamples(stack, "ownword", script.handle, user=other.user)
    client, faults = limited(stack, other.user, agent_id=own.ids["agent_id"]), []
    allowed = key_limits.READS_ONE_AGENT | key_limits.WRITES_ONE_AGENT

    def expect(holds, operation, what, status, text):
        if not holds:
            faults.append(f"{operation} {what}: {status} {text[:200]}")

    for operation in operations(document):
        if str(operation) not in allowed:
            status, text = send(client, operation, own)
            expect(status == 403 and "is limited" in text, operation, "is not listed", status, text)
            continue
        theirs = other.path_values(operation)
        if theirs.keys() & other.ids.keys():
            status, text = send(client, operation, own, path=theirs)
            expect(status == 404, operation, "for the other agent", status, text)
        for place, name, value in places_for_ids(document, operation, other):
            if place != "path" and operation.method != "DELETE" and name.removesuffix("s") in other.ids:
                listed = place == "body" and name.endswith("_ids")
                status, text = send(client, operation, own, **{place: {name: [value] if listed else value}})
                expect(not leaked(other, text, [value]), operation, f"with their {name}", status, text)
        sought = {"query": other.word} if operation.path.endswith("/search") else None
        status, text = send(client, operation, own, body=sought if operation.method == "POST" else None)
        works = status < 300 or (operation.path.endswith(UNPREPARED) and status in (400, 409))
        expect(works and not leaked(other, text), operation, "for its own agent", status, text)
    assert not faults, "\n".join(faults)
    assert client.get("/v1/agents/count").json() == 1
    assert client.get(f"/openai/v1/models/{other.word}").status_code == 404


@pytest.mark.parametrize("route", ["messages", "completions", "delegate"])
def test_its_turns_cannot_write_to_other_agents(stack, other, script, route):
    tool = "send_message_to_agent_async"
    agent = stack.letta(other.key).agents.create(model=script.handle, tools=[tool, "delegate"])
    client, said = limited(stack, other.user, agent_id=agent.id), [{"role": "user", "content": "Ask."}]
    if route == "delegate":
        script.then(Call("delegate", {"task": "Ask."}))
    script.then(Call(tool, {"message": "Hi", "other_agent_id": other.ids["agent_id"]}), Say("No."))
    if route == "completions":
        client.post("/v1/chat/completions", json={"model": agent.id, "messages": said}).raise_for_status()
    else:
        client.post(f"/v1/agents/{agent.id}/messages", json={"messages": said}).raise_for_status()
    assert "limited to this agent" in client.get("/v1/messages").text + json.dumps(script.requests)
    hooked = {"messages": said, "callback_url": "https://hook.example"}
    assert client.post(f"/v1/agents/{agent.id}/messages/async", json=hooked).status_code == 403


@pytest.mark.parametrize("path", ["/v1/runs/{run_id}/regenerate", "/v1/messages/{id}/edit"])
def test_nor_can_a_turn_that_it_revises(stack, other, script, path):
    tool, letta = "send_message_to_agent_async", stack.letta(other.key)
    agent = letta.agents.create(model=script.handle, tools=[tool])
    script.then(Say("Hello."))
    letta.agents.messages.create(agent.id, input="Ask.")
    client = limited(stack, other.user, agent_id=agent.id)
    history = client.get(f"/v1/agents/{agent.id}/messages").json()
    said = next(one for one in history if one["message_type"] == "user_message")
    script.then(Call(tool, {"message": "Hi", "other_agent_id": other.ids["agent_id"]}), Say("No."))
    body = {"text": "Ask again."} if path.endswith("edit") else None
    run = client.post(path.format(**said), json=body).raise_for_status().json()
    wait_until(lambda: client.get(f"/v1/runs/{run['id']}").json()["status"] == "completed", 60)
    assert "limited to this agent" in client.get("/v1/messages").text


def test_limits_are_made_listed_and_outlive_the_agent(stack):
    user = f"user {uuid.uuid4()}"
    letta = stack.letta(new_key(stack, user))
    agent, spare = letta.agents.create(name="Ada"), letta.agents.create(name="Bo")
    key = stack.cli("keys", "create", "--user", user, "--agent", "Ada", "--read-only").stdout.strip()
    limits = {"user": user, "operator": False, "agent_id": agent.id, "read_only": True}
    assert stack.http(key).get("/v1/caller").json() == limits
    assert any(
        limits.items() <= one.items() for one in json.loads(stack.cli("keys", "list", "--json").stdout)
    )
    for body, status in (
        ({"user": user, "operator": True, "read_only": True}, 400),
        ({"user": user, "operator": True, "agent_id": agent.id}, 400),
        ({"user": user, "agent_id": ""}, 404),
        ({"user": "owner", "agent_id": agent.id}, 404),
    ):
        assert stack.operator().post("/v1/keys", json=body).status_code == status
    letta.agents.delete(agent.id)
    assert stack.http(key).get("/v1/agents").json() == []
    assert stack.http(key).get(f"/v1/agents/{spare.id}").status_code == 404


async def test_a_reading_key_is_offered_only_recall(stack, other):
    made = stack.operator().post("/v1/keys", json={"user": other.user, "read_only": True}).json()
    agent = stack.letta(other.key).agents.retrieve(other.ids["agent_id"])
    async with over_http(stack, agent, key=made["key"]) as memory:
        assert [tool.name for tool in (await memory.client.list_tools()).tools] == ["recall"]
        assert other.word in await memory.call("recall", query=other.word)
        for tool, arguments in (
            ("remember", {"text": "The user likes tea."}),
            ("forget", {"text": other.word}),
            ("remind", {"text": "Tea", "in_seconds": 3600}),
            ("ask", {"message": "Hi"}),
        ):
            assert "limited to reading" in await memory.refusal(tool, **arguments)
