"""An export carries what an agent has, or names what it leaves out."""

import io
import json
import os
import re
import tarfile

import pytest

from tests.support.agent_files import agent_entry, agent_file, blocks, imported, repacked, run
from tests.support.model import Call

RULES = {"constraints": [{"name": "Hands off", "action": "deny", "scope": "tool:memory"}]}
NOTES = {
    "notes/cat.md": "---\ndescription: The cat\ntags: [pets]\nborn: 2020\n---\nMiso\n",
    "notes/data.csv": "a,b\r\n1,2\r\n",
    "journal/2026-05-06.md": "A good day.\n",
    "skills/brew/SKILL.md": "---\nname: brew\ndescription: Makes tea\n---\nBoil water.\n",
    "schedules/tea.md": "---\nkind: cron\nschedule: 0 8 1 1 *\n---\nMake tea.\n",
}


@pytest.fixture
def rich(other_stack, script):
    """An agent on the other server that has one of everything."""
    source, operator = other_stack.letta(), other_stack.operator()
    team = source.blocks.create(label="team", value="Ship it.")
    quiet = {"_souveraine": {"n1_enabled": False}}
    agent = source.agents.create(
        model=script.handle, block_ids=[team.id], secrets={"TOKEN": "hunter2"}, extra_body=quiet
    )
    for path, content in NOTES.items():
        operator.put(
            f"/v1/agents/{agent.id}/memory/files/{path}", json={"content": content}
        ).raise_for_status()
    source.agents.passages.create(agent.id, text="Sam works in Lyon.", tags=["work"])
    archive = source.archives.create(name="Handbook", description="How we work")
    source.archives.passages.create(archive.id, text="Holidays are in August.", metadata={"page": 3})
    source.agents.archives.attach(archive.id, agent_id=agent.id)
    side = source.conversations.create(agent_id=agent.id)
    list(source.conversations.messages.create(side.id, input="Psst"))
    operator.put(f"/v1/agents/{agent.id}/constitution", json=RULES).raise_for_status()
    workspace = other_stack.data_dir / "workspaces" / agent.id
    (workspace / "bin/empty").mkdir(parents=True)
    (workspace / "bin/tool").write_bytes(b"\0\xff")
    (workspace / "bin/tool").chmod(0o755)
    return agent, workspace


def possessions(stack, agent_id):
    letta, http = stack.letta(), stack.http()
    files = [http.get(f"/v1/agents/{agent_id}/memory/files/{path}").json() for path in NOTES]
    return {
        "blocks": blocks(letta, agent_id),
        "files": [(file["body"], file["description"], "born: 2020" in file["content"]) for file in files],
        "passages": [
            (p.text, p.tags, p.created_at, p.metadata) for p in letta.agents.passages.list(agent_id)
        ],
        "archives": [(a.name, a.description) for a in letta.archives.list(agent_id=agent_id)],
        "schedules": len(letta.agents.schedule.list(agent_id).scheduled_messages),
        "rules": [c["name"] for c in http.get(f"/v1/agents/{agent_id}/constitution").json()["constraints"]],
    }


def test_an_agent_file_carries_rules_passages_notes_and_schedules(stack, other_stack, script, rich, tmp_path):
    agent, _ = rich
    exporting = run(other_stack, "export", agent.id, tmp_path / "agent.af")
    importing = run(stack, "import", tmp_path / "agent.af")
    copy = importing.stdout.strip()
    assert possessions(stack, copy) == possessions(other_stack, agent.id)
    for told in (exporting.stderr, importing.stderr):
        assert all(part in told for part in ("1 other conversation", "workspace", "secrets (TOKEN)"))
    assert "1 schedule" in importing.stderr
    assert not any(text in (tmp_path / "agent.af").read_text() for text in ("hunter2", "Psst"))

    script.then(Call("memory", {"command": "ls"}))
    stack.letta().agents.messages.create(copy, input="Look")
    assert "tool:memory is not allowed" in script.requests[-1].last
    by_user = imported(stack.letta(), (tmp_path / "agent.af").read_bytes())
    assert "constitution was not carried" in " ".join(by_user.notes)


def test_a_scrubbed_file_holds_nothing_that_was_drawn_from_messages(other_stack, rich):
    agent, _ = rich
    for path in ("latest_reflection.md", "archive/reflection_1.md", "beliefs/self/snapshot.md"):
        url = f"/v1/agents/{agent.id}/memory/files/{path}"
        other_stack.operator().put(url, json={"body": "A quokka was mentioned."}).raise_for_status()
    export = other_stack.letta().agents.export_file
    assert export(agent.id).count("quokka") == 3
    assert "quokka" not in export(agent.id, scrub_messages=True)


def test_an_archive_is_held_again_unless_it_has_changed(other_stack, rich):
    agent, source = rich[0], other_stack.letta()
    content, (archive,) = (
        source.agents.export_file(agent.id).encode(),
        source.archives.list(agent_id=agent.id),
    )
    (same,) = imported(source, content).agent_ids
    assert list(source.archives.list(agent_id=same)) == [archive]

    source.agents.passages.delete(source.agents.passages.list(agent.id, search="August")[0].id, agent_id=same)
    later = imported(source, content)
    assert "separate archive" in " ".join(later.notes)
    assert source.agents.passages.list(later.agent_ids[0], search="August")
    assert not source.agents.passages.list(agent.id, search="August")


def test_a_whole_agent_has_its_workspace_shared_blocks_and_archives(stack, other_stack, rich, tmp_path):
    agent, workspace = rich
    (tmp_path / "outside").write_text("Not the agent's.")
    (workspace / "link").symlink_to(tmp_path / "outside")
    (workspace / os.fsdecode(b"odd \xff")).write_text("Kept.")
    os.mkfifo(workspace / "pipe")
    assert "secrets (TOKEN)" in run(other_stack, "export", agent.id, tmp_path / "agent", "--whole").stderr
    assert b"Not the agent's." not in (tmp_path / "agent/workspace.tar").read_bytes()

    assert "secrets (TOKEN)" in run(stack, "import", tmp_path / "agent").stderr
    assert possessions(stack, agent.id) == possessions(other_stack, agent.id)
    copy = stack.data_dir / "workspaces" / agent.id
    assert ((copy / "bin/tool").read_bytes(), os.access(copy / "bin/tool", os.X_OK)) == (b"\0\xff", True)
    assert (copy / "bin/empty").is_dir()
    assert (copy / os.fsdecode(b"odd \xff")).read_text() == "Kept."
    assert (copy / "link").readlink() == tmp_path / "outside"


def test_a_workspace_that_leads_outside_is_refused(stack, http, other_stack, rich, tmp_path):
    agent, _ = rich
    tar = other_stack.http().get(f"/v1/agents/{agent.id}/export/whole").content
    link = ("link", tarfile.SYMTYPE)
    for entries in (
        [("../escaped", tarfile.REGTYPE)],
        [(f"{tmp_path}/escaped", tarfile.REGTYPE)],
        [link, ("link/escaped", tarfile.REGTYPE)],
        [link, ("link/escaped", tarfile.SYMTYPE)],
        [("hard", tarfile.LNKTYPE)],
    ):
        with tarfile.open(fileobj=(workspace := io.BytesIO()), mode="w") as archive:
            for name, kind in entries:
                member = tarfile.TarInfo(name)
                member.type, member.linkname = kind, str(tmp_path)
                archive.addfile(member)
        content = repacked(tar, {"workspace.tar": workspace.getvalue()})
        refused = http.post("/v1/agents/import/whole", content=content)
        assert (refused.status_code, "workspace.tar" in refused.text) == (400, True), refused.text
        assert not [*tmp_path.iterdir(), *(stack.data_dir / "workspaces").glob(agent.id)]
        assert not (stack.data_dir / "workspaces/escaped").exists()


@pytest.mark.parametrize("cap", [None, 3000])
@pytest.mark.parametrize("whole", [False, True])
def test_a_window_travels_only_if_the_owner_set_it(letta, http, model_server, script, cap, whole):
    agent = letta.agents.create(model=script.handle, context_window_limit=cap)
    if whole:
        tar = http.get(f"/v1/agents/{agent.id}/export/whole").content
        (copy,) = http.post("/v1/agents/import/whole", content=tar).json()["agent_ids"]
    else:
        (copy,) = imported(letta, letta.agents.export_file(agent.id).encode()).agent_ids
    for window in (4096, 65_536):
        moved = letta.agents.update(copy, model=model_server.script(window=window).handle)
        assert moved.llm_config.context_window == (cap or window)


@pytest.mark.parametrize(
    ("reported", "after"), [(32_768, 65_536), (200_000, 65_536), (8000, 8000), (1, 65_536)]
)
def test_another_servers_window_is_a_cap_only_below_the_models(letta, model_server, script, reported, after):
    entry = agent_entry("a", llm_config={"model": script.name, "context_window": reported})
    (agent_id,) = imported(letta, agent_file(entry)).agent_ids
    moved = letta.agents.update(agent_id, model=model_server.script(window=65_536).handle)
    assert moved.llm_config.context_window == after


def put(http, agent_id, path, content):
    http.put(f"/v1/agents/{agent_id}/memory/files/{path}", json={"content": content}).raise_for_status()


@pytest.mark.parametrize("shared", [False, True])
def test_an_agent_file_carries_all_that_is_under_system(other_stack, letta, http, shared):
    source = other_stack.letta()
    agent = source.agents.create()
    files = {
        "system/n.txt": "Plain.\n",
        "system/deep/n.json": "{}\n",
        "system/tag.md": "---\ndescription: Tag\nfoo: bar\nmetadata:\n  a: 1\n---\nText.\n",
    }
    for path, content in files.items():
        put(other_stack.http(), agent.id, path, content)
    if shared:
        source.agents.create(block_ids=[source.agents.blocks.retrieve("tag", agent_id=agent.id).id])
    (copy,) = imported(letta, source.agents.export_file(agent.id).encode()).agent_ids
    for path in ("system/n.txt", "system/deep/n.json"):
        assert http.get(f"/v1/agents/{copy}/memory/files/{path}").json().get("content") == files[path]
    (tag,) = [b for b in json.loads(letta.agents.export_file(copy))["blocks"] if b["label"] == "tag"]
    assert (tag["fields"], tag["metadata"]) == ({"foo": "bar"}, {"a": 1})
    if not shared:
        assert "foo: bar" in http.get(f"/v1/agents/{copy}/memory/files/system/tag.md").json()["content"]


def test_an_agent_file_names_a_file_that_a_block_hides(letta, http, agent):
    put(http, agent.id, "MEMORY.md", "Index\n")
    put(http, agent.id, "human.md", "Sam\n")
    exported = letta.agents.export_file(agent.id)
    assert "system/human.md" in " ".join(imported(letta, exported.encode()).notes)


@pytest.mark.parametrize("whole", [False, True])
def test_schedules_follow_their_conversations_into_a_copy(letta, http, agent, whole):
    side = letta.conversations.create(agent_id=agent.id, summary="Side")
    head = "---\nkind: cron\nschedule: 0 8 1 1 *\n"
    put(http, agent.id, "schedules/a.md", f"{head}conversation_id: {side.id}\n---\nGo\n")
    put(http, agent.id, "schedules/b.md", f"{head}Conversation ID: {side.id}\nread_only: true\n---\nGo\n")
    if whole:
        tar = http.get(f"/v1/agents/{agent.id}/export/whole").content
        (copy,) = http.post("/v1/agents/import/whole", content=tar).json()["agent_ids"]
    else:
        (copy,) = imported(letta, letta.agents.export_file(agent.id).encode()).agent_ids
    homes = [each.id for each in letta.conversations.list(agent_id=copy) if each.summary == "Side"]
    for name in "ab":
        content = http.get(f"/v1/agents/{copy}/memory/files/schedules/{name}.md").json()["content"]
        assert re.findall(r"conv-[\w-]+", content) == homes
    listed = http.get(f"/v1/agents/{copy}/schedule").json()
    assert (len(listed["scheduled_messages"]), listed["problems"], len(homes)) == (2, [], whole)


def test_a_mandate_that_is_no_block_just_now_is_named_as_left_out(letta, http, script):
    for enabled in (True, False):
        agent = letta.agents.create(model=script.handle, extra_body={"_souveraine": {"n1_enabled": enabled}})
        [entry] = http.get(f"/v1/agents/{agent.id}/export").json()["agents"]
        assert ("mandate" in str(entry["souveraine"]["left_out"])) != enabled
