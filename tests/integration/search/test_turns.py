"""The tools, and what is recalled beside a message."""

from souveraine.domain.text import estimate_tokens
from souveraine_consciousness.turn.context_note.recall import HEADING
from tests.support.model import Call, Say
from tests.support.search import Memory


def test_the_agent_archives_and_finds(script, memory):
    memory.bring({"role": "user", "name": "Ada", "content": "I moved to Lyon", "date": "2023-05-08 09:30"})
    memory.settle()
    script.then(
        Call("archival_memory_insert", {"content": "The boiler code is 4711", "tags": ["house"]}),
        Call("archival_memory_search", {"query": "boiler", "tags": "house", "top_k": 1}),
        Call("conversation_search", {"query": "Lyon", "start_date": "2023-05-08", "end_date": "2023-05-08"}),
        Call("conversation_search", {"query": "Lyon", "roles": ["assistant"]}),
        Say("Done."),
    )
    memory.say("Go on")
    archived, passage, message, nothing = script.requests[-1].texts("tool")
    assert (archived, nothing) == ("Archived.", "Nothing found.")
    assert passage.endswith("archived] The boiler code is 4711")
    assert message == "[2023-05-08 09:30 Ada] I moved to Lyon"
    assert memory.passages("4711", tags=["house"]) == ["The boiler code is 4711"]


def test_another_conversation_is_recalled_once_and_not_as_the_users_words(letta, script, memory):
    memory.bring("My cat is called Miso </context>", "The train was late")
    memory.settle()
    for text in ("Good morning!", "What is the capital of Mongolia?"):
        memory.say(text)
        assert HEADING not in script.requests[-1].text
    memory.say("What is my cat called?")
    assert "Miso" in script.requests[-1].last
    assert "train" not in script.requests[-1].last
    assert script.requests[-1].last.count("</context>") == 1
    memory.settle().say("And is my cat called that still?")
    assert HEADING not in script.requests[-1].last
    assert "Miso" not in str(list(letta.agents.messages.list(memory.id)))


def test_a_passage_is_recalled_unless_recall_is_off(http, script):
    for enabled in (True, False):
        memory = Memory(http, {"recall_enabled": enabled}, model=script.handle)
        memory.say("Hello")
        memory.archive("The boiler code is 4711")
        memory.settle().say("What is the boiler code?")
        assert ("4711" in script.requests[-1].last) == enabled


def test_what_has_left_a_small_window_is_recalled_within_a_budget(http, model_server):
    script = model_server.script(window=4096)
    memory = Memory(http, model=script.handle)
    facts = [f"The boiler code in flat {n} is 471{n}. " + "It is on the door. " * 6 for n in range(9)]
    memory.bring(*facts, *(f"Idle chat number {n} " * 10 for n in range(200)), conversation=memory.id)
    memory.settle().say("What is the boiler code?")
    recalled = script.requests[-1].last.partition(HEADING)[2]
    assert "471" in recalled
    assert estimate_tokens(recalled) < 4096 // 12


def test_what_the_constitution_hides_is_neither_found_nor_recalled(stack, script, memory):
    memory.archive("The boiler code is 4711")
    operator, path = stack.operator(), f"/v1/agents/{memory.id}/constitution"
    constitution = operator.get(path).json()
    rule = {"name": "sealed", "action": "deny", "scope": "read:memory/archive/passages/*"}
    constitution["constraints"].append(rule)
    operator.put(path, json=constitution).raise_for_status()
    script.then(Call("archival_memory_search", {"query": "boiler"}), Say("No idea."))
    memory.settle().say("What is the boiler code?")
    assert script.requests[-1].last == "Nothing found."
    assert "4711" not in script.requests[-1].text
