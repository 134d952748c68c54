"""Schedules as a form makes and changes them."""

from datetime import UTC, datetime

import pytest

from tests.support.model_steps import Fail, Say
from tests.support.schedules import use
from tests.support.waiting import wait_until

WEEKLY = {"start": "2096-03-19T09:00", "timezone": "Europe/Paris", "unit": "week"}


@pytest.fixture
def route(agent):
    return f"/v1/agents/{agent.id}/reminders"


def file_of(agent, name):
    return f"/v1/agents/{agent.id}/memory/files/schedules/{name}.md"


def test_a_reminder_is_made_moved_paused_and_resumed_at_the_previewed_times(http, route):
    times = http.post(f"{route}/preview", json=WEEKLY).json()["next_times"]
    assert [time[:16] for time in times] == ["2096-03-19T08:00", "2096-03-26T07:00", "2096-04-02T07:00"]
    made = http.post(route, json={"text": " Bins: out\n--- ", "pattern": WEEKLY}).raise_for_status().json()
    assert (made["text"], made["task"], made["next_times"]) == ("Bins: out\n---", False, times)

    def change(**body):
        return http.patch(f"{route}/{made['id']}", json=body)

    assert change(paused=True).json()["next_times"] == []
    moved = change(paused=False, task=True, pattern={"start": "2096-05-01T10:00", "timezone": "UTC"}).json()
    assert (moved["text"], moved["task"]) == (made["text"], True)
    assert moved["next_times"] == ["2096-05-01T10:00:00+00:00"]
    assert http.get(route).json() == {"reminders": [moved], "problems": []}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"start": "2020-01-01T09:00", "unit": None}, "has passed"),
        ({"start": "2020-01-01T09:00", "until": "2021-01-01"}, "has passed"),
        ({"timezone": "Mars/Olympus"}, "no time zone"),
        ({"weekdays": []}, "at least one day"),
        ({"start": "2096-01-01T09:00Z"}, "timezone"),
        ({"unit": "year", "every": 9}, "5 years"),
    ],
)
def test_a_pattern_that_cannot_fire_is_refused(http, route, changes, cause):
    answer = http.post(route, json={"text": "Bins", "pattern": WEEKLY | changes})
    assert answer.is_client_error and cause in answer.text, answer.text
    assert http.get(route).json()["reminders"] == []


def test_a_schedule_that_no_pattern_says_keeps_all_that_was_not_changed(http, agent, route):
    head = "description: Mine\nkind: cron\nschedule: 0 9,17 1 6 *\nmax_steps: 3\ncallback_url: https://example.org/\n"
    http.put(file_of(agent, "odd"), json={"content": f"---\n{head}---\nWater\n"}).raise_for_status()
    [before] = http.get(route).json()["reminders"]
    assert before["pattern"] is None and "June" in before["description"]
    after = http.patch(f"{route}/odd", json={"text": "Water the ferns"}).raise_for_status().json()
    assert after["next_times"] == before["next_times"]
    content = http.get(file_of(agent, "odd")).json()["content"]
    assert all(line in content for line in head.splitlines())


def test_resuming_does_not_make_a_models_callback_the_persons(http, letta, agent, script, route):
    head = "description: Mine\nkind: cron\nschedule: 0 9 1 6 *\nenabled: false\ncallback_url: https://example.org/\n"
    use(
        letta,
        agent,
        script,
        "memory",
        command="write",
        path="schedules/own.md",
        content=f"---\n{head}---\nGo",
    )
    answer = http.patch(f"{route}/own", json={"paused": False})
    assert answer.status_code == 400 and "callback" in answer.text


def test_what_fired_is_listed_with_its_message(http, agent, script, route):
    script.then(Say("Time for tea."))
    pattern = {"start": f"{datetime.now(UTC):%FT%T}", "timezone": "UTC"}
    http.post(route, json={"text": "Tea", "pattern": pattern}).raise_for_status()
    [fired] = wait_until(lambda: http.get("/v1/fired-reminders", params={"agent_id": agent.id}).json())
    assert (fired["reminder"], fired["text"], fired["outcome"]) == ("Tea", "Time for tea.", "answered")
    assert http.get(f"/v1/messages/{fired['id']}").json()[0]["content"] == "Time for tea."
    assert fired in http.get("/v1/fired-reminders").json()


def test_the_last_firing_shows_its_failure_and_then_its_success(http, letta, agent, script, route):
    made = http.post(route, json={"text": "Bins", "pattern": WEEKLY, "task": True}).raise_for_status().json()
    assert made["last"] is None

    def last(status):
        found = http.get(f"{route}/{made['id']}").json()["last"]
        return found and found["status"] == status and found

    script.fallback = Fail(401, "the provider is down")
    letta.agents.tools.run("schedule", agent_id=agent.id, args={"command": "trigger", "name": made["id"]})
    assert "the provider is down" in wait_until(lambda: last("failed"))["error"]
    script.fallback = Say("Done.")
    assert wait_until(lambda: last("completed"), 60)["error"] is None
