import json

import pytest

from souveraine.domain.messages import new_message, text_of
from souveraine.domain.redaction import MAX_CHARACTERS
from souveraine.domain.scrubber import PLACEHOLDER, Scrubber, matchable, quotes_of
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_TOOL, ROLE_USER, Message

SAID = "Tea is fine. I have lupus."


def full_message():
    message = new_message(ROLE_ASSISTANT, SAID)
    message.reasoning = message.shortened = message.reasoning_details = SAID
    message.aside = f"Monday\n- {SAID}"
    message.provider_state.parts = '[{"signature": "abc"}]'
    message.content.add(image_url="https://example.com/lupus.png")
    message.tool_calls.add(id="call_1", name="memory", arguments=json.dumps({"content": SAID}))
    message.approvals.add(tool_call_id="call_1").decision.reason = SAID
    message.approvals.add(tool_call_id="call_2").result.content.add(text=SAID)
    return message


@pytest.mark.parametrize("whole", [False, True])
def test_no_field_keeps_the_text_and_the_message_stays_valid(whole):
    message = full_message()
    scrubber = Scrubber(message_ids=[message.id]) if whole else Scrubber(["LUPUS"])
    assert scrubber.scrub(message)
    assert b"lupus" not in message.SerializeToString()
    assert (b"Tea is fine." in message.SerializeToString()) is not whole
    assert not message.HasField("provider_state")
    assert all(part.text for part in message.content)
    [call] = message.tool_calls
    assert (call.id, call.name, type(json.loads(call.arguments))) == ("call_1", "memory", dict)
    assert [approval.WhichOneof("answer") for approval in message.approvals] == ["decision", "result"]
    assert not scrubber.scrub(message)


def test_a_message_without_the_text_stays_as_it_is():
    message = full_message()
    copy = Message.FromString(message.SerializeToString())
    assert not Scrubber(["gardening"]).scrub(message)
    assert message == copy


@pytest.mark.parametrize(
    "arguments", ['{"lupus": 1}', '{"content": "lupus', '"lupus"', '{"a": "l\\u0075pus"}']
)
def test_any_arguments_end_as_an_object(arguments):
    message = Message(role=ROLE_ASSISTANT, tool_calls=[{"arguments": arguments}])
    Scrubber(["lupus"]).scrub(message)
    assert json.loads(message.tool_calls[0].arguments) in ({}, {"a": PLACEHOLDER})


def test_quotes_leave_notes_and_search_results_but_not_what_others_said():
    scrubber = Scrubber(quotes=quotes_of([new_message(ROLE_USER, "Yes. Can you help me with this?")]))
    other, found = (new_message(role, "Yes. Can you help me with this?") for role in (ROLE_USER, ROLE_TOOL))
    other.aside, found.name = "Monday\n- [user] Can you help me with this?", "conversation_search"
    assert scrubber.scrub(other)
    assert scrubber.scrub(found)
    assert (text_of(other.content), other.aside) == ("Yes. Can you help me with this?", "Monday")
    assert text_of(found.content) == "Yes."


def test_a_text_over_the_limit_is_forgotten_in_pieces():
    text = " ".join(f"Sentence {number} is here." for number in range(MAX_CHARACTERS // 15))
    assert len(text) > MAX_CHARACTERS
    assert Scrubber(matchable(text)).clean(text) == PLACEHOLDER
