import asyncio
import contextlib
import json
import uuid

import httpx
import pytest

from souveraine_gateway.channel_kinds import matrix as module
from souveraine_gateway.channel_kinds import matrix_device, matrix_rooms
from souveraine_gateway.channel_kinds.interface import BadAccount, Refused, TryLater
from tests.support.channel_kinds import Kept
from tests.support.matrix import PNG, MatrixPerson, register


@pytest.fixture
def bot(synapse):
    return register(synapse)


@pytest.fixture
def new_person(synapse):
    with contextlib.ExitStack() as stack:
        yield lambda account=None: stack.enter_context(MatrixPerson(account or register(synapse)))


@pytest.fixture
async def kept(bot, monkeypatch):
    monkeypatch.setattr(module, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(module, "BUSY_POLL_SECONDS", 0.1)
    async with httpx.AsyncClient(trust_env=False) as http:
        yield Kept(module.CHANNEL, bot.token, bot.url, http)


@pytest.fixture
async def person(kept, bot, new_person):
    """In an encrypted chat that the bot has joined."""
    await kept.start().receive()
    person = new_person().open_chat(bot)
    await receive_until(kept, lambda: person.membership(bot) == "join")
    return person


async def receive_until(kept, condition):
    """Each round starts from what was saved, as after a kill."""
    async with asyncio.timeout(30):
        while not condition():
            await kept.start().receive()


async def hear(kept, event):
    await receive_until(kept, lambda: event in [message.id for message in kept.messages])
    return next(message for message in kept.messages if message.id == event)


async def send(channel, person, markdown, key=None):
    for number, part in enumerate(channel.split(markdown)):
        await channel.send(person.room, part, f"{key or uuid.uuid4()}-{number}")


async def test_check_names_the_account_or_what_is_wrong(kept, bot, new_person):
    assert await kept.start().check() == bot.user
    assert not bot.published_keys()["device_keys"][bot.user]
    await kept.start().receive()
    assert await kept.start().check() == bot.user
    kept.state = b""
    in_use = new_person().account.token
    for kept.token, cause in [
        (in_use, "Another program"),
        ("syt_x", "not accept"),
        ("a\nb", "visible ASCII"),
    ]:
        for attempt in (kept.start().check, kept.start().receive):
            with pytest.raises(BadAccount, match=cause) as caught:
                await attempt()
            assert kept.token not in str(caught.value)
    kept.token, kept.api_url = bot.token, f"{bot.url}/elsewhere"
    with pytest.raises(TryLater, match="not as a Matrix homeserver"):
        await kept.start().check()
    kept.api_url = None
    with pytest.raises(BadAccount, match="api_url"):
        await kept.start().check()


async def test_the_device_is_cross_signed_unless_the_account_has_other_keys(kept, bot, caplog):
    await kept.start().receive()
    second = bot.log_in_anew()
    kept.token, kept.state = second.token, b""
    await kept.start().receive()
    keys = bot.published_keys()
    [signer] = keys["self_signing_keys"][bot.user]["keys"]
    devices = keys["device_keys"][bot.user]
    assert {name for name, device in devices.items() if signer in device["signatures"][bot.user]} == {
        bot.device
    }
    [remedy] = [record.remedy for record in caplog.records if hasattr(record, "remedy")]
    assert f"/verify {second.device} " in remedy


async def test_a_chat_is_encrypted_both_ways_across_restarts(kept, person):
    for number in range(3):
        person.client.invalidate_outbound_session(person.room)
        message = await hear(kept, person.say(f"Question {number}"))
        assert (message.sender, message.chat, message.private) == (person.account.user, person.room, True)
        await send(kept.start(), person, f"**Answer** {number}\n<i>\n```\na\nb\n```")
        answer = person.wait_for(f"Answer {number}")
        assert answer.decrypted
    assert answer.formatted_body == "<b>Answer</b> 2<br>&lt;i&gt;<pre><code>a\nb</code></pre>"
    assert kept.texts == ["Question 0", "Question 1", "Question 2"]


async def test_a_new_token_goes_on_in_the_same_chat_as_a_signed_device(kept, bot, person):
    await hear(kept, person.say("Before"))
    meanwhile, second = person.say("Meanwhile"), bot.log_in_anew()
    bot.call("POST", "logout").raise_for_status()
    with pytest.raises(BadAccount, match="M_UNKNOWN_TOKEN"):
        await kept.start().receive()
    kept.token = second.token
    with pytest.raises(TryLater, match="not published"):
        await send(kept.start(), person, "Too soon")
    await hear(kept, meanwhile)
    await send(kept.start(), person, "Back")
    person.wait_for("Back")
    person.client.invalidate_outbound_session(person.room)
    await hear(kept, person.say("!important"))
    assert kept.texts == ["Before", "Meanwhile", "!important"]
    assert len(second.published_keys()["device_keys"][bot.user][second.device]["signatures"][bot.user]) == 2


async def test_history_is_skipped_but_not_what_follows_an_invitation(kept, bot, new_person):
    old = new_person().open_chat(bot, encrypted=False)
    bot.call("POST", f"rooms/{old.room}/join")
    old.say("History")
    await kept.start().receive()
    new, group = new_person().open_chat(bot), new_person().open_chat(bot, direct=False)
    await hear(kept, new.say("!start CODE"))
    await hear(kept, old.say("Not encrypted"))
    assert kept.texts == ["/start CODE", "Not encrypted"]
    assert group.membership(bot) == "leave"
    await send(kept.start(), old, "Plain")
    assert not old.wait_for("Plain").decrypted


async def test_a_backlog_arrives_whole_and_in_order_after_a_failed_save(kept, person, monkeypatch):
    monkeypatch.setattr(matrix_rooms, "PAGE", 2)
    await hear(kept, person.say("First"))
    await send(kept.start(), person, "Paired")
    person.client.invalidate_outbound_session(person.room)
    texts = [f"Message {number}" for number in range(15)]
    *_, last = map(person.say, texts)
    channel, kept.broken = kept.start(), True
    with pytest.raises(OSError, match="store"):
        await channel.receive()
    kept.broken = False
    await channel.receive()
    await hear(kept, last)
    assert kept.texts == ["First", *texts]


async def test_notices_and_nonsense_are_passed_over(kept, person, bot):
    first = person.say("Hello")
    edit = {"m.relates_to": {"rel_type": "m.replace", "event_id": first}}
    person.send({"msgtype": "m.text", "body": "* Hi", "m.new_content": {"body": "Hi"}, **edit})
    person.send({"msgtype": "m.notice", "body": "A robot"})
    person.send({"msgtype": ["m.text"], "body": 7})
    broken = {"algorithm": "m.olm.v1.curve25519-aes-sha2", "sender_key": "x"}
    key = bot.published_keys()["device_keys"][bot.user][bot.device]["keys"][f"curve25519:{bot.device}"]
    messages = {bot.user: {bot.device: {**broken, "ciphertext": {key: {"type": 0, "body": "x"}}}}}
    person.account.call(
        "PUT", "sendToDevice/m.room.encrypted/1", json={"messages": messages}
    ).raise_for_status()
    person.send({"msgtype": "m.audio", "body": "voice.ogg", "url": "mxc://localhost/a"})
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": first}}}
    await hear(kept, person.send({"msgtype": "m.text", "body": "> <@a:b> May I?\n\n!approve", **reply}))
    found = [(message.text, message.unreadable) for message in kept.messages]
    assert found == [("Hello", ""), ("", "an edit of a message"), ("", "a voice message"), ("/approve", "")]


async def test_an_encrypted_photo_is_fetched_within_a_limit(kept, person):
    photo = await hear(kept, person.send_photo(caption="Look"))
    channel = kept.start()
    assert (photo.text, await channel.fetch(photo.image, 1000)) == ("Look", PNG)
    for change, limit, cause in [
        ({}, 10, "over 10"),
        ({"hash": "AAAA"}, 1000, "decrypted"),
        ({"url": "mxc://../config"}, 1000, "no valid address"),
        ({"url": "mxc://localhost/gone"}, 1000, "M_NOT_FOUND"),
    ]:
        with pytest.raises(Refused, match=cause):
            await channel.fetch(json.dumps(json.loads(photo.image) | change), limit)


async def test_an_encrypted_document_is_fetched_with_its_name(kept, person):
    sent = await hear(kept, person.send_file("m.file", "notes.txt", b"Some notes", "Read this"))
    assert (sent.text, sent.file_name) == ("Read this", "notes.txt")
    assert await kept.start().fetch(sent.file, 1000) == b"Some notes"


def withhold_room_key(person):
    """Makes the person's next messages use a key that the bot lacks. Gives the message that carries it."""
    olm, client = person.client.olm, person.client
    person.sync()
    person.run(client.keys_claim(client.get_missing_sessions(person.room)))
    [(_, body)] = olm.share_group_session_parallel(person.room, list(client.rooms[person.room].users), True)
    olm.outbound_group_sessions[person.room].mark_as_shared()
    return body


async def test_a_message_waits_for_a_late_key(kept, person):
    late = withhold_room_key(person)
    person.say("First")
    await receive_until(kept, lambda: json.loads(kept.state)["waiting"])
    person.client.invalidate_outbound_session(person.room)
    last = person.say("Second")
    await kept.start().receive()
    assert not kept.messages
    person.account.call("PUT", "sendToDevice/m.room.encrypted/1", json=late).raise_for_status()
    await hear(kept, last)
    assert kept.texts == ["First", "Second"]


async def test_a_message_whose_key_never_comes_is_reported(kept, person, monkeypatch):
    monkeypatch.setattr(module, "KEY_WAIT_SECONDS", 0.3)
    withhold_room_key(person)
    assert "could not be decrypted" in (await hear(kept, person.say("Lost"))).unreadable


async def test_nothing_leaves_before_its_keys_are_saved_and_a_repeat_is_one_message(kept, person):
    await send(kept.start(), person, "Once", key="same")
    person.wait_for("Once")
    channel, kept.broken = kept.start(), True
    with pytest.raises(OSError, match="store"):
        await send(channel, person, "Unsaved")
    assert not person.run(person.client.sync(timeout=0)).to_device_events
    kept.broken = False
    await send(channel, person, "Once", key="same")
    await send(channel, person, "Last")
    person.wait_for("Last")
    assert person.texts == ["Once", "Last"]


async def test_a_new_device_reads_on_and_a_removed_one_gets_no_key(kept, person, new_person):
    channel = kept.start()
    await send(channel, person, "One")
    phone = new_person(person.account.log_in_anew())
    await send(channel, person, "Two")
    two = phone.wait_for("Two")
    phone.account.call("POST", "logout").raise_for_status()
    await send(channel, person, "Three")
    assert person.wait_for("Three").session_id != two.session_id


async def test_a_third_person_stops_everything_until_they_are_gone(kept, person, synapse):
    channel, third = kept.start(), register(synapse)
    await channel.show_typing(person.room)
    person.sync()
    assert person.client.rooms[person.room].typing_users
    person.run(person.client.room_invite(person.room, third.user))
    with pytest.raises(TryLater, match="Somebody else"):
        await send(channel, person, "Secret")
    third.call("POST", f"rooms/{person.room}/join").raise_for_status()
    assert not (await hear(kept, person.say("Among three"))).private
    person.run(person.client.room_kick(person.room, third.user))
    await send(channel, person, "Alone")
    person.wait_for("Alone")
    assert person.texts == ["Alone"]
    person.run(person.client.room_invite(person.room, third.user))
    third.call("POST", f"rooms/{person.room}/join").raise_for_status()
    person.run(person.client.room_leave(person.room))
    with pytest.raises(Refused, match="has left"):
        await send(channel, person, "Secret")


async def test_strangers_crowd_out_neither_the_room_nor_the_keys(kept, bot, person, new_person, monkeypatch):
    monkeypatch.setattr(module, "MOST_ROOMS", 1)
    monkeypatch.setattr(matrix_device, "MOST_ROOM_KEYS", 1)
    monkeypatch.setattr(matrix_device, "MOST_SESSIONS", 1)
    await hear(kept, person.say("Mine"))
    await send(kept.start(), person, "Paired")
    strangers = []
    for _ in range(2):
        strangers.append(new_person().open_chat(bot))
        await hear(kept, strangers[-1].say("Hello"))
    assert [each.membership(bot) for each in (person, *strangers)] == ["join", "leave", "join"]
    assert (await hear(kept, person.say("Still mine"))).text == "Still mine"
    keys = json.loads(kept.state)["keys"]
    assert (len(keys["sessions"]), len(keys["room_keys"])) == (2, 2)


async def test_it_is_reached_when_its_one_time_keys_ran_out_while_it_was_stopped(kept, bot, person):
    def left():
        return bot.call("POST", "keys/upload", json={}).json()["one_time_key_counts"]["signed_curve25519"]

    claim = {"one_time_keys": {bot.user: {bot.device: "signed_curve25519"}}}
    for _ in range(left()):
        person.account.call("POST", "keys/claim", json=claim).raise_for_status()
    assert left() == 0
    assert (await hear(kept, person.say("Hello"))).text == "Hello"
    assert left() > 0


async def test_the_bulkiest_texts_fit_and_a_rate_limit_says_how_long_to_wait(kept, person):
    channel = kept.start()
    for text in ("&" * 6000, "😀" * 1500, "\x01" * 3000, "**a**\n" * 101 + "b" * 20_000):
        await send(channel, person, text)
    await send(channel, person, "End")
    person.wait_for("End")
    assert [sum(text.count(each) for text in person.texts) for each in "&😀ab"] == [6000, 1500, 101, 20_000]
    results = await asyncio.gather(
        *(send(channel, person, "Flood") for _ in range(60)), return_exceptions=True
    )
    pauses = [error.seconds for error in results if error]
    assert pauses
    assert all(pause is not None and pause <= 1 for pause in pauses)
