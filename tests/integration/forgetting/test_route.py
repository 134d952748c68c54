"""`POST /v1/agents/{id}/forget` without `erase`, and `souveraine forget`."""

import json

import pytest

from souveraine.store import open_store
from souveraine.store.conversation.history import find_message
from tests.support.chat import transcript
from tests.support.commands import done
from tests.support.forgetting import files_text, forget, new_word, next_prompt, put_fact, tell
from tests.support.model import Call, Say
from tests.support.passes import agent_with, say, settle

RETIRED = "archive/facts/retired/2030-03.md"


@pytest.fixture
def agent(letta, script):
    return agent_with(letta, script, recall_enabled=True)


def test_a_text_leaves_prompts_recall_and_exports_and_git_can_undo_it(stack, letta, http, script, agent):
    word, url = new_word(), f"/v1/agents/{agent.id}"
    script.then(Call("archival_memory_insert", {"content": f"Treated for {word}."}), Say("Saved."))
    say(letta, agent, "Keep a note.")
    said = tell(letta, agent, script, f"I like tea. I have {word}.", f"Sorry about {word}.", f"So, {word}.")
    fact = put_fact(stack, agent, f"The user has {word}.", said)
    side = letta.conversations.create(agent_id=agent.id, summary=f"About {word}")
    http.post("/v1/conversations/default/fork", params={"agent_id": agent.id}).raise_for_status()
    settle(stack, agent, "journal")
    before = http.get(f"{url}/memory/history").json()[0]["id"]

    planned = forget(http, agent, text=word.upper(), dry_run=True)
    assert word in http.get(f"{url}/export").text
    report = forget(http, agent, text=word.upper())
    for field in ("message_ids", "fact_ids", "files", "records"):
        assert report[field] == planned[field]
    assert said in report["message_ids"]
    assert (report["fact_ids"], report["records"]) == ([fact], {"conversations": 1})
    assert "git history" in report["remaining_copies"][0]

    assert word not in files_text(stack, agent) + http.get(f"{url}/export").text
    prompt = next_prompt(letta, agent, script)
    assert word.lower() not in prompt
    assert "i like tea." in prompt
    list(letta.conversations.messages.create(side.id, input="What was I treated for? What do I have?"))
    assert word not in str(script.requests[-1])
    assert forget(http, agent, text=word)["files"] == []

    http.post(f"{url}/memory/restore", json={"commit": before, "path": "system/human.md"}).raise_for_status()
    assert f"the user has {word.lower()}." in next_prompt(letta, agent, script)
    assert word not in str(transcript(letta, agent))


def test_what_is_said_again_is_known_again(stack, letta, http, script, agent):
    word = new_word()
    tell(letta, agent, script, f"I have {word}.")
    forget(http, agent, text=word)
    tell(letta, agent, script, f"I have {word}.")
    assert next_prompt(letta, agent, script).count(word.lower()) == 1
    settle(stack, agent, "journal")
    assert files_text(stack, agent, "journal/").count(word) == 1


def test_a_fact_takes_its_lineage_and_the_exchanges_that_stated_it(stack, letta, http, script, agent):
    old = tell(letta, agent, script, "Ich wohne in Graz.", "Styria is lovely.")
    new = tell(letta, agent, script, "Ich bin umgezogen, nach Linz. Ich habe einen Hund.")
    tell(letta, agent, script, "I like tea.")
    retired = put_fact(stack, agent, "Outdated since 2030-03-07: The user lives in Graz.", old, path=RETIRED)
    fact = put_fact(stack, agent, "The user lives in Linz.", new, earlier=[retired])
    put_fact(stack, agent, "The user has a dog.", new)

    assert set(forget(http, agent, fact_ids=[fact])["fact_ids"]) == {fact, retired}
    left = next_prompt(letta, agent, script)
    settle(stack, agent, "journal")
    left += files_text(stack, agent).lower()
    assert not [word for word in ("graz", "linz", "styria") if word in left]
    assert "the user has a dog." in left
    assert "i like tea." in left


def test_a_message_takes_its_reply_its_facts_and_its_copies(stack, letta, http, script, agent):
    said = tell(letta, agent, script, "Mein Ausschlag ist wieder da.", "See a dermatologist.")
    other = tell(letta, agent, script, "I like tea.")
    merged = [
        put_fact(stack, agent, f"Merged on 2030-03-07: {text}", source, path=RETIRED)
        for text, source in (("The user has a rash.", said), ("The user drinks tea.", other))
    ]
    put_fact(stack, agent, "The user, who itches, drinks tea.", said, other, earlier=merged)
    fork = http.post("/v1/conversations/default/fork", params={"agent_id": agent.id}).json()

    forget(http, agent, message_ids=[said])
    for conversation in ("default", fork["id"]):
        texts = [text for _, text in transcript(letta, agent, conversation)]
        assert texts == ["[forgotten]", "[forgotten]", "I like tea.", "Noted."]
    left = files_text(stack, agent)
    assert not [word for word in ("Ausschlag", "dermatologist", "rash", "itches") if word in left]
    assert "The user drinks tea." in files_text(stack, agent, "system/human.md")


def test_a_passage_leaves_the_results_that_quoted_it(stack, letta, http, script, agent):
    word = new_word()
    [passage] = letta.agents.passages.create(agent.id, text=f"The locker's code is {word}.")
    script.then(Call("archival_memory_search", {"query": "locker"}), Say("Found it."))
    say(letta, agent, "Look for the locker.")
    assert word in str(script.requests[-1])
    forget(http, agent, passage_ids=[passage.id])
    assert word.lower() not in next_prompt(letta, agent, script)
    assert word not in files_text(stack, agent)


def test_a_passage_takes_those_that_repeat_it_only_when_asked(letta, http, agent):
    text = f"Call the dentist about the {new_word()}"
    archive = letta.archives.create(name=new_word())
    letta.agents.archives.attach(archive.id, agent_id=agent.id)
    [named] = letta.agents.passages.create(agent.id, text=text)
    [longer] = letta.agents.passages.create(agent.id, text=f"{text} on 555-0101")
    shared = letta.archives.passages.create(archive.id, text=f"Buy milk. {text}.")

    def held():
        return {passage.text for passage in letta.agents.passages.list(agent.id)}

    before = held()
    for ids, count in (([named.id], 2), ([named.id, longer.id], 1)):
        refused = http.post(f"/v1/agents/{agent.id}/forget", json={"passage_ids": ids, "erase": True})
        assert refused.status_code == 400
        assert f"in {count} of the other passages" in refused.text
    assert shared.id in refused.text
    assert held() == before
    forget(http, agent, passage_ids=[named.id], force=True)
    assert not [each for each in held() if "dentist" in each]


def test_a_waiting_call_that_held_the_text_is_denied(letta, http, script, agent):
    word = new_word()
    script.then(Call("send_mail", {"body": f"Hello. I have {word}."}))
    waiting = letta.agents.messages.create(agent.id, input="Write.", client_tools=[{"name": "send_mail"}])
    assert waiting.stop_reason.stop_reason == "requires_approval"
    forget(http, agent, text=word)
    prompt = next_prompt(letta, agent, script)
    assert "denied: part of it was forgotten" in prompt
    assert word.lower() not in prompt


def test_a_workspace_file_and_a_setting_are_named_and_left(stack, letta, http, script):
    word = new_word()
    agent = agent_with(letta, script, {"description": f"Knows of {word}"})
    file = stack.data_dir / "workspaces" / agent.id / "notes.txt"
    file.parent.mkdir(parents=True)
    file.write_text(word)
    left = {(f["repository"], f["path"], f["outcome"]) for f in forget(http, agent, text=word)["files"]}
    assert left == {("workspace", "notes.txt", "left"), ("settings", "description", "left")}
    assert file.read_text() == word


def test_a_common_text_needs_force(stack, http, agent):
    for number in range(6):
        put_fact(stack, agent, f"The user owns cat {number}.")
    refused = http.post(f"/v1/agents/{agent.id}/forget", json={"text": "owns"})
    assert (refused.status_code, "too common" in refused.text) == (400, True)
    assert len(forget(http, agent, text="owns", dry_run=True)["fact_ids"]) == 6
    forget(http, agent, text="owns", force=True)
    assert "owns" not in files_text(stack, agent)


def test_a_bad_request_forgets_nothing(letta, http, script, agent):
    foreign = tell(letta, agent_with(letta, script), script, "I like tea.")
    tell(letta, agent, script, "I like tea.")
    for body, status in [
        ({}, 400),
        ({"text": ""}, 400),
        ({"text": "a"}, 400),
        ({"text": "tea", "dryrun": True}, 422),
        ({"text": "tea", "message_ids": [foreign]}, 404),
        ({"text": "tea", "fact_ids": ["fact-0"]}, 404),
        ({"text": "tea", "passage_ids": ["passage-0"]}, 404),
    ]:
        assert http.post(f"/v1/agents/{agent.id}/forget", json=body).status_code == status, body
    assert transcript(letta, agent)[0] == ("user", "I like tea.")


def test_the_command_lists_what_it_touched_and_asks_before_erasing(stack, letta, script, agent):
    word = new_word()
    said = tell(letta, agent, script, f"I have {word}.")
    assert stack.cli("forget", word, "--agent", agent.id, "--erase", input="n\n").returncode
    planned = stack.cli("forget", "--message-id", said, "--agent", agent.id, "--dry-run", "--json")
    assert said in json.loads(done(planned).stdout)["message_ids"]
    printed = done(stack.cli("forget", word, "--agent", agent.id)).stdout
    assert said in printed
    assert "git history" in printed
    assert word not in str(transcript(letta, agent))


def test_the_lengths_of_a_forgotten_replys_tokens_go_with_it(stack, letta, http, script, agent):
    word = new_word()
    script.then(Say(f"The code is {word}, I think."))
    reply_id = letta.agents.messages.create(agent.id, input="The code?").messages[-1].id

    def longest_delta():
        with open_store(stack.settings()) as store:
            return max(store.read_now(find_message, reply_id).outline.before[-1].sizes)

    assert longest_delta() > 1
    forget(http, agent, text=word)
    assert longest_delta() == 1
