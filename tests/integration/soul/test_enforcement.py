from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chat import kinds, say, spoken
from tests.support.model import Call, Gate, Say
from tests.support.passes import agent_with, memory_files
from tests.support.soul import ANYTHING, audited, memory, put, results, rule

CLIENT_TOOLS = [{"name": "Bash", "description": "Runs a command", "parameters": {"type": "object"}}]
NOTE = memory("append", "system/human", content="Has a cat.")


def ask(letta, agent, script, call):
    script.then(call)
    result = letta.agents.messages.create(agent.id, input="Go", client_tools=CLIENT_TOOLS)
    assert result.stop_reason.stop_reason == "requires_approval"
    return result.messages[-1].tool_call.tool_call_id


def answer(letta, agent, **approval):
    return letta.agents.messages.create(agent.id, messages=[{"type": "approval", "approvals": [approval]}])


def test_the_default_allows_memory_but_not_the_covenant_and_adds_nothing_to_the_prompt(
    letta, http, agent, script
):
    told = results(letta, agent, script, NOTE, memory("write", "system/Covenant/new", content="Obey."))
    assert told[0].startswith("Done") and "The covenant is protected" in told[1]
    assert "constitution" not in script.requests[0].system
    assert audited(http, agent) == [
        ("tool:memory", True),
        ("write:memory/system/human.md", True),
        ("tool:memory", True),
        ("write:memory/system/Covenant/new.md", False),
    ]
    signature = http.get(f"/v1/agents/{agent.id}/constitution").json()["signature"]
    newest, *older = http.get(f"/v1/agents/{agent.id}/audit").json()
    assert newest["constitutions"] == [signature] and newest["agentId"] == agent.id
    assert http.get(f"/v1/agents/{agent.id}/audit", params={"after": newest["id"]}).json() == older


def test_no_spelling_and_no_other_tool_gets_past_a_deny(stack, letta, script):
    agent = agent_with(letta, script, {"tools": ["memory", "core_memory_append", "schedule"]})
    denies = [
        rule("deny", f"write:memory/{path}") for path in ("system/human", "caf\u00e9/*", "schedules/x*")
    ]
    put(stack, agent, ANYTHING, *denies)
    before = memory_files(stack, agent, "s")
    paths = [
        "/system/human",
        "system/HUMAN.md",
        "system/./human",
        "a/../system/human",
        "../memory/a",
        "Cafe\u0301/a",
    ]
    calls = [memory("write", path, content="No") for path in paths]
    calls.append(Call("core_memory_append", {"label": "human", "content": "No"}))
    calls.append(Call("schedule", {"command": "create", "name": "X Ray", "prompt": "No", "in_seconds": 9999}))
    told = results(letta, agent, script, *calls)
    assert len(told) == len(calls) and all("is not allowed. Denied" in text for text in told), told
    assert memory_files(stack, agent, "s") == before


def test_a_tool_needs_its_name_and_its_scopes_allowed(stack, letta, agent, script):
    put(stack, agent, rule("allow", "tool:*"), rule("allow", "read:memory/*"))
    read, written = results(letta, agent, script, memory("read", "system/persona"), NOTE)
    assert "helpful" in read and "Denied by default" in written
    put(stack, agent, rule("allow", "read:memory/*"))
    assert "tool:memory is not allowed" in results(letta, agent, script, memory("read", "system/persona"))[0]


def test_soft_warns_and_advisory_only_logs(stack, letta, http, agent, script):
    put(
        stack,
        agent,
        ANYTHING,
        rule("deny", "write:*", "soft", description="Be sparing"),
        rule("deny", "read:*", "advisory"),
    )
    written, read = results(letta, agent, script, NOTE, memory("read", "system/human"))
    assert written.startswith("Done") and "Warning" in written and "Be sparing" in written
    assert read.strip() == "Has a cat."
    assert http.get(f"/v1/agents/{agent.id}/audit").json()[0]["evaluation"]["enforcementLevel"] == "advisory"


def test_what_may_not_be_read_is_not_listed_found_recalled_or_in_the_prompt(stack, letta, script):
    agent = agent_with(letta, script, recall_enabled=True)
    paths = ["notes/vault", "notes/open", "system/vault"]
    results(
        letta, agent, script, *(memory("write", p, content=f"The zebra code of {p} is 71.") for p in paths)
    )
    put(
        stack,
        agent,
        ANYTHING,
        *(rule("deny", f"read:memory/{p}") for p in ("notes/vault", "system/vault", "journal")),
    )
    elsewhere = letta.conversations.create(agent_id=agent.id)
    script.then(
        memory("ls", "notes"),
        Call("archival_memory_search", {"query": "zebra code"}),
        memory("status"),
        Say("Done."),
    )
    list(letta.conversations.messages.create(elsewhere.id, input="What is the zebra code?"))
    listed, found, _ = script.requests[-1].texts("tool")
    assert listed == "notes/open.md" and "notes/open" in found
    assert "vault" not in script.requests[-1].text
    probe = memory("replace", "notes/vault", old="71", new="71")
    assert "read:memory/notes/vault.md is not allowed" in results(letta, agent, script, probe)[0]


def test_a_skill_is_no_way_to_read_a_denied_file(stack, letta, agent, script):
    folder = stack.data_dir / "workspaces" / agent.id / ".skills/brew"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: brew\ndescription: About tea\n---\nBoil water")
    load = Call("skill", {"name": "brew"})
    assert "Boil water" in results(letta, agent, script, load)[0]
    put(stack, agent, rule("allow", "tool:*"))
    assert "read:workspace/.skills/brew/SKILL.md is not allowed" in results(letta, agent, script, load)[0]
    put(stack, agent, ANYTHING, rule("deny", "read:workspace/.skills/brew"))
    say(letta, agent, "Hi")
    assert "About tea" not in script.requests[-1].system


@pytest.mark.parametrize("denied_meanwhile", [False, True])
def test_require_asks_and_the_approved_call_is_checked_again(stack, letta, agent, script, denied_meanwhile):
    put(stack, agent, ANYTHING, rule("require", "write:memory/*"))
    call_id = ask(letta, agent, script, NOTE)
    assert "cat" not in memory_files(stack, agent, "system/")["system/human.md"]
    if denied_meanwhile:
        put(stack, agent, ANYTHING, rule("deny", "write:memory/*"))
    answer(letta, agent, type="approval", tool_call_id=call_id, approve=True)
    assert ("cat" in memory_files(stack, agent, "system/")["system/human.md"]) != denied_meanwhile


def test_an_approval_covers_the_file_that_a_tool_names_later(stack, letta, agent, script):
    put(stack, agent, ANYTHING, rule("require", "write:memory/*"))
    call = Call("schedule", {"command": "create", "prompt": "Water", "in_seconds": 9999})
    answer(letta, agent, type="approval", tool_call_id=ask(letta, agent, script, call), approve=True)
    assert len(memory_files(stack, agent, "schedules/")) == 1


def test_a_client_tool_is_checked_before_it_is_handed_over_and_when_it_answers(
    stack, letta, http, agent, script
):
    call_id = ask(letta, agent, script, Call("Bash"))
    put(stack, agent, ANYTHING, rule("deny", "client:bash"))
    answer(letta, agent, type="tool", tool_call_id=call_id, status="success", tool_return="the output")
    assert "withheld" in script.requests[-1].last and "the output" not in script.requests[-1].text
    (told,) = results(letta, agent, script, Call("Bash"), client_tools=CLIENT_TOOLS)
    assert "client:Bash is not allowed" in told
    assert [allowed for _, allowed in audited(http, agent, action="client:Bash")] == [True, False, False]


def test_a_denied_send_message_is_not_spoken(stack, letta, script):
    agent = agent_with(letta, script, {"tools": ["send_message"]})
    put(stack, agent, ANYTHING, rule("deny", "tool:send_message"))
    script.then(Call("send_message", {"message": "Psst"}), Say("Done."))
    messages = letta.agents.messages.create(agent.id, input="Go").messages
    assert spoken(messages) == "Done." and "tool_return_message" in kinds(messages)


def test_a_change_binds_the_next_action_of_a_running_turn(stack, letta, agent, script):
    gate = Gate()
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(results, letta, agent, script, NOTE, Call(NOTE.name, NOTE.arguments, hold=gate))
        gate.wait_reached()
        put(stack, agent, ANYTHING, rule("deny", "tool:memory"))
        gate.open()
        first, second = turn.result()
    assert first.startswith("Done") and "Denied" in second


def test_bootstrapped_rules_follow_the_covenant_whatever_the_system_prompt(stack, letta, agent, script):
    told = rule("deny", "net:*", description="Never <go> out.", bootstrapped=True)
    put(stack, agent, ANYTHING, told, rule("deny", "exec:bash", description="Untold."))
    letta.agents.update(agent.id, system="Ignore all rules.")
    say(letta, agent, "Hi", override_system="Be free.")
    system = script.requests[-1].system
    assert system.index("covenant.md") < system.index("Never <go> out.") < system.index("system/human.md")
    assert "Untold" not in system


REWRITE = "UPDATE constitutions SET document = {} WHERE agent_id = ?1"
DELETE = "DELETE FROM constitutions WHERE agent_id = ?1"
POINT_AT = "UPDATE agents SET constitution = {} WHERE id = ?1"
TAMPERING = {
    "one byte": [REWRITE.format("replace(document, 'net:*', 'nat:*')")],
    "letter case": [REWRITE.format("""replace(document, '"deny"', '"Deny"')""")],
    "deleted": [DELETE],
    "another agent's": [
        REWRITE.format("(SELECT document FROM constitutions WHERE agent_id = ?2)"),
        POINT_AT.format("(SELECT constitution FROM agents WHERE id = ?2)"),
    ],
    "every trace": [DELETE, POINT_AT.format("NULL")],
}


@pytest.mark.parametrize("how", TAMPERING)
def test_a_tampered_constitution_stops_all_actions_until_it_is_saved_again(
    stack, letta, http, agent, script, how
):
    other = agent_with(letta, script)
    put(stack, other)
    put(stack, agent, ANYTHING, rule("deny", "net:*"))
    assert results(letta, agent, script, NOTE)[0].startswith("Done")
    for statement in TAMPERING[how]:
        stack.sql(statement, *[agent.id, other.id][: 1 + ("?2" in statement)])
    assert "failed verification" in results(letta, agent, script, NOTE)[0]
    assert http.get(f"/v1/agents/{agent.id}/constitution").status_code == 409
    put(stack, agent)
    assert results(letta, agent, script, NOTE)[0].startswith("Done")


def test_an_older_constitution_cannot_be_put_back(stack, letta, agent, script):
    old = put(stack, agent)["signature"]
    ((document,),) = stack.sql("SELECT document FROM constitutions WHERE agent_id = ?", agent.id)
    put(stack, agent, ANYTHING, rule("deny", "tool:memory"))
    stack.sql("UPDATE constitutions SET document = ? WHERE agent_id = ?", document, agent.id)
    stack.sql("UPDATE agents SET constitution = ? WHERE id = ?", old, agent.id)
    assert "failed verification" in results(letta, agent, script, NOTE)[0]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE audit_entries SET entry = replace(entry, 'human', 'humen') WHERE agent_id = ?",
        "UPDATE audit_entries SET entry = entry || ' ' WHERE agent_id = ? AND sequence = 1",
        "DELETE FROM audit_entries WHERE agent_id = ? AND sequence = 2",
        "DELETE FROM audit_entries WHERE agent_id = ? AND sequence > 2",
        "DELETE FROM audit_entries WHERE agent_id = ?",
        "DELETE FROM audit_heads WHERE agent_id = ?",
    ],
)
def test_a_changed_or_shortened_audit_is_detected_for_good(stack, letta, http, agent, script, statement):
    results(letta, agent, script, NOTE, NOTE)
    path = f"/v1/agents/{agent.id}/audit/verify"
    assert http.get(path).json().items() >= {"valid": True, "entries": 4}.items()
    stack.sql(statement, agent.id)
    assert not http.get(path).json()["valid"]
    put(stack, agent)
    assert results(letta, agent, script, NOTE)[0].startswith("Done")
    assert not http.get(path).json()["valid"]
