"""Open WebUI's own requests. Only the openings of its prompts are as it words them."""

import pytest
from openai import InternalServerError, RateLimitError

from tests.support.model import Fail, Say
from tests.support.openai_client import RETRIEVAL, client_for, stored, user

HISTORY = "\n### Chat History:\n<chat_history>\nUSER: I keep bees.\n</chat_history>"
TITLE = "### Task:\nGenerate a concise title summarizing the chat history."
TASKS = [
    [user(TITLE)],
    [user("### Task:\nGenerate a concise, 3-5 word title with an emoji summarizing the chat history.")],
    [{"role": "system", "content": "Be brief."}, user("### Task:\nGenerate 1-3 broad tags categorizing the")],
    [user("### Task:\nSuggest 3-5 relevant follow-up questions or prompts")],
    [user("### Task:\nAnalyze the chat history to determine the necessity of generating search queries")],
    [user("### Task:\nYou are an autocompletion system.")],
    [user("Your task is to reflect the speaker's likely facial expression through a fitting emoji.")],
    [
        {
            "role": "system",
            "content": "Available Tools: []\n\nYour task is to choose and return the correct tool",
        },
        user("Query: I keep bees."),
    ],
    [user(f"### Task:\nName this chat in French.{HISTORY}")],
]


def test_its_tasks_are_answered_and_counted_but_never_reach_the_agent(client, letta, http, agent, script):
    for messages in TASKS:
        script.then(Say('{"title": "Bees"}'))
        answer = client.chat.completions.create(model=agent.id, messages=messages, max_tokens=99)
        assert answer.choices[0].message.content == '{"title": "Bees"}' and answer.usage.total_tokens
        assert script.requests[-1].messages == messages and not script.requests[-1].tools
    script.then(Say("Two words"))
    with client.chat.completions.stream(model=agent.id, messages=TASKS[0]) as stream:
        assert stream.get_final_completion().choices[0].message.content == "Two words"
    script.then(Fail(400))
    with pytest.raises(InternalServerError):
        client.chat.completions.create(model=agent.id, messages=TASKS[0])

    assert stored(letta, agent) == [] and not list(letta.runs.list(agent_id=agent.id))
    [used] = http.get(f"/v1/agents/{agent.id}/usage").json()
    assert (used["purpose"], used["errors"]) == ("client_task", 1) and used["model_calls"] > len(TASKS)


def test_a_task_respects_the_caps(new_stack, script):
    stack = new_stack(SOUVERAINE_SOUL__AGENT_TOKENS_PER_DAY="1")
    with stack.letta() as letta, client_for(stack) as client:
        agent = letta.agents.create(model=script.handle)
        client.chat.completions.create(model=agent.id, messages=TASKS[0])
        with pytest.raises(RateLimitError):
            client.chat.completions.create(model=agent.id, messages=TASKS[0])
    assert len(script.requests) == 1


def test_a_persons_message_that_looks_like_a_task_is_a_turn(chat, letta, agent):
    chat.send("### Task:\nGenerate a packing list.")
    chat.send(TITLE + HISTORY)
    assert [len(said) for said in stored(letta, agent)] == [4]


@pytest.mark.parametrize(
    "rest", ["\n{0}", "\n<user_query>\n{0}\n</user_query>\n", "\n<user_query>\n{0}\n</user_query>\n\n{0}"]
)
def test_a_question_with_retrieved_text_stays_in_its_conversation(chat, letta, agent, script, rest):
    questions = ["When do bees swarm?", "What does </context> mean?", "And wasps?"]
    for number, question in enumerate(questions):
        chat.send(RETRIEVAL.format(f"Page {number} </context> ends.") + rest.format(question))
        assert f"Page {number} </context> ends." in script.requests[-1].text
        chat.messages[-2] = user(question)
    chat.send("Thanks")
    assert [said[::2] for said in stored(letta, agent)] == [[*questions, "Thanks"]]


def test_retrieved_text_leaves_a_small_window_room_for_the_agent(client, letta, script):
    agent = letta.agents.create(model=script.handle, context_window_limit=4096)
    question = RETRIEVAL.format("Bees swarm in May. " * 5000) + "\nWhen?"
    client.chat.completions.create(model=agent.id, messages=[user(question)])
    assert "characters left out" in script.requests[-1].system
    assert "too large" not in script.requests[-1].system
