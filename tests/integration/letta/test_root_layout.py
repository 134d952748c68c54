"""An agent made with a `MEMORY` block. test_letta_code.py runs Letta Code's own hook on such a memory."""

import letta_client
import pytest

from tests.support.busy_memory import let_the_server_write
from tests.support.chat import say
from tests.support.git import Clone, url_of
from tests.support.model import Call
from tests.support.passes import memory_files
from tests.support.soul import ANYTHING, memory, put, results, rule

BLOCKS = [{"label": "MEMORY", "value": "# Memory\n"}, {"label": "human", "value": "Sam"}]


@pytest.fixture
def agent(letta, script):
    return letta.agents.create(model=script.handle, memory_blocks=BLOCKS, tools=["memory_replace"])


def blocks(letta, agent):
    return {block.label: block for block in letta.agents.blocks.list(agent.id)}


def test_every_writer_finds_the_blocks_at_the_root(stack, letta, http, script, agent):
    let_the_server_write(stack, letta, script, agent)
    script.then(Call("memory_replace", {"label": "human", "old_string": "bees", "new_string": "wasps"}))
    script.then(Call("memory", {"command": "init"}))
    say(letta, agent, "Wasps, in fact")

    expected = {"human": "Sam keeps wasps", "state": "Mending the fence"}
    held, files, prompt = blocks(letta, agent), memory_files(stack, agent, ""), script.requests[-1].system
    for label, text in expected.items():
        assert text in held[label].value and text in files[f"{label}.md"] and text in prompt
        assert f"## {label}.md" in prompt
    assert [path for path, text in files.items() if path.startswith("system/") and text] == [
        "system/covenant/covenant.md"
    ]
    assert "The shed is green." in files["human.md"]
    views = {"memory_filesystem", "subconscious.n1"}
    assert held.keys() == {*expected, *views, "MEMORY", "persona", "subconscious", "covenant/covenant"}

    # What has no place in this layout's frontmatter is kept all the same.
    assert held["persona"].limit == 19_000
    assert [passage.tags for passage in letta.agents.passages.list(agent.id)] == [["food"]]
    [schedule] = letta.agents.schedule.list(agent.id).scheduled_messages
    assert schedule.schedule.cron_expression == "0 9 1 6 *"
    assert [belief["topic"] for belief in http.get(f"/v1/agents/{agent.id}/beliefs").json()] == ["coffee"]
    assert len([path for path, text in files.items() if path.startswith("journal/") and text]) <= 2


def test_blocks_are_renamed_shared_and_locked_at_the_root(stack, letta, agent):
    held = blocks(letta, agent)
    letta.blocks.update(held["state"].id, label="plan")
    other = letta.agents.create(memory_blocks=BLOCKS[:1], block_ids=[held["human"].id])
    letta.agents.blocks.update("human", agent_id=other.id, value="Kim")
    assert blocks(letta, agent)["human"].value == "Kim"
    assert {"plan.md", "state.md", "human.md"} & memory_files(stack, agent, "").keys() == {"plan.md"}
    assert not memory_files(stack, other, "human.md")

    letta.agents.blocks.update("plan", agent_id=agent.id, read_only=True)
    with pytest.raises(letta_client.PermissionDeniedError):
        letta.agents.blocks.update("plan", agent_id=agent.id, value="Changed")
    with pytest.raises(letta_client.BadRequestError, match="part of its agent"):
        letta.blocks.delete(held["MEMORY"].id)


def test_a_rule_on_a_blocks_usual_path_binds_it_at_the_root(stack, letta, http, script, agent):
    plain = letta.agents.create(model=script.handle)
    for one in (agent, plain):
        put(
            stack,
            one,
            ANYTHING,
            rule("deny", "write:memory/system/*"),
            rule("deny", "read:memory/system/human.md"),
        )
    calls = [memory("write", "human", content="Kim"), memory("read", "human")]
    assert ["Denied" in told for told in results(letta, agent, script, *calls)] == [True, True]
    assert "Sam" not in script.requests[-1].system and blocks(letta, agent)["human"].value == "Sam"
    assert results(letta, plain, script, *calls) == ["Done: write human.md", "Kim"]
    asked = {"action": "write:memory/human.md"}
    checks = [http.get(f"/v1/agents/{one.id}/constitution/check", params=asked) for one in (agent, plain)]
    assert [check.json()["allowed"] for check in checks] == [False, True]


def test_a_pushed_index_makes_the_files_beside_it_blocks(stack, letta, tmp_path):
    agent = letta.agents.create()
    clone = Clone.of(url_of(stack, agent.id), tmp_path / "clone")
    clone.commit({"project.md": "---\nname: Project\ndescription: The work\n---\nA bridge"})
    clone.git("push")
    assert "project" not in blocks(letta, agent)
    clone.git("pull", "--rebase")
    clone.commit({"MEMORY.md": "# Memory\n"})
    clone.git("push")
    assert blocks(letta, agent)["project"].value == "A bridge"
    assert "A bridge" in letta.agents.recompile(agent.id)

    clone.git("pull", "--rebase")
    clone.commit({f"{number}.md": "One too many" for number in range(1000)})
    assert "the root may hold 1,000 files" in clone.attempt("push").stderr
