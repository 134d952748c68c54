"""Channels through crashes, second gateways and second pollers."""

import threading

import httpx
import psutil

from souveraine_cli.doctor.channels import check_channels
from tests.support.channels import telegram_bot
from tests.support.model import Gate, Say
from tests.support.waiting import wait_until


def wait_until_sends_are_recorded(stack, bot):
    """A kill before that repeats the message, as Telegram has no idempotency key."""
    wait_until(
        lambda: not stack.sql("SELECT id FROM outbox WHERE channel_id = ? AND status != 'sent'", bot.id)
    )


def test_a_killed_gateway_loses_nothing_runs_nothing_twice_and_sends_nothing_again(crash_stack, script):
    stack, gate = crash_stack, Gate()
    script.then(Say("First.", hold=gate), Say("Second."), Say("Third."), Say("Fourth."))
    with telegram_bot(stack.http(), stack.letta().agents.create(model=script.handle).id) as bot:
        updates = [bot.pair().person.say("one"), bot.person.say("two")]
        gate.wait_reached()
        bot.telegram.wait_until_confirmed()
        stack.kill("gateway")
        gate.open()
        bot.person.say("three")
        for update in updates:
            bot.telegram.redeliver(update)
        bot.person.wait_for("Third.", 60)
        wait_until_sends_are_recorded(stack, bot)
        stack.kill("gateway")
        bot.person.say("four")
        bot.person.wait_for("Fourth.", 60)
        assert bot.person.texts[1:] == ["First.", "Second.", "Third.", "Fourth."]
        assert len(script.requests) == 4


def test_of_two_gateways_one_polls_and_the_other_takes_over_when_it_is_killed(crash_stack, script):
    stack = crash_stack
    with telegram_bot(stack.http(), stack.letta().agents.create(model=script.handle).id) as bot:
        bot.pair()
        second = stack.serve("gateway")
        renewals = set()
        lease = "SELECT claims, lease_until FROM channels WHERE id = ?"
        wait_until(lambda: renewals.update(stack.sql(lease, bot.id)) or len(renewals) > 3)
        assert bot.ask("Hello").text == "OK."
        assert (bot.telegram.conflicts, len({claims for claims, _ in renewals})) == (0, 1)
        wait_until_sends_are_recorded(stack, bot)
        # So that the first is not restarted.
        supervisor = psutil.Process(stack.process.pid)
        supervisor.suspend()
        try:
            psutil.Process(stack.pids()["gateway"]).kill()
            assert bot.ask("Still there?").text == "OK."
        finally:
            supervisor.resume()
        second.terminate()
        second.wait(40)
        stack.wait_healthy()
        assert bot.ask("And now?").text == "OK."
        assert (len(bot.person.texts), len(script.requests)) == (4, 3)


def test_a_second_poller_shows_as_unhealthy_until_it_has_gone(stack, http, agent):
    with telegram_bot(http, agent.id) as bot:
        telegram, done = bot.pair().telegram, threading.Event()

        def poll_too():
            with httpx.Client(base_url=f"{telegram.url}/bot{telegram.token}", trust_env=False) as client:
                while not done.is_set():
                    client.post("/getUpdates", json={"timeout": 1})

        rival = threading.Thread(target=poll_too)
        rival.start()
        try:
            first = bot.wait_for_health(False)
            wait_until(lambda: telegram.conflicts >= 5)
            assert bot.state()["failing_since"] == first["failing_since"]
            assert "Another program is reading" in first["last_error"]
        finally:
            done.set()
            rival.join()
        assert bot.ask("Hello").text == "OK."
        assert bot.wait_for_health(True)["failing_since"] is None


async def test_doctor_names_a_channel_that_is_unpaired_or_has_long_failed(stack, http, agent):
    async def found():
        return [
            (each.status, each.detail)
            for each in await check_channels(stack.settings())
            if agent.id in each.detail
        ]

    with telegram_bot(http, agent.id) as bot:
        assert await found() == [("warning", f"@agent_bot of {agent.id} is not paired")]
        bot.pair()
        assert await found() == []
        bot.telegram.down = True
        bot.person.say("This ends the poll")
        bot.wait_for_health(False)
        stack.sql("UPDATE channels SET failing_since = 1 WHERE id = ?", bot.id)
        [(status, detail)] = await found()
        assert (status, "Telegram" in detail) == ("failed", True)
