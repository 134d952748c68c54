import base64
import contextlib
import re

from playwright.sync_api import expect

from tests.support.aster import review
from tests.support.model import Call, Fail, Gate, Json, Say
from tests.support.passes import agent_with, settle
from tests.support.tcp_proxy import TcpProxy
from tests.support.team import Member, ask

PLAN = """The night train is the easy way. It leaves **Lyon at 21:10**, and you wake in Trieste.

1. Book the couchette this week, while it is cheap.
2. Ask Ines to look in on the bees."""
THOUGHT = "The passport runs out in May, and the trip is in June. Say so before anything is booked."
REFLECTION = {
    "fold": "Travel has come up in each of the last talks.",
    "chain": "The trip hangs on the passport, and the bees on Ines.",
    "flame": "Real longing for the sea.",
    "anchor": "One list, in order.",
}
HOSTILE = """<script>alert(1)</script> <img src=x onerror=alert(2)> <b style="color:red">bold</b>

<style>body { display: none }</style>

![beacon]({beacon}) [click](javascript:alert(3)) [there]({beacon})"""


def test_a_turn_streams_to_two_devices_and_the_background_whispers(new_device, letta, script):
    gate = Gate()
    script.then(
        Call("memory", {"command": "append", "path": "system/human", "content": "Goes to Trieste in June."}),
        Say(PLAN, reasoning="Flying is out, so look at trains.", hold=gate, after=7),
    )
    script.on_schema("n1", review(alerts=[{"text": THOUGHT, "priority": "high"}]))
    script.on_schema("n25", Json(REFLECTION))
    agent = agent_with(
        letta, script, {"name": "Ani"}, n1_enabled=True, reflection_enabled=True, reflection_interval=1
    )
    device, other = new_device().open(agent), new_device().open(agent)
    device.sees("Say something to Ani")
    device.look("empty")
    device.say("How do I get to Trieste in June without flying?")
    for one in (device, other):
        one.sees("without flying?")
        expect(one.role("article", "Ani")).to_have_text("The night train is the easy way.")
    gate.open()
    for one in (device, other):
        expect(one.role("article", "Ani").locator("strong")).to_have_text("Lyon at 21:10")
        expect(one.role("complementary", "Whisper")).to_contain_text(THOUGHT)
        expect(one.role("complementary", "Reflection")).to_contain_text(REFLECTION["fold"])
    expect(device.field("Message")).to_be_empty()
    expect(device.role("meter", "Context pressure")).to_have_attribute("aria-valuenow", re.compile("^[1-9]"))
    device.look("chat")

    device.page.reload()
    device.text("Reasoning").click()
    device.text("done").click()
    device.sees(THOUGHT, "Flying is out", "Goes to Trieste in June.")
    expect(device.role("article", "Ani")).to_have_count(1)


def test_approving_denying_and_stopping(stack, device, letta, script):
    agent = agent_with(letta, script, {"name": "Ani"})
    rules = [
        {"name": "All", "action": "allow", "scope": "*"},
        {"name": "Ask", "action": "require", "scope": "tool:memory"},
    ]
    stack.operator().put(
        f"/v1/agents/{agent.id}/constitution", json={"constraints": rules}
    ).raise_for_status()
    gate, listing = Gate(), Call("memory", {"command": "ls"})
    script.then(listing, listing, Say("Then I will never finish this", hold=gate, after=3))
    device.open(agent).say("Tidy up.")
    device.sees("Ani asks to use")
    device.page.reload()
    device.sees("Ani asks to use")
    device.look("approval")
    device.press("Approve")
    device.sees("done")
    device.fill({"Reason, if you deny": "Once is enough"})
    device.press("Deny")
    device.sees("Then I will")
    assert "Once is enough" in script.requests[-1].last
    device.press("Stop")
    device.sees("Stopped: cancelled")
    gate.wait_abandoned()
    expect(device.role("article", "Ani")).to_have_text("Then I will")


def test_a_dropped_connection_resumes_and_a_failed_send_keeps_its_draft(stack, new_device, letta, script):
    gate = Gate()
    script.then(Say("one two three four", hold=gate, after=2), Fail(400, "out of credit"))
    agent = agent_with(letta, script, {"name": "Ani"})
    with contextlib.closing(TcpProxy(stack.port)) as line:
        device = new_device(line.url).open(agent)
        device.expected_failures.append("net::ERR_")
        device.say("Count.")
        device.sees("one two")
        line.cut()
        device.sees("Reconnecting")
        gate.open()
        line.mend()
        expect(device.role("article", "Ani")).to_have_text("one two three four")
        expect(device.role("button", "Send")).to_be_visible()

        line.cut()
        device.say("Are you there?")
        expect(device.role("alert").filter(has_text="Not sent")).to_contain_text("cannot be reached")
        device.look("offline")
        line.mend()
        device.page.reload()
        expect(device.field("Message")).to_have_value("Are you there?")
        device.press("Send")
        expect(device.role("alert")).to_contain_text("out of credit")
        expect(device.role("article", "You")).to_have_text(["Count.", "Are you there?"])


def test_text_stays_text_and_images_reach_the_model(device, http, letta, script, model_server):
    hostile = HOSTILE.replace("{beacon}", f"{model_server.url}/beacon.png")
    script.then(Say(hostile, reasoning=hostile))
    agent = agent_with(letta, script, {"name": "<i>Ani</i>"})
    picture = http.get("/viewport/icons/icon-192.png").content
    chooser = device.open(agent).page.locator("input[type=file]")
    chooser.set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"notes"})
    device.sees("is not a PNG")
    chooser.set_input_files({"name": "door.png", "mimeType": "image/png", "buffer": picture})
    expect(device.role("button", "Remove image 1")).to_be_visible()
    device.say(hostile)
    reply = device.role("article", "<i>Ani</i>")
    expect(reply.get_by_role("link")).to_have_text(["Image: beacon", "there"])
    for article in (reply, device.role("article", "You")):
        expect(article).to_contain_text("<script>alert(1)</script> <img src=x onerror=alert(2)>")
    expect(device.page.locator("main :is(script, style, b, i, [onerror], [href^=java])")).to_have_count(0)
    expect(device.role("log").locator("img")).to_have_js_property("naturalWidth", 192)
    assert base64.b64encode(picture).decode() in str(script.requests[0].messages)
    assert not any("beacon" in path for path in model_server.paths)
    device.look("hostile")


def test_history_pages_is_compacted_and_has_other_conversations(stack, device, http, letta, script):
    script.on_schema("n100", Json({"summary": "They counted a long way."}))
    agent = agent_with(letta, script, {"name": "Ani"})
    past = [{"role": ("user", "assistant")[n % 2], "content": f"Remark {n}."} for n in range(100)]
    http.post(f"/v1/conversations/{agent.id}/import", json={"messages": past}).raise_for_status()
    device.open(agent)
    expect(device.text("Remark 99.")).to_be_in_viewport()
    expect(device.role("article")).to_have_count(60)
    device.press("Show earlier messages")
    expect(device.role("article")).to_have_text([said["content"] for said in past])
    expect(device.role("button", "Show earlier messages")).to_have_count(0)

    letta.agents.messages.compact(agent.id)
    settle(stack, agent, "n100")
    expect(device.role("complementary", "Synthesis")).to_contain_text("They counted a long way.")
    device.page.reload()
    expect(device.role("complementary", "Synthesis")).to_be_in_viewport()
    device.look("synthesis")

    device.press("New conversation")
    device.sees("Say something to Ani")
    device.say("A fresh start.")
    expect(device.role("article")).to_have_text(["A fresh start.", "OK."])
    device.field("Choose a conversation").select_option(label="Main conversation")
    device.sees("Remark 99.")


def test_a_drafts_images_outlast_a_reload_until_they_are_sent(device, http, letta, script):
    agent, picture = agent_with(letta, script), http.get("/viewport/icons/icon-192.png").content
    chooser = device.open(agent).page.locator("input[type=file]")
    chooser.set_input_files({"name": "door.png", "mimeType": "image/png", "buffer": picture})
    expect(device.role("button", "Remove image 1")).to_be_visible()
    device.page.reload()
    expect(device.role("button", "Remove image 1")).to_be_visible()
    script.then(Say("A door."))
    device.say("What is this?")
    device.sees("A door.")
    assert base64.b64encode(picture).decode() in str(script.requests[0].messages)
    expect(device.field("Message")).to_have_value("")
    device.page.reload()
    device.field("Message").fill("And now?")
    expect(device.role("button", "Send")).to_be_enabled()
    expect(device.role("button", "Remove image 1")).to_have_count(0)


def test_another_agents_message_is_shown_as_that_agents(device, stack, model_server):
    ada, bo = (Member(stack, model_server, name) for name in ("Ada", "Bo"))
    ada.does(ask(bo, "Where do herons nest?"))
    device.open(bo.agent)
    device.sees("From the agent Ada")
    device.sees("Where do herons nest?")
