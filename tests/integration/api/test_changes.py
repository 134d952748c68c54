"""`GET /v1/changes`, the stream of hints that keeps views current."""

import contextlib
import uuid

from tests.support.chat import events


def new_user(stack):
    return stack.http(stack.secret, headers={"X-Souveraine-User": f"watcher-{uuid.uuid4().hex[:8]}"})


@contextlib.contextmanager
def watching(http, url=""):
    with http.stream("GET", f"{url}/v1/changes") as response:
        hints = events(response)
        assert next(hints)["account"]
        yield hints


def until_named(hints, agent_id):
    """The hints up to the first that names the agent."""
    seen = []
    for hint in hints:
        seen.append(hint)
        if agent_id in hint["agent_ids"]:
            return seen
    raise AssertionError("the stream ended")


def test_a_user_hears_of_their_own_changes_at_any_gateway_and_nothing_of_anothers(new_stack, script):
    stack = new_stack()
    other_gateway = stack.serve("gateway").url
    operator = stack.operator()
    ann, bob = (
        stack.http(operator.post("/v1/keys", json={"user": uuid.uuid4().hex}).json()["key"]) for _ in "ab"
    )
    anns, bobs = (one.post("/v1/agents", json={"model": script.handle}).json()["id"] for one in (ann, bob))

    with watching(ann, other_gateway) as hints:
        bob.post(f"/v1/agents/{bobs}/messages", json={"input": "Hello"}).raise_for_status()
        ann.patch(f"/v1/agents/{anns}", json={"name": "Renamed"}).raise_for_status()
        seen = until_named(hints, anns)
    assert not any(hint["server"] or bobs in hint["agent_ids"] for hint in seen)


def test_an_operator_hears_that_something_of_another_users_changed_but_not_what(stack, script):
    with watching(new_user(stack)) as hints:
        new_user(stack).post("/v1/agents", json={"model": script.handle}).raise_for_status()
        assert next(hint for hint in hints if hint["server"])["agent_ids"] == []


def test_hints_go_on_until_the_turn_and_its_passes_are_done(stack, script):
    http = new_user(stack)
    agent = http.post("/v1/agents", json={"model": script.handle}).json()["id"]
    with watching(http) as hints:
        http.post(f"/v1/agents/{agent}/messages/async", json={"input": "Hello"}).raise_for_status()
        # As a view does, this looks only after a hint.
        journal = []
        while not journal:
            until_named(hints, agent)
            files = http.get(f"/v1/agents/{agent}/memory/files").json()
            journal = [file["path"] for file in files if file["path"].startswith("journal/2")]
        assert "Hello" in http.get(f"/v1/agents/{agent}/memory/files/{journal[-1]}").text
