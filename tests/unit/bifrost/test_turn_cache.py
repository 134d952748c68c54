"""A call gives the same body whatever was converted before it."""

import random

import pytest

from souveraine.runtime.conversion_cache import ConversionCache
from souveraine.settings.bifrost import ProviderSettings
from souveraine.v1.bifrost_pb2 import ChatRequest
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, ROLE_TOOL, ROLE_USER, Message
from souveraine_bifrost.formats import FORMATS
from souveraine_bifrost.quirks import turn_cache
from souveraine_bifrost.quirks.call import ModelProfile, prepare
from souveraine_bifrost.quirks.dialect import SCHEMA_MODES, Dialect, Quirk
from souveraine_bifrost.quirks.turns import ModelIdentity
from souveraine_bifrost.replies.reply import Reply

DIALECTS = [Dialect(), Dialect().refusing("images"), Dialect().with_quirk(Quirk.REASONING_ALWAYS)]


def some_step(rng):
    message = Message(role=rng.choice([ROLE_USER, ROLE_ASSISTANT, ROLE_ASSISTANT, ROLE_SYSTEM]))
    if rng.random() < 0.9:
        message.content.add(text=f"Text {rng.randrange(50)}")
    if message.role == ROLE_USER and rng.random() < 0.2:
        message.content.add(image_url="https://example.org/a.png")
    if message.role != ROLE_ASSISTANT:
        return [message]
    message.model, message.reasoning = rng.choice(["one", "two"]), "Hm."
    if rng.random() < 0.7:
        return [message]
    message.tool_calls.add(id="same", name="look", arguments="{}")
    result = Message(role=ROLE_TOOL, tool_call_id="same")
    result.content.add(**rng.choice([{"text": "Seen."}, {"image_url": "https://example.org/b.png"}]))
    return [message, result]


def body_of(request, wire, model, dialect):
    speaker = ModelIdentity({model}, model)
    profile = ModelProfile(f"anthropic/{model}", ProviderSettings(), speaker, 100_000, SCHEMA_MODES, 1000)
    call = prepare(request, profile, dialect)
    return wire(Reply(request, enveloped=False, opens_thinking=False)).body(call)


@pytest.mark.parametrize("name", ["chat", "anthropic", "responses"])
def test_edits_other_models_and_new_lessons_all_show(name, monkeypatch):
    rng = random.Random(name)
    steps = [some_step(rng) for _ in range(turn_cache.FEWEST_MESSAGES)]
    for _ in range(40):
        steps.append(some_step(rng))
        steps[rng.randrange(len(steps))] = some_step(rng)
        request = ChatRequest(messages=[message for step in steps for message in step])
        asked = request, FORMATS[name], rng.choice(["one", "two"]), rng.choice(DIALECTS)
        with monkeypatch.context() as uncached:
            uncached.setattr(turn_cache, "FEWEST_MESSAGES", 10**9)
            expected = body_of(*asked)
        assert body_of(*asked) == expected


def test_turns_are_kept_within_the_limit(monkeypatch):
    monkeypatch.setattr(turn_cache, "_turns", ConversionCache(100_000, copies=2, overhead=700))

    def last_turn(conversation_id, count):
        message = Message(role=ROLE_USER, conversation_id=conversation_id)
        request = ChatRequest(messages=[message] * count)
        return turn_cache.with_known_turns(request, ModelIdentity({"one"}, "one"), Dialect())[-1]

    assert last_turn("small", 100) is last_turn("small", 100)
    assert last_turn("too large", 200) is not last_turn("too large", 200)
    first = last_turn("small", 100)
    last_turn("another", 100)
    assert last_turn("small", 100) is not first
