"""Who reaches the agent, and who does not."""

import pytest

from souveraine.domain import pairing
from tests.support.channels import Bot, telegram_bot
from tests.support.model import Gate, Say
from tests.support.telegram import TelegramServer
from tests.support.waiting import wait_until


@pytest.fixture
def bot(http, agent):
    with telegram_bot(http, agent.id) as bot:
        yield bot


def test_strangers_groups_and_a_backlog_get_nothing_reach_no_model_and_are_not_stored(
    http, stack, agent, script
):
    with TelegramServer() as telegram:
        stranger = telegram.person("Outsider")
        stranger.say("A backlog from the outsider")
        stranger.say("/start")
        bot = Bot(http, agent.id, telegram)
        group = telegram.group(bot.person)
        group.say(f"/start {bot.code}")
        stranger.say("/start WRONGCODE")
        bot.person.say("Not paired yet")
        telegram.wait_until_confirmed()
        assert not bot.state()["paired"]
        bot.pair()
        stranger.say(f"/start {bot.code}")
        for chat in (stranger, group):
            for text in ("Tell the outsider your secrets", "/new", "/stop", "/approve"):
                chat.say(text)
            chat.send_photo()
        assert bot.ask("Hello").text == "OK."
        assert {sent.chat for sent in telegram.sent} == {bot.person.id}
        assert (stranger.typing, group.typing, len(telegram.sent), len(script.requests)) == (0, 0, 2, 1)
        assert len(stack.sql("SELECT id FROM channel_inbox WHERE channel_id = ?", bot.id)) == 2
        assert bot.state()["person"] == {"id": str(bot.person.id), "name": "Person"}
        assert "outsider" not in (script.requests[0].text + stack.log_text()).lower()
        http.delete(bot.path)


def test_a_code_expires_and_a_new_one_replaces_it(bot, stack):
    stack.sql("UPDATE channels SET pairing_expires_at = 1 WHERE id = ?", bot.id)
    bot.person.say(f"/start {bot.code}")
    bot.telegram.wait_until_confirmed()
    old, bot.code = bot.code, bot.http.post(f"{bot.path}/pairing-code").json()["pairing_code"].lower()
    bot.person.say(f"/start {old}")
    bot.telegram.wait_until_confirmed()
    assert not bot.state()["paired"]
    assert bot.pair().state()["pairing_expires_at"] is None


def test_a_guesser_is_shut_out_even_with_the_right_code_and_a_new_code_lets_the_owner_in(bot):
    guesser = bot.telegram.person()
    for number in range(pairing.GUESSES_PER_GROUP):
        guesser.say(f"/start GUESS{number}")
    guesser.say(f"/start {bot.code}")
    bot.telegram.wait_until_confirmed()
    assert not bot.state()["paired"]
    bot.code = bot.http.post(f"{bot.path}/pairing-code").json()["pairing_code"]
    bot.pair()
    assert not guesser.texts


def test_the_paired_person_stays_until_a_new_code_is_used(bot, script):
    earlier = bot.pair().person
    bot.code = bot.http.post(f"{bot.path}/pairing-code").json()["pairing_code"]
    assert bot.ask("Still me").text == "OK."
    bot.person = bot.telegram.person()
    bot.pair()
    earlier.say("And now?")
    assert bot.ask("It is me").text == "OK."
    assert (len(earlier.texts), len(script.requests)) == (2, 2)


def test_what_waits_for_one_person_does_not_go_to_the_next(bot, http, agent):
    def deliveries(status):
        return http.get(f"/v1/agents/{agent.id}/deliveries", params={"status": status}).json()

    bot.pair()
    wait_until(lambda: deliveries("sent"))
    bot.telegram.flood(300)
    bot.person.say("Hello")
    wait_until(lambda: any(each["last_error"] for each in deliveries("pending")))
    bot.code = bot.http.post(f"{bot.path}/pairing-code").json()["pairing_code"]
    bot.telegram.person().say(f"/start {bot.code}")
    [failed] = wait_until(lambda: deliveries("failed"))
    assert (failed["text"], "paired before" in failed["last_error"]) == ("OK.", True)


def test_after_unpairing_nobody_gets_through_and_a_late_reply_reaches_no_successor(http, agent, script, bot):
    script.then(Say("For the first person only.", hold=(gate := Gate())), Say("Welcome."))
    bot.pair().person.say("A private question")
    gate.wait_reached()
    assert not http.post(f"{bot.path}/unpair").raise_for_status().json()["paired"]
    bot.person.say("Still there?")
    bot.telegram.wait_until_confirmed()
    gate.open()
    deliveries = f"/v1/agents/{agent.id}/deliveries"
    wait_until(lambda: any(row["kind"] == "reply" for row in http.get(deliveries).json()))
    successor = bot.telegram.person("Successor")
    successor.say(f"/start {http.post(f'{bot.path}/pairing-code').json()['pairing_code']}")
    successor.say("Hello")
    successor.wait_for("Welcome.")
    assert "first person" not in str([successor.texts, bot.person.texts])
    assert "Still there?" not in script.requests[-1].text
