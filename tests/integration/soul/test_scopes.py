import json

from tests.support.model import Call
from tests.support.passes import agent_with
from tests.support.scopes import NEAREST, SOUND
from tests.support.soul import ANYTHING, memory, put, results, rule
from tests.support.waiting import wait_until


def save(stack, agent, *constraints, **params):
    path = f"/v1/agents/{agent.id}/constitution"
    return stack.operator().put(path, json={"constraints": constraints}, params=params)


def unbound(http, agent):
    return {one["scope"]: one for one in http.get(f"/v1/agents/{agent.id}/constitution/unbound").json()}


def check(http, agent, action):
    return http.get(f"/v1/agents/{agent.id}/constitution/check", params={"action": action})


def test_a_scope_that_no_action_can_have_is_refused_with_the_nearest(stack, http, agent):
    before = put(stack, agent, *(rule("deny", scope) for scope in SOUND))
    assert list(unbound(http, agent)) == ["tool:a-*", "tool:made_later"]
    cases = [(rule("deny", scope), nearest) for scope, nearest in NEAREST.items()]
    cases += [
        (rule("allow", "read:Memory/*"), "read:memory/*"),
        (rule("allow", "write:system/human"), "write:memory/system/human.md"),
        (rule("allow", "exec:schedule"), "exec:schedule/*"),
    ]
    for wrong, nearest in cases:
        refused = save(stack, agent, ANYTHING, wrong)
        assert refused.status_code == 422, wrong
        assert "constraints.1.scope" in refused.text and f"`{nearest}`" in refused.json()["detail"], wrong
    assert http.get(f"/v1/agents/{agent.id}/constitution").json() == before


def test_another_systems_scopes_are_kept_on_request_and_shown_to_bind_nothing(stack, http, agent, tmp_path):
    foreign = rule("deny", "write:db/prod/*")
    assert "foreign" in save(stack, agent, ANYTHING, foreign).json()["detail"]
    (file := tmp_path / "rules.json").write_text(json.dumps({"constraints": [ANYTHING, foreign]}))
    for command in (["edit", "--file", str(file), "--foreign"], ["show"], ["check"]):
        ran = stack.cli("soul", command[0], agent.id, *command[1:])
        assert ran.returncode == 0 and "deny write:db/prod/* binds nothing here" in ran.stdout
    assert list(unbound(http, agent)) == ["write:db/prod/*"]
    # What is stored already does not stand in the way of the next save.
    assert save(stack, agent, ANYTHING, foreign, rule("deny", "exec:bash")).status_code == 200
    assert save(stack, agent, ANYTHING, foreign, rule("deny", "exec:rm")).status_code == 422


def test_the_checker_takes_only_a_real_action(http, agent):
    for action in ("write:system/human", "exec:rm", "net:example.com:443"):
        refused = check(http, agent, action)
        assert refused.status_code == 422 and NEAREST[action] in refused.json()["detail"]
    assert [check(http, agent, action).status_code for action in ("*", "net:*", "")] == [422] * 3


def test_the_checker_decides_as_a_turn_does(stack, letta, http, script):
    tools = ["memory", "bash", "write_file", "fetch_webpage"]
    blocks = [{"label": "fixed", "value": "Stays", "read_only": True}]
    agent = agent_with(letta, script, {"tools": tools, "include_base_tools": False, "memory_blocks": blocks})
    bash, note = Call("bash", {"command": "true"}), memory("append", "system/human", content="No")
    for denied, action, call in [
        ("tool:bash", "exec:bash", bash),
        ("exec:bash", "tool:bash", bash),
        ("tool:memory", "write:memory/system/human.md", note),
        ("write:memory/system/human.md", "write:memory/system/human", note),
        ("tool:fetch_webpage", "net:127.0.0.1", Call("fetch_webpage", {"url": stack.url})),
        ("net:*", "write:memory/system/fixed.md", memory("append", "system/fixed", content="No")),
        ("net:*", "write:memory/beliefs/new.md", memory("write", "beliefs/new", content="No")),
    ]:
        put(stack, agent, ANYTHING, rule("deny", denied))
        assert results(letta, agent, script, call)[0].startswith("Error")
        assert check(http, agent, action).json()["allowed"] is False, action

    put(stack, agent, ANYTHING, rule("deny", "tool:write_file"))
    assert check(http, agent, "write:workspace/a").json()["allowed"], "bash can still write it"
    letta.agents.tools.update_approval("bash", agent_id=agent.id, body_requires_approval=True)
    for action in ("exec:bash", "write:workspace/a"):
        assert (
            check(http, agent, action).json().items() >= {"allowed": False, "requiresApproval": True}.items()
        )


def test_a_denial_by_label_or_by_date_binds_a_turn_and_the_checker(stack, letta, http, script):
    agent = agent_with(letta, script, {"tools": ["core_memory_append", "conversation_search"]})
    append = Call("core_memory_append", {"label": "human", "content": "No"})
    for scope in ("write:memory/human", "write:memory/human.md"):
        put(stack, agent, ANYTHING, rule("deny", scope))
        assert "Denied by" in results(letta, agent, script, append)[0]
        assert not check(http, agent, "write:memory/system/human").json()["allowed"]

    said = letta.agents.messages.create(agent.id, input="The word is marzipan").messages[-1].date
    search = Call("conversation_search", {"query": "marzipan", "roles": ["user"]})
    wait_until(lambda: "The word is" in results(letta, agent, script, search)[0])
    for path in (f"{said:%Y-%m-%d}", f"{said:%Y-%m/%d}/0001.md"):
        put(stack, agent, ANYTHING, rule("deny", f"read:memory/journal/{path}"))
        assert "The word is" not in results(letta, agent, script, search)[0]
        assert not check(http, agent, f"read:memory/journal/{said:%Y-%m/%d}").json()["allowed"]
