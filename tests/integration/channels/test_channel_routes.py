"""Adding, changing and removing channels, by the API and the command line."""

import os
import pty
import subprocess
import termios

import pytest

from tests.support.channels import Bot, telegram_bot
from tests.support.commands import done, refusal
from tests.support.matrix import PASSWORD, register
from tests.support.telegram import TelegramServer
from tests.support.waiting import wait_until


@pytest.fixture
def telegram():
    with TelegramServer() as server:
        yield server


def add(http, agent, telegram, **changes):
    body = {"kind": "telegram", "token": telegram.token, "api_url": telegram.url} | changes
    return http.post(f"/v1/agents/{agent.id}/channels", json=body)


def test_a_channel_that_cannot_work_is_refused_with_the_cause_and_not_stored(http, agent, telegram):
    for changes, status, cause in (
        ({"token": "1:wrong-secret"}, 400, "does not accept the bot's token"),
        ({"token": "wrong-secret"}, 400, "@BotFather"),
        ({"token": "1:wrong-secret\nX: y"}, 422, "one line"),
        ({"token": None}, 422, "needs a `token`"),
        ({"kind": "interface"}, 422, "telegram"),
        ({"kind": "ntfy"}, 422, "needs a `topic`"),
        ({"topic": "news"}, 422, "takes no `topic`"),
        ({"chat_id": 1}, 422, "chat_id"),
        ({"quiet_hours": "at night"}, 400, "22:00-07:00"),
        ({"api_url": "file:///tmp"}, 400, "must start with http"),
        ({"api_url": telegram.url.replace("//", "//me:wrong-secret@")}, 422, "no user, password"),
    ):
        answer = add(http, agent, telegram, **changes)
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text
        assert "wrong-secret" not in answer.text
    telegram.down = True
    assert "answered 502" in add(http, agent, telegram).text
    assert http.get(f"/v1/agents/{agent.id}/channels").json() == []


def test_a_bot_is_attached_once_until_its_channel_or_agent_is_removed(http, letta, agent, script, telegram):
    other = letta.agents.create(model=script.handle)
    bot = Bot(http, agent.id, telegram).pair()
    twice = add(http, other, telegram, api_url=f"{telegram.url}/")
    assert (twice.status_code, "already a channel" in twice.text) == (409, True)
    assert http.get(f"/v1/agents/{other.id}/channels/{bot.id}").status_code == 404
    assert http.delete(bot.path).json() == {"id": bot.id, "deleted": True}
    assert Bot(http, other.id, telegram).pair().ask("Hello").text == "OK."
    letta.agents.delete(other.id)
    http.delete(Bot(http, agent.id, telegram).path).raise_for_status()


def test_a_revoked_token_shows_and_is_replaced_and_no_token_is_ever_shown_or_stored(http, stack, agent):
    with telegram_bot(http, agent.id, quiet_hours="1:00 - 1:01") as bot:
        telegram, old = bot.pair().telegram, bot.telegram.token
        assert bot.created["quiet_hours"] == "01:00-01:01"
        telegram.token = f"{telegram.bot['id']}:the-second-secret"
        bot.person.say("Sent while it was revoked")
        failing = bot.wait_for_health(False)
        assert "does not accept" in failing["last_error"]
        assert http.patch(bot.path, json={"token": old}).status_code == 400
        changed = http.patch(bot.path, json={"token": telegram.token, "quiet_hours": None}).json()
        assert (changed["healthy"], changed["paired"], changed["quiet_hours"]) == (True, True, None)
        assert bot.person.wait_for().text == "OK."
        assert bot.ask("And again").text == "OK."
        current, telegram.token = telegram.token, "7:of-another-bot"
        assert "another bot" in http.patch(bot.path, json={"token": telegram.token}).text
        seen = [
            bot.created,
            failing,
            changed,
            stack.log_text(),
            http.get(f"/v1/agents/{agent.id}/export").text,
        ]
        seen += [stack.sql(f"SELECT * FROM {table}") for table in ("channels", "outbox")]
        assert not [token for token in (old, current) if token.partition(":")[2] in str(seen)]
        assert bot.code not in str(seen[1:])


def test_the_command_line_adds_pairs_lists_and_removes(stack, agent, telegram):
    which = ("--agent", agent.id)
    adding = ("channels", "add", "telegram", "--api-url", telegram.url, *which)
    assert "does not accept" in refusal(stack.cli(*adding, input="1:wrong\n"))
    command, env = stack._invocation(adding)
    keyboard, tty = pty.openpty()
    ends = {"stdin": tty, "stderr": tty, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, **ends, text=True, start_new_session=True) as running:
        try:
            wait_until(lambda: not termios.tcgetattr(tty)[3] & termios.ECHO, 60)
            os.write(keyboard, f"{telegram.token}\n".encode())
            telegram.person().say(next(line for line in running.stdout if "/start" in line).strip())
            assert "Paired with Person" in running.stdout.read()
            running.wait(30)
            shown = os.read(keyboard, 65536).decode()
        finally:
            running.kill()
            os.close(keyboard)
            os.close(tty)
    assert ("@BotFather" in shown, telegram.token in shown) == (True, False)
    assert running.returncode == 0
    assert "@agent_bot  Person" in done(stack.cli("channels", "list", *which)).stdout
    assert "/start" in done(stack.cli("channels", "pair", "@agent_bot", "--no-wait", *which)).stdout
    done(stack.cli("channels", "remove", "telegram", *which))
    assert "no channel" in refusal(stack.cli("channels", "remove", "telegram", *which))


def test_a_matrix_channel_logs_in_with_a_password_that_it_never_shows(http, agent, synapse):
    account, path = register(synapse), f"/v1/agents/{agent.id}/channels"
    body = {"kind": "matrix", "api_url": synapse}
    refused = http.post(path, json=body | {"login": {"user": account.user, "password": "wrong-secret"}})
    assert "does not accept this name and password" in refused.text and "wrong-secret" not in refused.text
    login = {"login": {"user": account.user, "password": PASSWORD}}
    made = http.post(path, json=body | login).raise_for_status()
    channel = f"{path}/{made.json()['id']}"
    try:
        assert made.json()["name"] == account.user and PASSWORD not in made.text
        assert http.patch(channel, json=login).raise_for_status().json()["healthy"]
    finally:
        http.delete(channel)
