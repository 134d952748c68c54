import uuid

import pytest
from letta_client import BadRequestError, ConflictError, NotFoundError, PermissionDeniedError

from tests.support.model import Call
from tests.support.soul import ANYTHING, audited, put, rule
from tests.support.tools import ToolAgent

ORDER = '''
def helper(count):
    return count * 2

def NAME(item: str, count: int = 1, sizes: Optional[List[Literal["s", "l"]]] = None, *, agent_state=None):
    """Orders pastries.

    Args:
        item (str): What to order.
    """
    print("ordering")
    return {"item": item, "count": helper(count), "for": agent_state.id}
'''
TOKEN = "correct-horse-battery"


@pytest.fixture
def name():
    return f"tool_{uuid.uuid4().hex}"


@pytest.fixture
def holding(stack, letta, script, name):
    def make(source, secrets=None, **options):
        tool = letta.tools.create(source_code=source.replace("NAME", name), **options)
        return ToolAgent(stack, script, tools=[tool.name], secrets=secrets)

    return make


def test_a_custom_tool_completes_a_turn_and_runs_directly(letta, script, holding, name):
    tool_agent = holding(ORDER)
    assert (
        tool_agent.call(name, item="bun", count=2)
        == f'{{"item": "bun", "count": 4, "for": "{tool_agent.agent.id}"}}'
    )
    assert name in script.requests[0].tool_names
    ran = letta.agents.tools.run(name, agent_id=tool_agent.agent.id, args={"item": "pie"})
    assert (ran.status, ran.func_return["count"], ran.stdout) == ("success", 2, ["ordering\n"])
    assert "missing 1 required" in tool_agent.call(name)


def test_the_schema_is_read_without_running_the_source(letta, name, tmp_path):
    tool = letta.tools.create(source_code=f"open('{tmp_path}/ran', 'w')\n" + ORDER.replace("NAME", name))
    assert (tool.name, tool.description) == (name, "Orders pastries.")
    assert tool.json_schema["parameters"] == {
        "type": "object",
        "properties": {
            "item": {"type": "string", "description": "What to order."},
            "count": {"type": "integer"},
            "sizes": {"type": "array", "items": {"type": "string", "enum": ["s", "l"]}},
        },
        "required": ["item"],
    }
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f(:", "not valid Python"),
        ("x = 1", "no function"),
        ("def f(a, /): pass", "positional-only"),
        ("def café(): pass", "ASCII"),
        ("x = " + "-" * 100_000 + "1", "nested too deeply"),
    ],
    ids=range(5),
)
def test_bad_source_is_refused_with_the_cause(letta, source, reason):
    with pytest.raises(BadRequestError, match=reason):
        letta.tools.create(source_code=source)


def test_tools_are_listed_searched_replaced_and_deleted(letta, http, name):
    source = f'def {name}():\n    """Counts {name[5:]} things."""'
    tool = letta.tools.create(source_code=source, tags=["sums"], default_requires_approval=True)
    with pytest.raises(ConflictError):
        letta.tools.create(source_code=source)
    schema = {"name": name, "parameters": {"type": "object", "properties": {"n": {"type": "number"}}}}
    again = letta.tools.upsert(source_code=source, json_schema=schema, tags=["sums"])
    assert (again.id, again.default_requires_approval) == (tool.id, True)
    assert letta.tools.update(tool.id, return_char_limit=9).json_schema["parameters"] == schema["parameters"]
    assert [found.id for found in letta.tools.list(names=[name, "none"])] == [tool.id]
    assert len(list(letta.tools.list(limit=5))) == http.get("/v1/tools/count").json()
    assert letta.tools.search(query=name[5:], tags=["sums"])[0].tool.id == tool.id
    base = {found["name"]: found["id"] for found in http.post("/v1/tools/add-base-tools").json()}
    assert name not in base
    with pytest.raises(PermissionDeniedError):
        letta.tools.delete(base["bash"])
    agent = letta.agents.create(tool_ids=[tool.id], include_base_tools=False)
    letta.tools.delete(tool.id)
    assert letta.agents.retrieve(agent.id).tools == []
    with pytest.raises(NotFoundError):
        letta.tools.retrieve(tool.id)


def test_secrets_reach_the_tool_and_nothing_else(stack, letta, http, holding, name):
    source = """def NAME(fail: bool):
    import os
    if fail:
        raise ValueError(os.environ["TOKEN"])
    return os.environ["TOKEN"][::-1] + os.environ.get("MORE", "")
"""
    tool_agent = holding(source, secrets={"TOKEN": TOKEN})
    path = f"/v1/agents/{tool_agent.agent.id}"
    assert tool_agent.call(name, fail=True) == "Error: ValueError: [secret] (line 4)"
    shown = {secret["key"]: secret["value"] for secret in http.get(f"{path}/secrets").json()}
    letta.agents.update(tool_agent.agent.id, secrets=shown | {"MORE": "!"})
    assert tool_agent.call(name, fail=False) == TOKEN[::-1] + "!"
    refused = http.patch(path, json={"secrets": {"no good": TOKEN}})
    assert refused.status_code == 422
    answers = [http.get(path + tail).raise_for_status().text for tail in ("", "/secrets", "/export")]
    assert TOKEN not in "".join([*answers, refused.text, stack.log_text()])
    assert not any(TOKEN.encode() in file.read_bytes() for file in stack.data_dir.glob("server/database*"))


def test_a_tool_that_goes_wrong_gives_an_error_and_the_turn_goes_on(stack, holding, name, closed_site):
    tool_agent = holding("def NAME(code: str):\n    return eval(code)", return_char_limit=10)
    for code, told in {
        "'x' * 15": "xxxxxxxxxx\n[5 characters left out]",
        "{1}": "{1}",
        "__import__('os')._exit(7)": "status 7 and no result",
        "__import__('pydantic')": "installs no requirements",
        "bytearray(2 ** 31)": "MemoryError",
        "[__import__('os').write(2, b'x' * 2 ** 20) for _ in range(99)]": "MB of output",
        f"open('{stack.data_dir}/server/secret')": "FileNotFoundError",
        f"__import__('socket').create_connection(('127.0.0.1', {closed_site.port}))": "refused",
    }.items():
        assert told in tool_agent.call(name, code=code)


def test_other_languages_are_kept_but_not_run(holding, name):
    tool_agent = holding("export function f() {}", source_type="typescript", json_schema={"name": name})
    assert "runs only Python" in tool_agent.call(name)


def test_a_direct_run_is_under_the_constitution(stack, letta, http, tool_agent):
    def run(tool, **args):
        return letta.agents.tools.run(tool, agent_id=tool_agent.agent.id, args=args)

    assert run("bash", command="echo hi").func_return == "hi"
    assert "command: Field required" in run("bash").func_return
    for action in ("deny", "require"):
        put(stack, tool_agent.agent, ANYTHING, rule(action, "exec:bash"))
        assert run("bash", command="touch ran").status == "error"
        assert audited(http, tool_agent.agent)[-1] == ("exec:bash", False)
    assert not (tool_agent.root / "ran").exists()
    with pytest.raises(NotFoundError):
        run("unattached")
    huge = {"args": {"path": "a", "content": "x" * 2**20}}
    assert http.post(f"/v1/agents/{tool_agent.agent.id}/tools/write_file/run", json=huge).status_code == 413


def test_approval_is_switched_for_one_agent(letta, script, tool_agent):
    letta.agents.tools.update_approval("bash", agent_id=tool_agent.agent.id, body_requires_approval=True)
    script.then(Call("bash", {"command": "touch ran"}))
    assert (
        letta.agents.messages.create(tool_agent.agent.id, input="Go").stop_reason.stop_reason
        == "requires_approval"
    )
    letta.agents.messages.cancel(tool_agent.agent.id)
    letta.agents.tools.update_approval("bash", agent_id=tool_agent.agent.id, body_requires_approval=False)
    assert tool_agent.bash("ls") == "(no output)"
