import json

import pytest

from souveraine.domain.messages import new_message, tool_result
from souveraine.store.conversation.exposure import Exposure
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_USER
from souveraine_consciousness.common.web.url_mentions import UrlMention
from souveraine_consciousness.turn.url_origins import ConversationRecord, unseen_url_actions


@pytest.mark.parametrize(
    ("text", "url", "given"),
    [
        ("See example.com/docs.", "https://www.example.com/docs/", True),
        ("[a](https://Example.com/a_(b))", "https://example.com/a_(b)", True),
        ('{"u": "https:\\/\\/example.com\\/?a=1&amp;b=2"}', "https://example.com?a=1&b=2", True),
        ("请看https://bücher.example/é的内容", "https://xn--bcher-kva.example/%C3%A9", True),
        ("https://xn--bcher-kva.example/%C3%A9", "https://bücher.example/é", True),
        ("https://example.com/?notes=", "https://example.com/?notes=cat", False),
        ("https://example.com/", "https://example.com/cat", False),
        ("https://example.com/", "https://cat.example.com/", False),
        ("https://example.com/", "https://cat@example.com/", False),
        ("https://example.com/", "https://example.com:1971/", False),
        ("https://example.com/", "https://example.co/", False),
        ("https://example.com/abcdef", "https://example.com/abc", False),
        ("https://example.com/abc", "https://example.com/aBc", False),
        ("https://example.com/abc", "https://example.com/a%62c", False),
    ],
)
def test_a_url_may_differ_from_the_given_one_only_in_what_carries_nothing(text, url, given):
    assert UrlMention(url).is_in(text) == given


URL = "https://example.com/?q=cat"


def step(name, result, failed=False, **arguments):
    reply = new_message(ROLE_ASSISTANT)
    call = reply.tool_calls.add(id="call", name=name, arguments=json.dumps(arguments))
    return [reply, tool_result(reply, call, result, failed=failed)]


def said(text, untrusted=False):
    message = new_message(ROLE_USER, text)
    message.untrusted = untrusted
    return [message]


PAGE = step("fetch_webpage", "A page", url="https://example.com/")


@pytest.mark.parametrize(
    ("messages", "unseen"),
    [
        (said("Hello") + step("memory", "A note", command="read"), False),
        (step("fetch_webpage", "Error", failed=True), False),
        *((step(name, "Text"), True) for name in ("read_file", "bash", "web_search", "Read", "mine")),
        (step("conversation_search", "A page", roles=["tool"]), True),
        (PAGE + said(URL), False),
        (PAGE + step("read_file", URL), False),
        (PAGE + step("memory", URL, command="read"), False),
        (PAGE + step("memory", "Done", command="write") + step("web_search", URL, query=URL), False),
        (PAGE + step("notes_search", URL, query="cats"), False),
        (PAGE + step("notes_add", "Done", text=URL) + step("notes_read", URL), True),
        (PAGE + step("bash", URL, command="cat a b"), True),
        (PAGE + step("mine", URL, reverse=URL[::-1]), True),
        (PAGE + step("edit_file", "Done") + step("read_file", URL), True),
        (PAGE + step("read_file", f"Error: no {URL}", failed=True, path=URL), True),
        (PAGE + step("schedule", "Created") + said(URL, untrusted=True), True),
        (PAGE + step("fetch_webpage", "A page", url=f"https://example.com/#{URL}"), True),
    ],
)
def test_what_the_model_could_have_written_itself_gives_no_url(messages, unseen):
    record = ConversationRecord(messages, is_whole=True)
    assert unseen_url_actions([URL], record, {"mine": "custom"}) == ["unseen-url:example.com"] * unseen


@pytest.mark.parametrize(
    ("messages", "unseen_from"),
    [
        (step("memory", URL, command="read"), Exposure.MEMORY),
        (step("skill", URL), Exposure.MEMORY),
        (step("conversation_search", URL, roles=["tool"]), Exposure.MEMORY),
        (step("notes_add", "Done", text=URL) + step("notes_read", URL), Exposure.MEMORY),
        (step("memory", "Done", command="write") + step("read_file", URL), Exposure.WORKSPACE),
        (step("web_search", URL), None),
        (said(URL), None),
    ],
)
def test_what_the_model_could_have_written_in_another_conversation_gives_no_url(messages, unseen_from):
    unseen = (
        one
        for one in Exposure
        if unseen_url_actions([URL], ConversationRecord(messages, True, exposure=one), {})
    )
    assert next(unseen, None) == unseen_from
