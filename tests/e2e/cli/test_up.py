"""The supervisor, as an operator meets it."""

import json
import socket
import stat

import psutil
import pytest

from souveraine.settings import RUNTIME_FILE, load_settings
from tests.support.containers import containers_wanted
from tests.support.stack import has_ended
from tests.support.waiting import wait_until

NAMES = {"gateway", "turn", "n1", "n25", "n100", "memfs", "bifrost", "nats", "redis"}


def status(stack):
    return json.loads(stack.cli("status", "--json").stdout)


def refusal(stack):
    """The one line with which `up` gives up."""
    result = stack.cli("up", "--port", stack.port)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
    return result.stderr


@pytest.mark.skipif(containers_wanted(), reason="NATS and Redis are not this stack's own")
def test_status_lists_one_live_process_for_each_name(stack):
    report = status(stack)
    assert (report["healthy"], report["url"]) == (True, stack.url)
    assert {process["name"] for process in report["processes"]} == NAMES
    assert len({process["pid"] for process in report["processes"]} & {p.pid for p in stack.processes()}) == 9
    assert f"ready at {stack.url}" in stack.cli("status").stdout


def test_the_secret_is_private_and_everything_listens_on_loopback(stack):
    for path in (stack.data_dir / "server").iterdir():
        if path == stack.data_dir / RUNTIME_FILE or (
            path.is_file() and stack.secret.encode() in path.read_bytes()
        ):
            assert stat.S_IMODE(path.stat().st_mode) == 0o600, path
    for process in stack.processes():
        assert stack.secret not in " ".join(process.cmdline())
        hosts = {c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN}
        assert hosts <= {"127.0.0.1", "::ffff:127.0.0.1"}


@pytest.mark.parametrize(
    ("setting", "request_", "answer"),
    [("redis_url", b"PING\r\n", b"NOAUTH"), ("nats_url", b"CONNECT {}\r\n", b"Authorization Violation")],
)
def test_the_brokers_want_the_secret(stack, setting, request_, answer):
    port = int(getattr(load_settings(stack.data_dir).cluster, setting).rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
        connection.sendall(request_)
        assert answer in next(line for line in connection.makefile("rb") if not line.startswith(b"INFO"))


def test_a_second_up_is_refused_and_disturbs_nothing(stack):
    before = status(stack)
    assert "is locked" in refusal(stack)
    assert status(stack) == before


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"SOUVERAINE_SERVER__ENABLED": "false"}, "server.enabled"),
        ({"SOUVERAINE_CONSCIOUSNESS__REFLECTION_INTERVAL": "often"}, "consciousness.reflection_interval"),
    ],
)
def test_a_setting_that_stops_the_start_is_one_line(new_stack, env, cause):
    assert cause in refusal(new_stack(start=False, **env))


def test_a_taken_port_is_one_line(new_stack):
    stack = new_stack(start=False)
    with socket.create_server(("127.0.0.1", stack.port)):
        assert f"cannot listen on 127.0.0.1:{stack.port}" in refusal(stack)


def test_a_child_that_cannot_start_ends_up_with_its_reason(new_stack):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        stack = new_stack(start=False, SOUVERAINE_CLUSTER__MEMFS_LISTEN=address)
        result = stack.cli("up", "--port", stack.port)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(
        f"souveraine: memfs cannot start: cannot listen on {address}"
    )
    assert status(stack) == {"running": False, "healthy": False, "url": None, "processes": []}


def test_dead_children_come_back_and_sigterm_stops_them_all(new_stack):
    stack = new_stack()
    for name in NAMES:
        stack.kill(name)
    wait_until(lambda: stack.pids().keys() == NAMES)
    stack.wait_healthy()
    assert stack.cli("chat", "--message", "Hello").stdout == "OK.\n"

    everyone = stack.processes()
    assert stack.stop() == 0
    assert all(map(has_ended, everyone))
    assert "no server is running" in stack.cli("agents", "list").stderr


def test_nothing_outlives_a_killed_supervisor_and_the_next_up_works(new_stack):
    stack = new_stack()
    agent_id = stack.cli("agents", "create", "Kept").stdout.strip()
    everyone = stack.processes()
    stack.process.kill()
    wait_until(lambda: all(map(has_ended, everyone)))

    # A power cut leaves this file behind, and it outranks config.toml.
    (stack.data_dir / RUNTIME_FILE).write_text('cluster.nats_url = "nats://127.0.0.1:1"')
    stack.start()
    assert stack.pids().keys() == NAMES
    assert agent_id in stack.cli("agents", "list").stdout


def test_a_second_gateway_joins_a_running_up(stack, agent):
    second = stack.serve("gateway")
    try:
        assert stack.letta(base_url=second.url).agents.retrieve(agent.id).name == agent.name
    finally:
        second.terminate()
    assert second.wait(30) == 0


def test_the_operators_own_redis_is_used(stack, new_stack):
    cluster = load_settings(stack.data_dir).cluster
    own = new_stack(
        SOUVERAINE_CLUSTER__REDIS_URL=cluster.redis_url,
        SOUVERAINE_CLUSTER__SECRET=cluster.read_secret("redis"),
    )
    assert own.pids().keys() == NAMES - {"redis"}
    assert own.cli("chat", "--message", "Hello").stdout == "OK.\n"
