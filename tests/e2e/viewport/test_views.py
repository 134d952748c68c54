import json
import re
import uuid

from playwright.sync_api import expect

from tests.support.aster import review
from tests.support.beliefs import REFUTATION, TRIAL, BeliefAgent, revision, score
from tests.support.browser import launch
from tests.support.model import Call, Say
from tests.support.passes import agent_with, say, settle
from tests.support.waiting import wait_until


def test_signing_in_then_making_exporting_and_importing_an_agent(stack, new_device, letta, tmp_path):
    # Behind a proxy, even a server that has no keys asks for one.
    device = new_device(extra_http_headers={"X-Forwarded-For": "192.0.2.1"}).open()
    device.expected_failures += [401, 400]
    device.use_key("wrong")
    device.sees("not known")
    device.look("sign-in")
    device.use_key(stack.secret)
    device.sees("owner, operator")
    device.look("home")

    name = f"Ani {uuid.uuid4().hex[:4]}"
    device.follow("New agent")
    device.fill({"Name": name, "Persona": "I keep bees."})
    handle = device.field("Model").get_by_role("option", name="scripted · ").get_attribute("value")
    device.field("Model").select_option(handle)
    device.look("new-agent")
    device.press("Create agent")
    device.sees(f"Say something to {name}")
    (agent,) = letta.agents.list(name=name)
    assert agent.model == handle
    glyph = agent.model_extra["_souveraine"]["glyph"]
    expect(device.role("main").get_by_role("img", name=f"Glyph {glyph}")).to_be_visible()

    device.follow("Settings")
    with device.page.expect_download() as download:
        device.press("Export .af")
    assert download.value.suggested_filename == f"{name}.af"
    assert json.loads(download.value.path().read_text())["agents"][0]["name"] == name
    device.field("Time zone").select_option("Asia/Tokyo")
    device.press("Save")
    wait_until(lambda: letta.agents.retrieve(agent.id).timezone == "Asia/Tokyo")
    device.look("settings")
    device.expected_failures.append(404)  # The open views may hear of it before the page has moved on.
    device.press("Delete agent")
    device.follow("New agent")
    (tmp_path / "broken.af").write_text("{")
    device.field("Agent file").set_input_files(tmp_path / "broken.af")
    device.press("Import")
    expect(device.role("alert")).to_contain_text("JSON")
    device.field("Agent file").set_input_files(download.value.path())
    device.press("Import")
    device.follow("Open the agent", "Memory", "Files", "persona.md")
    device.sees("I keep bees.")
    assert [found.id != agent.id for found in letta.agents.list(name=name)] == [True]

    device.open().press("Sign out")
    expect(device.field("Key")).to_be_visible()
    assert device.page.evaluate("localStorage.length") == 0


def test_it_works_by_keyboard(device, letta, script):
    agent = agent_with(letta, script)
    expect(device.open(agent, "mind").role("link", "Passes")).to_be_visible()
    keyboard, message = device.page.keyboard, device.field("Message")
    keyboard.press("Tab")
    expect(device.role("button", "Skip to content")).to_be_in_viewport()
    keyboard.press("Enter")
    expect(device.role("main")).to_be_focused()
    device.open(agent).sees("Say something")
    for _ in range(24):
        if not message.evaluate("(box) => box === document.activeElement"):
            keyboard.press("Tab")
    keyboard.type("Hello")
    if device.screen == "phone":
        keyboard.press("Tab")
    keyboard.press("Enter")
    expect(device.role("article")).to_have_text(["Hello", "OK."])


def test_it_can_be_installed(browser, stack):
    # Only the whole browser installs apps, so only it can say what stands in the way.
    with launch(browser.browser_type) as whole:
        page = whole.new_page()
        page.goto(stack.url)
        devtools = page.context.new_cdp_session(page)
        manifest = devtools.send("Page.getAppManifest")
        obstacles = devtools.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert manifest["errors"] == [] and manifest["manifest"]["startUrl"] == f"{stack.url}/"
    assert {obstacle["errorId"] for obstacle in obstacles} <= {"in-incognito"}


def test_the_inbox_ledgers_and_passes(stack, device, http, letta, script):
    alert = {"text": "Ask about the passport", "priority": "high"}
    script.on_schema("n1", review(promises=["I'll remember"], facts=[{"text": "Keeps bees"}], alerts=[alert]))
    script.then(Say("I'll remember that."))
    agent = agent_with(letta, script, {"name": "Ani"}, n1_enabled=True)
    say(letta, agent, "I keep bees.")
    settle(stack, agent, "n1")
    device.open(agent).follow("Mind")
    expect(device.role("region", "Surfaced")).to_contain_text("Ask about the passport")
    device.look("inbox")
    device.row("Ask about the passport").get_by_role("button", name="Dismiss").click()
    expect(device.row("Ask about the passport")).to_be_hidden()
    device.follow("Ledgers")
    device.role("strong").filter(has_text="Commitments").click()
    device.sees("Keeps bees")
    device.look("ledgers")

    device.follow("Passes")
    expect(device.row("Aster")).to_contain_text("up to date")
    device.look("passes")
    device.text("Change when they run").click()
    device.fill({"Messages between reflections": "40"})
    device.press("Save")
    device.sees("Saved", "every 40 messages")
    device.role("switch", "Aster").click()
    expect(device.role("switch", "Aster")).not_to_be_checked()
    assert http.get(f"/v1/agents/{agent.id}").json()["_souveraine"]["n1_enabled"] is False


def test_beliefs_are_plotted_and_linked_to_their_evidence(stack, device, script):
    belief_agent = BeliefAgent(stack, script, {"name": "Ani"})
    device.open(belief_agent.agent, "mind/beliefs").sees("No beliefs yet")
    belief_agent.hears(TRIAL, score(), revision())
    belief_agent.hears(f"Also this: {REFUTATION}", score(), revision(-0.9))
    expect(device.role("img", "The strongest beliefs over time").locator("canvas")).to_be_visible()
    device.look("beliefs")
    device.follow("Coffee")
    expect(device.role("img", "This belief over time").locator("canvas")).to_be_visible()
    expect(device.role("listitem")).to_have_count(2)
    first = device.role("listitem").last
    first.get_by_text("The message that was its evidence").click()
    expect(first.get_by_role("group")).to_contain_text(TRIAL)
    device.look("belief")
    first.get_by_role("link", name="Go to the message").click()
    expect(device.page).to_have_url(re.compile("message=message-"))
    expect(device.role("article", "You").first).to_contain_text(TRIAL)

    device.open(belief_agent.agent, "memory/search?text=coffee")
    expect(device.role("link", "Belief: Coffee")).to_be_visible()
    expect(device.role("main")).not_to_contain_text(re.compile(r"[0-9a-f]{8}|\dT\d"))
    device.look("search-beliefs")


def test_rules_need_an_operator_who_amends_and_resumes(stack, device, letta, script):
    agent = agent_with(letta, script, {"name": "Ani"}, n1_enabled=True)
    device.expected_failures += [409, 422]
    device.open(agent).follow("Rules")
    device.sees("It takes an operator's key to amend the constitution.")
    device.follow("Use another key")
    device.use_key(stack.secret)
    device.sees("owner, operator")
    device.open(agent, "rules").text("New rule").click()
    device.fill({"Name": "Hands off", "Scope": "tool:memory"})
    device.press("Add rule")
    expect(device.row("Hands off")).to_contain_text("deny")
    device.fill({"Action to try": "tool:memory"})
    device.press("Check")
    expect(device.role("status")).to_contain_text("denied")
    device.look("constitution")

    script.then(Call("memory", {"command": "ls"}), Say("I may not. I'll remember that."))
    say(letta, agent, "What do you remember?")
    settle(stack, agent, "n1")
    device.follow("Audit")
    expect(device.row("tool:memory")).to_contain_text("denied")
    device.press("Verify the chain")
    device.sees("The chain is intact")
    device.look("audit")
    device.follow("Spending")
    expect(device.role("img", "Tokens by day and purpose").locator("canvas")).to_be_visible()
    for name in ("Replies", "Aster"):
        expect(device.role("row").filter(has_text=name).last).to_contain_text(re.compile("[1-9]"))
    device.look("usage")

    device.follow("Kill switches")
    device.text("New switch").click()
    device.fill({"Name": "Defiance", "Limit": "0"})
    device.field("Watch").select_option(label="Denied actions an hour")
    device.press("Add switch")
    device.sees("Ani is paused", "Denied actions an hour: above 0")
    device.look("kill-switches")
    device.follow("Chat")
    device.field("Message").fill("Hello?")
    expect(device.role("status").filter(has_text="is paused")).to_contain_text("Defiance")
    device.follow("Rules", "Kill switches")
    device.sees("New switch")
    device.press("Resume")
    device.sees("Ani is running")
    device.follow("Chat")
    device.press("Send")
    device.sees("OK.")
