"""`message_buffer_autoclear`: one customer's words are in no prompt of the next."""

import pytest

from tests.support.channels import telegram_bot
from tests.support.chat import say, transcript
from tests.support.model import Call, Fail, Say
from tests.support.openai_client import Chat, client_for
from tests.support.passes import settle
from tests.support.schedules import remind
from tests.support.tool_rules import Shop
from tests.support.waiting import wait_until

FIRST, SECOND = "My parcel of zircon beads is lost.", "Which parcel of beads is lost?"


@pytest.fixture
def desk(letta, script):
    return letta.agents.create(model=script.handle, message_buffer_autoclear=True)


def indexed(stack, http, agent):
    settle(stack, agent, "journal")
    wait_until(lambda: http.get(f"/v1/agents/{agent.id}/index").json()["pending"] == 0, 90)


def test_neither_the_context_nor_recall_nor_a_pass_nor_a_tool_carries_a_message(stack, letta, http, script):
    every_message = {"_souveraine": {"reflection_interval": 1}}
    desk = letta.agents.create(model=script.handle, message_buffer_autoclear=True, extra_body=every_message)
    say(letta, desk, FIRST)
    indexed(stack, http, desk)
    listed = http.get(f"/v1/agents/{desk.id}/memory/files", params={"folder": "journal", "recursive": True})
    paths = [part for part in listed.text.split('"') if part.startswith("journal/") and part.endswith(".md")]
    script.then(
        Call("conversation_search", {"query": "parcel"}),
        Call("archival_memory_search", {"query": "parcel"}),
        Call("memory", {"command": "read", "path": paths[0]}),
    )
    say(letta, desk, SECOND)
    assert "cannot read earlier ones" in script.requests[-1].last and SECOND in script.requests[-1].text
    assert not any("zircon" in request.text for request in script.requests[1:])
    assert "conversation_search" not in script.requests[-1].tool_names
    for name in ("n1", "n25"):
        settle(stack, desk, name)
    assert script.schema_requests() == []
    assert [text for _, text in transcript(letta, desk)] == [FIRST, "OK.", SECOND, "OK."]


def test_what_is_switched_on_does_carry_it(stack, letta, http, script, desk):
    letta.agents.update(desk.id, extra_body={"_souveraine": {"recall_enabled": True, "n1_enabled": True}})
    say(letta, desk, FIRST)
    indexed(stack, http, desk)
    settle(stack, desk, "n1")
    script.then(Call("conversation_search", {"query": "parcel"}))
    say(letta, desk, SECOND)
    assert "zircon" in script.requests[-1].text and "zircon" in script.schema_requests()[0].text
    assert len(script.requests[1].messages) == 2


def test_one_request_and_its_tool_calls_hold_together(letta, script):
    shop = Shop(letta, script, message_buffer_autoclear=True)
    both = [{"role": "user", "content": text} for text in (FIRST, "It was blue.")]
    letta.agents.messages.create(shop.agent.id, messages=both)
    assert FIRST in script.requests[0].text
    script.then(Call("check_id"), Call("log"), Say("Done."))
    shop.send(SECOND)
    last = script.requests[-1]
    assert SECOND in last.text and last.texts("tool") == ["ok", "ok"] and "zircon" not in last.text


def test_it_takes_effect_on_update_and_drops_the_summary_and_a_failed_message(letta, http, script, agent):
    say(letta, agent, FIRST)
    say(letta, agent, "Well?")
    summary = letta.agents.messages.compact(agent.id, compaction_settings={"mode": "all"}).summary
    script.then(Fail(401, "no key"))
    assert http.post(f"/v1/agents/{agent.id}/messages", json={"input": FIRST}).status_code == 502
    assert f"Earlier in this conversation:\n{summary}" in script.requests[-1].text
    assert letta.agents.update(agent.id, message_buffer_autoclear=True).message_buffer_autoclear
    say(letta, agent, SECOND)
    assert "zircon" not in script.requests[-1].text and "Earlier in" not in script.requests[-1].text


def test_it_holds_in_a_fork_in_an_imported_copy_and_on_the_openai_route(stack, letta, script, desk):
    say(letta, desk, FIRST)
    fork = letta.conversations.fork("default", agent_id=desk.id)
    list(letta.conversations.messages.create(fork.id, input=SECOND))
    (copy,) = letta.agents.import_file(file=letta.agents.export_file(desk.id).encode()).agent_ids
    letta.agents.messages.create(copy, input=SECOND)
    with client_for(stack) as client:
        chat = Chat(client, desk)
        chat.send(FIRST)
        chat.send(SECOND)
    seconds = [request for request in script.requests if SECOND in request.last]
    assert len(seconds) == 3 and not any("zircon" in request.text for request in seconds)


def test_it_holds_in_a_channel_and_for_a_schedule(stack, http, script, desk):
    with telegram_bot(http, desk.id) as bot:
        bot.pair().ask(FIRST, "OK.")
        bot.ask(SECOND, "OK.")
        remind(stack, desk, "Count the parcels")
        wait_until(lambda: any("Count the parcels" in request.last for request in script.requests), 90)
    assert ["zircon" in request.text for request in script.requests] == [True, False, False]
    assert SECOND not in script.requests[-1].text
