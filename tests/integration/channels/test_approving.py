"""Approvals in a chat."""

import time

import pytest

from tests.support.channels import telegram_bot
from tests.support.model import Call, Gate, Say


@pytest.fixture
def agent(letta, script):
    rules = [{"type": "requires_approval", "tool_name": "memory"}]
    return letta.agents.create(model=script.handle, tool_rules=rules)


@pytest.fixture
def bot(http, agent):
    with telegram_bot(http, agent.id) as bot:
        yield bot.pair()


def note(name, **options):
    return Call("memory", {"command": "write", "path": f"notes/{name}.md", "content": name}, **options)


def is_noted(bot, name):
    return bot.http.get(f"/v1/agents/{bot.agent_id}/memory/files/notes/{name}.md").is_success


def test_a_button_approves_once_and_a_stale_one_decides_nothing_else(bot, script):
    script.then(note("first"), note("second"), Say("Left it."))
    request = bot.ask("Note two things", "May I")
    bot.person.press(request, "Approve")
    second = bot.person.wait_for("May I")
    bot.person.press(request, "Approve")
    assert "no longer waiting" in bot.person.wait_for().text
    bot.person.press(second, "Deny")
    assert bot.person.wait_for().text == "Left it."
    assert (is_noted(bot, "first"), is_noted(bot, "second")) == (True, False)
    audit = bot.http.get(f"/v1/agents/{bot.agent_id}/audit").text
    assert f"Approved by owner ({bot.id})" in audit


def test_a_reply_decides_only_what_was_asked_before_it_was_sent(bot, script):
    gate = Gate()
    script.then(note("first"), note("second", hold=gate), Say("Left it."))
    bot.ask("Note two things", "May I")
    assert "alone" in bot.ask("/approve only if it is short").text
    bot.person.say("/approve")
    gate.wait_reached()
    bot.person.say("/approve")
    bot.telegram.wait_until_confirmed()
    gate.open()
    bot.person.wait_for("May I")
    bot.ask("/deny One is enough", "Left it.")
    bot.person.wait_for("Nothing was waiting")
    assert "One is enough" in script.requests[-1].last
    assert (is_noted(bot, "first"), is_noted(bot, "second")) == (True, False)


def test_an_abandoned_approval_does_not_block_the_chat(bot, script):
    script.then(note("first"), Say("It is sunny."))
    request = bot.ask("Note this", "May I")
    assert bot.ask("How is the weather?").text == "It is sunny."
    assert "denied" in script.requests[-1].texts("tool")[-1]
    bot.person.press(request, "Approve")
    assert "no longer waiting" in bot.person.wait_for().text
    assert not is_noted(bot, "first")


def test_a_message_sent_before_the_request_waits_for_its_answer_but_not_for_ever(bot, stack, script):
    for name in ("answered", "ignored"):
        gate = Gate()
        script.then(note(name, hold=gate), *[Say("Noted.")] * (name == "answered"), Say("You are welcome."))
        bot.person.say("Note this")
        gate.wait_reached()
        bot.person.say("Thanks")
        bot.telegram.wait_until_confirmed()
        gate.open()
        request = bot.person.wait_for("May I")
        if name == "answered":
            bot.person.press(request, "Approve")
            assert bot.person.wait_for().text == "Noted."
        else:
            stack.sql("UPDATE channel_inbox SET received_at = 0 WHERE channel_id = ?", bot.id)
            stack.sql("UPDATE runs SET completed_at = ? WHERE agent_id = ?", time.time() - 60, bot.agent_id)
        assert bot.person.wait_for().text == "You are welcome."
    assert (is_noted(bot, "answered"), is_noted(bot, "ignored")) == (True, False)


def test_a_request_that_the_chat_never_showed_cannot_be_approved_there(bot, letta, agent, script):
    script.then(note("first"))
    assert (
        letta.agents.messages.create(agent.id, input="Note this").stop_reason.stop_reason
        == "requires_approval"
    )
    assert "Nothing was waiting" in bot.ask("/approve").text
    assert bot.ask("Hello").text == "OK."
    assert not is_noted(bot, "first")


def test_a_scheduled_turn_in_another_conversation_is_approved_from_the_chat(bot, letta, agent, script):
    bot.ask("/new", "new conversation")
    script.then(note("first"), Say("Noted on time."))
    said = [{"role": "user", "content": "Note this"}]
    letta.agents.schedule.create(agent.id, messages=said, schedule={"scheduled_at": (time.time() + 1) * 1000})
    bot.person.wait_for("May I")
    assert bot.ask("/approve").text == "Noted on time."
    assert is_noted(bot, "first")
