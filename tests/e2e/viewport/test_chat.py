import base64
import contextlib
import re

from playwright.sync_api import expect

from tests.support.aster import review
from tests.support.model import Call, Calls, Fail, Gate, Json, Say
from tests.support.passes import agent_with, settle
from tests.support.soul import ANYTHING, put, rule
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

# Goes up half a screen at a time, and notes each message that moved otherwise than with the scrolling.
SCROLL_TO_START = """async (log) => {
  const found = { jumps: [], crowded: false };
  const top = (element) => element.getBoundingClientRect().top;
  while (log.scrollTop > 0 || log.textContent.includes("Show earlier")) {
    log.scrollTop -= log.clientHeight / 2;
    const seen = [...log.querySelectorAll("article")].find((article) => top(article) >= top(log));
    const before = top(seen);
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    if (Math.abs(top(seen) - before) > 2) found.jumps.push(seen.textContent);
    found.crowded ||= log.querySelectorAll("article").length > 150;
  }
  return found;
}"""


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
    device.field("Message").fill("How do I get to Trieste in June without flying?")
    device.role("button", "Send").dblclick(delay=150)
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


def reach(device, name, key="Shift+Tab"):
    """Moves the focus to a control by keyboard."""
    control = device.role("button", name).or_(device.field(name)).last
    expect(control).to_be_enabled()
    for _ in range(60):
        if control.evaluate("(element) => element === document.activeElement"):
            return device.page.keyboard
        device.page.keyboard.press(key)
    raise AssertionError(f"the keyboard does not reach {name}")


def send_by_keyboard(device, text):
    reach(device, "Message", "Tab").type(text)
    reach(device, "Send", "Tab").press("Enter")


def test_approving_denying_cancelling_and_stopping_by_keyboard(stack, device, letta, script):
    agent = agent_with(letta, script, {"name": "Ani"})
    put(stack, agent, ANYTHING, rule("require", "tool:memory"))
    gate, listing = Gate(), Call("memory", {"command": "ls"})
    script.then(listing, listing, Say("Then I will never finish this", hold=gate, after=3), Say("All tidy."))
    send_by_keyboard(device.open(agent), "Tidy up.")
    device.sees("Ani asks to use")
    device.page.reload()
    device.sees("Ani asks to use", "Approve, deny or cancel")
    device.look("approval")
    expect(device.role("region", "Approval").get_by_role("definition")).to_have_text(["ls"])
    reach(device, "Approve").press("Enter")
    device.sees("done", "Ani asks to use")
    reach(device, "Reason, if you deny").type("Once is enough")
    reach(device, "Deny").press("Space")
    device.sees("Then I will", "denied")
    assert "Once is enough" in script.requests[-1].last
    reach(device, "Stop", "Tab").press("Enter")
    device.sees("Stopped.")
    gate.wait_abandoned()
    device.page.reload()
    device.sees("Stopped.")
    expect(device.role("article", "Ani")).to_have_text("Then I will")
    expect(device.text("failed")).to_have_count(0)
    device.look("stopped")
    reach(device, "Try again").press("Enter")
    expect(device.role("article", "Ani")).to_have_text("All tidy.")
    expect(device.text("Stopped.")).to_have_count(0)

    script.then(listing)
    send_by_keyboard(device, "And again.")
    device.sees("Ani asks to use")
    other = device.new_tab().open(agent)
    reach(other, "Cancel the request").press("Enter")
    for tab in (device, other):
        expect(tab.role("region", "Approval")).to_have_count(0)
        expect(tab.page.locator(".call .tag")).to_have_text(["done", "denied", "cancelled"])

    note = Call("memory", {"command": "append", "path": "system/human", "content": "Keeps bees.\nSails."})
    script.then(Calls([listing, note]))
    send_by_keyboard(device, "Two at once.")
    approve = device.role("button", "Approve")
    approve.first.press("Enter")
    approve.last.dispatch_event("click", {"detail": 2})  # What is left of a double click on an earlier card.
    device.look("approvals")
    reach(device, "Reason, if you deny", "Tab").type("I do not sail\n")
    expect(device.page.locator(".call .tag")).to_have_text(["done", "denied", "cancelled", "done", "denied"])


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
        expect(device.role("button", "Stop")).to_have_count(0)

        line.cut()
        device.say("Are you there?")
        expect(device.role("alert").filter(has_text="Not sent")).to_contain_text("cannot be reached")
        device.look("offline")
        line.mend()
        device.page.reload()
        expect(device.field("Message")).to_have_value("Are you there?")
        device.press("Send")
        expect(device.role("alert")).to_contain_text("out of credit")
        device.page.reload()
        expect(device.role("alert")).to_contain_text("out of credit")
        device.look("failed")
        device.press("Try again")
        expect(device.role("article")).to_have_text(["Count.", "one two three four", "Are you there?", "OK."])
        expect(device.role("alert")).to_have_count(0)


def test_a_reply_that_another_worker_begins_again_is_shown_once(stack, device, letta, script):
    lost, again = Gate(), Gate()
    script.then(Say("A first attempt", hold=lost, after=2), Say("The second attempt", hold=again, after=2))
    agent = agent_with(letta, script, {"name": "Ani"})
    device.open(agent).say("Hello.")
    device.sees("A first")
    stack.sql("UPDATE runs SET claims = claims + 1, lease_until = 0 WHERE agent_id = ?", agent.id)
    expect(device.role("article", "Ani")).to_have_text(["The second"])
    again.open()
    expect(device.role("article", "Ani")).to_have_text(["The second attempt"])


def test_text_stays_text_and_files_reach_the_model(device, http, letta, script, model_server):
    hostile = HOSTILE.replace("{beacon}", f"{model_server.url}/beacon.png")
    script.then(Say(hostile, reasoning=hostile))
    agent = agent_with(letta, script, {"name": "<i>Ani</i>"})
    picture = http.get("/viewport/icons/icon-192.png").content
    chooser = device.open(agent).page.locator("input[type=file]")
    chooser.set_input_files({"name": "song.mp3", "mimeType": "audio/mpeg", "buffer": b"notes"})
    device.sees("is not a document")
    chooser.set_input_files({"name": "lease.txt", "mimeType": "text/plain", "buffer": b"It runs to May."})
    expect(device.role("button", "Remove lease.txt")).to_be_visible()
    chooser.set_input_files({"name": "door.png", "mimeType": "image/png", "buffer": picture})
    expect(device.role("button", "Remove door.png")).to_be_visible()
    device.look("attached")
    device.say(hostile)
    reply = device.role("article", "<i>Ani</i>")
    expect(reply.get_by_role("link")).to_have_text(["Image: beacon", "there"])
    for article in (reply, device.role("article", "You")):
        expect(article).to_contain_text("<script>alert(1)</script> <img src=x onerror=alert(2)>")
    expect(device.page.locator("main :is(script, style, b, i, [onerror], [href^=java])")).to_have_count(0)
    expect(device.role("log").locator("img")).to_have_js_property("naturalWidth", 192)
    assert base64.b64encode(picture).decode() in str(script.requests[0].messages)
    assert "It runs to May." in str(script.requests[0].messages)
    expect(device.role("article", "You")).to_contain_text("lease.txt")
    assert not any("beacon" in path for path in model_server.paths)
    device.look("hostile")


def test_a_long_history_opens_at_any_message_and_scrolls_through(stack, device, http, letta, script):
    script.on_schema("n100", Json({"summary": "They counted a long way."}))
    agent = agent_with(letta, script, {"name": "Ani"})
    past = [{"role": ("user", "assistant")[n % 2], "content": f"Remark {n}."} for n in range(400)]
    ids = http.post(f"/v1/conversations/{agent.id}/import", json={"messages": past}).json()["message_ids"]
    device.open(agent)
    expect(device.role("log").get_by_text("Remark 399.")).to_be_in_viewport()
    device.open(agent, f"chat?conversation=default&message={ids[150]}")
    marked = device.role("log").locator("[aria-current]")
    for _ in range(2):
        expect(marked).to_contain_text("Remark 150.")
        expect(marked).to_be_in_viewport()
        device.page.reload()
    expect(marked).to_be_in_viewport()
    device.look("marked")
    assert device.role("log").evaluate(SCROLL_TO_START) == {"jumps": [], "crowded": False}
    expect(device.role("log").get_by_text("Remark 0.")).to_be_in_viewport()
    device.press("Go to the latest message")
    expect(device.role("log").get_by_text("Remark 399.")).to_be_in_viewport()

    letta.agents.messages.compact(agent.id)
    settle(stack, agent, "n100")
    expect(device.role("complementary", "Synthesis")).to_contain_text("They counted a long way.")
    device.page.reload()
    expect(device.role("complementary", "Synthesis")).to_be_in_viewport()
    device.look("synthesis")


def test_a_drafts_images_outlast_a_reload_until_they_are_sent(device, http, letta, script):
    agent, picture = agent_with(letta, script), http.get("/viewport/icons/icon-192.png").content
    chooser = device.open(agent).page.locator("input[type=file]")
    chooser.set_input_files({"name": "door.png", "mimeType": "image/png", "buffer": picture})
    expect(device.role("button", "Remove door.png")).to_be_visible()
    device.page.reload()
    expect(device.role("button", "Remove door.png")).to_be_visible()
    script.then(Say("A door."))
    device.say("What is this?")
    device.sees("A door.")
    assert base64.b64encode(picture).decode() in str(script.requests[0].messages)
    expect(device.field("Message")).to_have_value("")
    device.page.reload()
    device.field("Message").fill("And now?")
    expect(device.role("button", "Send")).to_be_enabled()
    expect(device.role("button", "Remove door.png")).to_have_count(0)


def test_another_agents_message_is_shown_as_that_agents(device, stack, model_server):
    ada, bo = (Member(stack, model_server, name) for name in ("Ada", "Bo"))
    ada.does(ask(bo, "Where do herons nest?"))
    device.open(bo.agent)
    device.sees("From the agent Ada")
    device.sees("Where do herons nest?")
