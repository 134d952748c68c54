"""Importing ChatGPT's and Claude's conversations."""

import json
from datetime import datetime

from tests.support.commands import done
from tests.support.exports import (
    DAY,
    MARCH_2023,
    chatgpt_chat,
    chatgpt_node,
    claude_chat,
    conversations,
    finished,
    imported,
    messages,
    skipped,
    transcripts,
    unpacked,
    upload,
    zipped,
)
from tests.support.model import Call
from tests.support.passes import memory_files, settle
from tests.support.waiting import wait_until


def seconds(date):
    return datetime.fromisoformat(date).timestamp()


def test_a_sharded_zip_keeps_titles_and_dates_is_searchable_and_asks_no_model(
    stack, http, agent, script, tmp_path
):
    shards = {
        "conversations-000.json": [chatgpt_chat("Bees", "My hives swarmed.", "Catch them.")],
        "conversations-001.json": [chatgpt_chat("Long", *map(str, range(600)), at=MARCH_2023 + DAY)],
    }
    (path := tmp_path / "export.zip").write_bytes(zipped(shards | {"user.json": {"email": "a@example.org"}}))

    result = done(stack.cli("import", path, "--agent", agent.id))

    assert "Imported from ChatGPT: 2 conversations, 602 messages." in result.stdout
    assert "user.json" in result.stdout
    assert "Importing: 100%" in result.stderr
    assert transcripts(http, agent) == {
        "Bees": ["My hives swarmed.", "Catch them."],
        "Long": [*map(str, range(600))],
    }
    bees = conversations(http, agent)["Bees"]
    assert (seconds(bees["created_at"]), seconds(bees["last_message_at"])) == (MARCH_2023, MARCH_2023 + 60)
    assert [seconds(message["date"]) for message in messages(http, bees)] == [MARCH_2023, MARCH_2023 + 60]
    settle(stack, agent, "journal")
    assert http.post("/v1/messages/search", json={"query": "hives swarmed", "agent_id": agent.id}).json()
    assert script.requests == script.schema_requests() == []


def test_a_form_with_claudes_export_brings_its_memories_and_projects(stack, http, agent):
    project = {"uuid": "p1", "name": "Thesis", "prompt_template": "Cite sources.", "docs": []}
    files = {
        "conversations.json": [claude_chat("Trip", "I fly to Oslo.", "Pack a coat.")],
        "memories.json": [{"conversations_memory": "Works as a vet."}],
        "projects/p1.json": project,
    }
    content = zipped({"data-batch-0000.zip": zipped(files)})

    answer = http.post(f"/v1/agents/{agent.id}/imports", files={"file": ("claude.zip", content)})

    job = finished(http, agent, answer.raise_for_status().json())
    assert (job["name"], job["format"], job["progress"]) == ("claude.zip", "claude", 1)
    assert transcripts(http, agent) == {"Trip": ["I fly to Oslo.", "Pack a coat."]}
    notes = "".join(memory_files(stack, agent, "imported/").values())
    assert "Works as a vet." in notes
    assert "Cite sources." in notes


def test_a_newer_export_adds_only_what_is_new_and_an_older_one_nothing(http, agent):
    old = [chatgpt_chat("A", "One", "Two"), chatgpt_chat("B", "Ask", "First try")]
    new = [
        chatgpt_chat("A", "One", "Two", "Three"),
        chatgpt_chat("B", "Ask", "First try"),
        chatgpt_chat("C", "Hi"),
    ]
    new[1]["mapping"]["again"] = chatgpt_node("again", "B-0", "assistant", "Second try", MARCH_2023 + DAY)
    new[1]["current_node"] = "again"
    imported(http, agent, old)
    assert imported(http, agent, old)["added"] == {"conversations": 0, "messages": 0, "files": 0}

    job = imported(http, agent, new)

    assert (job["added"]["messages"], job["known"]["messages"]) == (3, 3)
    wanted = {"A": ["One", "Two", "Three"], "B": ["Ask", "Second try"], "C": ["Hi"]}
    assert transcripts(http, agent) == wanted
    last = imported(http, agent, old)
    assert transcripts(http, agent) == wanted
    assert http.get(f"/v1/agents/{agent.id}/imports").json()[0] == last
    new[1] |= {"current_node": "B-1", "update_time": MARCH_2023 + 2 * DAY}
    imported(http, agent, new)
    assert transcripts(http, agent)["B"] == ["Ask", "First try"]


def test_what_was_deleted_or_erased_does_not_come_back(stack, http, agent):
    secret = "My safe opens with the word marzipanfox."
    export = [chatgpt_chat("Gone", "Delete this."), chatgpt_chat("Safe", secret, "Noted.")]
    imported(http, agent, export)
    http.delete(f"/v1/conversations/{conversations(http, agent)['Gone']['id']}").raise_for_status()
    http.post(f"/v1/agents/{agent.id}/forget", json={"text": "marzipanfox", "erase": True}).raise_for_status()

    job = imported(http, agent, [*export, chatgpt_chat("Branched", secret, "Noted again.")])

    assert transcripts(http, agent) == {"Safe": ["[forgotten]", "Noted."], "Branched": ["Noted again."]}
    assert skipped(job) == {"conversations that were deleted here": 1, "messages that were forgotten here": 1}


def test_an_import_waits_for_a_turn_and_a_forgetting_reaches_what_still_waits(http, agent, script):
    imported(http, agent, [chatgpt_chat("Busy", "One", "Two")])
    busy = conversations(http, agent)["Busy"]["id"]
    script.then(Call("peek"))
    tools = [{"name": "peek", "parameters": {"type": "object"}}]
    body = {"input": "Look.", "client_tools": tools, "streaming": False}
    http.post(f"/v1/conversations/{busy}/messages", json=body).raise_for_status()
    export = [
        chatgpt_chat("Busy", "One", "Two", "Three"),
        chatgpt_chat("Later", "I like tea. I am Quillonby."),
    ]
    job = upload(http, agent, export).json()
    error = wait_until(lambda: http.get(f"/v1/agents/{agent.id}/imports/{job['id']}").json()["error"], 120)
    assert "a turn is under way" in error
    unwanted = upload(http, agent, [chatgpt_chat("Unwanted", "Stop this.")]).json()
    assert http.delete(f"/v1/agents/{agent.id}/imports/{unwanted['id']}").json()["status"] == "failed"

    http.post(f"/v1/agents/{agent.id}/forget", json={"text": "Quillonby"}).raise_for_status()
    http.post(f"/v1/conversations/{busy}/cancel").raise_for_status()

    assert finished(http, agent, job)["error"] is None
    assert transcripts(http, agent)["Later"] == ["I like tea."]
    assert "Unwanted" not in conversations(http, agent)


def test_an_export_that_is_cut_short_adds_nothing(stack, http, agent):
    whole = json.dumps([chatgpt_chat(f"Chat {number}", "word " * 2000) for number in range(100)])

    answer = upload(http, agent, whole[:-500])

    assert answer.status_code == 400
    assert "cut short" in answer.json()["detail"]
    [job] = http.get(f"/v1/agents/{agent.id}/imports").json()
    assert (job["status"], job["error"]) == ("failed", answer.json()["detail"])
    assert conversations(http, agent) == {}
    wait_until(lambda: not stack.sql(f"SELECT 1 FROM import_items WHERE import_id = '{job['id']}'"), 120)


def test_an_accepted_import_is_finished_after_a_kill(crash_stack, script, tmp_path):
    http, agent = crash_stack.http(), crash_stack.letta().agents.create(model=script.handle)
    export = [chatgpt_chat(f"Chat {number}", *map(str, range(20))) for number in range(100)]
    job = upload(http, agent, export).json()
    wait_until(lambda: conversations(http, agent), 120)

    crash_stack.kill("n100")

    assert finished(http, agent, job)["added"] == {"conversations": 100, "messages": 2000, "files": 0}
    again = done(
        crash_stack.cli("import", unpacked(tmp_path, {"conversations.json": export}), "--agent", agent.id)
    )
    assert "nothing new" in again.stdout
    assert "Already here: 100 conversations, 2,000 messages." in again.stdout
