"""Where one feature meets another."""

from datetime import UTC, datetime

from tests.support.aster import review
from tests.support.chat import kinds, say, transcript
from tests.support.git import Clone, store_unchecked, url_of
from tests.support.model import Json
from tests.support.passes import agent_with
from tests.support.search import Memory
from tests.support.sensorium import inbox_of, raises, send, surfaced
from tests.support.waiting import wait_until


def push(stack, agent_id, folder, files):
    clone = Clone.of(url_of(stack, agent_id), folder / "clone")
    clone.commit(files)
    clone.git("push")


def due_now(prompt):
    return f"---\nkind: once\nschedule: {datetime.now(UTC):%Y-%m-%d %H:%M}\nrole: user\n---\n{prompt}\n"


def test_a_pushed_schedule_fires_and_a_restore_does_not_fire_it_again(stack, letta, http, script, tmp_path):
    agent = agent_with(letta, script)
    memory = f"/v1/agents/{agent.id}/memory"

    def has_served():
        return http.get(f"{memory}/files/schedules/tea.md").status_code == 404

    push(stack, agent.id, tmp_path, {"schedules/tea.md": due_now("Tea is ready.")})
    wait_until(has_served, 60)
    # Once a later one has fired, the worker has seen that the first is gone.
    http.put(f"{memory}/files/schedules/cake.md", json={"content": due_now("Cake too.")}).raise_for_status()
    wait_until(lambda: len(transcript(letta, agent)) == 4, 60)
    *_, pushed = http.get(f"{memory}/history", params={"path": "schedules/tea.md"}).json()
    http.post(f"{memory}/restore", json={"commit": pushed["id"]}).raise_for_status()
    wait_until(has_served, 60)
    assert [text for who, text in transcript(letta, agent) if who == "user"] == ["Tea is ready.", "Cake too."]


def test_pushed_edits_are_found_even_with_a_date_that_no_zone_can_show(stack, http, script, tmp_path):
    memory = Memory(http, model=script.handle, timezone="America/Lima")
    passage_id = memory.archive("Plums ripen in August.")
    files = http.get(f"/v1/agents/{memory.id}/memory/files", params={"folder": "archive"}).json()
    (path,) = (file["path"] for file in files if passage_id in file["path"])
    edited = "---\ncreated_at: 0001-01-01T00:00:00Z\n---\nQuinces ripen in October."
    push(stack, memory.id, tmp_path, {path: edited, "notes/jam.md": "Quinces make jam."})
    found = http.get(f"/v1/agents/{memory.id}/archival-memory/search", params={"query": "quinces plums"})
    texts = {hit["content"] for hit in found.raise_for_status().json()["results"]}
    assert texts == {"Quinces ripen in October.", "Quinces make jam."}


def test_a_broken_inbox_file_is_named_and_kept_while_thoughts_go_on(stack, http, agent, script):
    path, broken = "subconscious/intrusive.md", "---\ntags: [unclosed\n---\n- Mine\n"
    store_unchecked(stack, agent.id, {path: broken})
    script.on_schema("n1", raises("Renew the passport."), review())
    assert surfaced(send(http, agent, await_consciousness=True)) == ["Renew the passport."]
    (problem,) = inbox_of(http, agent)["problems"]
    assert path in problem
    assert http.get(f"/v1/agents/{agent.id}/memory/files/{path}").json()["content"] == broken


def test_reflections_and_syntheses_reach_the_wire_and_the_history_stays_readable(letta, http, script):
    script.on_schema("n25", Json(dict.fromkeys(["fold", "chain", "flame", "anchor"], "Bees.")))
    script.on_schema("n100", Json({"summary": "They spoke of bees."}))
    agent = agent_with(letta, script, reflection_enabled=True, reflection_interval=2)
    say(letta, agent, "I keep bees.")
    frames = send(http, agent, "high", await_consciousness=True)
    assert letta.agents.messages.compact(agent.id).summary == "They spoke of bees."
    told = {frame["message_type"]: frame for frame in frames + send(http, agent, "high")}
    assert "The Fold: Bees." in told["souveraine_reflection"]["content"]
    assert told["souveraine_archivist"]["synthesis"] == "They spoke of bees."
    exchange = ["user_message", "assistant_message"]
    listed = letta.agents.messages.list(agent.id, order="asc", limit=2)
    assert kinds(listed) == [*exchange, *exchange, "summary_message", *exchange]


def test_aster_admits_that_there_is_no_room_for_a_reminder(stack, letta, http, agent, script, tmp_path):
    yearly = "---\nkind: once\nschedule: 2900-01-01 09:00\n---\nWake up.\n"
    push(stack, agent.id, tmp_path, {f"schedules/{number}.md": yearly for number in range(100)})
    script.on_schema("n1", review(reminders=[{"about": "Call the vet", "in_minutes": 120}]))
    (thought,) = surfaced(send(http, agent, await_consciousness=True))
    assert "100 schedules" in thought


def test_a_huge_message_leaves_no_record_too_large_to_restore(http, script):
    memory = Memory(http, model=script.handle)
    memory.say(f"Begin{chr(10) * 4_500_000}end")
    files = f"/v1/agents/{memory.id}/memory/files?folder=journal"
    assert max(file["size"] for file in wait_until(lambda: http.get(files).json(), 60)) < 8 * 2**20
