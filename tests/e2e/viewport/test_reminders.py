"""Reminders, their notifications, and channels. The browser's zone is UTC."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.deliveries import Outbox
from tests.support.model import Say
from tests.support.telegram import TelegramServer
from tests.support.waiting import wait_until

# A browser without a desktop shows no notifications, and none of its tabs is ever hidden.
DESKTOP = """
window.raised = [];
window.Notification = class {
  static get permission() { return localStorage.permission ?? "default"; }
  static async requestPermission() { return (localStorage.permission = "granted"); }
  constructor(title, options) { raised.push(Object.assign(this, { title }, options)); }
  close() {}
};
window.hide = (value) => {
  Object.defineProperty(document, "hidden", { value, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
};
"""


def press(row, name):
    row.get_by_role("button", name=name, exact=True).click()


def test_reminders_are_made_moved_and_paused_across_zones_and_tabs(device, http, letta, script):
    device.expected_failures += [400, 412]
    agent = letta.agents.create(model=script.handle, name="Ani", timezone="Europe/Paris")
    route = f"/v1/agents/{agent.id}/reminders"
    device.open(agent).follow("Reminders")
    device.sees("Nothing is coming up", "Ani keeps the time of Europe/Paris")
    device.look("reminders-empty")
    device.text("New reminder").click()
    device.fill({"Remind me": "Put the bins out", "Date": "2020-03-25"})
    device.sees("That time has passed")
    device.fill({"Date": "2096-03-25", "Time": "02:30"})
    device.field("On the clock of").select_option(label="Ani (Europe/Paris)")
    device.sees("The clocks go forward that night")
    device.field("Repeat").select_option("week")
    device.fill({"Starting": "2096-03-19", "Time": "09:00"})
    device.field("Thursday").check()
    across_the_change = re.compile(r"19 Mar 2096, 08:00.*22 Mar 2096, 08:00.*26 Mar 2096, 07:00")
    expect(device.page.locator(".preview")).to_contain_text(across_the_change)
    device.look("reminders-new")
    device.press("Add reminder")
    expect(device.field("Remind me")).to_have_value("")
    bins = device.row("Put the bins out")
    expect(bins).to_contain_text("Every week on Monday and Thursday at 09:00 (Europe/Paris)")
    expect(bins).to_contain_text(across_the_change)

    other = device.new_tab().open(agent, "reminders")
    press(other.row("Put the bins out"), "Pause")
    press(bins, "Resume")
    press(bins, "Edit")
    bins.get_by_label("Repeat").select_option("month")
    bins.get_by_label("Starting").fill("2096-01-31")
    theirs = other.row("Put the bins out")
    press(theirs, "Edit")
    theirs.get_by_label("Time", exact=True).fill("18:00")
    press(theirs, "Save")
    expect(theirs).to_contain_text("Thursday at 18:00")
    press(bins, "Save")
    device.sees("Saved meanwhile")
    press(bins, "Save")
    expect(theirs).to_contain_text(re.compile(r"Every month on day 31.*31 Jan 2096.*29 Feb 2096"))

    file = f"/v1/agents/{agent.id}/memory/files/schedules/ferns.md"
    content = "---\ndescription: Ferns\nkind: cron\nschedule: 0 9,17 1 6 *\n---\nWater the ferns\n"
    http.put(file, json={"content": content}).raise_for_status()
    ferns = device.row("Water the ferns")
    press(ferns, "Edit")
    expect(ferns.get_by_label("Repeat")).to_have_value("kept")
    ferns.get_by_label("What to do").fill("Water the ferns well")
    press(ferns, "Save")
    other.sees("Water the ferns well")
    assert "0 9,17 1 6 *" in http.get(file).json()["content"]
    device.look("reminders")
    press(ferns, "Delete")
    expect(other.row("Water the ferns")).to_have_count(0)
    assert len(http.get(route).json()["reminders"]) == 1


@pytest.mark.parametrize("new_device", ["desktop"], indirect=True)
def test_a_fired_reminder_is_notified_once_from_hidden_tabs_and_opens_its_message(
    device, http, letta, script
):
    shown, agent = (letta.agents.create(model=script.handle) for _ in range(2))
    device.context.add_init_script(DESKTOP)
    device.open(shown, "reminders").role("switch", "Notifications").click()
    expect(device.role("switch", "Notifications")).to_be_checked()
    wait_until(lambda: device.page.evaluate("localStorage['souveraine.notifications.seen']"))
    tabs = [device, device.new_tab().open(shown)]
    expect(tabs[1].field("Message")).to_be_visible()

    def raised(text):
        ours = "(name) => raised.filter((one) => one.title === name).map((one) => one.body)"
        bodies = [body for tab in tabs for body in tab.page.evaluate(ours, agent.name)]
        return text in bodies and bodies

    def fire(text):
        script.then(Say(f"{text} is ready."))
        pattern = {"start": f"{datetime.now(UTC):%FT%T}", "timezone": "UTC"}
        http.post(
            f"/v1/agents/{agent.id}/reminders", json={"text": text, "pattern": pattern}
        ).raise_for_status()
        return wait_until(lambda: raised(text), 60)

    for tab in tabs:
        tab.page.evaluate("hide(true)")
    fire("Tea")
    assert fire("Toast") == ["Tea", "Toast"]
    tabs.pop(0).page.close()
    assert fire("Jam") == ["Jam"]

    [tab] = tabs
    tab.page.evaluate(
        "(name) => (hide(false), raised.find((one) => one.title === name).onclick())", agent.name
    )
    tab.sees("Jam is ready.")
    [jam, *_] = http.get("/v1/fired-reminders", params={"agent_id": agent.id}).json()
    assert f"message={jam['id']}" in tab.page.url
    tab.follow("Reminders")
    expect(tab.role("region", "Lately").get_by_role("link")).to_have_text(["Jam", "Toast", "Tea"])
    tab.look("reminders-lately")


def test_a_channel_is_paired_fails_and_is_removed(stack, device, letta, agent, script):
    device.expected_failures.append(400)
    device.open(agent, "reminders").follow("Channels")
    device.sees("No channels")
    device.text("New channel").click()
    for kind, label in (("matrix", "Homeserver"), ("ntfy", "Topic"), ("telegram", "Bot token")):
        device.field("App").select_option(kind)
        expect(device.field(label)).to_be_visible()
        device.look(f"channels-new-{kind}")
    with TelegramServer() as telegram:
        device.fill({"Bot token": "1:wrong", "Bot API server (optional)": telegram.url})
        device.press("Add channel")
        device.sees("does not accept the bot's token")
        device.fill({"Bot token": telegram.token})
        device.press("Add channel")
        try:
            live_through(stack, device, agent, script, telegram)
        finally:
            letta.agents.delete(agent.id)


def live_through(stack, device, agent, script, telegram):
    command = device.page.locator(".pairing code").inner_text()
    device.page.reload()
    device.sees(command)
    device.look("channels-pairing")
    other = device.new_tab().open(agent, "reminders/channels")
    other.sees("not paired")
    person = telegram.person("Ada")
    person.say(command)
    for tab in (device, other):
        tab.sees("Paired with Ada")
    expect(device.text(command)).to_have_count(0)

    outbox = Outbox(stack, agent.id)
    person.wait_for("Paired")
    outbox.wait_until_empty()
    telegram.fail(status=403, description="Forbidden: bot was blocked by the user")
    script.then(Say("Time to water the ferns."))
    outbox.fire("Ferns")
    expect(device.row("Time to water the ferns.")).to_contain_text("blocked")
    device.press("Edit")
    device.fill({"Quiet from": "22:00", "Until": "07:00"})
    device.look("channels")
    device.press("Save quiet hours")
    other.sees("Quiet from 22:00 to 07:00")
    device.press("Try again")
    person.wait_for("Time to water the ferns.")

    device.press("Unpair")
    other.press("New code")
    other.sees("/start ")
    other.press("Remove")
    device.sees("No channels")
    for tab in (device, other):
        tab.page.close()
