import json

import pytest
from letta_client import BadRequestError, ConflictError, NotFoundError, PermissionDeniedError

from tests.support.model import Call, Calls, Say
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
        ("def f():\n    await g()", "not valid Python"),
        ("def f():\n    import nowhere.deep", "needs nowhere, .*pip_requirements"),
        ("def f():\n try:\n  import nowhere\n except Exception as e:\n  return e", "needs nowhere"),
        ("def f():\n    from letta.server import db", "Letta's server"),
        ("def f():\n    from . import other", "one file"),
        ("def f(url):\n    return requests.get(url)", "uses requests, which it neither"),
        ("def f(order: Order):\n    return order.id", "uses Order, .*args_json_schema"),
        ("def f(self, a):\n    return a", "no `self`"),
    ],
    ids=range(13),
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
        "{(1,): 2}": "{(1,): 2}",
        "__import__('os')._exit(7)": "status 7 and no result",
        "__import__('nowhere')": "pip_requirements",
        "bytearray(2 ** 31)": "MemoryError: it needs more than tools.memory_mb",
        "[__import__('os').write(2, b'x' * 2 ** 20) for _ in range(99)]": "MB of output",
        f"open('{stack.data_dir}/server/secret')": "FileNotFoundError",
        f"__import__('socket').create_connection(('127.0.0.1', {closed_site.port}))": "refused",
    }.items():
        assert told in tool_agent.call(name, code=code)


def test_what_a_tool_returns_or_yields_reaches_the_model_as_json(holding, name):
    source = """import dataclasses, datetime, decimal, numpy
@dataclasses.dataclass
class Sale:
    day: datetime.date
    price: decimal.Decimal
class Series:
    tolist = lambda self: [1]
    __str__ = lambda self: "label 1"
def NAME():
    yield Series()
    yield Sale(datetime.date(2031, 1, 2), decimal.Decimal("1.50"))
    yield {"tags": {"é"}, "count": numpy.int64(3), "all": numpy.arange(2000)}
"""
    assert json.loads(holding(source, source_type="json").call(name)) == [
        "label 1",
        {"day": "2031-01-02", "price": "1.50"},
        {"tags": ["é"], "count": 3, "all": list(range(2000))},
    ]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"source_type": "typescript"}, "source_type is typescript"),
        ({"npm_requirements": [{"name": "axios"}]}, "npm_requirements"),
        ({"pip_requirements": [{"name": "nowhere"}]}, "tools.pip_packages"),
        ({"pip_requirements": [{"name": "requests", "version": "0.1"}]}, "may not install requests==0.1"),
        ({"pip_requirements": [{"name": "--index-url=x"}]}, "not a package's name"),
        ({"pip_requirements": [{"name": "a @ file:///a"}]}, "not a package's name"),
        ({"args_json_schema": {"properties": {"a": {"$ref": "#/$defs/A"}}}}, "args_json_schema"),
        ({"json_schema": {"parameters": {"properties": {"b": {}}}}}, "needs a, which its schema"),
        ({"json_schema": {"type": "function", "function": {"name": "f"}}}, "json_schema.*parameters"),
    ],
    ids=range(9),
)
def test_what_cannot_run_is_refused_when_it_is_made_or_changed(letta, name, fields, reason):
    source = f"def {name}(a):\n    return a"
    with pytest.raises(BadRequestError, match=reason):
        letta.tools.create(source_code=source, **fields)
    tool = letta.tools.create(source_code=source, pip_requirements=[{"name": "Requests", "version": ">=2"}])
    with pytest.raises(BadRequestError, match=reason):
        letta.tools.update(tool.id, **fields)
    assert letta.tools.retrieve(tool.id) == tool


def test_stubs_and_optional_imports_are_accepted(letta, holding, name):
    letta.tools.create(source_code=f"def {name}_stub(a: Unknown = true):\n    raise Exception('client')")
    source = """from letta.schemas.agent import AgentState
if TYPE_CHECKING:
    import nowhere
def NAME(agent_state: AgentState, agent_id: str = None):
    try:
        import nowhere
    except ImportError:
        return [agent_id == agent_state.id for _ in sys.argv[:1]]
"""
    assert holding(source).call(name, request_heartbeat=True) == "[true]"


@pytest.mark.parametrize("parallel", [False, True])
def test_calls_of_one_reply_overlap_only_if_the_tool_says_so(letta, script, holding, name, parallel):
    source = """def NAME(own: str, awaited: str):
    import httpx, time
    url = f"{os.environ['LETTA_BASE_URL']}/v1/blocks"
    is_there = lambda: bool(httpx.get(url, params={"label": awaited}, timeout=None).json())
    while PARALLEL and not is_there():
        time.sleep(0.05)
    time.sleep(own == "first")
    return httpx.post(url, json={"label": own}, timeout=None).status_code, is_there()
"""
    tool_agent = holding(source.replace("PARALLEL", str(parallel)), enable_parallel_execution=parallel)
    assert {t.name: t for t in tool_agent.agent.tools}[name].enable_parallel_execution == parallel
    calls = [
        Call(name, {"own": "first", "awaited": "second"}),
        Call(name, {"own": "second", "awaited": "human"}),
    ]
    script.then(Calls(calls), Say("Done."))
    messages = letta.agents.messages.create(tool_agent.agent.id, input="Go").messages
    first, _ = (one.tool_return for one in messages if one.message_type == "tool_return_message")
    assert first == ("[200, true]" if parallel else "[200, false]")


def test_run_code_answers_as_a_notebook_and_reaches_nothing(stack, script):
    tool_agent = ToolAgent(stack, script, tools=["run_code"], secrets={"TOKEN": TOKEN})
    code = "import numpy, os\nprint(os.getenv('TOKEN'), os.path.exists('/workspace'))\nint(numpy.sum([1, 2]))"
    assert json.loads(tool_agent.call("run_code", code=code, language="python")) == {
        "results": ["3"],
        "logs": {"stdout": ["None False\n"], "stderr": []},
    }
    code = "import asyncio\nn = await asyncio.sleep(0, 2)\nawait asyncio.sleep(0, n * 2)"
    assert json.loads(tool_agent.call("run_code", code=code))["results"] == ["4"]
    failed = tool_agent.call("run_code", code="print('before')\n1 / 0")
    assert "ZeroDivisionError: division by zero (line 2)" in failed
    assert "before" in failed
    assert "should be 'python'" in tool_agent.call("run_code", code="1", language="js")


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


def test_an_imported_tool_in_another_language_is_kept_with_a_note(letta, http, holding, name):
    tool_agent = holding("def NAME(): pass")
    saved = http.get(f"/v1/agents/{tool_agent.agent.id}/export").json()
    (tool,) = (one for one in saved["tools"] if one["name"] == name)
    tool |= {"name": f"{name}_ts", "source_type": "typescript", "source_code": "export function f() {}"}
    imported = http.post("/v1/agents/import", files={"file": json.dumps(saved)}).raise_for_status().json()
    assert "runs only Python" in " ".join(imported["notes"])
    ran = letta.agents.tools.run(f"{name}_ts", agent_id=imported["agent_ids"][0])
    assert "runs only Python" in ran.func_return
