"""Reads back what a message's context note recalled.

The note is the only copy of the words, so what is forgotten there is gone here too.
"""

import re
import zlib
from dataclasses import dataclass

from souveraine.v1.messages_pb2 import Message

HEADING = "Recalled from memory:"
_LINE = re.compile(r"(?P<indent>\s*)\[(?P<heading>.*?)\] (?P<text>.*)")


@dataclass(frozen=True)
class Recollection:
    heading: str
    text: str
    source_id: str
    """The id of its message, passage or document. Empty for a file, whose path is the heading."""
    is_neighbour: bool
    """It only came along with the line before or after it."""


def checksum(line: str) -> int:
    return zlib.crc32(line.strip().encode())


def recollections(message: Message) -> list[Recollection]:
    lines = message.aside.split("\n")
    if HEADING not in lines:
        return []
    sources = {each.line: each.id for each in message.recalled}
    return [
        Recollection(found["heading"], found["text"], sources.get(checksum(line), ""), bool(found["indent"]))
        for line in lines[lines.index(HEADING) + 1 :]
        if (found := _LINE.fullmatch(line))
    ]


def drop_lost_sources(message: Message) -> None:
    """After lines have left the note, so that no checksum can confirm a guess at one."""
    left = set(map(checksum, message.aside.split("\n")))
    for index in reversed(range(len(message.recalled))):
        if message.recalled[index].line not in left:
            del message.recalled[index]
