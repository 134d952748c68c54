"""What a chat's interface reads and does: lists, transcripts, trying again, editing and recall."""

import base64

import pytest

from tests.support.aster import corrects, number_of, remembers, review
from tests.support.model import Call, Fail, Say
from tests.support.passes import agent_with, settle
from tests.support.waiting import wait_until


class Chat:
    def __init__(self, http, agent, conversation_id=None):
        self.http, self.agent, self.id = http, agent, conversation_id or agent.id

    def get(self, path, **params):
        return self.http.get(f"/v1/{path}", params=params).raise_for_status().json()

    def post(self, path, **body):
        return self.http.post(f"/v1/{path}", json=body).raise_for_status().json()

    def another(self, *past, **fields):
        other = Chat(
            self.http, self.agent, self.post("conversations", agent_id=self.agent.id, **fields)["id"]
        )
        said = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(past)]
        other.ids = (
            self.post(f"conversations/{other.id}/import", messages=said)["message_ids"] if past else []
        )
        return other

    def say(self, content):
        body = {"messages": [{"role": "user", "content": content}], "streaming": False}
        self.http.post(f"/v1/conversations/{self.id}/messages", json=body)
        return self.read()["replaceable_message_id"]

    def read(self, **params):
        return self.get(f"conversations/{self.id}/transcript", **params)

    def ended(self):
        wait_until(lambda: not self.read()["last_run"]["active"])
        return self.lines()

    def lines(self, **params):
        items = self.read(**params)["items"]
        return [item.get("content") or item.get("stop_reason") or item["message_type"] for item in items]

    def again(self):
        run = self.read()["last_run"]
        self.post(f"runs/{run['id']}/{run['again']}")
        return run

    def listed(self, **params):
        return self.get(f"agents/{self.agent.id}/conversations", **params)

    def facts(self):
        return sorted(fact["text"] for fact in self.get(f"agents/{self.agent.id}/facts"))

    def indexed(self, stack):
        settle(stack, self.agent, "journal")
        wait_until(lambda: not self.get(f"agents/{self.agent.id}/index")["pending"])


@pytest.fixture
def chat(http, letta, script):
    return Chat(http, agent_with(letta, script))


@pytest.fixture
def minded(http, letta, script):
    return Chat(http, agent_with(letta, script, n1_enabled=True))


def test_titles_and_previews_follow_the_messages_and_forget_with_them(stack, chat):
    long = chat.another(
        "My locker code is quokka-7731, please keep it. " + "More words. " * 9, "**Noted**, quokka-7731."
    )
    named = chat.another("Where do herons nest?", "In tall alders.", summary="Birds")
    main, birds, locker = chat.listed()
    assert (main["id"], birds["title"], birds["preview"]) == ("default", "Birds", "In tall alders.")
    assert locker["title"] == "My locker code is quokka-7731, please keep it. More words.…"
    assert locker["preview"] == "Noted, quokka-7731."
    assert [each["id"] for each in chat.listed(after=named.id)] == [long.id]

    chat.http.patch(f"/v1/conversations/{named.id}", json={"archived": True}).raise_for_status()
    assert [each["id"] for each in chat.listed(archived=True)] == [named.id]
    chat.indexed(stack)
    assert [(each["id"], each["message_id"]) for each in chat.listed(search="alders")] == [
        (named.id, named.ids[1])
    ]
    assert [each["id"] for each in chat.listed(search="bird")] == [named.id]
    assert chat.listed(search="xqzvw") == []

    chat.post(f"agents/{chat.agent.id}/forget", text="quokka-7731")
    assert "quokka" not in str(chat.listed()).lower()


def test_titles_and_previews_hold_no_markup_and_show_a_match_far_down(stack, chat):
    chat.another(
        "Is 2*3*4 in here?\n[attached file: sums.txt]", "- *Yes*, on [page 2](https://example.org/2)."
    )
    chat.another("Go on.", "Filler words. " * 80 + "Then a **pangolin** came.")
    sums = chat.listed()[2]
    assert (sums["title"], sums["preview"]) == ("Is 2*3*4 in here? sums.txt", "Yes, on page 2.")
    chat.indexed(stack)
    assert chat.listed(search="pangolin")[0]["preview"].endswith("Then a pangolin came.")


def test_a_transcript_is_read_around_any_message(chat):
    long = chat.another(*(f"Remark {n}." for n in range(30)))
    assert long.lines(older=2) == ["Remark 28.", "Remark 29."]
    page = long.read(at=long.ids[5], older=1, newer=1)
    assert [item["id"] for item in page["items"]] == long.ids[4:7]
    assert page["has_older"] and page["has_newer"] and page["found"]
    whole = long.read(at=long.ids[0], newer=29)
    assert not (whole["has_older"] or whole["has_newer"])
    elsewhere = chat.read(at=long.ids[5])
    assert (elsewhere["items"], elsewhere["found"]) == ([], False)


def test_trying_again_doubles_neither_the_message_nor_a_tools_effect(stack, chat, script):
    saving = Call("memory", {"command": "append", "path": "system/human", "content": "Keeps bees."})
    script.then(Fail(400, "out of credit"), saving, Say("A walrus answer."), Say("A second answer."))
    chat.say("I keep bees.")
    assert chat.lines() == ["I keep bees.", "llm_api_error"]
    chat.again()
    steps = ["I keep bees.", "tool_call_message", "tool_return_message"]
    assert chat.ended() == [*steps, "A walrus answer."]
    first = chat.again()
    assert chat.ended() == [*steps, "A second answer."]
    asked = str(script.requests[-1].messages)
    assert asked.count("I keep bees.") == 1 and "walrus" not in asked
    assert chat.facts().count("Keeps bees.") == 1
    assert chat.http.post(f"/v1/runs/{first['id']}/regenerate").status_code == 409
    chat.indexed(stack)
    assert chat.listed(search="walrus") == []


def test_editing_the_last_message_undoes_what_was_learnt_from_it(stack, minded, script):
    chat, typo = minded, "I have just moved to Paris for good."
    elsewhere = chat.another(typo)
    script.on_schema(
        "n1", remembers("Lives in Lyon."), corrects("Lives in Lyon.", "Lives in Paris."), review()
    )
    chat.say("I live in Lyon.")
    settle(stack, chat.agent, "n1")
    notes = {"filename": "notes.txt", "file_data": base64.b64encode(b"The lease runs to May.").decode()}
    old = chat.say([{"type": "text", "text": typo}, {"type": "file", "file": notes}])
    settle(stack, chat.agent, "n1")
    assert "Lives in Paris." in chat.facts()

    edit = {"text": "I am visiting Nice.", "otid": "edit-1"}
    run = chat.post(f"messages/{old}/edit", **edit)
    assert chat.post(f"messages/{old}/edit", **edit)["id"] == run["id"]
    assert chat.http.post(f"/v1/messages/{old}/edit", json={"text": "Twice"}).status_code == 409
    shown = str(chat.ended())
    assert run["conversation_id"] == "default"
    assert shown.count("visiting Nice") == 1 and "notes.txt" in shown and "Paris" not in shown
    current = chat.get(f"agents/{chat.agent.id}/facts", status="active")
    assert "Lives in Lyon." in [fact["text"] for fact in current] and "Lives in Paris." not in chat.facts()
    [asked] = [str(each.messages) for each in script.requests if "visiting Nice" in str(each.messages)][:1]
    assert "Lives in Paris" not in asked and "The lease runs to May." in asked
    assert elsewhere.lines() == [typo]


def test_an_edit_brings_back_a_fact_that_the_message_retired(stack, minded, script):
    def retires(request):
        return review(facts=[{"op": "retire", "text": "", "numbers": [number_of(request, "Has a cat.")]}])

    script.on_schema("n1", remembers("Has a cat."), retires, review())
    minded.say("I have a cat.")
    settle(stack, minded.agent, "n1")
    old = minded.say("My cat is gone.")
    settle(stack, minded.agent, "n1")
    assert "No longer true: Has a cat." in minded.lines()
    minded.post(f"messages/{old}/edit", text="My hat is gone.")
    assert "Has a cat." in [f["text"] for f in minded.get(f"agents/{minded.agent.id}/facts", status="active")]


def test_editing_an_earlier_message_goes_on_in_a_fork(chat):
    chat.say("One.")
    second = chat.say("Two.")
    chat.say("Three.")
    before = chat.lines()
    run = chat.post(f"messages/{second}/edit", text="Deux.")
    fork = Chat(chat.http, chat.agent, run["conversation_id"])
    assert [line for line in fork.ended() if line != "recalled"] == ["One.", "OK.", "Deux.", "OK."]
    assert chat.lines() == before
    assert chat.http.post(f"/v1/messages/{second}/edit", json={"text": " "}).status_code == 400


def test_each_whisper_stands_beside_its_cause_though_its_thought_waits(stack, minded, script):
    alert = [{"text": "Ask about the hives.", "priority": "high"}]
    first = review(facts=[{"text": "Keeps bees."}], alerts=alert)
    script.on_schema("n1", first, review(facts=[{"text": "Plays the oboe."}]), review())
    for text in ("I keep bees.", "I play the oboe.", "That is all."):
        minded.say(text)
        settle(stack, minded.agent, "n1")
    assert [line.rpartition(": ")[2] for line in minded.lines()] == [
        *("I keep bees.", "OK.", "Ask about the hives.", "Keeps bees."),
        *("I play the oboe.", "OK.", "Plays the oboe."),
        *("That is all.", "OK."),
    ]
    minded.post(f"agents/{minded.agent.id}/forget", text="oboe")
    assert "oboe" not in str(minded.lines())


def test_what_was_recalled_leads_to_its_sources_until_it_is_forgotten(stack, http, letta, script):
    chat = Chat(http, agent_with(letta, script, recall_enabled=True))
    earlier = chat.another("My axolotl is called Brindlewick.", "What a name.")
    facts = {"content": "- [2026-01-02] Feeds the axolotl on Sundays.\n"}
    http.put(
        f"/v1/agents/{chat.agent.id}/memory/files/archive/facts/2026-01.md", json=facts
    ).raise_for_status()
    chat.indexed(stack)

    def recalled():  # Recall gives up on a slow search.
        asked = chat.another().say("What is my axolotl called?")
        return chat.get(f"messages/{asked}/recalled") and asked

    asked = wait_until(recalled)
    found = chat.get(f"messages/{asked}/recalled")
    [said] = [each for each in found if "Brindlewick" in each["text"]]
    assert (said["message_id"], said["conversation_id"], said["role"]) == (earlier.ids[0], earlier.id, "user")
    [file] = [each for each in found if each["kind"] == "file"]
    assert [fact["text"] for fact in file["facts"]] == ["Feeds the axolotl on Sundays."]
    chat.post(f"agents/{chat.agent.id}/forget", text="Brindlewick")
    assert "Brindlewick" not in str(chat.get(f"messages/{asked}/recalled"))
