"""The chat's pure parts."""

import re

from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.agent_messages import agent_message
from souveraine_cli.chat.client import DROPPED
from souveraine_cli.chat.duplicates import DuplicateFilter
from souveraine_cli.chat.transcript import Transcript

PIECES = [
    "word ",
    "\n",
    "\n\n",
    "- ",
    "1. ",
    "  ",
    "```",
    "# ",
    "> ",
    "**",
    "a|b\n-|-\n",
    "===",
    "\r\n",
    "\t",
]
HOSTILE = [
    "\x1b[2J",
    "\x9b",
    "\x07",
    "\u202e",
    "&#x202e;",
    "<http://a/%1b>",
    "[a](http://b)",
    "[link=c]d",
    "\0",
]


def texts(pieces):
    return st.lists(st.sampled_from(pieces), max_size=25)


def reply(content):
    return {"message_type": "assistant_message", "id": "m", "content": content}


def streamed(chunks):
    transcript, lines = Transcript(), []
    for chunk in chunks:
        transcript.show(reply(chunk))
        lines += transcript.take_lines(40)
    transcript.end_reply()
    return lines + transcript.take_lines(40)


@given(texts(PIECES))
def test_a_reply_looks_the_same_however_it_is_cut(pieces):
    text = "".join(pieces)
    assert streamed(list(text)) == streamed([text])


@given(texts(PIECES + HOSTILE).map("".join))
def test_no_text_becomes_an_escape(text):
    call, transcript = {"name": text, "arguments": text}, Transcript()
    fields = dict.fromkeys(["id", "content", "reasoning", "tool_return", "status", "message", "path"], text)
    lines = []
    for kind in ["user", "reasoning", "assistant", "tool_call", "tool_return", "error"]:
        transcript.show(fields | {"message_type": f"{kind}_message", "tool_calls": [call]})
        lines += transcript.tail(40, 10)
    transcript.show(fields | {"message_type": "souveraine_reflection"})
    transcript.ask(call)
    unstyled = re.sub(r"\x1b\[[\d;]*m", "", "".join(lines + transcript.take_lines(40)))
    assert unstyled.isprintable()


def test_an_agents_message_names_its_sender_without_the_heading_for_the_model():
    message, transcript = agent_message("agent-1", "Ada", "[Hello]\n› me", awaited=True), Transcript()
    frame = {"id": "m", "content": message.content[0].text, "name": message.name, "sender_id": "agent-1"}
    transcript.show(frame | {"message_type": "system_message"})
    lines = [re.sub(r"\x1b\[[\d;]*m", "", line).strip() for line in transcript.take_lines(40)]
    assert list(filter(None, lines)) == ["» From the agent Ada", "> [Hello]", "> › me"]


def test_a_notice_waits_for_the_end_of_a_reply():
    transcript = Transcript()
    for frame in [reply("One\n\nTwo\n"), {"message_type": "souveraine_surfacing", "content": "Psst"}]:
        transcript.show(frame)
    transcript.show(reply("\nThree"))
    transcript.end_reply()
    assert re.findall("One|Two|Three|Psst", "".join(transcript.take_lines(40))) == [
        "One",
        "Two",
        "Three",
        "Psst",
    ]


def test_a_reply_that_comes_whole_after_a_drop_shows_only_its_rest():
    repeats = DuplicateFilter()
    assert [repeats.unseen(reply("ha"))["content"] for _ in range(2)] == ["ha", "ha"]
    repeats.unseen({"message_type": DROPPED})
    assert repeats.unseen(reply("haha, yes"))["content"] == ", yes"
