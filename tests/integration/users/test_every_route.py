"""Walks the OpenAPI document, so that a new route is checked without being named here."""

import re
import uuid

import pytest

from tests.support.route_samples import ADVICE, Operation, RouteSamples, answer, operations
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(600)

# Refused by design when the user's own valid request is sent: nothing is set up for them.
UNPREPARED = ("/retry", "/withdraw", "/git/push", "/git/pull", "/import/whole", "/summarize", "/compact")
UNPREPARED += ("/regenerate", "/{message_id}/edit")
BINDING_ALL = ("GET /v1/server/constitution", "GET /v1/server/constitution/file", "GET /v1/server/caps")
"""The server's own, but anyone whom they bind may read them."""
LISTS = {"tools": "tool_id", "attach": "tool_id", "detach": "tool_id", "agents": "agent_id"}
"""Fields that hold ids although their names do not say so."""
LABELS = ("project_id", "template_id", "base_template_id", "deployment_id", "entity_id")
"""A client's own labels, which name no object here. One id each is enough to show that."""


@pytest.fixture(scope="module")
def document(stack):
    return stack.http().get("/openapi.json").json()


@pytest.fixture(scope="module")
def victim(stack, model_server, document):
    """Afterwards, all that this user can read must be as it was."""
    samples = RouteSamples(stack, "victimword", model_server.script().handle)
    http, agent = stack.http(samples.key), f"/v1/agents/{samples.ids['agent_id']}"
    wait_until(lambda: http.post("/v1/messages/search", json={"query": samples.word}).json(), 60)
    wait_until(lambda: not any(one["lag"] for one in http.get(f"{agent}/passes").json()), 60)
    paths = [agent, f"{agent}/memory/history", f"{agent}/audit", "/v1/runs", "/v1/conversations"]
    paths += ["/v1/tools", "/v1/blocks", "/v1/mcp-servers", "/v1/agents/count"]
    paths += [f"/v1/conversations/{samples.ids['conversation_id']}/messages"]
    before = [http.get(path).raise_for_status().json() for path in paths]
    yield samples
    assert [http.get(path).json() for path in paths] == before


@pytest.fixture
def intruder(stack, script):
    return RouteSamples(stack, f"intruder{uuid.uuid4().hex}", script.handle)


def send(client, operation, samples, *, path=None, query=None, body=None):
    """The sample request, with the given values in place of its own."""
    options = samples.body(operation)
    if body:
        options["json"] = options["json"] | body
    url = operation.path.format(**samples.path_values(operation) | (path or {}))
    status, text = answer(
        client, operation.method, url, params=samples.query(operation) | (query or {}), **options
    )
    if operation.path.endswith("/async") and status < 300:
        wait_until(lambda: not client.get("/v1/runs", params={"active": True}).json(), 120)
    return status, text


def leaked(victim, text, sent=()):
    """By UUID, since a step shares its message's."""
    secrets = [victim.word, *(one.partition("-")[2] for one in victim.ids.values())]
    return [secret for secret in secrets if secret in text and not any(secret in one for one in sent)]


def body_fields(document, schema):
    if "$ref" in schema:
        return body_fields(document, document["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    inner = (body_fields(document, option) for option in schema.get("anyOf", ()))
    return [*schema.get("properties", ()), *(name for names in inner for name in names)]


def places_for_ids(document, operation, victim):
    """Each part of a request that can name an object, with each of the victim's ids that may fit it."""
    content = operation.spec.get("requestBody", {}).get("content", {})
    fields = {
        "query": [parameter["name"] for parameter in operation.parameters("query")],
        "body": body_fields(document, content.get("application/json", {}).get("schema", {})),
    }
    for name, value in victim.path_values(operation).items():
        if name in victim.ids:
            yield "path", name, value
    if operation.path.endswith("/migration/definitions"):
        # Its `tools` are definitions, and its ids are nested.
        fields["body"] = ["agents"]
    for place, names in fields.items():
        for name in names:
            if re.search(r"_ids?$", name) or name in (*LISTS, "after"):
                kind = LISTS.get(name, "agent_id" if name in LABELS else name.removesuffix("s"))
                for value in [victim.ids[kind]] if kind in victim.ids else set(victim.ids.values()):
                    yield place, name, value
    if operation.path.endswith("/chat/completions"):
        yield "body", "model", victim.ids["agent_id"]


def test_a_new_path_parameter_must_be_added(victim):
    new = Operation("GET", "/v1/pets/{pet_id}", {"parameters": [{"name": "pet_id", "in": "path"}]})
    with pytest.raises(AssertionError, match=r"make a real \{pet_id\} and add it to RouteSamples.ids"):
        victim.path_values(new)


def test_the_requests_are_good_when_they_name_ones_own_things(stack, document, intruder):
    """Or else the refusals below would prove nothing."""
    client, refused = stack.http(intruder.operator_key), []
    for operation in operations(document):
        status, text = send(client, operation, intruder)
        if status >= 300 and not (operation.path.endswith(UNPREPARED) and status in (400, 409)):
            refused.append(f"{operation}: {status} {text[:200]}")
    assert not refused, f"add valid bodies to RouteSamples.body {ADVICE}:\n" + "\n".join(refused)


def test_every_route_is_closed_without_a_key(stack, document, victim):
    for client in (stack.http(), stack.http("sk-souv-wrong")):
        assert [str(one) for one in operations(document) if send(client, one, victim)[0] != 401] == []


@pytest.mark.parametrize("kind", ["key", "operator_key"])
def test_every_route_is_closed_to_another_user(stack, document, victim, intruder, kind):
    client, open_routes = stack.http(getattr(intruder, kind)), []
    for operation in operations(document):
        theirs = victim.path_values(operation)
        if (
            operation.path.startswith(("/v1/keys", "/v1/providers", "/v1/server/"))
            and str(operation) not in BINDING_ALL
        ):
            closed = kind == "operator_key" or send(client, operation, intruder)[0] == 403
        else:
            status, text = send(client, operation, intruder, path=theirs)
            owned = theirs.keys() & victim.ids.keys()
            closed = (status == 404 or not owned) and not leaked(victim, text, theirs.values())
        if not closed:
            open_routes.append(str(operation))
    assert open_routes == []


def test_another_users_id_anywhere_in_a_request_is_as_good_as_an_invented_one(
    stack, document, victim, intruder
):
    client, faults = stack.http(intruder.operator_key), []

    def naming(operation, place, name, value):
        listed = place == "body" and (name.endswith("_ids") or name in LISTS)
        value = {"id": value, "name": "copy"} if name == "agents" else value
        return send(client, operation, intruder, **{place: {name: [value] if listed else value}})

    for operation in operations(document):
        for place, name, value in places_for_ids(document, operation, victim):
            status, text = naming(operation, place, name, value)
            # A paging cursor is only a position, and a deletion that ignores the id works only once.
            comparable = name != "after" and (operation.method != "DELETE" or place == "path")
            invented = f"{value.partition('-')[0]}-{uuid.uuid4()}"
            expected = naming(operation, place, name, invented)[0] if comparable else status
            if status != expected or status == 422 or status >= 500 or leaked(victim, text, [value]):
                faults.append(
                    f"{operation} with {name} in the {place}: {status}, not {expected}: {text[:200]}"
                )
    assert not faults, "\n".join(faults)
