"""Telegram under faults: a stand-in that knows which sends were in doubt, and the ways in which it fails."""

import contextlib
import threading
from collections import Counter

import httpx

from tests.e2e.faults.outside import Moment
from tests.support.telegram import HangUp, TelegramServer

_ON_ITS_WAY_SECONDS = 0.5
_LONGEST_OUTAGE_SECONDS = 10


class Telegram(TelegramServer):
    def __init__(self):
        self.mid_send = Moment()
        """A message has reached the person, and the gateway has yet to hear that."""
        self.mid_poll = Moment()
        """Updates are on their way to the gateway."""
        self.updates = []
        self.interruptions = []
        """When a gateway may have been kept from recording a send."""
        self._unanswered = []
        self._outage_felt = threading.Event()
        super().__init__()

    def process_request(self, request, client_address):
        if self.down:
            self._outage_felt.set()
        super().process_request(request, client_address)

    def push(self, **content):
        self.updates.append(update := super().push(**content))
        return update

    def call(self, method, arguments):
        with self._changed:
            count = len(self.sent)
            try:
                result = super().call(method, arguments)
            except HangUp:
                self._unanswered += self.sent[count:] if method == "sendMessage" else []
                raise
        if method == "sendMessage":
            self.mid_send.pass_by()
        elif method == "getUpdates" and result:
            self.mid_poll.pass_by()
        return result

    def doubts(self):
        """For each send's id, how many reasons the server had not to know that it arrived.

        One message is under way at a time, so an interruption concerns the last before it, or else the next,
        which a frozen gateway may have been about to send.
        """
        doubts = Counter(sent.id for sent in self._unanswered)
        for moment in self.interruptions:
            before = [sent.id for sent in self.sent if sent.at <= moment + _ON_ITS_WAY_SECONDS]
            doubts.update([*before[-1:], *(sent.id for sent in self.sent[len(before) : len(before) + 1])])
        return doubts

    @contextlib.contextmanager
    def troubled(self, trouble):
        self._outage_felt.clear()
        self.down = trouble == "outage"
        TROUBLES[trouble](self)
        try:
            yield
            if self.down:
                self._outage_felt.wait(_LONGEST_OUTAGE_SECONDS)
        finally:
            self.down = False


def _refuse(telegram):
    for method in ("sendMessage", "sendMessage", "getUpdates", "sendChatAction"):
        telegram.fail(method)


def _repeat_updates(telegram):
    for update in telegram.updates[-3:]:
        telegram.redeliver(update)


def _poll_too(telegram):
    with contextlib.suppress(httpx.TransportError):
        httpx.post(f"{telegram.url}/bot{telegram.token}/getUpdates", json={}, trust_env=False, timeout=1)


TROUBLES = {
    "outage": lambda _: None,
    "errors": _refuse,
    "flood control": lambda telegram: telegram.flood(2),
    "loses a send's answer": lambda telegram: telegram.drop_answer("sendMessage"),
    "loses a poll's answer": lambda telegram: telegram.drop_answer("getUpdates"),
    "repeats updates": _repeat_updates,
    "second poller": _poll_too,
    "hangs a poll": lambda telegram: telegram.hang("getUpdates"),
}
