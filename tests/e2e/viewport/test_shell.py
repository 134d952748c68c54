"""What every view shares: signing in, the first run, staying current, saving and the wording of errors."""

import uuid

import pytest
from playwright.sync_api import expect

from tests.support.model import Say
from tests.support.passes import agent_with
from tests.support.stack import scripted_settings

SQUEEZED = """() => [...document.querySelectorAll(".sections, .sections a, .bar, .bar h1")]
    .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.outerHTML)"""
ID = "0b1e6f0c-3a52-4f5e-9d0a-7c1f2e3d4b5a"
WORDINGS = {
    "body.constraints.14.triggerCondition: Field required": "Trigger condition: this is needed",
    "body.name: a name needs more than spaces": "Name: a name needs more than spaces",
    "body: constraints.14.scope: it names no action": "Scope: it names no action",
    "body.api_key: Field required": "API key: this is needed",
    "body.text: String should have at least 1 character": "Text: this is needed",
    "source_code defines no function": "The code defines no function",
    "No key. Make one with `souveraine keys create --user NAME`.": "No key.",
    "notes/a.md is read-only": "notes/a.md is read-only",
    "a.md is read-only": "a.md is read-only",
    "no such file: `body.x: ValueError`": "No such file: `body.x: ValueError`",
    f"Conversation conv-{ID} not found for agent agent-{ID}": "This conversation no longer exists.",
    f"the conversation is busy with run run-{ID}": "The conversation is busy with the reply",
    "it broke off the connection (ClientPayloadError)": "It broke off the connection",
    "a/b answered 400: no credit": "a/b refused the request. It said: no credit",
    "Kill switch 'Fast' (errors_per_day > 1) tripped: errors_per_day is 6": (
        "The kill switch “Fast” tripped: errors per day is 6"
    ),
    "a/b answered 401: bad key": "a/b did not accept the key. It said: bad key",
    "it is now 2030-01-02 23:30 UTC": "It is now 3 Jan 2030, 08:30",
    "Wait until 00:00 UTC, or ask": "Wait until 09:00, or ask",
}


def test_from_a_bare_server_to_a_first_reply_then_to_another_user_in_every_tab(
    new_stack, new_device, model_server, script
):
    unset = dict.fromkeys(name for name in scripted_settings(model_server) if "BIFROST" in name)
    stack = new_stack(**unset, SOUVERAINE_STARTER__ENABLED="false")
    link = stack.cli("link").stdout.strip()
    device = new_device(stack.url)
    device.expected_failures += [401, 403]
    device.page.goto(link)
    device.sees("From now on they will need one")
    device.look("link")
    device.press("Become the operator")
    device.fill({"Address": f"{model_server.url}/wrong/v2"})
    device.press("Connect")
    device.sees("does not know this model or address", "Nothing was saved")
    device.fill({"Address": model_server.url, "Model": script.name})
    device.look("welcome")
    device.press("Connect")
    device.sees("New agents think with")
    device.press("Make a key for them")
    ordinary = stack.http(device.field("Their key").input_value())
    assert ordinary.get("/v1/caller").json() == {"user": "owner", "operator": False}
    for name, fault in {"A" * 201: "This has 201 characters", "  ": "more than spaces"}.items():
        device.fill({"Name": name})
        expect(device.field("Name")).to_have_value(name)
        assert fault in device.field("Name").evaluate("field => field.validationMessage")
    device.fill({"Name": "Ada"})
    device.look("welcome-agent")
    device.press("Create agent")
    script.then(Say("Good morning."))
    device.say("Hello")
    device.sees("Good morning.")

    second = device.new_tab()
    second.page.goto(f"{stack.url}/#/server/keys")
    expect(second.row("this browser")).to_contain_text("Browser, by a link")
    second.page.goto(link)
    second.press("Become the operator")
    second.sees("This link has been used")
    second.page.goto(device.page.url)
    second.sees("Good morning.")
    second.field("Message").fill("A private draft")

    device.open().press("Sign out")
    expect(second.field("Key")).to_be_visible()
    assert "private" not in second.page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    device.look("sign-in")
    key = stack.operator().post("/v1/keys", json={"user": "sam"}).json()["key"]
    device.use_key(key)
    second.sees("sam", "No agents yet.")

    # Without signing out first.
    stack.http(key).post("/v1/agents", json={"name": "Bramble"}).raise_for_status()
    second.text("Bramble").click()
    second.field("Message").fill("A private draft")
    device.page.goto(f"{stack.url}/#/key")
    device.use_key(stack.secret)
    second.sees("owner, operator", "Ada")
    expect(second.text("Bramble")).to_have_count(0)
    assert "private" not in second.page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_a_lost_answer_makes_one_agent_and_every_tab_follows_changes(device, http, script):
    name = f"Once {uuid.uuid4().hex[:6]}"
    second = device.new_tab().open()
    device.expected_failures += ["ERR_FAILED", 404]
    device.page.goto(f"{device.url}/#/new")

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    device.fill({"Name": "   "})
    assert not device.field("Name").evaluate("field => field.checkValidity()")
    device.page.route("**/v1/agents", lose_the_answer, times=1)
    device.fill({"Name": name})
    device.press("Create agent")
    device.sees("The server cannot be reached")
    device.press("Create agent")
    device.sees("Created")
    (agent,) = http.get("/v1/agents", params={"name": name}).json()

    second.text(name).click()
    http.patch(f"/v1/agents/{agent['id']}", json={"name": f"{name} again"})
    expect(second.role("heading", f"{name} again")).to_be_visible()
    http.delete(f"/v1/agents/{agent['id']}")
    second.sees("This agent no longer exists.")
    expect(second.text(name)).to_have_count(0)


def test_two_tabs_keep_their_own_drafts_and_neither_undoes_the_other_unseen(device, letta, script):
    agent = agent_with(letta, script)
    device.expected_failures.append(412)
    first, second = device.open(agent, "settings"), device.new_tab().open(agent, "settings")
    first.fill({"Name": "First"})
    second.fill({"Name": "Second"})
    second.page.reload()
    expect(second.field("Name")).to_have_value("Second")
    first.role("button", "Save").first.click()
    first.sees("Saved")

    second.role("button", "Save").first.click()
    second.sees("changed elsewhere", "Saved meanwhile: First")
    expect(second.field("Name")).to_have_value("Second")
    assert letta.agents.retrieve(agent.id).name == "First"
    second.look("conflict")
    second.role("button", "Save").first.click()
    expect(first.field("Name")).to_have_value("Second")

    for width in (320, 900, 1100):
        first.page.set_viewport_size({"width": width, "height": 700})
        assert first.page.evaluate(SQUEEZED) == []


@pytest.mark.parametrize("new_device", ["desktop"], indirect=True)
def test_errors_are_worded_for_people(new_device):
    page = new_device(timezone_id="Asia/Tokyo").open().page
    reword = "async (texts) => texts.map((await import('./viewport/lib/errors.js')).explain)"
    assert dict(zip(WORDINGS, page.evaluate(reword, list(WORDINGS)), strict=True)) == WORDINGS
