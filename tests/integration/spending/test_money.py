"""What calls cost, and the caps on that."""

import time

import letta_client
import pytest
from sqlalchemy import func, insert, select

from souveraine.store import open_store
from souveraine.store.account import usage
from tests.support.chat import say
from tests.support.model import BreakOff, Call, Gate, Raw, Say, chunk
from tests.support.passes import agent_with
from tests.support.waiting import wait_until


def costing(prompt_tokens, **more):
    counts = {"prompt_tokens": prompt_tokens, "completion_tokens": 1000, **more}
    return [{"choices": [], "usage": counts}, "data: [DONE]\n\n"]


def said_for(prompt_tokens, **more):
    return Raw([chunk(content="OK."), chunk("stop"), *costing(prompt_tokens, **more)])


def model_rows(http, agent):
    return [row for row in http.get(f"/v1/agents/{agent.id}/usage").json() if row["model"]]


@pytest.mark.parametrize(
    ("name", "answer", "dollars"),
    [
        ("gpt-4o-mini", said_for(10_000, cost=0.25), 0.25),
        ("o3", said_for(10, cost=0.5, is_byok=True, cost_details={"upstream_inference_cost": 3}), 3.5),
        ("gpt-4o", said_for(10_000, prompt_tokens_details={"cached_tokens": 4000}), 0.03),
        ("home-made", said_for(10_000), 0.011),
    ],
)
def test_money_is_the_providers_figure_or_the_catalogues_or_the_operators(
    letta, http, model_server, name, answer, dollars
):
    agent = agent_with(letta, model_server.script(name=name).then(answer))
    say(letta, agent, "Hello")
    [row] = model_rows(http, agent)
    assert (row["model"], row["dollars"], row["estimated"], row["stopped_calls"]) == (name, dollars, False, 0)


def test_replies_that_were_stopped_are_counted_as_estimates(letta, http, script):
    agent = agent_with(letta, script.then(BreakOff("Half a"), Say("One two three.", hold=Gate(), after=2)))
    with pytest.raises(letta_client.APIStatusError):
        say(letta, agent, "One")
    stream = letta.agents.messages.create(agent.id, input="Two", streaming=True, stream_tokens=True)
    next(message for message in stream if message.message_type == "assistant_message")
    letta.agents.messages.cancel(agent.id)
    wait_until(lambda: model_rows(http, agent)[0]["model_calls"] == 2)
    [row] = model_rows(http, agent)
    assert (row["stopped_calls"], row["estimated_calls"], row["estimated"]) == (2, 2, True)
    assert row["prompt_tokens"] > 500 and row["completion_tokens"] > 0 and row["dollars"] > 0


def test_caps_on_money_stop_the_background_first_and_bind_each_call(new_stack, model_server):
    stack = new_stack(
        SOUVERAINE_BIFROST__PRICES='{"*": {"input": 1, "output": 0}}',
        SOUVERAINE_SOUL__AGENT_DOLLARS_PER_DAY=1,
        SOUVERAINE_SOUL__SERVER_DOLLARS_PER_MONTH=1.5,
    )
    letta, http, script = stack.letta(), stack.http(), model_server.script()
    agent = agent_with(letta, script.then(said_for(850_000)), n1_enabled=True)
    say(letta, agent, "One")

    def errors():
        return [
            one["last_error"] for one in http.get(f"/v1/agents/{agent.id}/passes").json() if one["last_error"]
        ]

    assert "background work stops at 80%" in wait_until(errors)[0]
    assert not script.schema_requests()

    script.then(
        lambda request: Raw([*Call("memory", {"command": "ls"}).events(request)[:-2], *costing(200_000)])
    )
    with pytest.raises(letta_client.APIStatusError, match=r"spent \$1.05 today.*agent_dollars_per_day"):
        say(letta, agent, "Two")
    with pytest.raises(letta_client.RateLimitError):
        say(letta, agent, "Three")
    assert len(script.requests) == 2

    letta.agents.delete(agent.id)
    other = agent_with(letta, script.then(said_for(500_000)))
    say(letta, other, "One")
    with pytest.raises(letta_client.RateLimitError, match=r"server has spent \$1.55 this month"):
        say(letta, other, "Two")


def test_old_usage_is_rolled_up_and_keeps_its_totals(stack, letta, http, script):
    agent, today = agent_with(letta, script), int(time.time() // usage.DAY_SECONDS)
    [(user_id,)] = stack.sql("SELECT user_id FROM agents WHERE id = ?", agent.id)
    rows = [
        {
            "user_id": user_id,
            "agent_id": agent.id,
            "day": day,
            "since": day * usage.DAY_SECONDS + 10 * n,
            "purpose": "turn",
            "model": model,
        }
        | vars(usage.Counts(model_calls=1, prompt_tokens=n, microdollars=7))
        for day in range(today - 25, today)
        for model in "ab"
        for n in range(5)
    ]
    with open_store(stack.settings()) as store:
        store.write_now(lambda connection: connection.execute(insert(usage.usage), rows))
        before = model_rows(http, agent)
        stack.kill("turn")
        count = select(func.count()).where(usage.usage.c.agent_id == agent.id)
        wait_until(lambda: store.read_now(lambda connection: connection.scalar(count)) == 24 * 2 + 10)
    assert model_rows(http, agent) == before and len(before) == 50
