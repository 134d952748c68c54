"""An agent's life on a strict mock of each provider, with default settings."""

import pytest

from tests.support.aster import AsterState, remembers
from tests.support.beliefs import TRIAL, extraction, revision, score
from tests.support.chat import say
from tests.support.images import with_image
from tests.support.model import Call, Fail, Json, Say
from tests.support.passes import agent_with, memory_files, settle
from tests.support.providers import PROVIDERS

MOST_REFUSALS = 3
AWKWARD_TOOL = {
    "name": "notes.look up",
    "parameters": {
        "oneOf": [
            {"type": "object", "properties": {"ids": {"type": "array"}}, "required": ["ids"]},
            {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
        ]
    },
}
REFLECTION = {"fold": "A start.", "chain": "Coffee.", "flame": "Recall.", "anchor": "A trial."}


def call_awkward_tool(request):
    return Call(next(name for name in request.tool_names if name.startswith("notes")), {"query": "bees"})


def ask_for_a_call(letta, agent):
    asked = letta.agents.messages.create(agent.id, input="Look it up.", client_tools=[AWKWARD_TOOL])
    assert asked.stop_reason.stop_reason == "requires_approval"
    assert asked.messages[-1].tool_call.name == AWKWARD_TOOL["name"]
    return asked.messages[-1].tool_call.tool_call_id


def answer_call(letta, agent, call_id):
    result = {"type": "tool", "tool_call_id": call_id, "tool_return": "Two hives.", "status": "success"}
    messages = [{"type": "approval", "approvals": [result]}]
    return (
        letta.agents.messages.create(agent.id, messages=messages, client_tools=[AWKWARD_TOOL])
        .messages[-1]
        .content
    )


@pytest.mark.parametrize("kind", PROVIDERS)
def test_chat_tools_images_passes_compaction_and_a_change_of_model(stack, letta, http, connect, kind):
    mock, other = connect(kind), connect("kimi" if kind.startswith("anthropic") else "anthropic")
    script = mock.script
    script.on_schema("n1", remembers("The user keeps bees.")).on_schema("n25", Json(REFLECTION))
    script.on_schema("n100", Json({"summary": "They spoke of coffee."}))
    script.on_schema("evidence_score", Json(score())).on_schema("belief_revision", Json(revision()))
    script.on_schema("knowledge_extraction", Json(extraction("Coffee improved recall.")))
    switches = {"beliefs_enabled": True, "reflection_interval": 3}
    agent = letta.agents.create(model=mock.handle, extra_body={"_souveraine": switches})

    def settled():
        """Before each turn, or a provider with one slot would have a pass's call cut off and estimated."""
        for name in ("n1", "n25", "beliefs"):
            settle(stack, agent, name)

    script.then(Say("Hello.", reasoning="A greeting."))
    assert say(letta, agent, f"I keep bees. {TRIAL}") == "Hello."
    settled()
    assert "keeps bees" in AsterState(stack, agent).file("system/human.md")
    assert [belief["topic"] for belief in http.get(f"/v1/agents/{agent.id}/beliefs").json()] == ["coffee"]

    # The edit changes the system message between a call and its result.
    edit = {"command": "append", "path": "system/persona", "content": "I like lists."}
    script.then(Call("memory", {"command": "ls"}), Call("memory", edit, text="Noting."), Say("Done."))
    assert say(letta, agent, "Note that you like lists.") == "Noting.Done."
    assert "I like lists." in script.requests[-1].system
    settled()

    say(letta, agent, with_image("What is this?"))
    assert len(script.requests[-1].images) == mock.sees_images
    settled()
    assert "The Chain: Coffee." in str(memory_files(stack, agent, "archive/reflection_"))

    script.then(call_awkward_tool)
    call_id = ask_for_a_call(letta, agent)
    letta.agents.update(agent.id, model=other.handle)
    other.script.then(Say("You have two."), call_awkward_tool)
    assert answer_call(letta, agent, call_id) == "You have two."
    settled()
    call_id = ask_for_a_call(letta, agent)
    letta.agents.update(agent.id, model=mock.handle)
    script.then(Say("Still two."))
    assert answer_call(letta, agent, call_id) == "Still two."
    settled()

    assert letta.agents.messages.compact(agent.id).summary == "They spoke of coffee."
    assert say(letta, agent, "And now?") == "OK."
    assert "They spoke of coffee." in script.requests[-1].text
    settled()
    passes = http.get(f"/v1/agents/{agent.id}/passes").json()
    assert [one for one in passes if one["last_error"] or one["set_aside"]] == []
    assert len(mock.refusals) <= MOST_REFUSALS and len(other.refusals) <= MOST_REFUSALS, mock.refusals
    assert len(mock.wasted) <= 1, mock.wasted

    rows = [row for row in http.get(f"/v1/agents/{agent.id}/usage").json() if row["model"] == mock.handle]
    assert sum(row["prompt_tokens"] for row in rows) == sum(usage.input for usage in mock.usages)
    assert sum(row["completion_tokens"] for row in rows) == sum(usage.output for usage in mock.usages)
    # Neither its list nor genai-prices has Gemini's.
    assert letta.agents.retrieve(agent.id).llm_config.context_window == (
        32_768 if kind == "gemini" else mock.window
    )


@pytest.mark.parametrize("kind", ["anthropic", "gpt-6-responses", "gemini", "openrouter", "kimi", "deepseek"])
def test_a_models_own_state_goes_back_to_it_and_to_no_other(letta, connect, kind):
    mock, twin = connect(kind), connect(kind, api_key="another-account")
    mock.script.then(Call("memory", {"command": "ls"}, reasoning="I should look."), Say("Looked."))
    agent = agent_with(letta, mock)
    assert say(letta, agent, "Look.") == "Looked."
    assert mock.replayed
    letta.agents.update(agent.id, model=twin.handle)
    assert say(letta, agent, "Again.") == "OK."
    assert "I should look." not in str(twin.bodies)
    assert not twin.replayed


def test_thinking_is_dropped_once_an_edit_has_made_it_invalid(letta, connect):
    mock = connect("anthropic")
    agent = agent_with(letta, mock, {"memory_blocks": [{"label": "human", "value": "Rows."}]})
    for text in ("One.", "Two."):
        say(letta, agent, text)
    letta.agents.blocks.update("human", agent_id=agent.id, value="Sails.")
    for text in ("Three.", "Four."):
        say(letta, agent, text)
    assert [str(body["messages"]).count("'signature'") for body in mock.bodies] == [0, 1, 0, 1]
    assert mock.refusals == []


@pytest.mark.parametrize("kind", ["anthropic", "openrouter", "gpt-6-responses"])
def test_the_prompt_is_read_from_the_cache(letta, connect, kind):
    mock = connect(kind)
    agent = agent_with(letta, mock)
    first = letta.agents.messages.create(agent.id, input="One.").usage
    second = letta.agents.messages.create(agent.id, input="Two.").usage
    assert second.cached_input_tokens > 0.8 * first.prompt_tokens


@pytest.mark.parametrize(
    ("kind", "fields", "sent"),
    [
        (
            "gpt-6-responses",
            {"model_settings": {"reasoning": {"reasoning_effort": "high"}}},
            {"reasoning": {"effort": "high", "summary": "auto"}},
        ),
        (
            "gemini",
            {"model_settings": {"thinking_config": {"thinking_budget": 2000}}},
            {"reasoning_effort": "low"},
        ),
        (
            "anthropic",
            {"model_settings": {"effort": "max"}},
            {"output_config": {"effort": "max"}, "thinking": {"type": "adaptive", "display": "summarized"}},
        ),
        (
            "anthropic",
            {"model_settings": {"thinking": {"type": "enabled", "budget_tokens": 3000}}},
            {"thinking": {"type": "adaptive", "display": "summarized"}},
        ),
        (
            "anthropic-older",
            {"enable_reasoner": True, "max_reasoning_tokens": 3000, "max_tokens": 500},
            {"thinking": {"type": "enabled", "budget_tokens": 3000}},
        ),
        (
            "anthropic-older",
            {"llm_config": {"reasoning_effort": "low"}},
            {"thinking": {"type": "enabled", "budget_tokens": 2048}},
        ),
        ("deepseek", {"reasoning": False}, {"thinking": {"type": "disabled"}}),
    ],
)
def test_reasoning_settings_reach_the_provider_and_survive_a_round_trip(
    letta, http, connect, kind, fields, sent
):
    mock = connect(kind)
    made = http.post(
        "/v1/agents", json={"model": mock.handle, **fields, "_souveraine": {"n1_enabled": False}}
    )
    agent = letta.agents.retrieve(made.raise_for_status().json()["id"])
    for _ in range(2):
        mock.script.then(Call("memory", {"command": "ls"}))
        assert say(letta, agent, "Think.") == "OK."
        assert {name: mock.bodies[-1].get(name) for name in sent} == sent
        http.patch(f"/v1/agents/{agent.id}", json={"model_settings": made.json()["model_settings"]})
    assert mock.refusals == []


def test_a_thinking_budget_waits_out_another_models_call(letta, connect):
    first, second = connect("kimi"), connect("anthropic-older")
    first.script.then(call_awkward_tool)
    agent = agent_with(letta, first, {"reasoning": True})
    call_id = ask_for_a_call(letta, agent)
    letta.agents.update(agent.id, model=second.handle)
    assert answer_call(letta, agent, call_id) == say(letta, agent, "Thanks.") == "OK."
    assert ["thinking" in body for body in second.bodies] == [False, True]


def test_a_setting_that_the_model_does_not_take_is_told_once(stack, letta, http, connect):
    mock = connect("mistral")
    agent = agent_with(
        letta,
        mock,
        {"model_settings": {"provider_type": "openai", "reasoning": {"reasoning_effort": "high"}}},
    )
    body = {"input": "Hello", "streaming": True}
    streams = [http.post(f"/v1/agents/{agent.id}/messages", json=body).text for _ in range(2)]
    assert ["does not take the agent's reasoning setting" in text for text in streams] == [True, False]
    assert len(mock.refusals) == 1


@pytest.mark.parametrize("kind", ["anthropic", "gpt-6-responses", "deepseek", "lm-studio", "ollama-cloud"])
def test_an_agents_response_format_is_kept_to(letta, http, connect, kind):
    fields = {"day": {"type": "string"}, "hour": {"type": "integer", "maximum": 23}}
    schema = {"name": "when", "schema": {"type": "object", "properties": fields, "required": ["day"]}}
    mock = connect(kind)
    mock.script.on_schema("when", Json({"day": "Saturday"}), Json({"day": "Sunday", "hour": 25}))
    agent = agent_with(letta, mock, {"response_format": {"type": "json_schema", "json_schema": schema}})
    assert say(letta, agent, "When?") == '{"day": "Saturday"}'
    misfit = http.post(f"/v1/agents/{agent.id}/messages", json={"input": "And then?"})
    assert misfit.status_code == 502 and "25 is greater than the maximum" in misfit.text


@pytest.mark.parametrize(
    "schema", [{}, {"type": "thing"}, {"$ref": "http://127.0.0.1/schema"}, {"pattern": "(?=a)"}]
)
def test_a_response_format_that_cannot_be_checked_is_refused(http, schema):
    refused = http.post(
        "/v1/agents", json={"response_format": {"type": "json_schema", "json_schema": schema}}
    )
    assert refused.status_code == 422 and "response_format" in refused.text


def test_a_long_answer_is_not_cut_at_the_providers_default(letta, connect):
    mock = connect("fireworks")
    mock.script.then(Say("x" * 12_000))
    assert len(say(letta, agent_with(letta, mock), "Go on.")) == 12_000


def test_a_small_output_cap_leaves_room_to_think(letta, connect):
    mock = connect("thinker")
    agent = agent_with(letta, mock, {"max_tokens": 100})
    assert say(letta, agent, "One.") == say(letta, agent, "Two.") == "OK."
    assert len(mock.wasted) == 1


def test_a_models_output_limit_is_learnt(letta, connect):
    mock = connect("gpt-4o")
    agent = agent_with(letta, mock, {"max_tokens": 30_000})
    assert say(letta, agent, "One.") == say(letta, agent, "Two.") == "OK."
    assert [body["max_tokens"] for body in mock.bodies] == [30_000, 16_384, 16_384]


def test_an_agents_window_follows_its_model(letta, model_server):
    large, small = model_server.script(window=200_000), model_server.script(window=8192)
    agent = agent_with(letta, large, {"context_window_limit": 100_000})
    assert agent.llm_config.context_window == 100_000
    assert letta.agents.update(agent.id, model=small.handle).llm_config.context_window == 8192
    assert letta.agents.update(agent.id, model="unheard-of").llm_config.context_window == 100_000


def test_an_llm_config_that_is_written_back_pins_nothing(letta, http, model_server):
    small, large = model_server.script(window=8192), model_server.script(window=200_000)
    path = f"/v1/agents/{agent_with(letta, small).id}"
    echoed = http.get(path).json()["llm_config"]
    assert (
        http.patch(path, json={"llm_config": echoed | {"temperature": 0.5}}).json()["llm_config"][
            "temperature"
        ]
        == 0.5
    )
    changed = http.patch(path, json={"llm_config": echoed | {"model": large.name}}).json()["llm_config"]
    assert (changed["model"], changed["context_window"]) == (large.name, 200_000)


def test_a_schema_that_is_refused_in_unknown_words_gives_way_to_a_plainer_form(stack, letta, script):
    script.on_schema("n1", Fail(400, "Invalid request body."))
    script.fallback = lambda request: (
        remembers("The user rows.") if "response_format" in request else Say("OK.")
    )
    agent = agent_with(letta, script, n1_enabled=True)
    say(letta, agent, "I row.")
    assert "rows" in AsterState(stack, agent).settled().file("system/human.md")
    assert script.requests[-1]["temperature"] == 0


def test_lessons_and_providers_outlast_a_restart(stack, letta, connect):
    mock = connect("gpt-6")
    agent = agent_with(letta, mock)
    say(letta, agent, "One.")
    stack.kill("bifrost")
    assert say(letta, agent, "Two.") == "OK."
    assert len(mock.refusals) == 1
    assert [body.path for body in mock.bodies] == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
