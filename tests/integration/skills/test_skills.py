import os
import shutil

import pytest

from tests.support.model_steps import Call, Say


def text(name, body, extra=""):
    return f"---\nname: {name}\ndescription: About {name}\n{extra}---\n{body}\n"


def save(folder, name, content):
    (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / name / "SKILL.md").write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture
def project(stack, agent):
    return stack.data_dir / "workspaces" / agent.id / ".skills"


@pytest.fixture
def user(stack):
    yield stack.data_dir / "skills"
    shutil.rmtree(stack.data_dir / "skills")


def load(letta, agent, script, name, **options):
    script.then(Call("skill", {"name": name}), Say("Loaded."))
    messages = letta.agents.messages.create(agent.id, input="Go", **options).messages
    return next(m.tool_return for m in messages if m.message_type == "tool_return_message")


def test_the_tool_comes_with_the_first_skill_on_the_server(letta, agent, script):
    content = text("brew", "Boil water", "when_to_use: Tea time\ntools: [memory, bash]\n")
    write = Call("memory", {"command": "write", "path": "skills/brew/SKILL.md", "content": content})
    script.then(write, Say("Learnt."))
    theirs = [{"name": "zip", "description": "Packs", "location": "/skills/zip"}]
    letta.agents.messages.create(agent.id, input="Learn", client_skills=theirs)

    before, after = script.requests
    assert "skill" not in before.tool_names and "skill" in after.tool_names
    assert "- brew (agent): About brew When: Tea time\n- zip (client, /skills/zip): Packs" in after.system
    assert "Boil water" not in after.system
    assert load(letta, agent, script, "Brew").endswith("tools for it: memory, bash\n\nBoil water")


def test_a_higher_tier_replaces_a_lower_and_edits_show_at_once(letta, agent, script, user, project):
    save(user, "a", text("brew", "from the user"))
    assert "from the user" in load(letta, agent, script, "brew")
    write = {"command": "write", "path": "skills/b/SKILL.md", "content": text("brew", "from memory")}
    script.then(Call("memory", write), Say("Learnt."))
    letta.agents.messages.create(agent.id, input="Learn")
    assert "from memory" in load(letta, agent, script, "brew")
    for body in ("project 1", "project 2"):
        save(project, "c", text("brew", body))
        assert body in load(letta, agent, script, "brew")
    theirs = [{"name": "brew", "description": "Theirs", "location": "here"}]
    assert "no tool" in load(letta, agent, script, "brew", client_skills=theirs)
    assert script.requests[-1].system.count("- brew") == 1


def test_broken_skills_are_skipped_and_named(letta, http, agent, script, project, tmp_path):
    save(project, "good", text("good", "Fine"))
    save(project, "nameless", "---\ndescription: x\n---\n")
    save(project, "unclosed", "---\nname: x\n")
    save(project, "binary", b"\xff\xfe")
    save(project, "huge", text("huge", "x" * 100_000))
    save(tmp_path, "outside", text("outside", "Private"))
    (project / "linked").symlink_to(tmp_path / "outside")
    for name in ("file-linked", "pipe", "empty"):
        (project / name).mkdir()
    (project / "file-linked/SKILL.md").symlink_to(tmp_path / "outside/SKILL.md")
    os.mkfifo(project / "pipe/SKILL.md")

    answer = http.get(f"/v1/agents/{agent.id}/skills").json()
    assert [(skill["name"], skill["tier"]) for skill in answer["skills"]] == [("good", "project")]
    causes = {problem["path"].split("/")[1]: problem["problem"] for problem in answer["problems"]}
    expected = {"nameless": "`name`", "unclosed": "closing", "binary": "UTF-8", "huge": "larger"}
    expected |= {"linked": "link", "file-linked": "link", "pipe": "plain file", "empty": "No such file"}
    assert causes.keys() == expected.keys()
    assert all(expected[name] in cause for name, cause in causes.items())
    assert "the skills are: good" in load(letta, agent, script, "outside")


def test_a_skill_on_disk_is_loaded_or_named_however_it_was_filed(http, agent, project):
    save(project, "first", text("brew", "One"))
    save(project, "second", text("Brew", "Two"))
    (project / "second/SKILL.md").rename(project / "second/Skill.MD")
    (project / "loose.md").write_text(text("loose", "Three"))
    (project / "README.md").write_text("Mine")
    answer = http.get(f"/v1/agents/{agent.id}/skills").json()
    assert [skill["path"] for skill in answer["skills"]] == [".skills/second/Skill.MD"]
    causes = {problem["path"]: problem["problem"] for problem in answer["problems"]}
    assert causes.keys() == {".skills/first/SKILL.md", ".skills/loose.md"}
    assert "same name" in causes[".skills/first/SKILL.md"] and "NAME/SKILL.md" in causes[".skills/loose.md"]


def test_skills_are_written_renamed_and_deleted_through_their_routes(http, letta, agent, script, project):
    route, files = f"/v1/agents/{agent.id}/skills", f"/v1/agents/{agent.id}/memory/files/skills"
    body = {"name": "Tea/Coffee", "description": "Hot: drinks\n---", "instructions": "---\nBoil water"}
    made = http.post(route, json=body).raise_for_status().json()
    assert made["path"] == "skills/tea-coffee/SKILL.md" and made["instructions"] == body["instructions"]
    assert http.post(route, json=body | {"name": "TEA/coffee"}).status_code == 409
    assert http.post(route, json=body | {"name": "Tea, coffee"}).json()["path"] != made["path"]

    content = text("Tea/Coffee", "Boil", "whenToUse: Thirst\ntools: [memory]\n")
    http.put(f"{files}/tea-coffee/SKILL.md", json={"content": content}).raise_for_status()
    http.put(
        f"{files}/tea-coffee/notes.md", json={"body": "Notes", "description": "Notes"}
    ).raise_for_status()
    changes = {"name": "brew", "instructions": "Steep it", "when_to_use": ""}
    saved = http.patch(f"{route}/Tea/Coffee", json=changes).raise_for_status().json()
    assert (saved["tools"], saved["when_to_use"]) == (["memory"], "")
    assert "Steep it" in load(letta, agent, script, "brew")

    save(project, "local", text("local", "From the workspace"))
    assert http.get(f"{route}/local").json()["instructions"] == "From the workspace"
    assert http.delete(f"{route}/local").status_code == 403
    http.delete(f"{route}/brew").raise_for_status()
    assert http.get(f"{files}/tea-coffee/notes.md").status_code == 404
