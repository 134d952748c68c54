"""A prompt holds what the store holds, whatever was kept from earlier turns."""

import asyncio
import re

import pytest

from souveraine.domain.messages import text_of
from souveraine.store import open_store
from souveraine.store.conversation import history, runs
from souveraine.store.conversation.conversations import get_conversation
from souveraine_consciousness.turn.context_cache import ContextCache
from tests.support.forgetting import forget, new_word, next_prompt
from tests.support.passes import agent_with

LINES = 60
WINDOW = 30_000


@pytest.fixture
def word():
    return new_word().lower()


@pytest.fixture
def store(stack):
    with open_store(stack.settings()) as opened:
        yield opened


@pytest.fixture
def agent(letta, http, script, word):
    """Its conversation is long enough for bifrost to keep it too, and has been in a prompt."""
    agent = agent_with(letta, script)
    lines = [{"role": ("user", "assistant")[n % 2], "content": f"Line {word}x{n}y."} for n in range(LINES)]
    http.post(f"/v1/conversations/{agent.id}/import", json={"messages": lines}).raise_for_status()
    assert lines_in(next_prompt(letta, agent, script), word) == [*range(LINES)]
    return agent


def lines_in(prompt, word):
    return [int(number) for number in re.findall(rf"{word}x(\d+)y", prompt)]


def last_run(store, letta, agent):
    answer = letta.agents.messages.create(agent.id, input="Hello")
    return store.read_now(runs.get_run, answer.messages[-1].run_id)


def test_each_change_to_older_messages_shows_in_the_next_prompt(store, letta, http, script, agent, word):
    def shown():
        return lines_in(next_prompt(letta, agent, script), word)

    stored = store.read_now(history.between, last_run(store, letta, agent).conversation_id, 0)
    forget(http, agent, text=f"{word}x10y")
    expected = [number for number in range(LINES) if number != 10]
    assert shown() == expected

    # As another worker or a pass would, and to a text of the same length.
    stored[20].content[0].text = f"Line {word}x99y."
    store.write_now(history.update_message, stored[20])
    expected[expected.index(20)] = 99
    assert shown() == expected

    store.write_now(history.take_out_of_context, [message.id for message in stored[:4]])
    assert shown() == expected[4:]

    letta.agents.messages.reset(agent.id)
    assert shown() == []


def test_workers_that_missed_turns_read_what_the_store_holds(store, letta, agent):
    workers = [ContextCache(store), ContextCache(store)]
    for turn in range(4):
        run = last_run(store, letta, agent)
        context, _ = asyncio.run(workers[turn % 2].read(run, WINDOW))
        conversation = store.read_now(get_conversation, run.conversation_id)
        assert context == store.read_now(history.recent_context, conversation, WINDOW)
        # A turn revises its newest messages, and may die before it has stored them.
        for message in context[-3:]:
            message.aside = "Never stored"


def test_entries_are_used_again_but_only_within_the_limit(store, letta, agent, word):
    run = last_run(store, letta, agent)

    def keeps(cache):
        first, again = (asyncio.run(cache.read(run, WINDOW))[0][0] for _ in range(2))
        assert text_of(again.content) == f"Line {word}x0y."
        return first is again

    assert keeps(ContextCache(store))
    assert not keeps(ContextCache(store, most_bytes=10_000))
