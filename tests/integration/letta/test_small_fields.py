"""Fields that each do one small thing. `test_field_classes.py` proves the refusals."""

import json

import pytest
from letta_client import BadRequestError

from tests.support.agent_files import agent_entry, agent_file, imported
from tests.support.chat import history, say
from tests.support.images import image
from tests.support.model import Call, Fail, Say
from tests.support.passes import notices, settle


def test_a_misspelt_tool_is_named_with_its_likes_and_no_agent_is_made(letta, script):
    with pytest.raises(BadRequestError, match="no tool named web_serach; did you mean web_search"):
        letta.agents.create(name="misspelt", model=script.handle, tools=["memory", "web_serach"])
    assert list(letta.agents.list(name="misspelt")) == []


def test_sleeptime_is_the_background_passes(stack, letta, script):
    def reviews():
        return stack.sql("SELECT 1 FROM passes WHERE agent_id = ? AND name = 'n1' AND cursor > 0", agent.id)

    agent = letta.agents.create(model=script.handle, enable_sleeptime=False)
    say(letta, agent, "I keep bees.")
    settle(stack, agent, "n1")
    assert agent.enable_sleeptime is False and not reviews()
    assert letta.agents.update(agent.id, enable_sleeptime=True).enable_sleeptime
    say(letta, agent, "I keep wasps too.")
    settle(stack, agent, "n1")
    assert reviews()

    older_cli = letta.agents.create(model=script.handle, enable_sleeptime=False, tags=["origin:letta-code"])
    assert older_cli.enable_sleeptime


def test_enable_thinking_holds_for_one_send(letta, script):
    settings = {"provider_type": "openai", "reasoning": {"reasoning_effort": "high"}}
    agent = letta.agents.create(model=script.handle, model_settings=settings)
    for given in ({"enable_thinking": "False"}, {"enable_thinking": "true"}, {}):
        letta.agents.messages.create(agent.id, input="Hi", **given)
    assert [request["reasoning_effort"] for request in script.requests] == ["none", "high", "high"]


def test_an_images_detail_reaches_the_model_and_stays(letta, script, agent):
    picture = image()
    picture["source"]["detail"] = "low"
    letta.agents.messages.create(agent.id, input=[picture, image()])
    parts = [part["image_url"] for part in script.requests[-1].messages[-1]["content"] if "image_url" in part]
    assert [part.get("detail") for part in parts] == ["low", None]
    assert history(letta, agent)[0].content[0].source.detail == "low"


def test_verbosity_and_a_penalty_are_sent_unless_the_model_refuses_them(stack, letta, script):
    config = {"handle": script.handle, "frequency_penalty": 0.5, "parallel_tool_calls": False}
    agent = letta.agents.create(llm_config=config, model_settings={"verbosity": "low"})
    assert (agent.llm_config.verbosity, agent.llm_config.frequency_penalty) == ("low", 0.5)
    script.then(Fail(400, {"error": {"message": "Unsupported parameter: 'verbosity'"}}), Say("Yes."))
    say(letta, agent, "Hi")
    names = ("verbosity", "frequency_penalty", "parallel_tool_calls")
    sent = [tuple(map(request.get, names)) for request in script.requests]
    assert sent == [("low", 0.5, False), (None, 0.5, False)]
    assert "verbosity setting" in str(notices(stack, agent, "surfacing"))


def test_the_state_shows_what_waits_in_any_conversation(letta, script, agent):
    assert agent.pending_approval is None
    script.then(Call("ask"))
    side = letta.conversations.create(agent_id=agent.id)
    list(letta.conversations.messages.create(side.id, input="Hi", client_tools=[{"name": "ask"}]))
    state = letta.agents.retrieve(agent.id, include=["agent.pending_approval"])
    assert state.pending_approval.tool_call.name == "ask"


def test_the_defaults_of_refused_fields_are_accepted(letta, script):
    agent = letta.agents.create(
        model=script.handle,
        from_template=None,
        template=False,
        memory_variables={},
        include_default_source=False,
    )
    letta.agents.update(agent.id, message_ids=None, last_stop_reason=None)
    names = {"assistant_message_tool_name": "send_message", "assistant_message_tool_kwarg": "message"}
    message = {"role": "user", "content": "Hi", "group_id": None}
    letta.agents.messages.create(
        agent.id,
        messages=[message],
        use_assistant_message=True,
        return_logprobs=False,
        top_logprobs=0,
        **names,
    )
    assert len(list(letta.agents.messages.list(agent.id, use_assistant_message=True, **names))) == 2


def test_an_import_takes_secrets_and_names_what_a_request_could_not_have(letta):
    llm = {"model": "far-away", "return_logprobs": True}
    compaction = {"model_settings": {"tool_call_parser": "hermes"}}
    first = agent_entry("first", llm_config=llm, memory_variables={"city": "Lyon"})
    content = agent_file(first, agent_entry("second", secrets={"MAIL": ""}, compaction_settings=compaction))
    done = imported(letta, content, secrets=json.dumps({"MAIL": "a", "BANK": "b"}), project_id="moved")
    agents = [letta.agents.retrieve(agent_id) for agent_id in done.agent_ids]
    assert [[secret.key for secret in agent.secrets] for agent in agents] == [["BANK", "MAIL"], ["MAIL"]]
    assert {agent.project_id for agent in agents} == {"moved"}
    notes = " ".join(done.notes)
    assert "tool_call_parser" in notes
    assert "log probabilities" in notes and "template and variables" in notes and "secrets" not in notes


def test_an_agents_type_means_what_it_does_in_letta(letta, script):
    workflow = letta.agents.create(model=script.handle, agent_type="workflow_agent")
    react = letta.agents.create(model=script.handle, agent_type="react_agent")
    assert workflow.tools == react.tools == []
    assert workflow.message_buffer_autoclear and not react.message_buffer_autoclear
    with pytest.raises(BadRequestError, match="agent_type sleeptime_agent"):
        letta.agents.create(model=script.handle, agent_type="sleeptime_agent")
