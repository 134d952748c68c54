import pytest
from letta_client import NotFoundError

from tests.support.agent_files import imported, run
from tests.support.lists import ids, new_user


@pytest.fixture
def user(stack):
    return new_user(stack)


def make_identity(http, key, **fields):
    body = {"identifier_key": key, "name": key.title(), "identity_type": "user", **fields}
    return http.post("/v1/identities/", json=body).raise_for_status().json()


def text(key, value):
    return {"key": key, "value": value, "type": "string"}


def test_a_customer_finds_only_their_own_agents(user, script):
    letta, http = user
    ann, bob = (make_identity(http, key)["id"] for key in ("ann", "bob"))
    hers = letta.agents.create(model=script.handle, identity_ids=[ann])
    shared = letta.agents.create(model=script.handle, identity_ids=[ann, bob])
    loose = letta.agents.create(model=script.handle)
    assert [(each.identifier_key, each.agent_ids) for each in hers.identities] == [("ann", [hers.id])]

    assert ids(letta.agents.list(identifier_keys=["ann", "bob"], limit=1)) == [shared.id, hers.id]
    assert ids(letta.agents.list(identity_id=bob)) == [shared.id]
    assert ids(letta.agents.list(identity_id=bob, identifier_keys=["ann"])) == [shared.id]
    assert ids(letta.agents.list(identifier_keys=["nobody"])) == []
    assert http.get("/v1/agents/count", params={"identifier_keys": "bob"}).json() == 1

    letta.agents.identities.attach(bob, agent_id=loose.id)
    letta.agents.identities.detach(bob, agent_id=shared.id)
    assert ids(http.get(f"/v1/identities/{bob}/agents").json()) == [loose.id]
    assert letta.agents.update(hers.id, name="kept").identity_ids == [ann]
    assert letta.agents.update(hers.id, identity_ids=[bob]).identity_ids == [bob]
    letta.agents.delete(loose.id)
    assert http.get(f"/v1/identities/{bob}").json()["agent_ids"] == [hers.id]
    http.delete(f"/v1/identities/{bob}").raise_for_status()
    assert letta.agents.retrieve(hers.id).identities == []
    with pytest.raises(NotFoundError, match=bob):
        letta.agents.create(model=script.handle, identity_ids=[bob])
    assert len(ids(letta.agents.list())) == 2


def test_an_update_adds_and_an_upsert_replaces(user, script):
    letta, http = user
    first, second = (letta.agents.create(model=script.handle).id for _ in range(2))
    made = make_identity(
        http, "ann", agent_ids=[first], properties=[text("plan", "free"), text("city", "Lyon")]
    )
    path = f"/v1/identities/{made['id']}"
    again = {"identifier_key": "ann", "name": "Anne", "identity_type": "org"}
    assert http.post("/v1/identities", json=again).status_code == 409
    elsewhere = make_identity(http, "ann", project_id="other")

    patched = http.patch(path, json={"agent_ids": [second], "properties": [text("plan", "paid")]}).json()
    assert patched["agent_ids"] == [first, second]
    assert patched["properties"] == [text("plan", "paid"), text("city", "Lyon")]
    put = http.put("/v1/identities", json=again | {"agent_ids": [second]}).json()
    assert put == patched | again | {"agent_ids": [second]}
    count = {"key": "seats", "value": 3, "type": "number"}
    assert http.put(f"{path}/properties", json=[count]).json()["properties"] == [count]
    assert http.put(f"{path}/properties", json=[text("long", "x" * 70_000)]).status_code == 413

    def listed(**query):
        return ids(http.get("/v1/identities", params=query).json())

    assert listed(identifier_key="ann", order="asc") == [made["id"], elsewhere["id"]]
    assert listed(name="Anne") == listed(identity_type="org") == listed(after=elsewhere["id"]) == [made["id"]]
    assert listed(project_id="other") == [elsewhere["id"]]
    assert http.get("/v1/identities/count").json() == 2


def test_blocks_are_found_by_identity_until_they_go(user, script):
    letta, http = user
    shared = letta.blocks.create(label="account", value="Gold")
    agent = letta.agents.create(model=script.handle)
    own = letta.agents.blocks.retrieve("human", agent_id=agent.id)
    ann = make_identity(http, "ann", block_ids=[shared.id, own.id])["id"]
    assert ids(letta.blocks.list(identity_id=ann)) == [own.id, shared.id]
    assert ids(letta.blocks.list(identifier_keys=["ann"], label="account")) == [shared.id]
    assert ids(http.get(f"/v1/identities/{ann}/blocks").json()) == [own.id, shared.id]
    letta.blocks.delete(shared.id)
    letta.agents.delete(agent.id)
    assert http.get(f"/v1/identities/{ann}").json()["block_ids"] == []


def test_two_users_may_have_the_same_key(stack, user, script):
    (letta, http), (other, other_http) = user, new_user(stack)
    letta.agents.create(model=script.handle, identity_ids=[make_identity(http, "ann")["id"]])
    make_identity(other_http, "ann")
    assert ids(other.agents.list(identifier_keys=["ann"])) == []


def test_a_whole_agent_brings_its_identities_and_a_file_names_them(stack, letta, http, script, tmp_path):
    key = tmp_path.name
    identity = make_identity(http, key, properties=[text("city", "Lyon")])
    agent = letta.agents.create(model=script.handle, identity_ids=[identity["id"]], project_id="shop")
    file = letta.agents.export_file(agent.id)
    assert "Lyon" not in file and "its identities" in " ".join(imported(letta, file.encode()).notes)

    run(stack, "export", agent.id, tmp_path / "agent", "--whole")
    http.delete(f"/v1/identities/{identity['id']}").raise_for_status()
    copies = [run(stack, "import", tmp_path / "agent").stdout.strip() for _ in range(2)]
    assert set(ids(letta.agents.list(identifier_keys=[key], project_id="shop"))) == set(copies)
    assert letta.agents.retrieve(copies[0]).identities[0].properties[0].value == "Lyon"
