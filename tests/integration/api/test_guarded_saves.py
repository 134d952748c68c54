"""`_expected` and `X-Souveraine-Save`, which keep a change from overwriting and from being made twice."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest


def test_a_stale_field_is_refused_and_an_untouched_one_is_kept(http, agent):
    path = f"/v1/agents/{agent.id}"
    http.patch(path, json={"name": "Ida"}).raise_for_status()
    moved = http.patch(path, json={"timezone": "Asia/Tokyo", "_expected": {"timezone": agent.timezone}})
    assert (moved.json()["name"], moved.json()["timezone"]) == ("Ida", "Asia/Tokyo")

    stale = http.patch(path, json={"name": "Eve", "_expected": {"name": agent.name}})
    assert (stale.status_code, stale.json()["current"]["name"]) == (412, "Ida")
    assert http.get(path).json()["name"] == "Ida"
    assert http.patch(path, json={"name": "Ida", "_expected": {"name": agent.name}}).status_code == 200
    assert http.patch(path, json={"name": "Eve", "_expected": "Ida"}).status_code == 400


@pytest.mark.parametrize(
    ("method", "route", "field"),
    [
        ("PATCH", "", "name"),
        ("PATCH", "/core-memory/blocks/persona", "value"),
        ("PUT", "/memory/files/system/persona.md", "body"),
    ],
)
def test_of_saves_made_at_once_from_one_reading_only_one_is_taken(http, agent, method, route, field):
    path = f"/v1/agents/{agent.id}{route}"
    expected = {field: http.get(path).json()[field]}

    def save(text):
        return http.request(method, path, json={field: text, "_expected": expected}).status_code

    texts = ["one", "two", "three", "four"]
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(save, texts))
    assert sorted(statuses) == [200, 412, 412, 412]
    assert http.get(path).json()[field].strip() == texts[statuses.index(200)]


def test_a_named_change_is_made_once_for_each_user_and_a_refused_one_can_be_tried_again(stack, http, script):
    name, named = uuid.uuid4().hex, {"X-Souveraine-Save": uuid.uuid4().hex}

    def create(client, name=name):
        return client.post(
            "/v1/agents", json={"name": name, "model": script.handle}, headers=named
        ).status_code

    assert create(http, " \u00a0\t") == 422
    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(create, [http] * 3)) == [200, 208, 208]
    assert len(http.get("/v1/agents", params={"name": name}).json()) == 1
    assert create(stack.http(stack.secret, headers={"X-Souveraine-User": name})) == 200


def test_a_refusal_shows_nothing_of_another_users(stack, agent):
    other = stack.http(stack.secret, headers={"X-Souveraine-User": uuid.uuid4().hex})
    answer = other.patch(f"/v1/agents/{agent.id}", json={"name": "Mine", "_expected": {"name": "?"}})
    assert (answer.status_code, list(answer.json())) == (404, ["detail"])


def test_an_agent_that_was_exported_with_a_blank_name_can_be_imported(http, agent):
    exported = http.get(f"/v1/agents/{agent.id}/export").text.replace(f'"{agent.name}"', '"  "')
    assert '"  "' in exported
    assert http.post("/v1/agents/import", files={"file": ("a.af", exported)}).status_code == 200
