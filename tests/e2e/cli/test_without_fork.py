import os
import sys

from tests.support.chat import say


def test_where_forking_is_unsafe_each_service_is_a_new_interpreter(new_stack, script, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nfrom souveraine_cli.supervisor import child\nchild.CAN_FORK = False\nos.fork = None\n"
    )
    stack = new_stack(PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]))
    spawned = [p for p in stack.processes() if "souveraine_cli.supervisor.spawned" in p.cmdline()]
    assert len(spawned) == 7 and all(stack.secret not in " ".join(p.cmdline()) for p in spawned)
    stack.kill("turn")
    letta = stack.letta()
    assert say(letta, letta.agents.create(model=script.handle), "Hello") == "OK."
    assert stack.stop() == 0

    stack.env["SOUVERAINE_CLUSTER__MEMFS_LISTEN"] = "127.0.0.1:no port"
    assert (
        "memfs cannot start: cannot listen" in stack.cli("up", "--port", stack.port).stderr.splitlines()[-1]
    )
