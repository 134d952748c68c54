"""Data from an earlier version opens, and data from a later one is refused."""

import json

import pytest

from tests.operating.commands import files_of, refusal
from tests.operating.format_1 import AGENT, MODEL, unpacked
from tests.operating.load import agreed_words, note_taker, send
from tests.support.model import Call


def test_a_folder_of_format_1_opens(new_stack, model_server):
    stack = new_stack(start=False, store="sqlite")
    expected = json.loads((unpacked(stack.data_dir) / "expected.json").read_text())
    script = model_server.script(name=MODEL)
    script.fallback = note_taker
    http, letta, base = (
        stack.start().http(expected["key"]),
        stack.letta(expected["key"]),
        f"/v1/agents/{AGENT}",
    )

    send(http, AGENT, "word0x2").raise_for_status()
    assert agreed_words(stack, http, AGENT) == ["word0x0", "word0x1", "word0x2"]
    for text in ("Grows beans.", "We ship on Monday.", "Prunes trees"):
        assert text in script.requests[0].system
    assert http.get(f"{base}/identity").json() == expected["identity"]
    assert "under the pot" in letta.agents.passages.search(AGENT, query="shed").results[0].content
    [schedule] = letta.agents.schedule.list(AGENT).scheduled_messages
    assert schedule.next_scheduled_time.startswith("2100")
    assert [secret["key"] for secret in http.get(f"{base}/secrets").json()] == ["TOKEN"]

    script.then(Call("memory", {"command": "append", "path": "private/diary", "content": "No"}))
    answer = send(http, AGENT, "word0x3").json()["messages"]
    assert "deny write:memory/private/*" in answer[1]["tool_return"]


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
