"""The content of Matrix messages, in and out. What comes in may have any shape, since no server checks it."""

import html
import json
import re
from typing import Any

from souveraine_gateway.channel_kinds.interface import COMMANDS, EDIT
from souveraine_gateway.channel_kinds.markup import to_plain
from souveraine_gateway.channel_kinds.matrix_api import Json

ROOM_BYTES = 32_000
"""An event holds 65,536 bytes. Encryption adds a third, and tags take some."""
UNREADABLE = {
    "m.audio": "a voice message",
    "m.video": "a video",
    "m.location": "a location",
    "m.sticker": "a sticker",
}
COMMAND = re.compile(rf"\A!(?=({'|'.join(COMMANDS)})(\s|\Z))", re.IGNORECASE)
QUOTED_ORIGINAL = re.compile(r"\A(>.*\n)+\n")
CODE_BLOCK = re.compile(r"(<pre>.*?</pre>)", re.DOTALL)
BESIDE_BLOCK = re.compile(r"\n*(</?(?:pre|blockquote)>)\n*")


def size(text: str) -> int:
    """A text is sent twice, as plain text and as HTML."""
    return len(json.dumps(text + html.escape(text, quote=False).replace("\n", "<br>"))) - 2


def write(markup: str) -> Json:
    pieces = CODE_BLOCK.split(BESIDE_BLOCK.sub(r"\1", markup))
    pieces[::2] = [piece.replace("\n", "<br>") for piece in pieces[::2]]
    return {
        # Not `m.notice`, of which clients give no notification.
        "msgtype": "m.text",
        "body": to_plain(markup),
        "format": "org.matrix.custom.html",
        "formatted_body": "".join(pieces),
        "m.mentions": {},
    }


def read(event: Json) -> dict[str, str]:
    """The fields of an `Incoming`. There are none for robots' notices, reactions and the like."""
    content = _object(event, "content")
    relation = _object(content, "m.relates_to")
    kind = _text(content, "msgtype") if event.get("type") == "m.room.message" else _text(event, "type")
    body = _text(content, "body")
    if relation.get("rel_type") == "m.replace":
        return {} if kind == "m.notice" else {"unreadable": EDIT}
    if kind in ("m.text", "m.emote"):
        body = QUOTED_ORIGINAL.sub("", body) if "m.in_reply_to" in relation else body
        return {"text": COMMAND.sub("/", body)} if body.strip() else {}
    # Without a separate file name, the body is that name and no caption.
    caption = body if _text(content, "filename") not in ("", body) else ""
    if kind in ("m.image", "m.file"):
        file = _object(content, "file")
        source = {
            "url": _text(file or content, "url"),
            "key": _text(_object(file, "key"), "k"),
            "iv": _text(file, "iv"),
            "hash": _text(_object(file, "hashes"), "sha256"),
        }
        if kind == "m.file":
            name = _text(content, "filename") or body
            return {"text": caption, "file": json.dumps(source), "file_name": name}
        return {"text": caption, "image": json.dumps(source)}
    return {"text": caption, "unreadable": UNREADABLE[kind]} if kind in UNREADABLE else {}


def _object(parent: Json, name: str) -> Json:
    value: Any = parent.get(name)
    return value if isinstance(value, dict) else {}


def _text(parent: Json, name: str) -> str:
    value: Any = parent.get(name)
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
