"""The commands that talk to a server."""

import json
import uuid

import pytest

from souveraine_cli.common.addresses import free_port
from tests.support.model import Call, Fail, Say


@pytest.fixture
def cli(stack):
    """Commands for a user of the test's own, who has no agents yet."""
    user = f"user-{uuid.uuid4().hex[:8]}"
    return lambda *args, **options: stack.cli(*args, "--user", user, **options)


def failure(result):
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
    return result.stderr


def test_an_agent_is_made_renamed_and_deleted_by_name_or_id(cli):
    agent_id = cli("agents", "create", "Zoë & co").stdout.strip()
    assert cli("agents", "rename", "Zoë & co", "Ani").returncode == 0
    assert cli("agents", "list").stdout.splitlines()[1].split()[:2] == ["Ani", agent_id]
    shown = cli("agents", "show", agent_id).stdout
    assert "Ani" in shown
    assert "[persona]" in shown

    assert cli("agents", "delete", "Ani", input="n\n").returncode == 1
    assert cli("agents", "delete", "Ani", "--yes").returncode == 0
    assert "no agent has the name or id 'Ani'" in failure(cli("agents", "show", "Ani"))


def test_an_ambiguous_name_is_refused(stack, letta):
    name = f"twin-{uuid.uuid4().hex[:8]}"
    twins = [letta.agents.create(name=name).id for _ in range(2)]
    complaint = failure(stack.cli("agents", "delete", name, "--yes"))
    assert all(twin in complaint for twin in twins)


def test_create_reads_agent_yaml(cli, script, tmp_path):
    agent_id = f"agent-{uuid.uuid4()}"
    file = tmp_path / "agent.yaml"
    file.write_text(
        f"uuid: {agent_id}\nname: Ani\nmodel: {script.handle}\ntags: [a]\nreflection:\n  interval: 7"
    )
    made = json.loads(cli("agents", "create", "--file", file, "--json").stdout)
    assert (made["id"], made["name"], made["tags"]) == (agent_id, "Ani", ["a"])
    assert made["_souveraine"]["reflection_interval"] == 7


def test_chat_makes_one_first_agent_and_answers_each_line(cli):
    assert cli("chat", "--message", "Hello").stdout == "OK.\n"
    assert cli("chat", input="One\n\nTwo\n").stdout == "OK.\nOK.\n"
    assert [agent["name"] for agent in json.loads(cli("agents", "list", "--json").stdout)] == ["Souveraine"]


def test_only_the_answer_is_on_standard_output_and_it_cannot_steer_the_terminal(stack, agent, script):
    script.then(Call("memory", {"command": "ls"}), Say("Here \x1b[2Jit is."))
    result = stack.cli("chat", agent.id, "--message", "Look")
    assert (result.stdout, result.stderr) == ("Here \ufffd[2Jit is.\n", "(calls memory)\n")


def test_a_failed_turn_is_one_line(stack, agent, script):
    script.then(Fail(400, {"error": {"message": "out of\ncredit"}}))
    assert "out of credit" in failure(stack.cli("chat", agent.id, "--message", "Hello"))


def test_an_unreachable_server_is_one_line(stack):
    url = f"http://127.0.0.1:{free_port()}"
    assert f"no answer from {url}" in failure(stack.cli("agents", "list", "--url", url))


def test_a_key_sees_its_own_users_agents(new_stack):
    stack = new_stack()
    key = stack.create_key("ada")
    stack.cli("agents", "create", "Hers", "--user", "ada")
    assert "Hers" in stack.cli("agents", "list", "--url", stack.url, "--key", key).stdout
    assert json.loads(stack.cli("agents", "list", "--json").stdout) == []
    assert "key" in failure(stack.cli("agents", "list", "--key", "wrong"))


def test_chat_stops_only_a_server_that_it_started(stack, agent, new_stack):
    assert stack.cli("chat", agent.id, "--start", "--message", "Hello").stdout == "OK.\n"
    assert stack.process.poll() is None

    idle = new_stack(start=False, SOUVERAINE_SERVER__BIND=f"127.0.0.1:{free_port()}")
    assert idle.cli("chat", "--start", "--message", "Hello").stdout == "OK.\n"
    assert not json.loads(idle.cli("status", "--json").stdout)["running"]
