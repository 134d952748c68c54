"""Parsers of what clients, chat services and models send."""

import contextlib
import json

from souveraine_bifrost.errors import ModelError
from souveraine_bifrost.replies.json_answer import find_json
from souveraine_bifrost.replies.thinking_tags import ThinkingTags
from souveraine_gateway.api.app_server.dispatch import HANDLERS
from souveraine_gateway.channel_kinds import markup, matrix_messages, telegram
from souveraine_gateway.channel_kinds.splitting import split_to_html
from souveraine_gateway.channels.commands import parse_command
from souveraine_gateway.schemas import app_server
from tests.fuzz.target import as_received, target
from tests.support.socket_frames import frames_for
from tests.support.telegram_html import read_html
from tests.unit.bifrost.test_streams_fuzz import EVENTS, NATIVE_EVENTS, outcome, stream_of


@target(*frames_for("agent-1", "conv-1"), validates=True)
def socket_frame(frame):
    if handler := HANDLERS.get(str((frame := as_received(frame)).get("type"))):
        match command := handler.fields.model_validate(frame):
            case app_server.RuntimeStart():
                command.choices().run_request("socket")
            case app_server.Input(payload=app_server.NewMessages() as payload):
                payload.stored_format()
                [one.message(with_files=True) for one in payload.messages]
            case app_server.ToolResponse():
                command.answer()
            case app_server.AgentCreation():
                command.agent()


_PERSON = {"id": 7, "is_bot": False, "first_name": "Ann", "last_name": "Lee"}
_HEAD = {"message_id": 1, "from": _PERSON, "chat": {"id": 7, "type": "private"}}


@target(
    {
        "message": _HEAD
        | {"text": "/approve@bot a", "entities": [{"type": "text_link", "url": "https://a.example"}]}
    },
    {"message": _HEAD | {"caption": "See", "photo": [{"file_id": "a", "width": 1, "height": 2}]}},
    {"message": _HEAD | {"document": {"file_id": "a", "file_name": "a.pdf", "mime_type": "application/pdf"}}},
    {"edited_message": _HEAD | {"text": "Hi", "forward_origin": {}}},
    {"callback_query": {"id": "1", "from": _PERSON, "message": _HEAD, "data": "approve:1"}},
)
def telegram_update(update):
    if incoming := telegram.read_update(update):
        for name, value in vars(incoming).items():
            assert name == "private" or value.encode() is not None
        parse_command(incoming.text)


@target(
    {
        "type": "m.room.message",
        "content": {
            "msgtype": "m.text",
            "body": "> <@a:b> Hi\n\n!deny no",
            "m.relates_to": {"m.in_reply_to": {}},
        },
    },
    {
        "type": "m.room.message",
        "content": {
            "msgtype": "m.file",
            "body": "See",
            "filename": "a.pdf",
            "file": {"url": "mxc://a/b", "key": {"k": "a"}, "hashes": {}},
        },
    },
)
def matrix_event(event):
    fields = matrix_messages.read(event)
    json.dumps(fields, ensure_ascii=False).encode()
    parse_command(fields.get("text", ""))


@target(
    "# Plan\n\n**Bold _and_ ~~gone~~** `code` [a](https://a.example/?a=1&b) ![b](c) <b>\n\n"
    "> Quote\n> > More\n\n"
    "1. One\n   - Two 😀\n\n```py\nx = 1\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n"
)
def reply_for_a_channel(text):
    for part in split_to_html(text, 4096, telegram.utf16_length):
        assert telegram.utf16_length(read_html(part)[0]) <= 4096
        markup.to_plain(part)


@target(
    '<think>Hm {"a"</think>Sure:\n```json\n{"facts": [{"op": "add", "text": "A \\"b\\" }"}], "n": 1e3}\n```'
)
def models_json(text):
    tags = ThinkingTags()
    for start in range(0, len(text), 7):
        tags.feed(text[start : start + 7])
    tags.finish(cut_short=False)
    with contextlib.suppress(ModelError):
        find_json(text)


@target(
    *({"format": one.__name__, "events": events} for one, events in NATIVE_EVENTS.items()), {"events": EVENTS}
)
def models_stream(given):
    chosen = [{"wire_format": one} for one in NATIVE_EVENTS if one.__name__ == given.get("format")]
    if isinstance(events := given.get("events"), list):
        outcome(stream_of(events), **(chosen[0] if chosen else {}))
