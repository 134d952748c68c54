"""Tool rules, against models that do not keep to them."""

import json

import pytest
from letta_client import BadRequestError

from tests.support.chat import ended_run, history, say, spoken
from tests.support.lists import new_user
from tests.support.model import Call, Calls, Fail, Gate, Say
from tests.support.passes import agent_with
from tests.support.tool_rules import GATE, SHOP, Shop, rule
from tests.support.waiting import wait_until

LIST = Call("memory", {"command": "ls"})
SEARCH = Call("conversation_search", {"query": "bees"})
ARCHIVE = Call("archival_memory_insert", {"content": "Refunded."})


def stop_of(response):
    return response.stop_reason.stop_reason


def decide(letta, agent, response, approve):
    call_id = response.messages[-1].tool_call.tool_call_id
    answer = {"type": "approval", "tool_call_id": call_id, "approve": approve}
    return letta.agents.messages.create(agent.id, messages=[{"type": "approval", "approvals": [answer]}])


def archived(letta, agent):
    return [passage.text for passage in letta.agents.passages.list(agent.id)]


def test_a_refund_runs_only_once_right_after_a_check(letta, script):
    shop, check, refund = Shop(letta, script, GATE), Call("check_id"), Call("refund")
    script.then(refund, Calls([check, refund]), Calls([refund, refund]), Say("Done."))
    assert stop_of(shop.send()) == "end_turn" and shop.ran == ["check_id", "refund"]
    others = ["check_id", "reject", "log"]
    assert [request.tool_names for request in script.requests] == [others, others, ["refund"], others]
    assert "only right after check_id" in script.requests[1].last
    assert "only right after check_id" in script.requests[0].system


def test_neither_a_failed_check_nor_that_of_an_earlier_message_opens_the_gate(letta, script):
    shop = Shop(letta, script, GATE)
    script.then(Call("check_id"), Say("Checked."), Call("refund"), Call("check_id"), Call("refund"))
    assert spoken(shop.send().messages) == "Checked."
    shop.results["check_id"] = ("error", "no such person")
    shop.send("Now refund")
    assert shop.ran == ["check_id", "check_id"]


@pytest.mark.parametrize(("result", "next_tool"), [("True", "refund"), ("False", "reject")])
def test_a_workflow_branches_on_a_result_and_ends_with_its_last_tool(letta, script, result, next_tool):
    shop = Shop(
        letta,
        script,
        rule("run_first", "check_id"),
        rule("conditional", "check_id", child_output_mapping={True: "refund"}, default_child="reject"),
        rule("exit_loop", "refund"),
        rule("exit_loop", "reject"),
    )
    shop.results["check_id"] = ("success", result)
    script.fallback = lambda request: Calls([Call(name) for name in SHOP])
    assert stop_of(shop.send()) == "tool_rule" and shop.ran == ["check_id", next_tool]
    asked = [(request.tool_names, request["tool_choice"]) for request in script.requests]
    assert asked == [(["check_id"], "required"), ([next_tool], "required")]


def test_a_limit_counts_over_runs_and_within_one_reply(letta, script):
    shop = Shop(letta, script, rule("max_count_per_step", "log", max_count_limit=2))
    script.then(Call("log"), Calls([Call("log")] * 3), Call("log"), Say("Done."), Call("log"))
    shop.send()
    assert shop.ran == ["log"] * 2 and "log" not in script.requests[-1].tool_names
    shop.send("Again")
    assert shop.ran == ["log"] * 3


@pytest.mark.parametrize(("opening", "stop"), [(Say("Bye."), "end_turn"), (Call("reject"), "tool_rule")])
def test_a_required_tool_is_called_before_the_turn_ends(letta, script, opening, stop):
    shop = Shop(letta, script, rule("required_before_exit", "log"), rule("exit_loop", "reject"))
    script.then(opening, Call("log"))
    assert stop_of(shop.send()) == stop and shop.ran[-1] == "log" and not script.refused
    assert (script.requests[1].tool_names, script.requests[1]["tool_choice"]) == (["log"], "required")


def test_send_message_counts_as_a_call(letta, script):
    rules = [
        rule("run_first", "send_message"),
        rule("constrain_child_tools", "send_message", children=["log"]),
    ]
    shop = Shop(letta, script, *rules, rule("exit_loop", "log"), tools=["send_message"])
    script.then(Call("log"), Call("send_message", {"message": "One moment."}), Call("log"))
    assert stop_of(shop.send()) == "tool_rule" and shop.ran == ["log"]
    assert spoken(history(letta, shop.agent)) == "One moment."


@pytest.mark.parametrize(
    ("first", "reply", "stop", "calls"),
    [
        ("check_id", Say("Refunded!"), "no_tool_call", 3),
        ("check_id", Call("refund"), "invalid_tool_call", 5),
        ("misspelt", Say("Refunded!"), "no_tool_call", 0),
    ],
)
def test_a_rule_that_is_not_kept_ends_the_turn_with_the_cause(letta, script, first, reply, stop, calls):
    shop = Shop(letta, script, rule("run_first", first))
    script.fallback = reply
    response = shop.send()
    assert (stop_of(response), len(script.requests), shop.ran) == (stop, calls, [])
    assert f"{first} must be called first" in response.messages[-1].content
    assert not spoken(history(letta, shop.agent))


def test_a_misspelt_name_is_refused_unless_it_is_registered(stack, script):
    letta, _ = new_user(stack)
    slip = [rule("parent_last_tool", "check_id", children=["shedule"])]
    with pytest.raises(BadRequestError, match="'shedule', which is no tool; did you mean schedule"):
        letta.agents.create(tool_rules=slip)
    agent = letta.agents.create(model=script.handle)
    with pytest.raises(BadRequestError, match="did you mean schedule"):
        letta.agents.update(agent.id, tool_rules=slip)
    letta.tools.create(source_code='def shedule():\n    """Runs on the client."""')
    letta.agents.update(agent.id, tool_rules=slip)
    assert stop_of(letta.agents.messages.create(agent.id, input="Go")) == "end_turn"


def test_a_misspelt_name_does_not_leave_a_clients_tool_unbound(letta, script):
    shop = Shop(letta, script, rule("parent_last_tool", "check_id", children=["refnud"]))
    script.then(Call("refund"))
    response = shop.send()
    assert (stop_of(response), shop.ran) == ("invalid_tool_call", [])
    assert "did you mean refund?" in response.messages[-1].content


@pytest.mark.parametrize("then", [LIST, Say("No."), Fail(401)], ids=["call", "words", "failure"])
def test_words_that_are_thrown_away_count_in_the_runs_usage(letta, http, script, then):
    agent = agent_with(letta, script, {"tool_rules": [rule("run_first", "memory")]})
    script.then(Say("Too soon."), Say("Still too soon."), then)
    http.post(f"/v1/agents/{agent.id}/messages", json={"input": "Go"})
    [run] = letta.runs.list(agent_id=agent.id)

    def spent():
        rows = http.get(f"/v1/agents/{agent.id}/usage").json()
        return sum(row["completion_tokens"] for row in rows if row["purpose"] == "turn")

    counted = letta.runs.usage.retrieve(run.id).completion_tokens
    wait_until(lambda: spent() == counted > 0)


def test_words_in_place_of_a_call_are_not_streamed(letta, script):
    agent = agent_with(letta, script, {"tool_rules": [rule("run_first", "memory")]})
    script.then(Say("Too soon."), Call("memory", "{broken"), LIST, Say("Now."))
    stream = letta.agents.messages.create(agent.id, input="Go", streaming=True, stream_tokens=True)
    assert spoken(stream) == "Now." and "Call a tool now" in script.requests[1].last
    assert [request.get("tool_choice") for request in script.requests] == ["required"] * 3 + [None]


@pytest.fixture
def guarded(letta, script):
    fixed = [{"name": ARCHIVE.name, "args": {"content": "Fixed."}}]
    rules = [
        rule("run_first", "memory", args={"command": "ls"}),
        rule("constrain_child_tools", "memory", children=[ARCHIVE.name], child_arg_nodes=fixed),
        rule("requires_approval", ARCHIVE.name),
    ]
    agent = agent_with(letta, script, {"tool_rules": rules})
    script.then(ARCHIVE, Call("memory", {"command": "delete", "path": "system"}), ARCHIVE)
    asked = letta.agents.messages.create(agent.id, input="Go")
    assert json.loads(asked.messages[-1].tool_call.arguments) == {"content": "Fixed."}
    assert "system/human.md" in script.requests[-1].last
    return agent, asked


def test_prefilled_arguments_are_what_is_approved_and_run(letta, guarded):
    assert stop_of(decide(letta, *guarded, True)) == "end_turn"
    assert archived(letta, guarded[0]) == ["Fixed."]


def test_after_a_denial_the_model_may_say_so_but_not_go_around(letta, script, guarded):
    script.then(SEARCH, Say("I may not."))
    assert spoken(decide(letta, *guarded, False).messages) == "I may not."
    assert "broke a tool rule" in script.requests[-1].last


def test_an_approved_call_obeys_a_rule_that_came_while_it_waited(letta, guarded):
    letta.agents.update(
        guarded[0].id, tool_rules=[rule("max_count_per_step", ARCHIVE.name, max_count_limit=0)]
    )
    decide(letta, *guarded, True)
    assert archived(letta, guarded[0]) == []


def test_a_rule_of_approval_binds_a_tool_that_is_attached_later_until_it_is_lifted(letta, http, script):
    fields = {"tool_rules": [rule("requires_approval", "memory")], "include_base_tools": False}
    agent = agent_with(letta, script, fields)
    http.patch(f"/v1/agents/{agent.id}/tools", json={"attach": ["memory"]}).raise_for_status()
    script.then(LIST, LIST)
    asked = letta.agents.messages.create(agent.id, input="Go")
    letta.agents.tools.update_approval("memory", agent_id=agent.id, body_requires_approval=False)
    assert stop_of(decide(letta, agent, asked, True)) == "end_turn"
    assert letta.agents.retrieve(agent.id).tool_rules == []


def test_rules_hold_over_the_death_of_the_worker(crash_stack, script):
    letta, gate = crash_stack.letta(), Gate()
    rules = [rule("run_first", ARCHIVE.name), rule("max_count_per_step", ARCHIVE.name, max_count_limit=1)]
    agent = agent_with(letta, script, {"tool_rules": rules})
    script.then(ARCHIVE, Say("Lost.", hold=gate), ARCHIVE, Say("Done."))
    with letta.agents.messages.create(agent.id, input="Go", streaming=True, background=True) as stream:
        run_id = next(stream).run_id
    gate.wait_reached()
    crash_stack.kill("turn")
    gate.open()
    assert ended_run(letta, run_id, timeout=120).stop_reason == "end_turn"
    assert archived(letta, agent) == ["Refunded."] and ARCHIVE.name not in script.requests[2].tool_names


def test_rules_come_back_in_the_state_and_through_a_file(letta, script):
    rules = [
        rule("run_first", "memory", args={"command": "ls"}),
        GATE,
        rule(
            "constrain_child_tools", "memory", children=["log"], child_arg_nodes=[{"name": "log", "args": {}}]
        ),
        rule("conditional", "log", child_output_mapping={"1": "reject"}, require_output_mapping=True),
        rule("max_count_per_step", "log", max_count_limit=1),
        rule("exit_loop", "reject"),
        *(rule(kind, "memory") for kind in ("continue_loop", "required_before_exit", "requires_approval")),
    ]
    agent = agent_with(letta, script, {"tool_rules": rules})
    letta.agents.update(agent.id, name="Renamed")
    (copy,) = letta.agents.import_file(file=letta.agents.export_file(agent.id).encode()).agent_ids
    for each in (agent.id, copy):
        assert [r.model_dump(exclude_none=True) for r in letta.agents.retrieve(each).tool_rules] == rules
    letta.agents.update(agent.id, tool_rules=[])
    assert say(letta, agent, "Hi") == "OK."


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (rule("run_last", "memory"), "run_last"),
        (rule("run_first", "memory", args={"comand": "ls"}), "memory has no parameter comand"),
        (rule("run_first", "memory", args={"command": "dance"}), "is not one of"),
    ],
)
def test_a_wrong_rule_is_refused_and_changes_nothing(letta, agent, wrong, cause):
    with pytest.raises(BadRequestError, match=cause):
        letta.agents.create(tool_rules=[wrong])
    with pytest.raises(BadRequestError, match=cause):
        letta.agents.update(agent.id, tool_rules=[wrong])
    assert letta.agents.retrieve(agent.id).tool_rules == []
