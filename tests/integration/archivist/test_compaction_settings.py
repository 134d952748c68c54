"""`compaction_settings` choose who summarises, and how."""

import pytest
from letta_client import BadRequestError

from tests.support.archivist import archiving, chatter, digest
from tests.support.passes import say, settle


def test_an_agents_settings_shape_a_compaction_that_nobody_asked_for(stack, letta, script, model_server):
    other = model_server.script().on_schema("n100", digest("Twelve chars and more."))
    chosen = {"provider_type": "openai", "temperature": 0.9, "max_output_tokens": 700}
    settings = {"model": other.handle, "model_settings": chosen, "clip_chars": 12, "mode": "all"}
    agent = archiving(letta, script, chatter(40), 4096, {"compaction_settings": settings})
    state = letta.agents.update(agent.id, compaction_settings={"prompt": "List {order} numbers."})
    settings["prompt"] = "List {order} numbers."
    assert state.compaction_settings.to_dict() == settings
    say(letta, agent, "Hello")
    settle(stack, agent, "n100")
    say(letta, agent, "And now?")
    asked = other.schema_requests("n100")[0]
    assert "List {order} numbers." in asked.system and not script.schema_requests("n100")
    assert (asked["temperature"], asked["max_tokens"]) == (0.9, 700)
    assert "Twelve chars</context>" in script.requests[-1].text and "<0039>" not in script.requests[-1].text
    assert letta.agents.update(agent.id, compaction_settings=None).compaction_settings is None


def test_a_request_outranks_the_agent_for_that_compaction(letta, script, model_server):
    other = model_server.script()
    fields = {"compaction_settings": {"model": other.handle, "prompt": "Rhyme it.", "clip_chars": 4}}
    agent = archiving(letta, script.on_schema("n100", digest()), chatter(6), fields=fields)
    asked = {"mode": "self_compact_all", "prompt": "Count the words."}
    assert letta.agents.messages.compact(agent.id, compaction_settings=asked).summary == "They"
    (request,) = script.schema_requests("n100")
    assert "Count the words." in request.system and "Rhyme" not in request.system
    assert letta.agents.retrieve(agent.id).compaction_settings.prompt == "Rhyme it."


def test_they_travel_in_an_agent_file(letta, script):
    settings = {"prompt": "Rhyme it.", "mode": "all", "clip_chars": 90, "sliding_window_percentage": 0.2}
    agent = letta.agents.create(model=script.handle, compaction_settings=settings | {"model": "letta/auto"})
    (copy,) = letta.agents.import_file(file=letta.agents.export_file(agent.id).encode()).agent_ids
    assert letta.agents.retrieve(copy).compaction_settings.model_dump(exclude_none=True) == settings


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"model": "nobody/knows-it"}, "model"),
        ({"prompt_acknowledgement": True}, "prompt_acknowledgement"),
        ({"model_settings": {"response_format": {"type": "json_object"}}}, "model_settings.response_format"),
    ],
)
def test_what_cannot_work_is_refused_by_name(letta, agent, settings, name):
    for refused in (
        lambda: letta.agents.create(compaction_settings=settings),
        lambda: letta.agents.update(agent.id, compaction_settings=settings),
        lambda: letta.agents.messages.compact(agent.id, compaction_settings=settings),
    ):
        with pytest.raises(BadRequestError, match=f"compaction_settings.{name}:"):
            refused()
