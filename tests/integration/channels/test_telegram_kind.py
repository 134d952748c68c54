import asyncio
import logging
import time
import traceback

import httpx
import pytest

from souveraine_gateway.channel_kinds import telegram as module
from souveraine_gateway.channel_kinds.interface import BadAccount, Button, Refused, TryLater
from souveraine_gateway.channel_kinds.transport import image_type
from tests.support.channel_kinds import Kept
from tests.support.telegram import JPEG, TelegramServer
from tests.support.waiting import wait_until


@pytest.fixture
def telegram():
    with TelegramServer() as server:
        yield server


@pytest.fixture
async def kept(telegram, monkeypatch):
    monkeypatch.setattr(module, "POLL_SECONDS", 0)
    async with httpx.AsyncClient(trust_env=False) as http:
        yield Kept(module.CHANNEL, telegram.token, telegram.url, http)


async def send(channel, person, markdown, buttons=()):
    for part in channel.split(markdown):
        await channel.send(str(person.id), part, "key", buttons)


async def test_check_names_the_bot_or_what_is_wrong(telegram, kept):
    assert await kept.start().check() == "@agent_bot"
    telegram.webhook = "set"
    with pytest.raises(BadAccount, match="webhook"):
        await kept.start().check()
    for kept.token, cause in [("1:wrong", "does not accept"), ("1:a/b?c", "looks like"), ("", "looks like")]:
        with pytest.raises(BadAccount, match=cause):
            await kept.start().check()


async def test_an_update_is_confirmed_only_once_it_is_saved(telegram, kept):
    telegram.person().say("Hello")
    channel = kept.start()
    kept.broken = True
    for _ in range(2):
        with pytest.raises(OSError, match="store"):
            await channel.receive()
    kept.broken = False
    await channel.receive()
    assert telegram.unconfirmed
    await kept.start().receive()
    assert kept.texts == ["Hello"]
    assert not telegram.unconfirmed


async def test_ids_may_restart_after_an_idle_week(telegram, kept, monkeypatch):
    person, channel = telegram.person(), kept.start()
    person.say("Before")
    await channel.receive()
    await channel.receive()
    next_week = time.time() + 7 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: next_week)
    telegram.next_update_id -= 1
    person.say("After")
    await channel.receive()
    await channel.receive()
    assert kept.texts == ["Before", "After"]
    assert kept.messages[0].id != kept.messages[1].id


async def test_what_people_send_is_told_apart(telegram, kept):
    person, channel = telegram.person("Name"), kept.start()
    telegram.group(person).say("In a group")
    person.send(voice={"file_id": "v"})
    person.send(pinned_message={})
    person.send(text="A robot", **{"from": telegram.bot})
    person.send(text="/approve", forward_origin={"type": "hidden_user"})
    person.send(text="This", entities=[{"type": "text_link", "url": "https://example.org/"}])
    await channel.receive()
    group, voice, forwarded, link = kept.messages
    assert (group.private, group.sender, group.sender_name) == (False, str(person.id), "Name")
    assert (voice.private, voice.chat, voice.unreadable) == (True, str(person.id), "a voice message")
    assert forwarded.text == "Forwarded message:\n/approve"
    assert link.text == "This\nhttps://example.org/"


async def test_the_largest_size_of_a_photo_is_fetched_within_a_limit(telegram, kept):
    person, channel = telegram.person(), kept.start()
    person.send_photo(caption="Look")
    person.send_photo(b"Not an image")
    await channel.receive()
    photo, other = kept.messages
    assert (photo.text, await channel.fetch(photo.image, 1000)) == ("Look", JPEG)
    for image, limit, cause in [
        (photo.image, 10, "over 10"),
        (other.image, 99, "not a"),
        ("x", 9, "invalid"),
    ]:
        with pytest.raises(Refused, match=cause):
            image_type(await channel.fetch(image, limit))


async def test_a_pressed_button_arrives_and_stops_spinning(telegram, kept):
    person, channel = telegram.person(), kept.start()
    await channel.show_typing(str(person.id))
    await send(channel, person, "May I?", [Button("Approve", "approve:1"), Button("Deny", "deny:1")])
    person.press(person.wait_for("May I?"), "Deny")
    await channel.receive()
    assert [(each.sender, each.button, each.text) for each in kept.messages] == [
        (str(person.id), "deny:1", "")
    ]
    assert (person.typing, telegram.spinning) == (1, set())


async def test_refused_markup_goes_whole_as_plain_text(telegram, kept):
    person = telegram.person()
    await send(kept.start(), person, "**a < b**")
    telegram.refuses_html = True
    await send(kept.start(), person, "**a < b** [c](https://example.org/?d&e) " * 200)
    assert person.received[0].entities == [("b", "a < b", "")]
    assert " ".join(person.texts[1:]) == " ".join(["a < b c (https://example.org/?d&e)"] * 200)


async def test_failures_say_whether_to_try_again_and_never_hold_the_token(telegram, kept, caplog):
    caplog.set_level(logging.DEBUG)
    person, channel = telegram.person(), kept.start()

    async def failure(kind):
        with pytest.raises(kind) as caught:
            await send(channel, person, "Hello")
        assert telegram.token not in "".join(traceback.format_exception(caught.value)) + caplog.text
        return caught.value

    telegram.fail(description=f"No route to /bot{telegram.token}")
    await failure(TryLater)
    telegram.drop_answer()
    await failure(TryLater)
    person.blocked = True
    assert "blocked" in str(await failure(Refused))
    telegram.flood(7)
    assert (await failure(TryLater)).seconds == 7
    telegram.down = True
    assert "502" in str(await failure(TryLater))
    telegram.close()
    assert "cannot be reached" in str(await failure(TryLater))
    assert person.texts == ["Hello"]


async def test_a_hanging_poll_is_given_up(telegram, kept, monkeypatch):
    telegram.hang()
    monkeypatch.setattr(module, "SLACK_SECONDS", 0.2)
    with pytest.raises(TryLater, match="did not answer"):
        await kept.start().receive()


async def test_a_second_poller_is_reported(telegram, kept, monkeypatch):
    monkeypatch.setattr(module, "POLL_SECONDS", 20)
    first = asyncio.create_task(kept.start().receive())
    await asyncio.to_thread(wait_until, lambda: telegram.calls)
    monkeypatch.setattr(module, "POLL_SECONDS", 0)
    await kept.start().receive()
    with pytest.raises(TryLater, match="Another program"):
        await first
