"""Importing OpenClaw's and Hermes's workspaces."""

from tests.support import soul
from tests.support.commands import done
from tests.support.exports import imported, unpacked, zipped


def skill(name, body):
    return f"---\nname: {name}\ndescription: About {name}\n---\n{body}\n"


def body_of(http, agent, path):
    answer = http.get(f"/v1/agents/{agent.id}/memory/files/{path}")
    return answer.json()["body"] if answer.is_success else None


def write(http, agent, path, content):
    http.put(f"/v1/agents/{agent.id}/memory/files/{path}", json={"content": content}).raise_for_status()


def test_an_openclaw_folder_gives_persona_memory_notes_and_skills(stack, http, agent, tmp_path):
    files = {
        "workspace/SOUL.md": "\ufeffI am dry and brief.\r\n",
        "workspace/IDENTITY.md": "Name: Pinch\n",
        "workspace/USER.md": "- Lives in Graz.\n",
        "workspace/MEMORY.md": "- The boiler was serviced.\n",
        "workspace/memory/2026-01-05.md": "Went skating.\n",
        "workspace/skills/tides/SKILL.md": skill("tides", "Run fetch.py."),
        "workspace/skills/tides/fetch.py": "print('high')\n",
        "credentials/oauth.json": "{}",
    }

    result = done(stack.cli("import", unpacked(tmp_path, files), "--agent", agent.id))

    assert "Imported from OpenClaw: 7 files." in result.stdout
    assert "Skipped files that may hold credentials: 1 (credentials/oauth.json)" in result.stdout
    assert body_of(http, agent, "system/persona.md") == "I am dry and brief.\n\nName: Pinch\n"
    assert body_of(http, agent, "system/human.md") == "- Lives in Graz.\n"
    assert body_of(http, agent, "system/long_term_memory.md") == "- The boiler was serviced.\n"
    assert body_of(http, agent, "imported/openclaw/memory/2026-01-05.md") == "Went skating.\n"
    assert body_of(http, agent, "skills/tides/fetch.py") == "print('high')\n"
    assert [each["name"] for each in http.get(f"/v1/agents/{agent.id}/skills").json()["skills"]] == ["tides"]


def test_a_later_hermes_workspace_adds_new_lines_and_restores_none_that_went(http, agent):
    files = {
        "SOUL.md": "Be kind.\nI am calm.",
        "memories/USER.md": "Has a cat.\n§\nHas a debt to Vexwell.",
        "skills/home/lights/SKILL.md": skill("lights", "Dim them."),
        "skills/home/heat/SKILL.md": skill("heat", "Turn it up."),
    }
    assert imported(http, agent, zipped(files))["format"] == "hermes"
    assert imported(http, agent, zipped(files))["known"]["files"] == 4
    http.post(f"/v1/agents/{agent.id}/forget", json={"text": "Vexwell"}).raise_for_status()
    http.delete(f"/v1/agents/{agent.id}/memory/files/skills/heat/SKILL.md").raise_for_status()
    files = {name: text + "\nMore." for name, text in files.items()} | {"SOUL.md": "Be kind.\nI am lively."}
    files["memories/USER.md"] += "\nHas a dog. Has a debt to Vexwell."

    imported(http, agent, zipped(files))

    assert body_of(http, agent, "system/human.md") == "Has a cat.\nMore.\nHas a dog.\n"
    assert body_of(http, agent, "system/persona.md") == "Be kind.\nI am lively.\n"
    assert "More." in body_of(http, agent, "skills/lights/SKILL.md")
    assert body_of(http, agent, "skills/heat/SKILL.md") is None


def test_what_the_agent_has_and_its_rules_hold_even_for_an_operator(stack, http, agent):
    write(http, agent, "system/persona.md", "I am my own.\n")
    write(http, agent, "system/human.md", "---\nread_only: true\n---\nFixed.\n")
    write(http, agent, "skills/mine/SKILL.md", skill("tides", "My way."))
    soul.put(stack, agent, soul.ANYTHING, soul.rule("deny", "write:memory/imported/openclaw/memory/*"))
    files = {
        "SOUL.md": "I am theirs.",
        "USER.md": "Other.",
        "MEMORY.md": "A long memory.\n" * 2000,
        "memory/2026-01-05.md": "Denied.",
        "skills/tides/SKILL.md": skill("Tides", "Their way."),
    }

    job = imported(stack.operator(), agent, zipped(files))

    assert body_of(http, agent, "system/persona.md") == "I am my own.\n\nI am theirs.\n"
    assert body_of(http, agent, "system/human.md") == "Fixed.\n"
    assert body_of(http, agent, "imported/openclaw/MEMORY.md") == files["MEMORY.md"]
    assert body_of(http, agent, "imported/openclaw/memory/2026-01-05.md") is None
    assert body_of(http, agent, "skills/tides/SKILL.md") is None
    [kept_out] = job["skipped"]
    assert [each.partition(":")[0] for each in kept_out["examples"]] == [
        *list(files)[1::2],
        "skills/tides/SKILL.md",
    ]
    assert [note.split()[0] for note in job["notes"]] == ["SOUL.md", "MEMORY.md"]
