import re

from playwright.sync_api import expect

from tests.support.aster import review
from tests.support.model import Fail, Say
from tests.support.passes import agent_with, settle
from tests.support.schedules import remind
from tests.support.soul import ANYTHING, put, switch
from tests.support.waiting import wait_until

TRANSCRIPT = re.compile("/v1/.*/transcript")


def listed(device):
    """The list of conversations, which a phone shows in place of the chat."""
    found = device.role("navigation", "Conversations")
    expect(device.page.locator(".chat")).to_be_visible()
    if not found.count():
        device.press("Conversations")
    return found


def imported(http, agent, *said):
    made = http.post("/v1/conversations", json={"agent_id": agent.id}).json()
    past = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    http.post(f"/v1/conversations/{made['id']}/import", json={"messages": past}).raise_for_status()


def indexed(stack, http, agent):
    settle(stack, agent, "journal")
    wait_until(lambda: not http.get(f"/v1/agents/{agent.id}/index").json()["pending"])


def test_conversations_are_titled_found_renamed_archived_and_deleted(stack, device, http, letta, script):
    agent = agent_with(letta, script, {"name": "Ani"})
    imported(http, agent, "Where do herons nest?", "In tall **alders**, near water.")
    imported(http, agent, "A soup for a cold evening, with what is left in the larder?", "Leek and potato.")
    device.open(agent).press("New conversation")
    device.sees("New conversation")
    device.say("Plan the trip to Trieste.")
    expect(device.role("article")).to_have_text(["Plan the trip to Trieste.", "OK."])
    device.follow("Mind", "Chat")
    expect(device.role("article", "You")).to_have_text("Plan the trip to Trieste.")

    other = device.new_tab().open(agent)
    titles = listed(other).locator("strong")
    expect(titles).to_contain_text(["Main conversation", "Plan the trip", "A soup", "Where do herons nest?"])
    other.sees("In tall alders, near water.")
    other.look("conversations")
    device.press("Plan the trip to Trieste.")
    expect(device.field("Title")).to_have_value("Plan the trip to Trieste.")
    device.fill({"Title": "  "})
    expect(device.page.locator("input:invalid")).to_have_count(1)
    device.fill({"Title": "Trieste"})
    device.look("conversation-options")
    device.press("Rename")
    expect(titles.nth(1)).to_have_text("Trieste")
    device.press("Trieste")
    device.press("Archive")
    expect(titles).to_have_count(3)
    other.press("Show archived conversations")
    expect(titles).to_have_text(["Trieste"])

    indexed(stack, http, agent)
    other.fill({"Search conversations": "xqzvw"})
    other.sees("No conversation has those words.")
    other.fill({"Search conversations": "alders"})
    expect(other.row("herons").locator("mark")).to_have_text("alders")
    other.look("found")
    other.row("herons").get_by_role("link").click()
    expect(other.role("log").locator("[aria-current]")).to_contain_text("In tall alders")

    device.expected_failures.append(404)
    listed(device).get_by_role("link", name="herons").click()
    device.press("Where do herons nest?")
    device.press("Delete")
    device.sees("Say something to Ani")
    other.sees("This conversation has been deleted")
    other.follow("Mind", "Chat")
    other.sees("Say something to Ani")


def test_a_message_is_edited_and_copied_and_shows_what_was_recalled(stack, new_device, http, letta, script):
    script.on_schema("n1", review(facts=[{"text": "Lives in Paris."}]), review())
    agent = agent_with(letta, script, {"name": "Ani"}, n1_enabled=True, recall_enabled=True)
    device = new_device(permissions=["clipboard-read", "clipboard-write"]).open(agent)
    script.then(Say("A fine city."), Say("A finer **one**."), Say("The finest.\n```\na < b\n```"))
    device.say("I live in Paris.")
    expect(device.role("complementary", "Whisper")).to_contain_text("Lives in Paris.")
    device.press("Edit")
    device.fill({"Edited message": "I live in Lyon."})
    device.look("editing")
    device.press("Send edit")
    expect(device.role("article")).to_have_text(["I live in Lyon.", "A finer one."])
    expect(device.role("complementary", "Whisper")).to_have_count(0)
    assert "Paris" not in str(script.requests[-1].messages)
    expect(device.role("button", "Try again")).to_be_visible()  # A reply has no buttons until it has ended.
    device.role("button", "Copy").last.click()
    expect(device.role("button", "Copied")).to_be_visible()
    assert device.page.evaluate("navigator.clipboard.readText()") == "A finer **one**."
    device.press("Try again")
    expect(device.role("article")).to_contain_text(["I live in Lyon.", "The finest."])
    device.press("Copy code")
    expect(device.role("article", "Ani").get_by_label("Copied")).to_be_visible()
    assert device.page.evaluate("navigator.clipboard.readText()") == "a < b"

    imported(http, agent, "My axolotl is called Brindlewick.", "What a name.")
    indexed(stack, http, agent)

    def recalls():  # Recall gives up on a slow search.
        letta.agents.messages.create(agent.id, input="What is my axolotl called?")
        return "Brindlewick" in str(script.requests[-1].messages)

    wait_until(recalls)
    device.text(re.compile(r"Recalled \d")).last.click()
    source = device.role("log").get_by_role("listitem").filter(has_text="Brindlewick")
    expect(source).to_be_visible()
    device.look("recalled")
    source.get_by_role("link").click()
    expect(device.role("log").locator("[aria-current]")).to_contain_text("called Brindlewick")

    device.page.go_back()
    device.role("log").locator(".item", has_text="I live in Lyon.").get_by_label("Edit").click()
    device.sees("goes on in a new conversation")
    device.fill({"Edited message": "I lodge in Lyon." + "\nFor now." * 30})
    device.press("Send edit")
    expect(device.role("article")).to_contain_text(["I lodge in Lyon.", "OK."])
    expect(device.role("article")).to_have_count(2)
    clipped = device.role("article", "You").bounding_box()["height"]
    device.look("long")
    device.press("Show all")
    expect(device.role("button", "Show less")).to_be_visible()
    assert device.role("article", "You").bounding_box()["height"] > 2 * clipped


def test_reminders_stops_and_failing_passes_show_unasked(stack, device, letta, script):
    agent, operator = agent_with(letta, script, {"name": "Ani"}, n1_enabled=True), stack.operator()
    script.on_schema("n1", review())
    device.open(agent).sees("Say something to Ani")
    script.then(Say("Time to water the ferns."))
    remind(stack, agent, "Water the ferns")
    expect(device.role("complementary", "Reminder")).to_contain_text("Water the ferns")
    expect(device.role("article")).to_have_text(["Time to water the ferns."])
    expect(device.text("System message")).to_have_count(0)

    script.on_schema("n1", Fail(401, "the key has expired"))
    device.say("Thank you.")
    device.sees("is failing")
    device.look("reminder")
    script.on_schema("n1", review())
    # The pass may have tried again by itself.
    device.role("button", "Retry now").evaluate_all("(buttons) => buttons[0]?.click()")
    expect(device.text("is failing")).to_have_count(0)

    device.field("Message").fill("Still there?")
    operator.post(f"/v1/agents/{agent.id}/metrics", json={"views": 9})
    put(stack, agent, ANYTHING, switches=[switch("views > 5", "pause")])
    device.sees("Ani is paused")
    expect(device.role("button", "Send")).to_be_disabled()
    device.look("paused")
    operator.post(f"/v1/agents/{agent.id}/metrics", json={"views": 0})
    operator.post(f"/v1/agents/{agent.id}/resume").raise_for_status()
    expect(device.role("status").filter(has_text="is paused")).to_have_count(0)
    expect(device.role("alert")).to_have_count(0)
    device.press("Send")
    expect(device.role("article", "You").last).to_have_text("Still there?")


def test_a_link_followed_while_the_chat_loads_keeps_its_address(device, letta, script):
    agent, held = agent_with(letta, script, {"name": "Ani"}), []
    device.page.route(TRANSCRIPT, lambda route: held.append(route))
    with device.page.expect_request(TRANSCRIPT):
        device.open(agent)
    # The address as it is between a click and the event that tells the app of it.
    device.page.evaluate("(place) => history.pushState(null, '', place)", f"#/{agent.id}/rules")
    device.page.unroute(TRANSCRIPT)
    device.sees("Say something to Ani")
    device.page.wait_for_function(
        f"() => Object.keys(localStorage).some((key) => key.endsWith('conversation.{agent.id}'))"
    )
    assert device.page.evaluate("location.hash") == f"#/{agent.id}/rules"
