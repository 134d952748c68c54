"""The commands that a person can give in a chat, and the server's own words to them."""

import re
from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.store.channels import outbox
from souveraine_gateway.channel_kinds.interface import COMMANDS

HELP = """Write to me here, or send a photo or a document.

- /new begins a new conversation. My memory stays.
- /stop stops what I am doing.
- /approve and /deny answer when I ask whether I may run a tool."""

NOTICE = "notice"
"""The kind, in the outbox, of the server's own words."""

_NAME = f"({'|'.join(COMMANDS)})"
# Telegram's apps may add the bot's name.
_COMMAND = re.compile(rf"/{_NAME}(?:@\w+)?(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_MENTION = re.compile(rf"(?<!\S)/(?={_NAME}\b)")


@dataclass(frozen=True)
class Command:
    name: str = ""
    """Empty if the text is no command, and so is meant for the agent."""
    argument: str = ""


def parse_command(text: str) -> Command:
    found = _COMMAND.fullmatch(text.strip())
    return Command(found[1].lower(), found[2] or "") if found else Command()


def with_prefix(text: str, prefix: str) -> str:
    """Writes the commands that a text names as they are typed on another kind of channel."""
    return _MENTION.sub(prefix, text)


def say(connection: Connection, channel_id: str, text: str) -> list[str]:
    """Queues an answer, which passes quiet hours since the person has just written. Returns whom to wake."""
    return outbox.add(connection, channel_id, NOTICE, text, urgent=True)
