"""What a kind of channel implements. Its module is named after it, and has `CHANNEL = TheClass`."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import httpx

COMMANDS = ("start", "help", "new", "stop", "approve", "deny")
EDIT = "an edit of a message"
"""It is `unreadable`, since the message may have been acted on already."""


@dataclass(frozen=True)
class Account:
    """How to reach a service. `token` and `state` are stored sealed."""

    token: str
    api_url: str | None
    state: bytes = b""
    """What the kind last saved: where it is in the service's messages, and any keys."""
    topic: str = ""
    """Where a kind that is not paired sends."""


@dataclass(frozen=True)
class Incoming:
    id: str
    """Unique within the channel, so that a message that the service repeats runs once."""
    sender: str
    chat: str
    private: bool
    """Whether the chat holds only the sender and the bot."""
    sender_name: str = ""
    text: str = ""
    image: str = ""
    """What `ChatChannel.fetch` needs to fetch a photo."""
    file: str = ""
    """What `ChatChannel.fetch` needs to fetch a document."""
    file_name: str = ""
    button: str = ""
    """The `value` of the button that was pressed."""
    unreadable: str = ""
    """What was sent, if it cannot be passed on, such as "a voice message"."""


@dataclass(frozen=True)
class Button:
    label: str
    value: str
    """At most 64 bytes."""


Save = Callable[[bytes, Sequence[Incoming]], Awaitable[None]]
"""Stores a new state and the messages that it has moved past, in one transaction."""


class TryLater(Exception):
    """The service is unreachable, busy or in a fault that may pass. The text holds no token."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds
        """How long the service asked us to wait."""


class BadAccount(TryLater):
    """The service refuses the token or the account, which its owner must mend."""


class Refused(Exception):
    """The service will never take this message, or give this file."""


class Channel(ABC):
    """One account at a service. Only the holder of the channel's lease receives and sends."""

    def __init__(self, account: Account, http: httpx.AsyncClient, save: Save) -> None:
        self.account = account
        self.http = http
        self.save = save

    @abstractmethod
    async def check(self) -> str:
        """Proves the account without changing anything. Returns the name by which a person finds it."""

    def identity(self, name: str) -> str:
        """Tells this account from all others of its kind, whatever its token. `name` is from `check`."""
        return f"{self.account.api_url} {name}"

    @abstractmethod
    def split(self, markdown: str) -> list[str]:
        """Cuts a text into parts that each fit one message. The same text always gives the same parts."""

    @abstractmethod
    async def send(self, chat: str, part: str, key: str, buttons: Sequence[Button] = ()) -> None:
        """Sends one of `split`'s parts. `key` is the same whenever this part is tried again."""

    async def close(self) -> None:  # noqa: B027
        """Frees what the kind holds, apart from `http`."""


class ChatChannel(Channel):
    """A channel on which the person can answer, and which is therefore paired."""

    command_prefix = "/"
    """What a person types before a command, for texts that name one. `Incoming.text` always has a slash."""

    @abstractmethod
    async def receive(self) -> None:
        """Waits a bounded time for messages. It passes them to `save` before it confirms them."""

    @abstractmethod
    async def fetch(self, source: str, most_bytes: int) -> bytes:
        """Returns the bytes of an incoming `image` or `file`."""

    @abstractmethod
    async def show_typing(self, chat: str) -> None:
        """Shows for about five seconds that a reply is being written."""
