"""Reads the Bot API's updates."""

import logging
from typing import Any

from pydantic import TypeAdapter

from souveraine.domain.text import clean_json, one_line, shorten
from souveraine.errors import Invalid
from souveraine_gateway.channel_kinds.interface import EDIT, Incoming

log = logging.getLogger(__name__)

_INCOMING = TypeAdapter(Incoming)
UNREADABLE = {
    "voice": "a voice message",
    "audio": "an audio file",
    "video": "a video",
    "video_note": "a video",
    "animation": "an animation",
    "sticker": "a sticker",
    "location": "a location",
    "contact": "a contact",
    "poll": "a poll",
    "dice": "a throw of dice",
    "story": "a story",
    "checklist": "a checklist",
}
IMAGE_TYPES = ("image/jpeg", "image/png", "image/webp")
_QUOTED_CHARACTERS = 500


def read_update(update: dict[str, Any]) -> Incoming | None:
    """None for what no person said to the bot, such as a bot's message or a note that one was pinned.

    An update of the wrong shape is passed over too, since it would otherwise block every later one.
    """
    try:
        return _INCOMING.validate_python(clean_json(vars(found))) if (found := _read(update)) else None
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, Invalid) as error:
        log.warning("update passed over", extra={"reason": f"its shape is wrong: {type(error).__name__}"})
        return None


def _read(update: dict[str, Any]) -> Incoming | None:
    press = update.get("callback_query") or {}
    edited = update.get("edited_message") or {}
    message = press.get("message") or update.get("message") or edited
    sender, chat = (press or message).get("from"), message.get("chat")
    if not sender or not chat or sender.get("is_bot"):
        return None
    content = {"button": press.get("data", "")} if press else _content(message)
    if edited:
        # A live location is edited all the time, and has no text.
        content = {"unreadable": EDIT if content["text"] else ""}
    if not any(content.values()):
        return None
    return Incoming(
        # Not `update_id`, which starts anew after an idle week.
        id=f"press:{press['id']}"
        if press
        else f"{chat['id']}:{message['message_id']}{':edit' * bool(edited)}",
        sender=str(sender["id"]),
        chat=str(chat["id"]),
        private=chat.get("type") == "private",
        sender_name=" ".join(filter(None, (sender.get("first_name"), sender.get("last_name")))),
        **content,
    )


def _content(message: dict[str, Any]) -> dict[str, str]:
    text = _text(message)
    if sizes := message.get("photo"):
        return {
            "text": text,
            "image": max(sizes, key=lambda size: (size["width"], size["height"]))["file_id"],
        }
    if message.get("document", {}).get("mime_type") in IMAGE_TYPES:
        return {"text": text, "image": message["document"]["file_id"]}
    # An animation comes with a `document` too.
    if (file := message.get("document")) and "animation" not in message:
        return {"text": text, "file": file["file_id"], "file_name": file.get("file_name", "")}
    return {"text": text, "unreadable": next((UNREADABLE[key] for key in UNREADABLE if key in message), "")}


def _text(message: dict[str, Any]) -> str:
    """With the addresses that links hide. Somebody else's words are marked, so they are never a command."""
    text: str = message.get("text") or message.get("caption") or ""
    entities = message.get("entities") or message.get("caption_entities") or []
    text += "".join(f"\n{entity['url']}" for entity in entities if entity.get("type") == "text_link")
    if text and "forward_origin" in message:
        return f"Forwarded message:\n{text}"
    quoted = (message.get("quote") or message.get("reply_to_message") or {}).get("text")
    if quoted and text and not text.lstrip().startswith("/"):
        return f"In reply to:\n> {shorten(one_line(quoted), _QUOTED_CHARACTERS)}\n\n{text}"
    return text
