"""Runs the commands of docs/tutorial.md, and looks for the output that the page shows after each."""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.aster import remembers, review
from tests.support.model import Call, Say
from tests.support.paths import ROOT
from tests.support.stack import clean_environment
from tests.support.waiting import wait_until

STEP = re.compile(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


def play_ada(script):
    """The replies that the page shows. The last two need the pushed edit and the fired schedule."""
    reminder = {"command": "create", "name": "hives", "in_seconds": 10, "prompt": "Say: check the hives."}
    script.on_schema("n1", remembers("The user keeps two beehives."), review())
    script.then(
        Say("I'll remember that."),
        lambda request: Say("You live in Lyon." if "lives in Lyon" in request.system else "No idea."),
        Call("schedule", reminder),
        Say("I'll remind you in ten seconds."),
        lambda request: Say("It is time to check the hives." if reminder["prompt"] in request.last else "?"),
    )


def wait_for_the_background(http):
    """Stands for the reader's pauses: until no schedule, run or pass has anything left to do."""

    def is_idle(agent):
        return (
            not http.get(f"/v1/agents/{agent}/schedule").json()["scheduled_messages"]
            and all(run["completed_at"] for run in http.get("/v1/runs").json())
            and not any(one["lag"] for one in http.get(f"/v1/agents/{agent}/passes").json())
        )

    wait_until(lambda: all(is_idle(agent["id"]) for agent in http.get("/v1/agents").json()), 90)


def assert_shows(output, promised):
    for line in promised.splitlines():
        pattern = ".+".join(map(re.escape, line.split("…")))
        assert re.search(f"^{pattern}$", output, re.MULTILINE), f"{line!r} is not in:\n{output}"


def test_the_tutorial_does_what_it_shows(new_stack, model_server, script, tmp_path):
    # With no provider in its variables, the server can only have the one that the page's `init` saves.
    stack = new_stack(start=False, SOUVERAINE_BIFROST__BASE_URL=None, SOUVERAINE_BIFROST__DEFAULT_MODEL=None)
    page = (ROOT / "docs/tutorial.md").read_text()
    stand_ins = {
        "http://127.0.0.1:11434/v1": model_server.url,
        "qwen3:14b": script.name,
        "http://127.0.0.1:8283": stack.url,
    }
    for written, used in stand_ins.items():
        assert written in page
        page = page.replace(written, used)

    (tmp_path / "gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.org\n")
    env = clean_environment() | stack.env
    env |= {
        "PATH": f"{Path(sys.executable).parent}:{env['PATH']}",
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "SOUVERAINE_SERVER__DATA_DIR": str(stack.data_dir),
    }

    def run(commands):
        ran = subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert ran.returncode == 0, f"{commands}\n{ran.stdout}{ran.stderr}"
        return ran.stdout

    (init, _), (up, greeting), *steps = STEP.findall(page)
    run(init)
    assert up == "souveraine up\n"  # Which is what the stack runs, on a free port.
    stack.start()
    wait_until(lambda: "is ready" in stack.log_text())
    assert_shows(stack.log_text(), greeting)

    play_ada(script)
    http = stack.http()
    assert steps
    for commands, promised in steps:
        assert promised, f"the page shows no output for {commands}"
        assert_shows(run(commands), promised)
        wait_for_the_background(http)
