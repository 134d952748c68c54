import io
import json
import stat
import subprocess
import tarfile

import pytest

from tests.support.agent_files import blocks, history, repacked, run, story, tool_schemas
from tests.support.model import Call, Say
from tests.support.waiting import wait_until


def git(repository, *arguments):
    return subprocess.run(["git", "--git-dir", repository, *arguments], capture_output=True, text=True).stdout


def memory_of(stack, agent_id):
    return stack.data_dir / "agents" / agent_id / "memory.git"


def public_key(letta, agent_id):
    return letta.agents.retrieve(agent_id).model_extra["_souveraine"]["public_key"]


@pytest.fixture
def lived(other_stack, script):
    """An agent on the other server with a past, and its second conversation."""
    source = other_stack.letta()
    team = source.blocks.create(label="team", value="Ship it.")
    quiet = {"_souveraine": {"n1_enabled": False}}
    agent = source.agents.create(model=script.handle, block_ids=[team.id], tags=["kept"], extra_body=quiet)
    script.then(Call("memory", {"command": "write", "path": "notes/cat", "content": "Miso"}), Say("Noted."))
    source.agents.messages.create(agent.id, input="Remember the quokka")
    side = source.conversations.create(agent_id=agent.id, summary="Aside")
    list(source.conversations.messages.create(side.id, input="Psst"))
    source.agents.passages.create(agent.id, text="Sam works in Lyon.")
    return source, agent, side


def test_a_whole_agent_moves_with_its_ids_history_and_key(stack, letta, other_stack, script, lived, tmp_path):
    source, agent, side = lived
    folder = tmp_path / "agent"
    run(other_stack, "export", agent.id, folder, "--whole", "--with-key")
    assert stat.S_IMODE((folder / "seed/private.key").stat().st_mode) == 0o600
    assert json.loads((folder / "agent.json").read_text())["tags"] == ["kept"]
    assert (folder / f"conversations/{side.id}.json").is_file()
    assert git(folder / "memory.git", "show", "main:notes/cat.md").endswith("Miso")

    assert run(stack, "import", folder).stdout == f"{agent.id}\n"
    for view in (blocks, history, tool_schemas, public_key):
        assert view(letta, agent.id) == view(source, agent.id)
    assert story(letta.conversations.messages.list(side.id)) == story(
        source.conversations.messages.list(side.id)
    )
    assert letta.agents.passages.list(agent.id) == source.agents.passages.list(agent.id)
    assert git(folder / "memory.git", "rev-parse", "main") in git(
        memory_of(stack, agent.id), "rev-list", "main"
    )
    letta.agents.messages.create(agent.id, input="Where am I?")
    assert all(text in script.requests[-1].text for text in ("Remember the quokka", "Ship it."))


def test_a_copy_beside_the_original_has_new_ids_and_a_new_key(other_stack, lived, tmp_path):
    source, agent, _ = lived
    run(other_stack, "export", agent.id, tmp_path / "agent", "--whole")
    assert not (tmp_path / "agent/seed").exists()
    done = run(other_stack, "import", tmp_path / "agent", "--name", "twin")
    copy = done.stdout.strip()
    assert all(note in done.stderr for note in ("has been used here", "without its key"))
    assert history(source, copy) == history(source, agent.id)
    assert public_key(source, copy) != public_key(source, agent.id)

    first, old = (source.agents.messages.list(each, order="asc").items[0].id for each in (copy, agent.id))
    wait_until(lambda: git(memory_of(other_stack, copy), "grep", first, "main"))
    assert not git(memory_of(other_stack, copy), "grep", old, "main")


def test_the_rules_that_bind_an_agent_travel_with_it(other_stack, script, lived):
    source, agent, _ = lived
    source.agents.update(agent.id, extra_body={"memory": {"auto_commit": False}})
    operator = other_stack.operator()
    tar = operator.get(f"/v1/agents/{agent.id}/export/whole").content
    rules = {"constraints": [{"name": "Hands off", "action": "deny", "scope": "tool:memory"}]}
    tar = repacked(tar, {"agent.json": json.dumps(state_in(tar) | {"constitution": rules}).encode()})
    (copy,) = operator.post("/v1/agents/import/whole", content=tar).json()["agent_ids"]

    script.then(Call("memory", {"command": "ls"}))
    source.agents.messages.create(copy, input="Look")
    assert "tool:memory is not allowed" in script.requests[-1].last
    committed = git(memory_of(other_stack, copy), "rev-parse", "main")
    source.agents.blocks.update("human", agent_id=copy, value="Not committed yet.")
    assert git(memory_of(other_stack, copy), "rev-parse", "main") == committed
    again = state_in(operator.get(f"/v1/agents/{copy}/export/whole").content)
    assert again["constitution"]["constraints"][0]["name"] == "Hands off"
    by_user = other_stack.http().post("/v1/agents/import/whole", content=tar).json()
    assert "constitution was not carried" in " ".join(by_user["notes"])


def state_in(tar):
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        return json.load(archive.extractfile("agent.json"))


def test_an_agent_file_through_the_command_line(stack, letta, other_stack, lived, tmp_path):
    source, agent, _ = lived
    run(other_stack, "export", agent.id, tmp_path / "agent.af")
    assert history(letta, run(stack, "import", tmp_path / "agent.af").stdout.strip()) == history(
        source, agent.id
    )
    assert "already exists" in other_stack.cli("agents", "export", agent.id, tmp_path / "agent.af").stderr
    assert "No such file" in stack.cli("agents", "import", tmp_path / "missing.af").stderr


def test_a_damaged_export_is_refused_and_creates_nothing(http, other_stack, lived):
    _, agent, side = lived
    route = f"/v1/agents/{agent.id}/export/whole"
    assert other_stack.http().get(route, params={"with_key": True}).status_code == 403
    tar, conversation = other_stack.http().get(route).content, f"conversations/{side.id}.json"
    before = http.get("/v1/agents/count").json()
    for cause, body in {
        "cut short": tar[:700],
        "has no place": repacked(tar, {"../outside": b"x"}),
        f"has no {conversation}": repacked(tar, {conversation: None}),
        "agent.json: not valid JSON": repacked(tar, {"agent.json": b"{"}),
        "bundle": repacked(tar, {"memory.bundle": b"junk"}),
    }.items():
        refused = http.post("/v1/agents/import/whole", content=body)
        assert (refused.status_code, cause in refused.text) == (400, True), refused.text
    assert http.get("/v1/agents/count").json() == before
    assert http.post("/v1/agents/import/whole", content=tar).json()["agent_ids"] == [agent.id]
