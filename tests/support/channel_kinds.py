"""Drives a kind of channel without the gateway."""

from souveraine_gateway.channel_kinds.interface import Account


class Kept:
    """What the store would keep of one channel."""

    def __init__(self, kind, token, api_url, http):
        self.kind, self.token, self.api_url, self.http = kind, token, api_url, http
        self.state = b""
        self.messages = []
        self.broken = False

    def start(self):
        """A new instance knows only what was saved, as after a crash or on another replica."""
        return self.kind(Account(self.token, self.api_url, self.state), self.http, self.save)

    async def save(self, state, messages):
        if self.broken:
            raise OSError("The store is down.")
        self.state = state
        self.messages += messages

    @property
    def texts(self):
        return [message.text for message in self.messages]
