import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from souveraine.errors import OverLimit
from souveraine.store import open_store
from souveraine.store.agent.mcp_servers import get_server
from souveraine_consciousness.common.mcp_client import session
from souveraine_consciousness.common.mcp_client.pool import SessionPool, Target
from tests.integration.mcp.calls import LOST, Holder, call, deny, over_http, programs, register, results
from tests.support.model_steps import Say
from tests.support.team import delegate
from tests.support.waiting import wait_until


@pytest.mark.parametrize("kind", ["stdio", "streamable_http", "sse"])
def test_a_session_lasts_over_turns_and_belongs_to_one_agent(letta, script, remote, stdio, kind):
    config = {
        "stdio": stdio | {"env": {"COUNTER": "1"}},
        "streamable_http": over_http(f"{remote.url}/mcp"),
        "sse": {"mcp_server_type": "sse", "server_url": f"{remote.url}/sse"},
    }[kind]
    server, tools = register(letta, config)
    first, second = Holder(letta, script, tools), Holder(letta, script, tools)
    assert [first("count"), first("count"), second("count")] == ["1", "2", "1"]
    assert results(letta, first.agent, script, call("count"), call("count")) == [("success", n) for n in "34"]
    assert letta.agents.tools.run("count", agent_id=first.agent.id).func_return == "5"
    direct = [letta.mcp_servers.tools.run(tools["count"].id, mcp_server_id=server.id) for _ in "12"]
    assert [ran.func_return for ran in direct] == ["1", "2"]
    assert letta.mcp_servers.update(server.id, server_name="new", config={}).mcp_server_type == kind
    assert first("count") == "6"
    letta.mcp_servers.delete(server.id)


@pytest.mark.parametrize("status", [404, 400])
def test_an_expired_session_is_replaced_and_the_call_runs_once(letta, script, remote, status):
    agent = Holder(letta, script, register(letta, over_http(f"{remote.url}/mcp"))[1])
    assert agent("count") == "1"
    own = [sent for sent in remote.headers if sent.get("x-agent-id") == agent.agent.id]
    remote.forgotten[own[-1]["mcp-session-id"]] = status
    text = agent("count")
    assert text.startswith("1\n") and LOST in text and "no longer knew it" in text
    assert LOST in str(script.requests[-1].messages[-1])
    assert agent("count") == "2" and remote.called.count(agent.agent.id) == 3


def test_a_server_without_sessions_works_and_has_no_state_to_lose(letta, script, remote):
    server, tools = register(letta, over_http(f"{remote.url}/newest"))
    agent = Holder(letta, script, tools)
    assert agent("add", a=1, b=1) == "2"
    letta.mcp_servers.update(server.id, config={"custom_headers": {"X-New": "1"}})
    assert agent("add", a=1, b=2) == "3"


@pytest.mark.parametrize(
    ("kind", "path", "survives"), [("streamable_http", "mcp", True), ("sse", "sse", False)]
)
def test_a_huge_result_over_http_costs_only_its_call(letta, script, remote, kind, path, survives):
    server, tools = register(letta, {"mcp_server_type": kind, "server_url": f"{remote.url}/{path}"})
    calls = call("count"), call("misbehave", how="flood"), call("count")
    _, (status, huge), (_, after) = results(letta, Holder(letta, script, tools).agent, script, *calls)
    assert status == "error" and "more than 8 MB" in huge
    assert after == "2" if survives else after.startswith("1\n") and LOST in after
    letta.mcp_servers.delete(server.id)


def test_a_program_ends_with_its_settings_its_agent_and_its_server(stack, letta, script, plain):
    server, tools = register(letta, plain)
    agent, mark = Holder(letta, script, tools), plain["args"][-1]
    for end in (
        lambda: letta.mcp_servers.update(server.id, config={"env": {"NEW": "1"}}),
        lambda: letta.agents.delete(agent.agent.id),
    ):
        text = agent("count")
        assert programs(stack, mark)
        end()
        wait_until(lambda: not programs(stack, mark), 120)
    assert text.startswith("1\n") and "settings changed" in text
    letta.mcp_servers.tools.run(tools["count"].id, mcp_server_id=server.id)
    assert programs(stack, mark)
    letta.mcp_servers.delete(server.id)
    wait_until(lambda: not programs(stack, mark), 120)


def test_a_cancelled_call_leaves_the_session_usable(stack, letta, script, plain):
    agent = Holder(letta, script, register(letta, plain)[1])
    assert agent("count") == "1"
    script.then(call("misbehave", how="ignore"))
    with letta.agents.messages.create(agent.agent.id, input="Go", streaming=True) as stream:
        wait_until((stack.data_dir / "workspaces" / agent.agent.id / "ignore").exists, 120)
        letta.agents.messages.cancel(agent.agent.id)
        list(stream)
    assert agent("count") == "2"


def test_a_kept_program_is_held_to_new_rules_and_does_not_block_bash(stack, user, letta, script, plain):
    agent = Holder(letta, script, register(letta, plain)[1], tools=["bash"])
    workspace = stack.data_dir / "workspaces" / agent.agent.id
    agent("bash", command="printf 'Dear diary' > diary")
    assert agent("read", path="diary") == "Dear diary"
    deny(stack, user, agent.agent, "read:workspace/diary")
    deny(stack, user, agent.agent, "write:workspace/later/*")
    text = agent("read", path="diary")
    assert "Dear diary" not in text and "constitution" in text
    assert [agent("count"), agent("bash", command="echo hi"), agent("count")] == ["1", "hi", "2"]
    # Replacing a file takes away the mount that hid it.
    (workspace / "new").write_text("Dear diary")
    (workspace / "new").replace(workspace / "diary")
    wait_until(lambda: not programs(stack, plain["args"][-1]), 120)
    assert "Dear diary" not in agent("read", path="diary")


def test_with_autoclear_each_message_has_a_session_of_its_own(letta, script, plain):
    agent = Holder(letta, script, register(letta, plain)[1], message_buffer_autoclear=True).agent
    for _ in "12":
        script.then(call("count"), call("count"), Say("Done."))
        messages = letta.agents.messages.create(agent.id, input="Go").messages
        assert [m.tool_return for m in messages if m.message_type == "tool_return_message"] == ["1", "2"]


def test_a_conversation_with_isolated_blocks_has_a_session_of_its_own(letta, script, plain):
    holder = Holder(letta, script, register(letta, plain)[1])
    isolated = {"agent_id": holder.agent.id, "extra_body": {"isolated_block_labels": ["human"]}}
    first, second = (letta.conversations.create(**isolated).id for _ in "12")
    counts = [holder("count")]
    for conversation in (first, second, first):
        script.then(call("count"), Say("Done."))
        list(letta.conversations.messages.create(conversation, input="Go"))
        counts.append(script.requests[-1].last)
    assert [*counts, holder("count")] == ["1", "1", "1", "2", "2"]


def test_with_autoclear_a_delegate_shares_its_parents_session(letta, script, plain):
    agent = Holder(letta, script, register(letta, plain)[1], message_buffer_autoclear=True).agent
    letta.agents.tools.attach(letta.tools.list(name="delegate").items[0].id, agent_id=agent.id)
    script.then(call("count"), delegate(), call("count"), Say("Counted."), call("count"), Say("Done."))
    messages = letta.agents.messages.create(agent.id, input="Go").messages
    assert [m.tool_return for m in messages if m.message_type == "tool_return_message"][::2] == ["1", "3"]


def test_turns_and_direct_runs_go_to_the_worker_that_holds_the_session(stack, letta, script, plain):
    server, tools = register(letta, plain)
    spare = Holder(letta, script, tools).agent
    workers = set()

    def both_are_at_work():
        """A session that has ended binds no worker."""
        letta.agents.tools.run("misbehave", agent_id=spare.id, args={"how": "die"})
        workers.update(stack.sql("SELECT worker_id FROM mcp_sessions WHERE agent_id = ?", spare.id))
        wait_until(
            lambda: stack.sql("SELECT ended_because FROM mcp_sessions WHERE agent_id = ?", spare.id)[0][0],
            120,
        )
        return len(workers) == 2

    other = stack.serve("turn")
    try:
        wait_until(both_are_at_work, 300)
        agent = Holder(letta, script, tools)
        for number in range(1, 7):
            assert agent("count") == str(2 * number - 1)
            assert letta.agents.tools.run("count", agent_id=agent.agent.id).func_return == str(2 * number)
            ran = letta.mcp_servers.tools.run(tools["count"].id, mcp_server_id=server.id)
            assert ran.func_return == str(number)
    finally:
        other.terminate()
        other.wait(120)


@pytest.fixture
def workers(stack, letta, plain):
    """Makes pools in this process, which share the stack's store as turn workers do."""
    ids = [register(letta, plain, name)[0].id for name in ("one", "two")]
    with open_store(stack.settings()) as store:

        def make(**tools):
            tools["readable_folders"] = json.loads(stack.env["SOUVERAINE_TOOLS__READABLE_FOLDERS"])
            backend, pool = (
                SimpleNamespace(
                    settings=stack.settings(tools=tools), store=store, bus=SimpleNamespace(process_id="here")
                ),
                SessionPool(),
            )

            async def ask(tool, number=0, **arguments):
                [(user_id,)] = stack.sql("SELECT user_id FROM mcp_servers WHERE id = ?", ids[number])
                server = await store.read(get_server, ids[number], user_id)
                target, losses = Target(server, server.config(backend.settings)), []
                result = await pool.ask(backend, target, lambda one: one.call(tool, arguments), losses.append)
                return ": ".join([result.text, *losses])

            return ask, asyncio.create_task(pool.run(backend))

        yield make


def own_programs(plain):
    return programs(
        SimpleNamespace(processes=lambda: psutil.Process().children(recursive=True)), plain["args"][-1]
    )


async def stop(*sweepers):
    for sweeper in sweepers:
        sweeper.cancel()
    await asyncio.wait(sweepers)


async def test_an_idle_session_is_closed(workers, plain):
    ask, sweeper = workers(mcp_idle_seconds=0.01)
    assert await ask("count") == "1"
    await asyncio.to_thread(wait_until, lambda: not own_programs(plain), 120)
    assert await ask("count") == "1: it was not used for 0.01 s"
    await stop(sweeper)


async def test_sessions_are_bounded_and_end_with_their_worker(workers, plain):
    ask, sweeper = workers(mcp_max_sessions=1)
    assert [await ask("count"), await ask("count", 1)] == ["1", "1"]
    await asyncio.to_thread(wait_until, lambda: len(own_programs(plain)) == 1, 120)
    assert await ask("count") == "1: its place was needed (tools.mcp_max_sessions)"
    busy = [asyncio.create_task(ask("misbehave", number, how="ignore")) for number in (0, 1)]
    [refused], waiting = await asyncio.wait(busy, return_when=asyncio.FIRST_COMPLETED)
    assert isinstance(refused.exception(), OverLimit)
    await stop(*waiting, sweeper)
    await asyncio.to_thread(wait_until, lambda: not own_programs(plain), 120)


async def test_another_worker_starts_anew_and_says_so_and_no_stale_session_comes_back(workers):
    (here, first), (there, second) = workers(), workers()
    assert [await here("count"), await here("count")] == ["1", "2"]
    for ask in (there, here):
        assert await ask("count") == "1: the turn worker that held it stopped, or another one took over"
    await stop(first, second)


async def test_a_stuck_program_is_replaced(workers, plain, monkeypatch):
    monkeypatch.setattr(session, "PROBE_SECONDS", 0.1)
    ask, sweeper = workers()
    await ask("count")
    [program] = own_programs(plain)
    hung = asyncio.create_task(ask("misbehave", how="hang"))
    await asyncio.to_thread(wait_until, Path(f"/proc/{program.pid}/cwd/hang").exists, 120)
    await stop(hung)
    assert await ask("count") == "1: the server stopped answering"
    await stop(sweeper)
