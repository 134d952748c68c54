"""Labels in agent files that cannot be paths."""

import json

import pytest

from tests.support.agent_files import agent_entry, agent_file, blocks, imported
from tests.support.model import Call, Calls

ODD_LABELS = [
    *(
        "/notes/today",
        "notes/today",
        "/.directory",
        "../outside",
        "a//b/",
        "C:\\temp",
        "two\nlines",
        ".git/x",
    ),
    *(
        "system/persona",
        "/MEMORY",
        "/memory_filesystem",
        "é" * 250,
        "x/" * 20 + "y",
        "...",
        "",
        "n",
        "n.md/x",
    ),
]


@pytest.mark.parametrize("holders", [1, 2], ids=["own", "shared"])
def test_labels_that_are_no_paths_come_back_as_they_were(letta, http, script, holders):
    entries = [{"id": f"block-{n}", "label": label, "value": f"<{n}>"} for n, label in enumerate(ODD_LABELS)]
    agents = [agent_entry("odd", block_ids=[entry["id"] for entry in entries])] * holders
    agent_id = imported(letta, agent_file(*agents, blocks=entries), model=script.handle).agent_ids[0]
    wanted = {entry["label"]: entry["value"] for entry in entries}.items()

    exported = letta.agents.export_file(agent_id)
    assert {block["label"]: block["value"] for block in json.loads(exported)["blocks"]}.items() >= wanted
    tar = http.get(f"/v1/agents/{agent_id}/export/whole").content
    copies = imported(letta, exported.encode()).agent_ids
    copies += http.post("/v1/agents/import/whole", content=tar).json()["agent_ids"]
    for each in (agent_id, *copies):
        assert {b.label: b.value for b in letta.agents.retrieve(each).blocks}.items() >= wanted
    letta.agents.messages.create(agent_id, input="Hello")
    assert all(value in script.requests[-1].system for _, value in wanted)

    block = letta.agents.blocks.update("/notes/today", agent_id=agent_id, label="/notes/today", value="New.")
    assert (block.label, blocks(letta, agent_id)["notes/today"]["value"]) == ("/notes/today", "<1>")
    other = letta.agents.create(block_ids=[block.id])
    assert blocks(letta, other.id)["/notes/today"]["value"] == "New."
    assert letta.blocks.update(block.id, label="plain").label == "plain"
    odd = letta.agents.blocks.retrieve("/.directory", agent_id=agent_id)
    assert letta.blocks.update(odd.id, label=".directory").label == ".directory"


@pytest.mark.parametrize("holders", [1, 2], ids=["own", "shared"])
def test_lettas_tools_reach_each_block_by_its_label(letta, script, holders):
    labels = [*ODD_LABELS, "n.md", " n"]
    entries = [{"id": f"block-{n}", "label": label, "value": f"<{n}>"} for n, label in enumerate(labels)]
    held = {"block_ids": [entry["id"] for entry in entries], "tool_ids": ["tool-0"]}
    tools = [{"id": "tool-0", "name": "memory_replace"}]
    file = agent_file(*[agent_entry("odd", **held)] * holders, blocks=entries, tools=tools)
    agent_id = imported(letta, file, model=script.handle).agent_ids[0]
    edits = [{"label": label, "old_str": ">", "new_str": f"={n}>"} for n, label in enumerate(labels)]
    script.then(Calls([Call("memory_replace", edit) for edit in edits]))
    letta.agents.messages.create(agent_id, input="Edit")
    found = blocks(letta, agent_id)
    assert [found[label]["value"] for label in labels] == [f"<{n}={n}>" for n in range(len(labels))]


def test_a_rule_binds_a_block_under_its_odd_label(stack, letta, script):
    entries = [{"label": label, "value": "Old"} for label in ("/a", "a")]
    file = agent_file(
        agent_entry("odd", memory_blocks=entries, tool_ids=["t"]),
        tools=[{"id": "t", "name": "memory_rethink"}],
    )
    (agent_id,) = imported(letta, file, model=script.handle).agent_ids
    rules = [{"name": "Keep", "action": "deny", "scope": "write:memory/system/a-2.md"}]
    stack.operator().put(
        f"/v1/agents/{agent_id}/constitution", json={"constraints": rules}
    ).raise_for_status()
    script.then(Call("memory_rethink", {"label": "/a", "new_memory": "New"}))
    letta.agents.messages.create(agent_id, input="Edit")
    assert [blocks(letta, agent_id)[label]["value"] for label in ("/a", "a")] == ["Old", "Old"]
