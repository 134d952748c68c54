"""Chains of calls always end: circles, limits, cancels, caps, scarce slots and crashes."""

import json
import time
from functools import partial

import pytest

from souveraine.store import open_store
from souveraine.store.conversation.agent_calls import finished_chains
from tests.support.model import Call, Calls, Gate, Say
from tests.support.team import PATIENCE, Member, ask, ask_tagged, delegate, response, tell
from tests.support.waiting import wait_until

SCARCE = {
    "SOUVERAINE_CONSCIOUSNESS__MAX_TURNS": 1,
    "SOUVERAINE_CONSCIOUSNESS__LEASE_SECONDS": 3,
    "SOUVERAINE_BIFROST__SLOTS": 1,
    "SOUVERAINE_MULTI_AGENT__MAX_CALLS": 4,
    "SOUVERAINE_SOUL__AGENT_TOKENS_PER_DAY": 30_000,
}


@pytest.fixture
def scarce(reused_stack, model_server):
    """Makes agents on a server with one slot for turns, one at the provider, and low limits."""
    return partial(Member, reused_stack(**SCARCE), model_server)


def test_an_agent_cannot_message_itself(member):
    ada = member("Ada")
    assert all("to itself" in ada.does(call) for call in (ask(ada), tell(ada)))


def test_a_circle_is_refused_where_it_would_close(member):
    ada, bo, cy = member("Ada"), member("Bo"), member("Cy")
    bo.script.then(delegate(), ask(cy), Say("From the delegate."), Say("From Bo."))
    cy.script.then(ask(ada), tell(ada, "Later, then."), Say("From Cy."))
    assert response(ada.does(ask(bo))) == ["From Bo."]
    assert "it is itself waiting for this turn" in cy.results()[0]
    ada.ended_runs(2)
    assert [message.sender_id for message in ada.heard()] == [cy.id]


def test_of_two_that_ask_each_other_at_once_one_is_refused(pair):
    ada, bo = pair
    gate = Gate()
    ada.begin(ask(bo, hold=gate))
    bo.begin(ask(ada, hold=gate))
    gate.wait_reached(PATIENCE, count=2)
    gate.open()
    wait_until(lambda: ada.results() and bo.results(), PATIENCE)
    refused, answered = sorted(ada.results() + bo.results())
    assert "it is itself waiting" in refused
    assert response(answered) == ["OK."]


def test_ping_pong_ends_at_the_limit_of_depth(pair):
    ada, bo = pair
    for one, other in (pair, pair[::-1]):
        one.script.fallback = lambda r, to=other: (
            Say("Sent.") if r.messages[-1]["role"] == "tool" else tell(to)
        )
    ada.begin()
    bo.ended_runs(3)
    wait_until(lambda: not (ada.has_open_calls() or bo.has_open_calls()), PATIENCE)
    assert (len(bo.heard()), len(ada.heard())) == (3, 2)
    assert "multi_agent.max_depth" in bo.results()[-1]


def test_a_cancel_ends_all_that_follows_from_the_turn(member):
    ada, bo, cy, busy = (member(name) for name in ("Ada", "Bo", "Cy", "Di"))
    held, own = Gate(), Gate()
    busy.begin(Say("Mine.", hold=own))
    own.wait_reached(PATIENCE)
    bo.script.then(tell(busy), tell(cy), delegate(), Say("Never.", hold=held))
    cy.script.then(Say("Never.", hold=held))
    run_id = ada.begin(ask(bo))
    held.wait_reached(PATIENCE, count=2)
    ada.letta.agents.messages.cancel(ada.id, run_ids=[run_id])
    assert [run.status for each in (ada, bo, cy) for run in each.runs()] == ["cancelled"] * 4
    held.wait_abandoned(PATIENCE, count=2)
    own.open()
    wait_until(lambda: not bo.has_open_calls(), PATIENCE)
    assert [run.status for run in busy.ended_runs()] == ["completed"]


def test_cancelling_the_callee_alone_is_an_error_for_the_caller(pair):
    ada, bo = pair
    bo.script.then(Say("Never.", hold=(gate := Gate())))
    ada.begin(ask(bo))
    gate.wait_reached(PATIENCE)
    bo.letta.agents.messages.cancel(bo.id)
    assert ada.ended_runs()[0].status == "completed"
    assert "its turn was cancelled" in ada.results()[0]


def test_only_a_chain_that_is_over_is_cleared_away(stack, pair):
    ada, bo = pair
    gate = Gate()
    run_id = ada.begin(ask(bo), Say("Done.", hold=gate))
    gate.wait_reached(PATIENCE)
    wait_until(lambda: not ada.has_open_calls(), PATIENCE)
    with open_store(stack.settings()) as store:
        assert run_id not in store.read_now(finished_chains, time.time())
        gate.open()
        ada.ended_runs()
        assert run_id not in store.read_now(finished_chains, 0)
        assert run_id in store.read_now(finished_chains, time.time())


def test_a_caller_gives_up_on_an_agent_that_stays_busy(reused_stack, model_server):
    stack = reused_stack(SOUVERAINE_MULTI_AGENT__BUSY_WAIT_SECONDS=0.1)
    ada, bo = Member(stack, model_server, "Ada"), Member(stack, model_server, "Bo")
    bo.begin(Say("Busy.", hold=(gate := Gate())))
    gate.wait_reached(PATIENCE)
    assert "it was busy" in ada.does(ask(bo))
    gate.open()
    assert (len(bo.ended_runs()), ada.has_open_calls()) == (1, False)


def test_waiting_parents_leave_their_slots_to_their_children(scarce):
    ada, bo, cy = scarce("Ada"), scarce("Bo"), scarce("Cy")
    bo.script.then(delegate(), ask(cy), Say("From the delegate."), Say("From Bo."))
    assert response(ada.does(ask(bo))) == ["From Bo."]
    assert len(cy.heard()) == 1


def test_one_request_has_a_limit_of_calls(scarce):
    ada, bo = scarce("Ada"), scarce("Bo")
    ada.begin(Calls([ask(bo) for _ in range(5)]))
    ada.ended_runs()
    assert ["multi_agent.max_calls" in result for result in sorted(ada.results())] == [True] + [False] * 4
    assert len(bo.heard()) == 4
    crowd = [scarce("Cy", tags=[ada.id]) for _ in range(5)]
    assert "This needs 5, and 4 are left" in ada.does(ask_tagged([ada.id]))
    assert not any(each.runs() for each in crowd)


def test_what_a_callee_spends_counts_towards_its_callers_cap(scarce):
    ada, bo, cy = scarce("Ada"), scarce("Bo"), scarce("Cy")
    long = "x" * 64_000  # Counted as 16,000 tokens, so that only Ada reaches her cap.
    bo.script.then(Say("Short.", reasoning=long))
    cy.script.then(Calls([Call("memory", {"command": "ls"})], reasoning=long), Say("Never."))
    ada.begin(ask(bo), ask(cy))
    assert "cap is 30000" in json.dumps(ada.ended_runs()[0].metadata)
    assert f"works for {ada.id}, which is at a cap" in ada.results()[1]
    assert len(cy.script.requests) == 1
    spent = "SELECT sum(completion_tokens) FROM usage WHERE agent_id = ? AND purpose = ?"
    assert ada.stack.sql(spent, ada.id, "other_agents")[0][0] >= 32_000
    assert cy.letta.agents.messages.create(cy.id, input="Hi").stop_reason.stop_reason == "end_turn"


@pytest.mark.parametrize("killed", ["turn", "all"])
def test_a_chain_finishes_after_a_crash_with_each_child_started_once(scarce, killed):
    ada, bo, cy = scarce("Ada"), scarce("Bo"), scarce("Cy")
    gate, stack = Gate(), ada.stack

    def by_last(call, answer):
        return lambda request: Say(answer) if request.messages[-1]["role"] == "tool" else call

    ada.script.fallback = by_last(Calls([ask(bo), tell(cy)]), "Done.")
    bo.script.fallback = lambda r: (
        Say("Seven.", hold=gate) if "Task from" in r.last else by_last(delegate(), "It says seven.")
    )
    ada.begin()
    gate.wait_reached(PATIENCE)
    if killed == "all":
        stack.kill_all()
        stack.start()
    else:
        stack.kill(killed)
    gate.open()
    runs = [*ada.ended_runs(), *bo.ended_runs(2), *cy.ended_runs()]
    assert [run.status for run in runs] == ["completed"] * 4
    assert response(max(ada.results())) == ["It says seven."]
    assert (len(bo.heard()), len(cy.heard())) == (1, 1)
