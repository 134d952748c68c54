"""Transcripts, as real clients resend them, find their conversations."""

import pygit2

from tests.support.chat import say, transcript
from tests.support.model import Call, Gate, Say
from tests.support.openai_client import WEATHER, Chat, assistant, result, stored, user
from tests.support.waiting import wait_until


def journal(stack, agent, ending_with):
    def text():
        repository = pygit2.Repository(stack.data_dir / "agents" / agent.id / "memory.git")
        index = pygit2.Index()
        index.read_tree(repository.revparse_single("main").tree)
        found = "".join(repository[e.id].data.decode() for e in index if e.path.startswith("journal/"))
        return ending_with in found and found

    return wait_until(text, 60)


def test_what_clients_change_between_requests_does_not_matter(chat, letta, agent, script):
    script.then(Call("weather", text="Checking."), Say(" Rain,\r\nall day. ", reasoning="Hm."))
    (call,) = chat.send(
        {"role": "system", "content": "It is 9:00"}, "Weather?", tools=[WEATHER]
    ).message.tool_calls
    chat.send(result(call, "rain"), tools=[WEATHER])
    parts = [{"type": "text", "text": "Weather? "}]
    chat.messages = [user(parts), assistant("<think>Hm.</think>Rain,\nall day.")]
    chat.send({"role": "system", "content": "It is 9:05"}, "Thanks")
    assert [len(said) for said in stored(letta, agent)] == [5]
    assert "9:05" in script.requests[-1].system and "9:00" not in script.requests[-1].text


def test_a_client_that_drops_its_oldest_messages_stays_in_its_conversation(chat, letta, agent):
    for number in range(4):
        chat.messages = chat.messages[-3:]
        chat.send(f"Message {number}")
    assert [len(said) for said in stored(letta, agent)] == [8]


def test_chats_that_begin_alike_stay_apart(client, letta, agent):
    chats = {name: Chat(client, agent) for name in ("Ada", "Bo")}
    for text in ("Hi", "Go on", "I am {}", "Bye"):
        for name, chat in chats.items():
            chat.send(text.format(name))
    assert sorted(said[::2] for said in stored(letta, agent)) == [
        ["Hi", "Go on", f"I am {name}", "Bye"] for name in chats
    ]


def test_a_retry_attaches_to_its_run(client, letta, agent, script):
    def send(retries):
        headers = {"x-stainless-retry-count": str(retries)}
        return client.chat.completions.create(
            model=agent.id, messages=[user("Hi")], stream=True, extra_headers=headers
        )

    gate = Gate()
    script.then(Say("one two three", hold=gate, after=1))
    with send(0):
        gate.wait_reached()
    in_flight = send(1)
    gate.open()
    for stream in (in_flight, send(2)):
        assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "one two three"
    assert stored(letta, agent) == [["Hi", "one two three"]] and len(script.requests) == 1


def test_an_unknown_transcript_is_imported_once(stack, chat, letta, agent, script):
    call = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    chat.messages = [assistant("Welcome"), user("alpha"), assistant("beta"), user("gamma")]
    chat.send(
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "fog"},
    )
    assert script.requests[-1].texts("tool") == ["fog"]
    chat.send("delta")
    assert stored(letta, agent) == [["Welcome", "alpha", "beta", "gamma", "OK.", "delta", "OK."]]
    chat.messages = chat.messages[:3]
    chat.send("epsilon")
    assert journal(stack, agent, "epsilon").count("alpha") == 1


def test_a_client_can_walk_away_from_its_tool_calls(chat, letta, agent, script):
    script.then(Call("weather"), Say("Fine."), Call("weather"), Say("Again fine."), Call("weather"))
    chat.send("One", tools=[WEATHER])
    chat.send("Never mind")
    chat.send("Two", tools=[WEATHER])
    chat.messages.pop()
    chat.send("Forget it")
    (call,) = chat.send("Three", tools=[WEATHER]).message.tool_calls
    chat.send(result(call, "hail"), "And?")
    assert stored(letta, agent) == [
        ["One", "Never mind", "Fine.", "Two", "Forget it", "Again fine.", "Three", "And?", "OK."]
    ]
    assert script.requests[-1].texts("tool")[-1] == "hail" and not script.refused


def test_regenerating_and_editing_branch_and_journal_nothing_twice(stack, chat, letta, agent, script):
    script.then(*map(Say, ["apple", "banana", "cherry", "damson", "elder", "feijoa", "guava"]))
    chat.send("first")
    chat.send("second")
    chat.messages.pop()
    assert chat.send().message.content == "cherry"
    assert "banana" not in script.requests[-1].text
    chat.send("third")
    chat.messages[2] = user("amended")
    chat.send("fourth")
    assert "second" not in script.requests[-1].text and "amended" in script.requests[-1].text
    chat.messages[-1] = assistant("eld")
    chat.send("fifth")
    assert script.requests[-1].texts("assistant")[-1] == "eld"

    assert stored(letta, agent)[:3] == [
        ["first", "apple", "second", "banana"],
        ["first", "apple", "second", "cherry", "third", "damson"],
        ["first", "apple", "amended", "cherry", "third", "damson", "fourth", "elder"],
    ]
    kept = journal(stack, agent, "feijoa")
    words = ["first", "apple", "second", "banana", "cherry", "third", "damson", "amended", "eld"]
    assert {word: kept.count(word) for word in words} == dict.fromkeys(words, 1)


def test_lettas_fork_copies_up_to_a_message(letta, agent, script):
    reply = letta.agents.messages.create(agent.id, input="early").messages[-1]
    say(letta, agent, "late")
    whole = letta.conversations.fork("default", agent_id=agent.id)
    part = letta.conversations.fork("default", agent_id=agent.id, message_id=reply.id)
    assert transcript(letta, agent, whole.id) == transcript(letta, agent)
    list(letta.conversations.messages.create(part.id, input="instead"))
    assert [text for _, text in transcript(letta, agent, part.id)] == ["early", "OK.", "instead", "OK."]


def test_a_fork_takes_a_summary_only_if_it_tells_of_nothing_later(letta, agent, script):
    reply = letta.agents.messages.create(agent.id, input="early").messages[-1]
    for number in range(6):
        say(letta, agent, f"late {number} " + "words " * 50)
    script.fallback = Say("The gist.")
    letta.agents.messages.compact(agent.id)
    script.fallback = Say("OK.")
    for last, has_summary in (({}, True), ({"message_id": reply.id}, False)):
        made = letta.conversations.fork("default", agent_id=agent.id, **last)
        list(letta.conversations.messages.create(made.id, input="Go on"))
        assert ("Earlier in this conversation" in script.requests[-1].text) == has_summary
    assert script.requests[-1].texts("user")[0].endswith("early")
