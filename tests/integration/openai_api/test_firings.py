"""A client's next message after a firing continues its conversation, and brings the reminder along."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.model import Call, Fail, Gate, Say
from tests.support.openai_client import stored, user
from tests.support.waiting import wait_until


def set_reminder(chat, script, firing):
    create = Call("schedule", {"command": "create", "prompt": "Tea", "in_seconds": 1})
    script.then(create, Say("I will."), firing)
    return chat.send("Remind me of the tea").message


def wait_for(letta, agent, text):
    wait_until(lambda: text in stored(letta, agent)[0])


@pytest.mark.parametrize("kept", [100, 2])
def test_the_reminder_comes_once_with_the_next_reply(chat, letta, agent, script, kept):
    chat.send("Hello")
    assert 'Scheduled "Tea"' in set_reminder(chat, script, Say("Your tea!")).reasoning_content
    wait_for(letta, agent, "Your tea!")
    replies = []
    for text in ("Hi", "Thanks", "Bye"):
        chat.messages = chat.messages[-kept:]
        replies.append(chat.send(text).message.content)
    assert replies == ["Your tea!\n\nOK.", "OK.", "OK."]
    [said] = stored(letta, agent)
    assert said.count("Your tea!") == 1 and "Your tea!" in script.requests[-1].text


def test_a_message_waits_for_a_firing_that_is_under_way(chat, client, letta, agent, script):
    set_reminder(chat, script, Say("Your tea!", hold=(gate := Gate())))
    gate.wait_reached()
    with ThreadPoolExecutor() as pool:
        messages = [*chat.messages, user("Hi")]
        reply = pool.submit(client.chat.completions.create, model=agent.id, messages=messages)
        with pytest.raises(TimeoutError):
            reply.result(1)
        gate.open()
    assert reply.result().choices[0].message.content == "Your tea!\n\nOK."
    assert len(stored(letta, agent)) == 1


@pytest.mark.parametrize("then", [[], ["Are you there?"]])
def test_a_request_that_fails_does_not_use_the_reminder_up(chat, letta, agent, script, then):
    set_reminder(chat, script, Say("Your tea!"))
    wait_for(letta, agent, "Your tea!")
    script.then(Fail(401))
    with pytest.raises(openai.APIError):
        chat.send("Hi")
    assert chat.send(*then).message.content == "Your tea!\n\nOK."
    assert len(stored(letta, agent)) == 1
