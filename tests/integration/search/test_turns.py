"""The tools, and what is recalled beside a message."""

from souveraine.domain.recalled import HEADING
from souveraine.domain.text import estimate_tokens
from tests.support.model import Call, Calls, Say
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
    assert estimate_tokens(recalled) < 4096 // 8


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


def said(role, content, date="2023-05-08 09:30", name=None):
    return {"role": role, "content": content, "date": date, "name": name}


def searched(memory, script, *calls):
    """The results of one step's calls of `conversation_search`."""
    script.then(Calls([Call("conversation_search", each) for each in calls]), Say("Done."))
    memory.settle().say("Hello")
    return script.requests[-1].texts("tool")[-len(calls) :]


def test_a_short_hit_comes_with_its_question_or_its_answer(script, memory):
    memory.bring(
        said("user", "I slept badly."),
        said("assistant", "Where did you go on holiday?"),
        said("user", "Lisbon."),
        said("assistant", "Lovely."),
    )
    memory.bring(said("user", "Which wine suits trout?"), said("assistant", "A dry Riesling."))
    memory.settle().say("Was Lisbon nice?")
    assert "  [2023-05-08 09:30 assistant] Where did you go on holiday?\n[" in script.requests[-1].last
    assert "slept" not in script.requests[-1].last
    memory.say("I have a trout.")
    assert "Riesling" in script.requests[-1].last


def test_a_follow_up_is_read_with_the_exchange_before_it(script, memory):
    memory.bring(said("user", "Maria's brother is a pilot.", "2023-01-01"))
    memory.bring(said("user", "Nora's brother is a baker.", "2023-02-01"))
    memory.bring(said("user", "Olga's brother is a judge.", "2023-03-01"))
    for name, job in (("Maria", "pilot"), ("Nora", "baker")):
        path = f"/v1/conversations/{(conversation := memory.conversation())}/messages"
        memory.bring(f"I saw {name}.", said("assistant", "Good.", None), conversation=conversation)
        memory.settle().post(path, input="And her brother?", streaming=False)
        assert job in script.requests[-1].last.partition(HEADING)[2].strip().splitlines()[0]


def test_the_words_that_every_text_of_a_language_has_recall_nothing(script, memory):
    memory.bring("Die Katze ist in der Küche, was ist das schön", "我的猫是白色的")
    for text in ("Was ist die Hauptstadt der Mongolei?", "蒙古的首都是哪里？"):
        memory.settle().say(text)
        assert HEADING not in script.requests[-1].last
    memory.say("Wo ist die Katze?")
    assert "Küche" in script.requests[-1].last


def test_a_search_is_filtered_by_speaker_and_date(script, memory):
    memory.bring(
        said("user", "Tea at noon.", "2023-01-10", "Ada Byron"),
        said("assistant", "Tea at dusk.", "2023-01-10", "Bo"),
        said("user", "Tea at dawn.", "2023-03-10", "Ada Byron"),
    )
    assert searched(
        memory,
        script,
        {"query": "tea", "speaker": "ada", "end_date": "2023-01-10"},
        {"query": "tea", "speaker": "Assistant"},
        {"query": "tea", "speaker": "Cy"},
        {"query": "", "start_date": "2023-03-01", "end_date": "2023-03-31"},
    ) == [
        "[2023-01-10 00:00 Ada Byron] Tea at noon.",
        "[2023-01-10 00:00 Bo] Tea at dusk.",
        "Nothing found.",
        "[2023-03-10 00:00 Ada Byron] Tea at dawn.",
    ]
    [tool] = (each["function"] for each in script.requests[-1].tools if "conversation_search" in str(each))
    assert set(tool["parameters"]["properties"]) == {"query", "speaker", "start_date", "end_date", "around"}


def test_the_talk_around_a_hit_is_opened_across_days_but_not_conversations(script, memory):
    words = ["one", "two", "three", "quince", "five"]
    memory.bring(*(said("user", word, f"2023-05-0{day}") for day, word in enumerate(words, 1)))
    memory.bring(said("user", "elsewhere", "2023-05-04"))
    [result] = searched(memory, script, {"query": "quince", "around": 2})
    assert [line.split()[-1] for line in result.splitlines()] == words[1:]


def test_no_line_is_given_twice(script, memory):
    for number in range(20):
        memory.bring(said("user", f"Walk number {number}"))
    results = searched(memory, script, {"query": "walk"}, {"query": "walks"})
    results += searched(memory, script, {"query": "walk", "roles": "user", "end_date": "2023-06-01"})
    assert [len(result.splitlines()) for result in results] == [8, 8, 4]
    assert len({line for result in results for line in result.splitlines()}) == 20
    [result] = searched(memory, script, {"query": "walk", "end_date": "2023-06-01"})
    assert result.startswith("Nothing new")


def test_a_search_leaves_out_what_was_recalled(script, memory):
    memory.bring("The boiler code is 4711")
    script.then(Call("conversation_search", {"query": "4711"}), Say("Done."))
    memory.settle().say("What is the boiler code?")
    assert script.requests[-1].text.count("is 4711") == 1


def test_what_was_said_again_and_again_is_recalled_once(script, memory):
    memory.bring(*(said("user", "The boiler code is 4711", f"2023-05-0{day}") for day in range(1, 6)))
    memory.settle().say("What is the boiler code?")
    assert script.requests[-1].last.count("4711") == 1


def test_a_long_message_is_recalled_by_its_opening_and_the_part_that_matches(script, memory):
    filler = "A sentence about nothing much. " * 100
    memory.bring(f"Here are my house notes. {filler}The spare key is under the gnome. {filler}")
    memory.settle().say("Where is the spare key?")
    recalled = script.requests[-1].last
    assert "Here are my house notes." in recalled
    assert "under the gnome" in recalled
    assert len(recalled) < 1300
