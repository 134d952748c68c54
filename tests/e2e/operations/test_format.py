"""Data from an earlier version opens, and data from a later one is refused."""

import json

import pytest

from tests.e2e.operations.format_1 import (
    BELIEVER,
    SECRET,
    SLEEPER,
    TALKER,
    THINKER,
    WAITER,
    expected,
    model_of,
    unpacked,
)
from tests.support.aster import remembers, review
from tests.support.beliefs import revision, score
from tests.support.commands import files_of, refusal
from tests.support.facts import keeps, save_as_format_1_did
from tests.support.load import agreed_words, note_taker
from tests.support.model import Call, Json, Say
from tests.support.stack import STORE_URL
from tests.support.stores import STORES
from tests.support.waiting import wait_until


def assert_kept(old, new, where):
    """Fields may be added, and so may entries at the start of a list, where the newest are."""
    if isinstance(old, dict):
        # The server may sign a constitution anew. That its rules hold is checked apart.
        for key in old.keys() - {"signature"}:
            assert_kept(old[key], new[key], f"{where}.{key}")
    elif isinstance(old, list):
        for index, pair in enumerate(zip(old, new[len(new) - len(old) :], strict=True)):
            assert_kept(*pair, f"{where}[{index}]")
    else:
        assert new == old, where


def store_a_draft(stack):
    """A compaction as that commit stored it half-way: with a fact, and a piece that has no numbers."""
    [(conversation_id, number)] = stack.sql(
        "SELECT conversation_id, number FROM tasks WHERE pass_name = 'n100'"
    )
    oldest = stack.sql("SELECT id FROM messages WHERE conversation_id = ? ORDER BY number", conversation_id)
    draft = {
        "number": number,
        "order": {"request_id": None, "strategy": None, "evict_share": None},
        "made_at": 1798586370.0,
        "pressure": 0.8,
        "replaces": None,
        "evicted": [message_id for (message_id,) in oldest[:30]],
        "shortened": {},
        "unfinished": False,
        "summary": "Some words.",
        "facts": ["The user has a well."],
        "unread": [["User: I keep geese.", 0]],
        "strategy": "summary",
        "summary_tokens": 300,
    }
    stack.sql("INSERT INTO compaction_drafts VALUES (?, ?)", conversation_id, json.dumps(draft))


class Reopened:
    def __init__(self, stack, model_server):
        self.known = expected(unpacked(stack.data_dir, stack.env.get(STORE_URL)))
        agent_ids = (TALKER, BELIEVER, WAITER, THINKER, SLEEPER)
        self.scripts = {agent_id: model_server.script(name=model_of(agent_id)) for agent_id in agent_ids}
        self.scripts[TALKER].fallback = note_taker
        for name, answers in {
            "n1": [remembers("The user is allergic to nuts."), review()],
            "n25": [Json(dict.fromkeys(["fold", "chain", "flame", "anchor"], "A reflection."))],
            "n100": [
                Json({"summary": "Many words.", "statements": [{"message": 1, "text": "Keeps geese."}]})
            ],
            "evidence_score": [Json(score())],
            "belief_revision": [Json(revision())],
        }.items():
            self.scripts[THINKER].on_schema(name, *answers)
        self.scripts[THINKER].on_schema("facts", keeps())
        store_a_draft(stack)
        self.stack = stack.start()
        self.http, self.second = stack.http(self.known["key"]), stack.http(self.known["second_key"])

    def get(self, agent_id, path, http=None):
        return (http or self.http).get(f"/v1/agents/{agent_id}/{path}").raise_for_status().json()

    def result_of(self, agent_id, call):
        self.scripts[agent_id].then(call, Say("Done."))
        answer = self.http.post(f"/v1/agents/{agent_id}/messages", json={"input": "Go"}).raise_for_status()
        return answer.json()["messages"][1]["tool_return"]


def the_cut_off_turn_ends(old):
    assert agreed_words(old.stack, old.http, TALKER) == ["word0x0", "word0x1", "word0x2"]
    for text in ("Grows beans.", "We ship on Monday.", "Prunes trees"):
        assert text in old.scripts[TALKER].requests[0].system


def everything_reads_as_it_did(old):
    for path, answer in old.known["answers"].items():
        assert_kept(answer, old.http.get(path).raise_for_status().json(), path)
    for query, text in (("shed", "under the pot"), ("frost", "in May")):
        assert text in str(old.get(TALKER, f"archival-memory/search?query={query}"))
    assert (old.stack.data_dir / "workspaces" / TALKER / "plan.txt").read_text() == "Beans, then peas.\n"


def keys_open_what_they_did(old):
    assert [len(http.get("/v1/agents").json()) for http in (old.http, old.second)] == [4, 1]
    for key in (None, old.known["revoked_key"]):
        assert old.stack.http(key).get("/v1/agents").status_code == 401


def secrets_and_rules_work(old):
    assert old.result_of(TALKER, Call("tell")) == SECRET.upper()
    assert old.result_of(TALKER, Call("echo")) == "An echo."
    diary = Call("memory", {"command": "append", "path": "private/diary", "content": "No"})
    assert "deny write:memory/private/*" in old.result_of(TALKER, diary)
    assert old.get(TALKER, "audit/verify")["valid"]


def the_block_is_still_shared(old):
    old.result_of(TALKER, Call("memory", {"command": "append", "path": "system/team", "content": "At noon."}))
    block = old.get(BELIEVER, "core-memory/blocks/team")
    assert block["id"] == old.known["block_id"]
    assert block["value"].split() == ["We", "ship", "on", "Monday.", "At", "noon."]


def the_approval_can_be_answered(old):
    approval = {"type": "approval", "tool_call_id": old.known["tool_call_id"], "approve": True}
    body = {"messages": [{"type": "approval", "approvals": [approval]}]}
    old.second.post(f"/v1/agents/{WAITER}/messages", json=body).raise_for_status()
    assert "Has a cat." in old.get(WAITER, "core-memory/blocks/human", old.second)["value"]


def schedules_go_on(old):
    [waiting] = old.get(TALKER, "schedule")["scheduled_messages"]
    assert waiting["next_scheduled_time"].startswith("2100")
    wait_until(lambda: len(old.get(SLEEPER, "messages")) == 2)
    [request] = old.scripts[SLEEPER].requests
    assert "Wake up." in request.last


def the_passes_finish(old):
    wait_until(lambda: not old.stack.sql("SELECT 1 FROM tasks"), 90)
    assert not [state for state in old.get(THINKER, "passes") if state["last_error"]]
    assert old.get(THINKER, "context")["summary_memory"] == "Many words."
    human = old.get(THINKER, "core-memory/blocks/human")["value"]
    assert all(fact in human for fact in ("allergic to nuts", "has a well", "Keeps geese"))
    assert old.get(THINKER, f"ingest/{old.known['job_id']}")["status"] == "completed"
    changed = [
        change["path"] for commit in old.get(THINKER, "memory/history") for change in commit["changes"]
    ]
    assert "beliefs/coffee.md" in changed
    assert any(path.startswith("archive/reflection_") for path in changed)
    for agent_id in (TALKER, BELIEVER, THINKER, SLEEPER):
        assert old.get(agent_id, "memory/verify")["valid"]


def the_archivists_block_moves_by_itself(old):
    """The folders hold no such block, so it is written as that commit did, with its row in the store."""
    save_as_format_1_did(old.stack, SLEEPER, "The user has a well.")
    old.stack.sql(
        "INSERT INTO passes (agent_id, name, cursor, claims, lease_until, failures, last_success_at) "
        "VALUES (?, 'n100', 1, 2, 0, 0, 1)",
        SLEEPER,
    )
    old.stack.kill("turn")
    wait_until(lambda: "has a well" in old.get(SLEEPER, "core-memory/blocks/human")["value"], 90)
    assert "facts" not in [block["label"] for block in old.get(SLEEPER, "core-memory/blocks")]
    assert old.get(SLEEPER, "memory/verify")["valid"]


@pytest.mark.parametrize("store", STORES)
def test_what_commit_209a781_stored_is_whole(new_stack, model_server, subtests, store):
    old = Reopened(new_stack(start=False, store=store), model_server)
    for check in (
        the_cut_off_turn_ends,
        everything_reads_as_it_did,
        keys_open_what_they_did,
        secrets_and_rules_work,
        the_block_is_still_shared,
        the_approval_can_be_answered,
        schedules_go_on,
        the_passes_finish,
        the_archivists_block_moves_by_itself,
    ):
        with subtests.test(check.__name__):
            check(old)


@pytest.mark.parametrize(
    ("file", "content", "command", "cause"),
    [
        ("format", "2\n", ["up"], "has format 2, newer than this version's 1: upgrade"),
        ("format", "2\n", ["serve", "memfs"], "has format 2"),
        ("format", "2\n", ["keys", "create"], "has format 2"),
        ("format", "one", ["up"], "must hold the number"),
        ("restoring", "", ["up"], "has not finished"),
    ],
)
def test_a_folder_that_cannot_be_understood_is_left_alone(new_stack, file, content, command, cause):
    stack = new_stack(start=False, store="sqlite")
    (unpacked(stack.data_dir) / file).write_text(content)
    before = files_of(stack.data_dir)
    assert cause in refusal(stack.cli(*command))
    assert files_of(stack.data_dir) == before
