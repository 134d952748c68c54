"""Pairing, a chat, an approval and a reminder through the whole product, with a crash in between."""

import contextlib
import json
from pathlib import Path

import pytest

from tests.support.channels import telegram_bot
from tests.support.matrix import MatrixPerson, register
from tests.support.model import Call, Say
from tests.support.schedules import remind
from tests.support.typescript import needs_npm, run_with_sdk
from tests.support.waiting import wait_until

NOTE = Call("memory", {"command": "write", "path": "notes/tea.md", "content": "Green"})


@pytest.fixture
def agent(stack, script):
    rules = [{"type": "requires_approval", "tool_name": "memory"}]
    return stack.letta().agents.create(model=script.handle, tool_rules=rules)


@contextlib.contextmanager
def matrix_bot(stack, agent, synapse):
    """Gives its account and its pairing code."""
    account, path = register(synapse), f"/v1/agents/{agent.id}/channels"
    body = {"kind": "matrix", "token": account.token, "api_url": synapse}
    channel = stack.http().post(path, json=body).raise_for_status().json()
    try:
        assert channel["name"] == account.user
        wait_until(lambda: stack.http().get(f"{path}/{channel['id']}").json()["last_ok_at"], 60)
        yield account, channel["pairing_code"]
    finally:
        stack.http().delete(f"{path}/{channel['id']}")


def live_through(stack, agent, script, person, code, prefix):
    script.then(Say("Hello, **you**."), NOTE, Say("Noted."), Say("Time for tea."))
    person.say(f"{prefix}start {code}")
    person.wait_for(f"{prefix}new begins")
    person.say("Hello")
    person.wait_for("Hello, you.")
    person.say("Note my tea")
    person.wait_for(f"Answer {prefix}approve or {prefix}deny")
    wait_until(
        lambda: not stack.sql("SELECT 1 FROM outbox WHERE agent_id = ? AND status != 'sent'", agent.id)
    )
    stack.kill("gateway")
    person.say(f"{prefix}approve")
    person.wait_for("Noted.", 90)
    assert "Green" in stack.http().get(f"/v1/agents/{agent.id}/memory/files/notes/tea.md").text
    remind(stack, agent, "Tea", 1)
    person.wait_for("Time for tea.")
    assert len(person.texts) == 5
    assert len(script.requests) == 4


class TestWithACrash:
    @pytest.fixture
    def stack(self, crash_stack):
        return crash_stack

    def test_telegram(self, stack, agent, script):
        with telegram_bot(stack.http(), agent.id) as bot:
            live_through(stack, agent, script, bot.person, bot.code, "/")

    def test_an_encrypted_matrix_room(self, stack, agent, script, synapse):
        with (
            matrix_bot(stack, agent, synapse) as (bot, code),
            MatrixPerson(register(synapse)) as person,
            MatrixPerson(register(synapse)) as stranger,
        ):
            stranger.open_chat(bot).say("Who are you?")
            live_through(stack, agent, script, person.open_chat(bot), code, "!")
            assert all(message.decrypted for message in person.received)
            assert not stranger.texts
            assert bot.token not in stack.log_text()


@needs_npm
def test_elements_sdk_trusts_the_device_and_both_read_each_other(stack, agent, script, synapse, tmp_path):
    script.then(Say("One."), Say("Two."))
    with matrix_bot(stack, agent, synapse) as (bot, code):
        task = {**vars(register(synapse)), "bot": bot.user, "say": [f"!start {code}", "First", "Second"]}
        program = Path(__file__).with_name("element_person.mjs")
        paired, *answers = run_with_sdk(program, tmp_path, json.dumps(task), sdk="matrix-js-sdk@37.5.0")
    assert (paired[:7], answers) == ("Paired.", ["One.", "Two."])
    assert "Second" in script.requests[-1].last
