import psutil
import pytest

from tests.support.aster import review
from tests.support.frames import lose_frames
from tests.support.model import Fail, Gate, Say
from tests.support.sensorium import EventListener, frames_of, inbox_of, raises, send, surfaced, write_box
from tests.support.waiting import wait_until

THOUGHT = "The passport expires soon."


def test_two_devices_and_then_the_model_get_a_thought_once(stack, http, agent, script):
    script.on_schema("n1", raises(THOUGHT))
    urls = [f"{stack.url}/v1/{kind}/{agent.id}/events" for kind in ("agents", "conversations")]
    devices = [EventListener(url, "souveraine_surfacing") for url in urls]
    send(http, agent, "minimal")
    for device in devices:
        assert surfaced(device.finished()) == [THOUGHT]
        assert device.frames[1]["message_type"] == "user_message"
    second = send(http, agent, await_consciousness=True)
    assert surfaced(second[:1]) == surfaced(second) == [THOUGHT]
    assert (second[1]["reasoning"], second[1]["souveraine"]["priority"]) == (THOUGHT, "high")
    assert THOUGHT in script.requests[-1].texts("user")[-1]
    assert surfaced(send(http, agent, await_consciousness=True)) == []
    assert "".join(script.requests[-1].texts("user")).count(THOUGHT) == 1
    assert THOUGHT not in http.get(f"/v1/agents/{agent.id}/messages").text
    assert [item["content"] for item in inbox_of(http, agent)["sent"]] == [THOUGHT]


def test_an_awaited_thought_precedes_the_end_and_replays_from_any_point(http, agent, script):
    script.on_schema("n1", raises(THOUGHT))
    frames = send(http, agent, await_consciousness=True, stream_tokens=True)
    assert surfaced(frames[-4:-3]) == [THOUGHT]
    ids = [frame["seq_id"] for frame in frames]
    assert ids == sorted(set(ids))
    for told, seen in enumerate([0, *ids]):
        replay = http.post(f"/v1/runs/{frames[0]['run_id']}/stream", json={"starting_after": seen})
        assert frames_of(replay) == frames[told:]
    assert surfaced(send(http, agent)) == []


def test_a_json_send_can_await(http, agent, script):
    script.on_schema("n1", raises(THOUGHT))
    body = {"input": "My passport expires soon.", "await_consciousness": True}
    assert surfaced(http.post(f"/v1/agents/{agent.id}/messages", json=body).json()["messages"]) == [THOUGHT]


def test_a_failing_pass_ends_the_wait_and_shows_its_error(http, agent, script):
    script.on_schema("n1", Fail(400))
    assert send(http, agent, await_consciousness=True)[-2]["stop_reason"] == "end_turn"
    passes = {one["name"]: one for one in http.get(f"/v1/agents/{agent.id}/passes").json()}
    assert passes["n1"]["last_error"]
    assert (passes["n1"]["lag"], passes["n1"]["enabled"]) == (1, True)
    http.delete(f"/v1/agents/{agent.id}")


def test_items_typed_by_hand_surface_one_a_turn(http, agent):
    write_box(http, agent, "pending", "\ufeff# Pending\r\n\r\n- [ ] first\r\n- [X] done\r\n* second\r\n")
    write_box(http, agent, "intrusive", "# Intrusive\n- urgent")
    assert [surfaced(send(http, agent)) for _ in range(4)] == [["urgent"], ["first"], ["second"], []]
    wait_until(lambda: len(inbox_of(http, agent)["sent"]) == 3)
    assert inbox_of(http, agent)["pending"] == []


def test_a_pass_finishes_though_neither_box_can_be_written_to(stack, http, agent, script):
    for name in ("pending", "intrusive"):
        write_box(stack.operator(), agent, name, "---\ndescription: Closed\nread_only: true\n---\n")
    script.on_schema(
        "n1", review(alerts=[{"text": text, "priority": "high"} for text in (THOUGHT, "Renew it.")])
    )
    assert surfaced(send(http, agent, await_consciousness=True)) == [THOUGHT]
    passes = {one["name"]: one for one in http.get(f"/v1/agents/{agent.id}/passes").json()}
    assert (passes["n1"]["lag"], passes["n1"]["failures"]) == (0, 0)
    assert len(inbox_of(http, agent)["problems"]) == 2
    assert [item["content"] for item in inbox_of(http, agent)["intrusive"]] == ["Renew it."]


def test_narrow_bandwidths_leave_a_thought_for_a_wider_one(letta, http, agent):
    write_box(http, agent, "pending", "- quiet\n")
    strict = list(letta.agents.messages.create(agent.id, input="Hi", streaming=True))
    assert [frame.message_type for frame in strict] == [
        "assistant_message",
        "stop_reason",
        "usage_statistics",
    ]
    assert [surfaced(send(http, agent, width)) for width in ("low", "Medium", "high")] == [[], ["quiet"], []]
    refused = http.get(f"/v1/agents/{agent.id}/events", headers={"X-Souveraine-Bandwidth": "wide"})
    assert refused.is_client_error
    assert "X-Souveraine-Bandwidth" in refused.json()["detail"]


def test_the_inbox_can_be_switched_off(http, agent, script):
    http.patch(f"/v1/agents/{agent.id}", json={"_souveraine": {"inbox_enabled": False}})
    script.on_schema("n1", raises(THOUGHT))
    write_box(http, agent, "pending", "- waits\n")
    assert surfaced(send(http, agent, await_consciousness=True)) == []
    assert inbox_of(http, agent)["intrusive"] == inbox_of(http, agent)["sent"] == []


def test_ledgers_are_listed(http, agent):
    ledgers = http.get(f"/v1/agents/{agent.id}/ledgers").json()
    assert {"commitments", "patterns"} <= {ledger["name"] for ledger in ledgers}


@pytest.mark.parametrize("frames", ["kept", "lost"])
def test_events_resume_in_the_middle_of_a_reply(stack, letta, http, agent, script, frames):
    gate, url = Gate(), f"{stack.url}/v1/agents/{agent.id}/events"
    script.then(Say("one two three four", hold=gate, after=2))
    first = EventListener(url, "assistant_message")
    with letta.agents.messages.create(agent.id, input="Count.", streaming=True) as stream:
        first.finished()
        gate.open()
        list(stream)
    if frames == "lost":
        lose_frames(stack, first.frames[-1]["run_id"])
    rest = EventListener(url, "usage_statistics", after=first.ids[-1]).finished()
    said = [frame["content"] for frame in first.frames + rest if "content" in frame]
    assert "".join(said) == "Count.one two three four"
    assert http.get(url, params={"after": "yesterday"}).is_client_error


def test_events_arrive_without_redis_and_no_thought_repeats_after_a_crash(crash_stack, script):
    http, agent = crash_stack.http(), crash_stack.letta().agents.create(model=script.handle)
    script.on_schema("n1", raises(THOUGHT))
    device = EventListener(f"{crash_stack.url}/v1/agents/{agent.id}/events", "souveraine_surfacing")
    psutil.Process(crash_stack.pids()["redis"]).suspend()
    send(http, agent, "minimal")
    assert surfaced(device.finished()) == [THOUGHT]
    crash_stack.kill_all()
    http = crash_stack.start().http()
    assert [surfaced(send(http, agent, await_consciousness=True)) for _ in range(2)] == [[THOUGHT], []]
    assert "".join(script.requests[-1].texts("user")).count(THOUGHT) == 1


def test_a_full_box_loses_no_thought(http, agent, script):
    def waiting():
        return [item["content"] for item in inbox_of(http, agent)["pending"]]

    write_box(http, agent, "pending", "".join(f"- Old {number}\n" for number in range(202)))
    script.on_schema("n1", raises(THOUGHT, "low"), review())
    assert surfaced(send(http, agent, await_consciousness=True)) == ["Old 0"]
    assert waiting() == [*(f"Old {number}" for number in range(1, 202)), THOUGHT]
    write_box(http, agent, "pending", "- Last\n")
    assert surfaced(send(http, agent, await_consciousness=True)) == ["Last"]
    wait_until(lambda: THOUGHT in surfaced(send(http, agent, await_consciousness=True)))


def test_a_thought_that_is_typed_in_again_surfaces_again(http, agent):
    write_box(http, agent, "pending", "- Check the backup\n")
    assert surfaced(send(http, agent)) == ["Check the backup"]
    wait_until(lambda: http.get(f"/v1/agents/{agent.id}/notices").json() and inbox_of(http, agent)["sent"])
    write_box(http, agent, "pending", "- Check the backup\n")
    wait_until(lambda: surfaced(send(http, agent, await_consciousness=True)) == ["Check the backup"], 10)
