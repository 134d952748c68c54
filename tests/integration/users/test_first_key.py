"""Whose the keyless server's things are, once there is a key."""

import json

import pytest

from souveraine.domain.ids import new_id
from souveraine.store import open_store
from souveraine.store.account import users
from souveraine.store.agent import agents
from souveraine.v1.memfs_pb2 import CreateAgentRequest


def test_a_first_key_for_an_operator_takes_over_and_the_command_line_follows(new_stack):
    stack = new_stack()
    keyless = stack.letta()
    block = keyless.blocks.create(label="team", value="Beans.")
    agent = keyless.agents.create(name="gardener", block_ids=[block.id])
    made = stack.cli("keys", "create", "--user", "maria", "--operator")
    assert "now belongs to maria" in made.stderr
    stack.kill("gateway")
    stack.wait_healthy()

    maria = stack.letta(made.stdout.strip())
    assert [each.id for each in maria.agents.list()] == [agent.id]
    assert maria.agents.blocks.retrieve("team", agent_id=agent.id).value == "Beans."
    later = maria.agents.create()
    for flags in ((), ("--user", "maria")):
        listed = json.loads(stack.cli("agents", "list", "--json", *flags).stdout)
        assert {each["id"] for each in listed} == {agent.id, later.id}
    assert stack.letta(stack.cli("keys", "create").stdout.strip()).agents.retrieve(agent.id)
    assert list(stack.letta(stack.create_key("owner")).agents.list()) == []


def give_an_agent(stack, name):
    with open_store(stack.settings()) as store:
        agent = agents.Agent(new_id("agent"), store.write_now(users.ensure_user, name), "mine")
        store.write_now(agents.begin_creation, agent, CreateAgentRequest())
    return agent.user_id


def user_of(stack, key):
    with open_store(stack.settings()) as store:
        return store.read_now(users.caller_for, key.strip()).user_id


@pytest.mark.parametrize("case", ["ordinary", "second", "has her own"])
def test_any_other_key_is_told_whose_they_are_and_how_to_reach_them(new_stack, case):
    stack = new_stack(start=False)
    owner = give_an_agent(stack, "owner")
    if case == "second":
        stack.cli("keys", "revoke", stack.create_key("sam"))
    if case == "has her own":
        give_an_agent(stack, "maria")
    made = stack.cli("keys", "create", "--user", "maria", *([] if case == "ordinary" else ["--operator"]))
    assert user_of(stack, made.stdout) != owner
    assert "belongs to owner" in made.stderr and "souveraine keys create --user owner" in made.stderr
    reached = stack.cli("keys", "create", "--user", "owner")
    assert (user_of(stack, reached.stdout), reached.stderr) == (owner, "")


def test_a_name_that_was_only_looked_up_still_takes_over(new_stack):
    stack = new_stack(start=False)
    owner = give_an_agent(stack, "owner")
    with open_store(stack.settings()) as store:
        store.write_now(users.ensure_user, "maria")
    assert user_of(stack, stack.create_key("maria", operator=True)) == owner
