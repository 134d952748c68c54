"""An agent that is paired with a person on the stand-in for Telegram."""

import contextlib

from tests.support.telegram import TelegramServer
from tests.support.waiting import wait_until


class Bot:
    def __init__(self, http, agent_id, telegram, **body):
        self.http, self.agent_id, self.telegram = http, agent_id, telegram
        body = {"kind": "telegram", "token": telegram.token, "api_url": telegram.url, **body}
        self.created = http.post(f"/v1/agents/{agent_id}/channels", json=body).raise_for_status().json()
        self.id, self.code = self.created["id"], self.created["pairing_code"]
        self.path = f"/v1/agents/{agent_id}/channels/{self.id}"
        self.person = telegram.person()

    def pair(self):
        self.person.say(f"/start {self.code}")
        self.person.wait_for("Paired")
        return self

    def state(self):
        return self.http.get(self.path).raise_for_status().json()

    def ask(self, text, expected=""):
        self.person.say(text)
        return self.person.wait_for(expected)

    def wait_for_health(self, healthy):
        return wait_until(lambda: (state := self.state())["healthy"] == healthy and state)


@contextlib.contextmanager
def telegram_bot(http, agent_id, **body):
    """Unpaired. It is removed afterwards, or a shared stack would go on polling the port."""
    with TelegramServer() as telegram:
        bot = Bot(http, agent_id, telegram, **body)
        try:
            yield bot
        finally:
            http.delete(bot.path)
