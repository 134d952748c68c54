"""After an erase the text is in no byte of the data folder."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.support.chat import transcript
from tests.support.forgetting import forget, new_word, next_prompt, put_fact, tell
from tests.support.model import Call, Fail, Say
from tests.support.passes import agent_with, say, settle
from tests.support.soul import audited
from tests.support.traces import traces_of
from tests.support.waiting import wait_until


@pytest.fixture
def stack(crash_stack):
    """One that runs its own NATS, whose files are then in the data folder."""
    return crash_stack


@pytest.fixture
def agent(letta, script):
    return agent_with(letta, script, recall_enabled=True)


def spread(stack, letta, agent, script):
    """Puts a new word into as many places as one can."""
    word = new_word()
    note = {"command": "write", "path": f"notes/{word}", "content": f"It is {word}.", "description": "Health"}
    script.then(Call("memory", note, reasoning=f"Save {word}."), Say(f"Sorry about {word}."))
    say(letta, agent, f"I like tea. I have {word}.")
    put_fact(stack, agent, f"The user has {word}.")
    # Rows that were deleted earlier leave their bytes in free pages.
    side = letta.conversations.create(agent_id=agent.id, summary=word)
    list(letta.conversations.messages.create(side.id, input=f"{word} " * 2000))
    letta.conversations.delete(side.id)
    workspace = stack.data_dir / "workspaces" / agent.id
    workspace.mkdir(parents=True, exist_ok=True)
    (workspace / "notes.txt").write_text(f"Buy tea\nTreat {word}\n")
    with (stack.data_dir / "server/up.log").open("a") as log:
        print(json.dumps({"logger": "souveraine", "agent_id": agent.id, "reason": word}), file=log)
    settle(stack, agent, "journal")
    places = " ".join(traces_of(word, stack.data_dir))
    assert all(place in places for place in ("memory.git", "SOUVERAINE_FRAMES", "notes.txt", "up.log"))
    return word


def test_an_erased_text_is_in_no_byte_and_everything_still_verifies(stack, letta, http, script, agent):
    word, url = spread(stack, letta, agent, script), f"/v1/agents/{agent.id}"
    script.then(Fail(400, f"cannot parse {word}"))
    http.post(f"{url}/messages", json={"input": "Fail."})
    forget(http, agent, text=word)
    assert traces_of(word, stack.data_dir)

    report = forget(http, agent, text=word, erase=True)
    assert traces_of(word, stack.data_dir) == []
    assert not stack.sql("SELECT 1 FROM forgettings")
    assert report["rewritten_commits"]
    assert all(copy in str(report["remaining_copies"]) for copy in ("backups", "clones", "providers"))
    assert (stack.data_dir / "workspaces" / agent.id / "notes.txt").read_text() == "Buy tea\n"
    assert http.get(f"{url}/memory/verify").json()["valid"]
    assert http.get(f"{url}/audit/verify").json()["valid"]
    assert {("write:[forgotten]", True), ("erase:memory", True)} <= set(audited(http, agent))
    assert "i like tea." in next_prompt(letta, agent, script)


def test_an_erase_does_not_follow_a_link_out_of_the_workspace(stack, http, agent, tmp_path):
    word, workspace = new_word(), stack.data_dir / "workspaces" / agent.id
    (tmp_path / "outside").mkdir()
    (outside := tmp_path / "outside/file.txt").write_text(word)
    workspace.mkdir(parents=True)
    (workspace / "file").symlink_to(outside)
    (workspace / "folder").symlink_to(outside.parent)
    (workspace / "image").write_bytes(b"\0" + word.encode())
    [left] = forget(http, agent, text=word, erase=True)["files"]
    assert (left["path"], left["outcome"]) == ("image", "left")
    assert outside.read_text() == word


def test_an_erase_that_was_cut_off_is_finished_by_the_sweep(stack, letta, http, script, agent):
    word = spread(stack, letta, agent, script)
    psutil.Process(stack.pids()["memfs"]).suspend()
    with ThreadPoolExecutor() as pool:
        request = pool.submit(forget, http, agent, text=word, erase=True, force=True)
        [(sealed,)] = wait_until(lambda: stack.sql("SELECT sealed FROM forgettings"))
        stack.kill_all()
        assert isinstance(request.exception(), httpx.TransportError)
    assert word not in sealed
    stack.start()
    wait_until(lambda: not stack.sql("SELECT 1 FROM forgettings"), 120)
    assert traces_of(word, stack.data_dir) == traces_of(sealed[-60:], stack.data_dir) == []


def test_deleting_a_conversation_can_erase_it(stack, letta, http, script, agent):
    word = new_word()
    tell(letta, agent, script, "I like tea.")
    side = letta.conversations.create(agent_id=agent.id, summary=f"On {word}")
    script.then(Say(f"Sorry about {word}."))
    list(letta.conversations.messages.create(side.id, input=f"I have been ill with {word}."))
    [said, _] = letta.conversations.messages.list(side.id, order="asc")
    put_fact(stack, agent, f"The user has {word}.", said.id)
    settle(stack, agent, "journal")
    script.then(Call("conversation_search", {"query": "been ill"}), Say("I see."))
    say(letta, agent, "Look up my health.")
    assert word in script.requests[-1].last

    answer = http.delete(f"/v1/conversations/{side.id}", params={"erase": True}).raise_for_status().json()
    assert (answer["deleted"], answer["erase"]) == (True, True)
    assert traces_of(word, stack.data_dir) == []
    assert http.get(f"/v1/conversations/{side.id}").status_code == 404
    assert transcript(letta, agent)[0] == ("user", "I like tea.")


def test_deleting_an_agent_erases_it(stack, letta, script, agent):
    word = spread(stack, letta, agent, script)
    letta.agents.delete(agent.id)
    unfinished = "SELECT id FROM agents WHERE id = ? UNION SELECT id FROM forgettings"
    wait_until(lambda: not stack.sql(unfinished, agent.id), 120)
    assert traces_of(word, stack.data_dir) == []
