"""A paired person's chat with an agent."""

import base64

import pytest

from tests.support.channels import telegram_bot
from tests.support.chat import events
from tests.support.model import Call, Fail, Gate, Say
from tests.support.telegram import JPEG
from tests.support.waiting import wait_until


@pytest.fixture
def bot(http, agent):
    with telegram_bot(http, agent.id) as bot:
        yield bot.pair()


def echo(request):
    return Say(f"Heard {request.last.splitlines()[-1]}")


def asked(letta, agent, conversation_id="default"):
    listed = letta.conversations.messages.list(conversation_id, agent_id=agent.id, order="asc")
    return [message.content for message in listed if message.message_type == "user_message"]


def test_only_the_answer_shows_and_the_default_conversation_follows_live(bot, http, letta, agent, script):
    gate = Gate()
    script.then(
        Call("memory", {"command": "ls"}, reasoning="First a private thought."),
        Say("It is **tea**.", reasoning="Another private thought.", hold=gate),
    )
    with http.stream("GET", f"/v1/agents/{agent.id}/events") as stream:
        bot.person.say("What do I drink?")
        gate.wait_reached()
        wait_until(lambda: bot.person.typing)
        gate.open()
        assert any("What do I drink?" in str(event) for event in events(stream))
    assert bot.person.wait_for().html == "It is <b>tea</b>."
    assert asked(letta, agent) == ["What do I drink?"]
    assert len(bot.person.texts) == 2


def test_messages_sent_during_a_turn_wait_in_order_and_a_repeated_update_runs_once(bot, letta, agent, script):
    gate = Gate()
    script.then(Say("Heard one", hold=gate)).fallback = echo
    first = bot.person.say("one")
    gate.wait_reached()
    second = bot.person.say("two")
    bot.person.say("three")
    bot.telegram.redeliver(second)
    bot.telegram.wait_until_confirmed()
    gate.open()
    bot.person.wait_for("Heard three")
    bot.telegram.redeliver(first)
    bot.ask("four", "Heard four")
    assert bot.person.texts[1:] == ["Heard one", "Heard two", "Heard three", "Heard four"]
    assert asked(letta, agent) == ["one", "two", "three", "four"]


def test_a_message_waits_for_another_clients_turn_whose_reply_is_not_copied(bot, letta, agent, script):
    gate = Gate()
    script.then(Say("For the other client.", hold=gate), echo)
    letta.agents.messages.create_async(agent.id, input="From elsewhere")
    gate.wait_reached()
    bot.person.say("from the chat")
    bot.telegram.wait_until_confirmed()
    gate.open()
    assert bot.person.wait_for().text == "Heard from the chat"


def test_stop_goes_ahead_of_waiting_messages_which_then_have_their_turn(bot, script):
    gate = Gate()
    script.then(Say("Never finished.", hold=gate), echo)
    bot.person.say("Take your time")
    gate.wait_reached()
    bot.person.say("next")
    assert "Stopped" in bot.ask("/stop@agent_bot").text
    gate.wait_abandoned()
    assert bot.person.wait_for().text == "Heard next"
    assert "nothing to stop" in bot.ask("/stop").text


def test_new_begins_a_conversation_and_deleting_that_leads_back_to_the_default(bot, letta, agent, script):
    script.fallback = echo
    default = bot.state()["conversation_id"]
    bot.ask("before", "Heard before")
    assert "new conversation" in bot.ask("/new").text
    bot.ask("/etc/hosts is no command", "Heard /etc/hosts")
    assert asked(letta, agent, bot.state()["conversation_id"]) == ["/etc/hosts is no command"]
    letta.conversations.delete(bot.state()["conversation_id"])
    assert "was deleted" in bot.ask("after").text
    bot.person.wait_for("Heard after")
    assert (bot.state()["conversation_id"], asked(letta, agent)) == (default, ["before", "after"])


def test_a_photo_arrives_as_an_image_even_after_a_failed_download(bot, script):
    bot.telegram.fail("getFile")
    bot.person.send_photo(caption="What is this?")
    assert bot.person.wait_for().text == "OK."
    parts = script.requests[-1].messages[-1]["content"]
    assert parts[-1]["image_url"]["url"] == f"data:image/jpeg;base64,{base64.b64encode(JPEG).decode()}"
    assert "What is this?" in str(parts)


def test_a_quotation_is_passed_on_and_an_edit_is_not(bot, script):
    sent = bot.person.send(text="What is this?", reply_to_message={"text": "Buy\nmilk"})
    bot.person.wait_for("OK.")
    assert "In reply to:\n> Buy milk\n\nWhat is this?" in script.requests[-1].last
    bot.telegram.push(edited_message=sent["message"] | {"text": "What was this?"})
    assert "cannot read an edit" in bot.person.wait_for().text
    assert len(script.requests) == 1


def test_a_bot_that_cannot_send_is_not_listed_as_ok(bot, stack, agent):
    bot.telegram.fail(status=403, description="Forbidden: bot was blocked by the user")
    bot.person.say("Hello")
    wait_until(lambda: stack.sql("SELECT 1 FROM outbox WHERE channel_id = ? AND status = 'failed'", bot.id))
    assert "not sending" in stack.cli("channels", "list", "--agent", agent.id).stdout


def test_what_cannot_be_passed_on_is_answered_plainly_and_blocks_nothing(bot, script):
    bot.person.send(voice={"file_id": "x"})
    assert "cannot read a voice message" in bot.person.wait_for().text
    bot.person.send_photo(JPEG + bytes(8 << 20))
    assert "photo was not passed on" in bot.person.wait_for().text
    assert "/new" in bot.ask("/help").text
    assert not script.requests
    script.then(Fail(400, {"error": {"message": "no such thing"}}))
    assert "could not answer" in bot.ask("Hello").text
    assert bot.ask("A NUL \0 and half a pair \ud800").text == "OK."


def test_a_halted_agent_says_why(bot, stack, agent, script):
    stack.sql(
        "UPDATE agents SET stop = ? WHERE id = ?", '{"action": "halt", "reason": "It is halted."}', agent.id
    )
    assert bot.ask("Hello").text == "Your message was not passed on. It is halted."
    assert not script.requests


def test_a_capped_agent_says_why(new_stack, script):
    stack = new_stack(SOUVERAINE_SOUL__AGENT_TOKENS_PER_DAY=1)
    with telegram_bot(stack.http(), stack.letta().agents.create(model=script.handle).id) as bot:
        assert bot.pair().ask("Hello").text == "OK."
        assert "not passed on. This agent has used" in bot.ask("And again").text
        assert "new conversation" in bot.ask("/new").text
    assert len(script.requests) == 1


def test_past_the_limit_of_waiting_messages_the_person_is_told_and_can_still_stop(bot, stack, script):
    gate = Gate()
    script.fallback = Say("Never finished.", hold=gate)
    bot.person.say("first")
    gate.wait_reached()
    for number in range(201):
        bot.person.say(f"message {number}")
    assert "left out your last 1" in bot.person.wait_for().text
    assert "Stopped" in bot.ask("/stop").text
    bot.http.delete(bot.path)
    gate.open()


def test_forgetting_reaches_a_message_that_still_waits(bot, http, stack, agent, script):
    gate = Gate()
    script.then(Say("Heard first", hold=gate)).fallback = echo
    bot.person.say("first")
    gate.wait_reached()
    bot.person.say("My locker opens with marmalade sunrise. Anyway.")
    bot.telegram.wait_until_confirmed()
    http.post(f"/v1/agents/{agent.id}/forget", json={"text": "marmalade sunrise"}).raise_for_status()
    gate.open()
    bot.person.wait_for("Anyway.")
    assert "marmalade" not in script.requests[-1].text
    assert set(stack.sql("SELECT text FROM channel_inbox WHERE agent_id = ?", agent.id)) == {("",)}
