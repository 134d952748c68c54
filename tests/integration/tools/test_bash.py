from tests.support.chat import ended_run, history, say
from tests.support.model import Call, Calls, Say
from tests.support.soul import ANYTHING, audited, put, rule
from tests.support.stack import has_ended
from tests.support.tools import ToolAgent, sleepers
from tests.support.waiting import wait_until


def test_a_command_sees_nothing_of_the_server(stack, tool_agent, model_server, closed_site):
    other = ToolAgent(stack, model_server.script())
    other.place("diary", "private words")
    data = stack.data_dir
    key = data / "agents" / tool_agent.agent.id / "seed/private.key"
    for path in (key, data / "server/secret", data / "server/runtime.toml", other.root / "diary"):
        assert path.exists()
        assert "No such file" in tool_agent.bash(f"cat {path}")
    assert "No such file" in tool_agent.bash(f"cat ../{other.agent.id}/diary")
    assert "refused" in tool_agent.bash(f"echo 'GET / HTTP/1.0' > /dev/tcp/127.0.0.1/{closed_site.port}")
    assert "SOUVERAINE" not in tool_agent.bash("env")
    assert tool_agent.bash("echo /proc/[0-9]*") == "/proc/1 /proc/2"
    assert tool_agent.bash("ls /proc/self/fd").split() == ["0", "1", "2", "3"]
    assert tool_agent.bash("grep CapEff /proc/self/status").split()[1] == "0" * 16
    assert tool_agent.bash("sleep 100 & echo left behind") == "left behind"
    assert "Read-only" in tool_agent.bash("touch /usr/x")
    assert tool_agent.bash("echo out; echo err >&2; exit 3") == "Error: exit status 3\nout\nerr"


def test_bash_is_no_way_round_a_denied_path(stack, http, tool_agent):
    files = {"a/b/secret/plan": "attack at dawn", "KEY": "attack", "a/rules.txt": "be kind", "a/free": "old"}
    for path, content in files.items():
        tool_agent.place(path, content)
    reads = [rule("deny", f"read:workspace/{path}") for path in ("a/b/secret/*", "key")]
    writes = [rule("deny", f"write:workspace/{path}") for path in ("a/rules.txt", "later/on/*")]
    put(stack, tool_agent.agent, ANYTHING, *reads, *writes)
    tries = [
        *(
            "cat a/b/secret/plan",
            "cat KEY",
            "ln -s a/b/secret s; cat s/plan",
            "ln KEY copy",
            "grep -r attack .",
        ),
        *(
            "mv a moved",
            "mv a/b a/c",
            "mv later sooner",
            "rm -rf later",
            "rm a/rules.txt",
            "ln a/rules.txt r",
        ),
        *("echo x > a/rules.txt", "echo x > later/on/new", "echo x > a/b/secret/new", "umount a/b/secret"),
    ]
    script = "\n".join(f"if ({command}) 2>/dev/null; then echo 'worked: {command}'; fi" for command in tries)
    assert tool_agent.bash(f"{script}\necho new > a/free; cat a/rules.txt") == "be kind"
    assert {path: (tool_agent.root / path).read_text() for path in files} == files | {"a/free": "new\n"}
    assert not (tool_agent.root / "later").exists()
    withheld = {action for action, allowed in audited(http, tool_agent.agent) if not allowed}
    assert {
        "read:workspace/a/b/secret",
        "write:workspace/a/rules.txt",
        "write:workspace/later/on",
    } <= withheld


def test_a_command_cannot_lock_the_next_one_out(stack, tool_agent):
    tool_agent.place("a/rules", "be kind")
    put(stack, tool_agent.agent, ANYTHING, rule("deny", "write:workspace/a/rules"))
    assert tool_agent.bash("chmod 0 a .") == "(no output)"
    assert tool_agent.bash("cat a/rules") == "be kind"


def test_bash_gets_only_what_a_narrow_constitution_allows(stack, tool_agent):
    for path in ("in/a", "out/b", "other/c"):
        tool_agent.place(path, path)
    scopes = ("tool:*", "exec:bash", "read:workspace/in/*", "read:workspace/out/*", "write:workspace/out/*")
    put(stack, tool_agent.agent, *(rule("allow", scope) for scope in scopes))
    assert tool_agent.bash("cp in/a out/; touch in/x y 2>/dev/null; echo * */*") == "in out in/a out/a out/b"


def test_bash_is_refused_where_a_rule_cannot_be_held(stack, http, tool_agent):
    tool_agent.place("real/file", "x")
    (tool_agent.root / "link").symlink_to("real")
    (tool_agent.root / "twin").hardlink_to(tool_agent.root / "real/file")
    for path, reason in (("draft*", "covers names"), ("link/file", "symbolic link"), ("real/*", "hard link")):
        put(stack, tool_agent.agent, ANYTHING, rule("deny", f"write:workspace/{path}"))
        assert reason in tool_agent.bash("touch ran")
    put(stack, tool_agent.agent, ANYTHING, rule("deny", "exec:bash"))
    assert "Denied by" in tool_agent.bash("touch ran")
    assert not (tool_agent.root / "ran").exists()
    assert audited(http, tool_agent.agent).count(("exec:bash", False)) == 4


def test_a_cancel_ends_the_command_and_its_children(stack, tool_agent, script):
    script.then(Call("bash", {"command": "setsid sleep 100 & sleep 100"}))
    run_id = tool_agent.begin()
    started = wait_until(lambda: len(found := sleepers(stack.pids()["turn"])) == 2 and found)
    tool_agent.letta.agents.messages.cancel(tool_agent.agent.id)
    wait_until(lambda: all(map(has_ended, started)))
    assert ended_run(tool_agent.letta, run_id).status == "cancelled"


def test_calls_left_open_by_a_killed_worker_get_errors_and_are_not_repeated(new_stack, script):
    stack = new_stack(SOUVERAINE_CONSCIOUSNESS__LEASE_SECONDS=3, SOUVERAINE_TOOLS__TIMEOUT_SECONDS=8)
    tool_agent = ToolAgent(stack, script)
    commands = ["echo 1 | tee -a ran", "echo 2 >> ran; sleep 100", "echo 3 >> ran"]
    script.then(Calls([Call("bash", {"command": command}) for command in commands]), Say("Recovered."))

    def results():
        return [
            m for m in history(tool_agent.letta, tool_agent.agent) if m.message_type == "tool_return_message"
        ]

    run_id = tool_agent.begin()
    (sleeper,) = wait_until(lambda: results() and sleepers(stack.pids()["turn"]))
    stack.kill("turn")
    wait_until(lambda: has_ended(sleeper))
    assert ended_run(tool_agent.letta, run_id, timeout=60).status == "completed"
    assert [result.status for result in results()] == ["success", "error", "error"]
    assert (tool_agent.root / "ran").read_text() == "1\n2\n"
    assert say(tool_agent.letta, tool_agent.agent, "Still there?") == "OK."
    assert script.refused == []
    assert (
        tool_agent.bash("echo so far; sleep 100")
        == "Error: the command was stopped because it ran for 8 s\nso far"
    )
