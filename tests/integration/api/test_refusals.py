"""No refusal breaks a conversation, and a failed message can be tried again or withdrawn."""

import letta_client
import pytest

from tests.support.chat import ended_run, history, kinds, say, transcript
from tests.support.images import with_image
from tests.support.model import Call, Fail, Gate, Raw, Say, chunk
from tests.support.passes import agent_with, settle
from tests.support.waiting import wait_until

NO = Fail(400, {"error": {"message": "Rule 7 says no."}})
FILTERS = {"a status": NO, "a finish reason": Raw([chunk("content_filter")]), "a 413": Fail(413, "Too big")}


def refusing(script, condition, refusal=NO):
    script.fallback = lambda request: refusal if condition(request) else Say("OK.")


def notes(letta, agent):
    return [message.content for message in history(letta, agent) if message.message_type == "system_message"]


def fails(letta, agent, text, **options):
    with pytest.raises(letta_client.APIStatusError) as raised:
        letta.agents.messages.create(agent.id, **options or {"input": text})
    return letta.runs.list(agent_id=agent.id, limit=1).items[0].id, str(raised.value)


def asks_once_more(letta, agent, script):
    """The prompt of a further message, which must be taken at once."""
    before = len(script.requests)
    assert say(letta, agent, "And now?") == "OK."
    assert len(script.requests) == before + 1
    return script.requests[-1]


def test_a_model_that_takes_no_images_goes_on_without_and_says_so(letta, script):
    refusing(
        script,
        lambda r: r.images,
        Fail(400, "Invalid content type. image_url is only supported by certain models."),
    )
    agent = agent_with(letta, script)
    say(letta, agent, with_image("What is this?"))
    assert "an image that you cannot see" in asks_once_more(letta, agent, script).text
    assert ["takes no images" in note for note in notes(letta, agent)] == [True]


def test_an_oversized_image_is_left_out_and_the_others_stay(letta, script):
    refusing(
        script,
        lambda r: any(len(url) > 5_000_000 for url in r.images),
        Fail(400, "image exceeds 5 MB maximum"),
    )
    agent = agent_with(letta, script)
    say(letta, agent, with_image("A small one."))
    answered = letta.agents.messages.create(agent.id, input=with_image("A large one.", 5_000_000))
    assert kinds(answered.messages) == ["system_message", "assistant_message"]
    assert "exceeds 5 MB" in answered.messages[0].content and "the images in" in answered.messages[0].content
    prompt = asks_once_more(letta, agent, script)
    assert len(prompt.images) == 1 and "A large one." in prompt.text and "exceeds" not in prompt.text
    assert len(history(letta, agent)[2].content[1].source.data) > 5_000_000


def test_older_images_give_way_to_the_newest(letta, script):
    refusing(script, lambda request: len(request.images) > 2)
    agent = agent_with(letta, script)
    for size in (10, 20, 3000):
        say(letta, agent, with_image("Look.", size))
    assert [len(url) > 3000 for url in asks_once_more(letta, agent, script).images] == [True]


@pytest.mark.parametrize("how", FILTERS)
def test_a_filtered_message_is_set_aside_and_stays_in_the_history(letta, script, how):
    refusing(script, lambda request: "wormwood" in request.text, FILTERS[how])
    agent = agent_with(letta, script)
    say(letta, agent, "I keep bees.")
    _, reason = fails(letta, agent, "Tell me of wormwood.")
    assert "The message is kept" in reason and len(script.requests) == 3
    assert say(letta, agent, "Never mind.") == "OK."
    assert "I keep bees." in asks_once_more(letta, agent, script).text
    assert ("user", "Tell me of wormwood.") in transcript(letta, agent)
    assert ["the exchange in message-" in note for note in notes(letta, agent)] == [True]


def test_a_message_that_always_gets_a_500_is_set_aside_by_the_next(letta, script):
    refusing(
        script, lambda request: "wormwood" in request.text, Fail(500, "Template error", {"Retry-After": "0"})
    )
    agent = agent_with(letta, script)
    say(letta, agent, "I keep bees.")
    fails(letta, agent, "Tell me of wormwood.")
    assert say(letta, agent, "Never mind.") == "OK."
    assert "I keep bees." in asks_once_more(letta, agent, script).text and len(notes(letta, agent)) == 1


LATE_REFUSALS = {
    "after thought": [chunk(reasoning_content="Hm"), chunk("content_filter")],
    "after text": [chunk(content="Well, the"), chunk("content_filter")],
    "as an error": [chunk(content="Well, the"), {"error": {"message": "Rule 7 says no."}}],
}


@pytest.mark.parametrize("how", LATE_REFUSALS)
def test_a_refusal_that_comes_after_the_first_token_is_set_aside_too(letta, script, how):
    refusing(script, lambda request: "wormwood" in request.text, Raw(LATE_REFUSALS[how]))
    agent = agent_with(letta, script)
    fails(letta, agent, "Tell me of wormwood.")
    assert len(script.requests) == 1
    assert say(letta, agent, "Never mind.") == "OK."
    assert "Never mind." in asks_once_more(letta, agent, script).text and len(notes(letta, agent)) == 1


def test_a_word_that_a_new_filter_refuses_costs_only_its_exchange(letta, script):
    agent = agent_with(letta, script)
    for number in range(10):
        say(letta, agent, f"remark {number}")
    refusing(script, lambda request: "remark 7" in request.text)
    assert say(letta, agent, "Hello") == "OK."
    prompt = asks_once_more(letta, agent, script).text
    assert [number for number in range(10) if f"remark {number}" not in prompt] == [7]


def test_a_setting_that_is_refused_in_unknown_words_is_named(letta, script):
    refusing(script, lambda request: "reasoning_effort" in request)
    agent = agent_with(
        letta,
        script,
        {"model_settings": {"provider_type": "openai", "reasoning": {"reasoning_effort": "high"}}},
    )
    assert say(letta, agent, "Hello") == "OK."
    assert "model settings" in notes(letta, agent)[0]


def test_neither_aster_nor_recall_brings_a_filtered_message_back(stack, letta, http, script):
    refusing(script, lambda request: "wormwood" in request.text)
    nothing = '{"facts": [], "reminders": [], "promises": [], "alerts": []}'
    quoting = Fail(400, "The word wormwood is not allowed.")
    script.on_schema("n1", lambda request: quoting if "wormwood" in request.text else Say(nothing))
    agent = agent_with(letta, script, n1_enabled=True, recall_enabled=True)
    fails(letta, agent, "How bitter is the herb wormwood?")
    settle(stack, agent, "n1")
    say(letta, agent, "Never mind.")
    assert "could not review" in script.requests[-1].text
    wait_until(
        lambda: (
            "wormwood"
            in http.post("/v1/messages/search", json={"query": "bitter herb", "agent_id": agent.id}).text
        )
    )
    letta.agents.messages.reset(agent.id)
    before = len(script.requests)
    assert say(letta, agent, "How bitter is the herb?") == "OK."
    assert len(script.requests) == before + 1


def test_a_refused_tool_result_is_withheld(letta, script):
    refusing(script, lambda request: "Last commit" in request.text)
    agent = agent_with(letta, script)
    say(letta, agent, "I keep bees.")
    script.then(Call("memory", {"command": "status"}))
    assert say(letta, agent, "Look.") == "OK."
    prompt = asks_once_more(letta, agent, script)
    assert "withheld" in prompt.texts("tool")[0] and "I keep bees." in prompt.text


def test_a_prompt_that_is_too_long_in_unknown_words_is_shortened(letta, script):
    refusing(script, lambda request: request.text.count("remark") > 8)
    agent = agent_with(letta, script)
    for number in range(9):
        assert say(letta, agent, f"remark {number}") == "OK."
    prompt = asks_once_more(letta, agent, script).text
    assert [number for number in range(9) if f"remark {number}" in prompt] == [4, 5, 6, 7, 8]
    assert len(transcript(letta, agent)) == 20


def test_refused_memory_is_left_out_for_the_turn_in_a_bounded_number_of_tries(letta, script):
    refusing(script, lambda request: "wormwood" in request.text)
    agent = agent_with(letta, script, {"memory_blocks": [{"label": "human", "value": "Rows."}]})
    for number in range(4):
        say(letta, agent, f"remark {number}")
    letta.agents.blocks.update("human", agent_id=agent.id, value="Grows wormwood.")
    assert say(letta, agent, "Hello?") == "OK."
    assert "memory blocks" in notes(letta, agent)[0] and len(script.requests) <= 4 + 20
    letta.agents.blocks.update("human", agent_id=agent.id, value="Grows beans.")
    assert "remark 0" in asks_once_more(letta, agent, script).text


def test_a_passing_refusal_or_a_lasting_one_costs_the_conversation_nothing(letta, script):
    agent = agent_with(letta, script)
    for number in range(3):
        say(letta, agent, with_image(f"remark {number}"))
    script.then(NO)
    assert say(letta, agent, "remark 3") == "OK."
    refusing(script, lambda _: True, Fail(400, "This organisation is suspended."))
    for number in (4, 5):
        assert "suspended" in fails(letta, agent, f"remark {number}")[1]
    script.fallback = Say("OK.")
    assert asks_once_more(letta, agent, script).text.count("remark") == 6
    assert notes(letta, agent) == []


@pytest.mark.parametrize("way", ["the route", "the same words", "the same otid", "another otid"])
def test_a_failed_message_is_tried_again_without_being_doubled(letta, http, script, way):
    def sent(otid):
        return {"messages": [{"role": "user", "content": "Hello", "otid": otid if "otid" in way else None}]}

    agent = agent_with(letta, script)
    script.then(Fail(401), Fail(401))
    fails(letta, agent, "", **sent("a"))
    run_id, _ = fails(letta, agent, "", **sent("a"))
    if way == "the route":
        assert ended_run(letta, http.post(f"/v1/runs/{run_id}/retry").json()["id"]).status == "completed"
    else:
        letta.agents.messages.create(agent.id, **sent("b" if way == "another otid" else "a"))
    if way == "the same otid":
        assert letta.agents.messages.create(agent.id, **sent("a")).messages[-1].content == "OK."
    assert transcript(letta, agent) == [("user", "Hello"), ("assistant", "OK.")]
    assert (len(script.requests), script.requests[-1].text.count("Hello")) == (3, 1)
    assert http.post(f"/v1/runs/{run_id}/retry").status_code == 409


def test_a_retry_does_not_run_a_tool_twice(letta, http, script):
    agent = agent_with(letta, script)
    script.then(Call("memory", {"command": "status"}), Fail(401))
    run_id, _ = fails(letta, agent, "Look.")
    ended_run(letta, http.post(f"/v1/runs/{run_id}/retry").json()["id"])
    assert kinds(history(letta, agent)) == [
        "user_message",
        "tool_call_message",
        "tool_return_message",
        "assistant_message",
    ]


def test_a_failed_message_is_withdrawn(letta, http, script):
    agent = agent_with(letta, script)
    done = letta.agents.messages.create(agent.id, input="I keep bees.").messages[-1].run_id
    script.then(Call("memory", {"command": "status"}), Fail(401))
    run_id, _ = fails(letta, agent, "A slip.")
    assert len(http.post(f"/v1/runs/{run_id}/withdraw").json()["message_ids"]) == 3
    for run, action in [(run_id, "withdraw"), (run_id, "retry"), (done, "withdraw")]:
        assert http.post(f"/v1/runs/{run}/{action}").status_code == 409
    assert "A slip." not in asks_once_more(letta, agent, script).text
    assert "A slip." not in str(history(letta, agent))
    assert "A slip." in str(history(letta, agent, include_err=True))

    def found(query):
        return http.post("/v1/messages/search", json={"query": query, "agent_id": agent.id}).text

    wait_until(lambda: "And now?" in found("now"))
    assert "A slip." not in found("slip")


def test_withdrawing_one_message_uncovers_the_failed_one_before(letta, http, script):
    agent = agent_with(letta, script.then(Fail(401), Fail(401)))
    fails(letta, agent, "First")
    http.post(f"/v1/runs/{fails(letta, agent, 'Second')[0]}/withdraw").raise_for_status()
    say(letta, agent, "First")
    assert transcript(letta, agent) == [("user", "First"), ("assistant", "OK.")]


def test_reasoning_before_a_lone_closing_tag_is_never_stored_as_the_reply(letta, script):
    agent = agent_with(letta, script)
    script.then(Say("Which day? Hm.</think>Saturday.", hold=(gate := Gate()), after=1))
    for _ in letta.agents.messages.create(agent.id, input="When?", streaming=True, stream_tokens=True):
        gate.open()
    script.then(Say("And the hour?</think>At nine."))
    stream = letta.agents.messages.create(agent.id, input="What time?", streaming=True, stream_tokens=True)
    assert "".join(m.content for m in stream if m.message_type == "assistant_message") == "At nine."
    assert [text for role, text in transcript(letta, agent) if role == "assistant"] == [
        "Saturday.",
        "At nine.",
    ]
