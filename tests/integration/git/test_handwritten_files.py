"""Files as people write them: each works as meant, or its writer is told why not."""

from datetime import UTC, datetime

import pytest

from tests.support.chat import say
from tests.support.git import Clone, store_unchecked, url_of
from tests.support.schedules import listed, use

DAILY = "---\nkind: cron\nschedule: 0 9 * * *\n{}---\nWater the ferns.\n"
EVERY = "---\nkind: interval\nschedule: {}\n---\nWater the ferns.\n"
SKILL = "---\nname: brew\ndescription: {}\n---\nBoil water.\n"
BELIEF = "---\nvalence: 0.5\nconfidence: 0.5\n{}---\nTea calms.\n"

REFUSED = [
    ("schedules/a.md", EVERY.format("1:30"), "'1:30' is not a length of time"),
    ("schedules/a.md", EVERY.format("0x100"), "'0x100' is not a length of time"),
    ("schedules/a.md", EVERY.format("30s"), "the shortest interval is 60"),
    ("schedules/a.md", DAILY.format("until: 2031-01-01\n"), "`until` is not a key"),
    ("schedules/a.md", DAILY.format("timezon: Asia/Tokyo\n"), "did you mean `timezone`"),
    ("schedules/a.md", DAILY.format("schedule: 0 8 * * *\n"), "`schedule` is given twice"),
    ("schedules/a.md", DAILY.format("enabled: true\ndisabled: true\n"), "`enabled` is given twice"),
    ("schedules/a.md", DAILY.format("disabled: soon\n"), "disabled must be true or false"),
    ("schedules/a.md", "Every day at 9, water the ferns.", "kind: Field required"),
    ("schedules/a.MD", DAILY.format(""), "schedules/NAME.md"),
    ("schedules/a.yaml", DAILY.format(""), "schedules/NAME.md"),
    ("schedules/home/a.md", DAILY.format(""), "schedules/NAME.md"),
    ("Schedules/a.md", DAILY.format(""), "schedules/a.md"),
    ("System/notes.md", "Likes tea.", "system/notes.md"),
    ("subconscious/Pending.md", "- Call back", "subconscious/pending.md"),
    ("skills/brew.md", SKILL.format("Tea"), "skills/NAME/SKILL.md"),
    ("skills/brew/SKILL.md.txt", SKILL.format("Tea"), "skills/NAME/SKILL.md"),
    ("skills/tea/brew/SKILL.md", SKILL.format("Tea"), "skills/NAME/SKILL.md"),
    ("skills/brew/SKILL.md", "Boil water.", "has no `name`"),
    ("beliefs/tea.md", BELIEF.format("reinforced_at: 2026\n"), "reinforced_at: '2026' lacks a day"),
    ("beliefs/tea.md", BELIEF.format("reinforced: 2026-12-20\n"), "did you mean `reinforced_at`"),
    ("beliefs/Green Tea.md", BELIEF.format(""), "beliefs/green-tea.md"),
    ("beliefs/drinks/tea.md", BELIEF.format(""), "beliefs/TOPIC.md"),
    ("beliefs/self/traits.md", "## Curious\nVery.", "is not `- key: value`"),
    ("system/human.md", "---\nlimit: many\n---\nLikes tea.", "limit must be a whole number"),
]
NOT_UTF8 = [
    ("system/human.md", "Zoë".encode("cp1252")),
    ("system/human.md", "Zoë".encode("utf-16")),
    ("system/human.md", "Zoe".encode("utf-16-le")),
    ("system/notes", "Zoë".encode("cp1252")),
    ("notes/friends.txt", "Zoë".encode("cp1252")),
]


@pytest.fixture
def clone(stack, agent, tmp_path):
    return Clone.of(url_of(stack, agent.id), tmp_path / "clone")


def test_a_push_and_a_save_name_the_cause(stack, http, agent, clone):
    head = clone.git("rev-parse", "HEAD")
    operator = stack.operator()
    as_operator = ("-c", f"http.extraHeader=Authorization: {operator.headers['Authorization']}")

    def pushed(path, content):
        clone.commit({path: content})
        refusal = clone.attempt(*as_operator, "push").stderr
        clone.git("reset", "--hard", head)
        return refusal

    with operator:
        for path, content, cause in REFUSED:
            saved = operator.put(f"/v1/agents/{agent.id}/memory/files/{path}", json={"content": content})
            assert saved.status_code == 400, (path, content)
            for refusal in (saved.json()["detail"], pushed(path, content)):
                assert path in refusal and cause in refusal
    for path, content in NOT_UTF8:
        assert f"{path}: the file is not UTF-8" in pushed(path, content)
    assert http.get(f"/v1/agents/{agent.id}/git/status").json()["head"] == head


def test_a_pull_names_the_cause(stack, agent, clone):
    clone.commit({"schedules/a.md": EVERY.format("1:30")})
    with stack.operator() as operator:
        operator.patch(f"/v1/agents/{agent.id}", json={"memory": {"remote_template": str(clone.folder)}})
        refused = operator.post(f"/v1/agents/{agent.id}/git/pull")
    assert refused.is_client_error and "schedules/a.md: '1:30'" in refused.json()["detail"]


def test_the_agent_is_told_and_its_rewrite_replaces_the_whole_schedule(letta, http, agent, script):
    def write(content):
        return use(letta, agent, script, "memory", command="write", path="schedules/a", content=content)

    assert "`until` is not a key" in write(DAILY.format("until: 2031-01-01\n"))
    assert "Done" in write(DAILY.format("disabled: true\n"))
    assert "Done" in write(DAILY.format(""))
    assert listed(http, agent)["scheduled_messages"][0]["next_scheduled_time"]


def test_a_schedule_past_the_limit_is_refused(clone):
    clone.commit({f"schedules/{n}.md": DAILY.format("") for n in range(101)})
    assert "an agent may have 100 schedules" in clone.attempt("push").stderr


def test_what_is_clear_works_as_meant(letta, http, agent, script, clone):
    clone.commit(
        {
            "schedules/tokyo.md": DAILY.format("tz: Asia/Tokyo\n"),
            "schedules/off.md": DAILY.format("disabled: true\n"),
            "schedules/padded.md": EVERY.format("0600"),
            "schedules/starred.md": "---\nkind: cron\nschedule: */30 1 1 1 *\n---\nGo\n",
            "schedules/.gitkeep": "",
            "skills/brew/Skill.md": SKILL.format("Use when: the user asks in #tea"),
            "skills/brew/template.md": "---\nname: {{name}}\n---\n",
            "system/notes.txt": "Zoë keeps bees.",
            "system/human.MD": "Zoë likes figs.",
            "system/.DS_Store": b"\0\xff",
        }
    )
    clone.git("push")
    answer = listed(http, agent)
    found = {each["id"]: each for each in answer["scheduled_messages"]}
    assert not answer["problems"] and len(found) == 4
    assert datetime.fromisoformat(found["tokyo"]["next_scheduled_time"]).astimezone(UTC).hour == 0
    assert found["off"]["next_scheduled_time"] is None
    assert found["padded"]["schedule"]["cron_expression"] == "@every 600s"
    say(letta, agent, "Hello")
    system = script.requests[-1].system
    assert "- brew (agent): Use when: the user asks in #tea" in system
    assert "Zoë keeps bees." in system and "Zoë likes figs." in system and "## system/.DS" not in system

    assert "Updated" in use(letta, agent, script, command="update", name="off", enabled=True)
    assert "off (cron 0 9 * * *), next never" not in use(letta, agent, script, command="list")


def test_files_that_were_stored_unchecked_go_on_working_or_are_named(stack, letta, http, agent, script):
    stored = {
        "schedules/noted.md": DAILY.format("until: 2031-01-01\n"),
        "schedules/loud.MD": DAILY.format(""),
        "system/human.md": "Zoë".encode("cp1252"),
        "system/state.md": "---\ndescription: a\ndescription: b\n---\nResting.\n",
    }
    store_unchecked(stack, agent.id, stored)
    answer = listed(http, agent)
    assert [each["id"] for each in answer["scheduled_messages"]] == ["noted"]
    causes = {each["path"]: each["problem"] for each in answer["problems"]}
    assert "`until`" in causes["schedules/noted.md"] and "NAME.md" in causes["schedules/loud.MD"]
    assert "Updated" in use(letta, agent, script, command="update", name="noted", enabled=False)
    assert "Done" in use(letta, agent, script, "memory", command="append", path="system/state", content="Up.")
    assert "## system/human.md (the file is not UTF-8 text" in script.requests[-1].system


def test_in_the_root_layout_a_blocks_suffix_is_in_lower_case(clone):
    clone.commit({"MEMORY.md": "", "pets.MD": "Keeps bees."})
    assert "name it pets.md" in clone.attempt("push").stderr
