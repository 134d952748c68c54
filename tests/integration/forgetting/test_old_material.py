"""Nothing brings a forgotten text back: no turn or pass under way, no summary, and no resent transcript."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.archivist import archiving, chatter, digest
from tests.support.chat import transcript
from tests.support.forgetting import files_text, forget, new_word, next_prompt, tell
from tests.support.model import Call, Gate, Say
from tests.support.openai_client import Chat, assistant, client_for, stored, user
from tests.support.passes import agent_with, drafted, notices, say, settle


def test_a_turn_under_way_begins_its_step_again(stack, letta, http, script):
    word, gate, agent = new_word(), Gate(), agent_with(letta, script)
    tell(letta, agent, script, f"I have {word}.")
    script.then(Say(f"Well then, you have {word}.", hold=gate, after=2), Say("I do not know."))
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(say, letta, agent, "What do I have?")
        gate.wait_reached()
        forget(http, agent, text=word)
        gate.open()
        turn.result()
    assert word not in str(script.requests[-1])
    assert transcript(letta, agent)[-1] == ("assistant", "I do not know.")


def test_a_pass_under_way_is_asked_again_without_the_text(stack, letta, http, script):
    word, gate = new_word(), Gate()
    script.on_schema("n100", digest(f"The user has {word}.", hold=gate), digest("They chatted."))
    agent = archiving(letta, script, [{"role": "user", "content": f"I have {word}."}, *chatter(40)], 4096)
    say(letta, agent, "Hello")
    gate.wait_reached()
    forget(http, agent, text=word)
    gate.open()
    settle(stack, agent, "n100")
    first, *later = script.schema_requests("n100")
    assert word in first.text
    assert word not in str(later) + files_text(stack, agent)
    assert "they chatted." in next_prompt(letta, agent, script)


def pause(stack, agent, name):
    columns = "agent_id, name, cursor, claims, lease_until, failures, resting, paused"
    stack.sql(f"INSERT INTO passes ({columns}) VALUES (?, ?, 0, 0, 0, 0, TRUE, TRUE)", agent.id, name)


def test_waiting_tasks_do_not_write_it_afterwards(stack, letta, http, script):
    word, agent = new_word(), agent_with(letta, script)
    for name in ("journal", "n25", "facts"):
        pause(stack, agent, name)
    said = tell(letta, agent, script, f"I like tea. I have {word}.")
    statements = [{"text": "The user is ill.", "source": {"message_id": said}}, {"text": "The user swims."}]
    stored_work = {
        "n25": {"draft": {"text": "The user is unwell."}},
        "facts": {"plan": {"asked": statements}},
    }
    for name, details in stored_work.items():
        columns = "pass_name, agent_id, number, conversation_id, first_number, details, created_at"
        values = f"?, ?, 1, '', 0, '{json.dumps(details)}', 0"
        stack.sql(f"INSERT INTO tasks ({columns}) VALUES ({values})", name, agent.id)

    assert forget(http, agent, text=word)["records"] == {"tasks": 2}
    left = drafted(stack, agent)
    assert [words for words in ("is ill", "unwell", "swims") if words in left] == ["swims"]
    stack.sql("DELETE FROM tasks WHERE agent_id = ? AND pass_name != 'journal'", agent.id)
    http.post(f"/v1/agents/{agent.id}/passes/journal/resume").raise_for_status()
    settle(stack, agent, "journal")
    journal = files_text(stack, agent, "journal/")
    assert "I like tea." in journal
    assert word not in journal


def test_a_summary_goes_with_a_message_that_it_may_tell_of(stack, letta, http, script):
    script.on_schema("n100", digest("The user mentioned a skin condition."))
    agent = archiving(letta, script, [{"role": "user", "content": "I have a rash."}, *chatter(40)], 4096)
    say(letta, agent, "Hello")
    settle(stack, agent, "n100")
    oldest = next(iter(letta.agents.messages.list(agent.id, order="asc", limit=1)))
    forget(http, agent, message_ids=[oldest.id])
    assert "skin condition" not in next_prompt(letta, agent, script) + files_text(stack, agent)
    assert not notices(stack, agent, "synthesis")


def test_a_resent_transcript_neither_forks_nor_brings_it_back(stack, letta, http, script):
    word, agent = new_word(), agent_with(letta, script)
    with client_for(stack) as client:
        chat = Chat(client, agent)
        script.then(Say("Hi."), Say("Good."), Say(f"Sorry about {word}."))
        for text in ("Hello.", "I like tea.", f"I have {word}."):
            chat.send(text)
        forget(http, agent, text=word)
        asked = len(script.requests)
        chat.send("Go on.")
        del chat.messages[:2]
        chat.send("My oldest messages are trimmed.")
        assert len(stored(letta, agent)) == 1

        chat.messages[0] = user("An edit makes this a new conversation.")
        chat.send("And now?")
    assert len(stored(letta, agent)) == 2
    settle(stack, agent, "journal")
    assert word not in f"{script.requests[asked:]} {stored(letta, agent)} {files_text(stack, agent)}"


def test_an_openai_chat_goes_on_after_the_agent_forgot_its_own_reply(stack, letta, script):
    word, agent = new_word(), agent_with(letta, script)
    with client_for(stack) as client:
        chat = Chat(client, agent)
        script.then(
            Call("memory", {"command": "forget", "content": word}, text=f"Bye, {word}."), Say("Done.")
        )
        chat.send(f"Forget {word}.")
        chat.send("Thanks.")
        assert len(stored(letta, agent)) == 1
        chat.messages[:0] = [user("Before all that."), assistant("Yes.")]
        chat.send("Start again.")
    assert len(stored(letta, agent)) == 2
    assert word not in f"{script.requests[-2:]} {stored(letta, agent)}"
