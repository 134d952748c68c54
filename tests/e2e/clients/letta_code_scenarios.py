"""What `test_letta_code.py` runs inside its network namespace, with the server and the scripted model."""

import json
import os
import subprocess

import pytest

from tests.support.busy_memory import FOLDERS, let_the_server_write
from tests.support.model import Call, Say
from tests.support.no_network import check_no_network
from tests.support.passes import memory_files


@pytest.fixture
def script(model_server):
    """The one that the server listed when it started, since Letta Code takes only listed models."""
    return model_server.default


@pytest.fixture(scope="session")
def model_server(model_server):
    model_server.default = model_server.script(window=200_000, name="scripted")
    return model_server


@pytest.fixture
def letta_code(stack, letta, tmp_path):
    check_no_network()
    settings = {
        "PATH": f"{os.environ['LETTA_CODE_NODE']}:{os.environ['PATH']}",
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "tmp"),  # It keeps a folder there that a second user could not write.
        "LETTA_BASE_URL": stack.url,
        "LETTA_MEMFS_BASE_URL": stack.url,
        "LETTA_API_KEY": "none",
        "LETTA_CODE_TELEM": "0",
        "DISABLE_AUTOUPDATER": "1",
    }
    for name in ("home", "project", "tmp"):
        (tmp_path / name).mkdir()

    def run(prompt, *flags, git_memory=False):
        if "--new-agent" in flags:
            flags = (*flags, "-m", letta.models.list()[0].handle)
        command = ["node", os.environ["LETTA_CODE_PROGRAM"], "-p", prompt, *flags, "--yolo"]
        ran = subprocess.run(
            [*command, "--output-format", "stream-json"],
            cwd=tmp_path / "project",
            env=settings | ({"LETTA_MEMFS_LOCAL": "1"} if git_memory else {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert ran.returncode == 0, ran.stdout[-3000:] + ran.stderr[-3000:]
        result = json.loads(ran.stdout.splitlines()[-1])
        assert (result["type"], result["subtype"]) == ("result", "success"), result
        return result

    return run


def edits_memory(path):
    """Its agents commit in their clone, and it pushes when the turn has ended."""
    edit = (
        f"sed -i 's/keeps bees/keeps wasps/' {path} && git commit -qam 'Correct the insect' && echo committed"
    )
    return Call("exec_command", {"cmd": f'cd "$MEMORY_DIR" && {edit}', "description": "Correct the memory"})


def check_round_trip(stack, letta, script, agent, clone, path):
    assert "committed" in script.requests[-1].last, script.requests[-1].last
    assert (clone / ".git/hooks/pre-commit").exists()
    assert {folder.name for folder in clone.iterdir()} >= FOLDERS
    assert "Sam keeps wasps" in memory_files(stack, agent, path)[path]
    assert "Sam keeps wasps" in letta.agents.blocks.retrieve("human", agent_id=agent.id).value


def test_a_new_agent_runs_a_tool_and_its_conversation_is_resumed(letta_code, script, tmp_path):
    script.then(
        Call("exec_command", {"cmd": "echo $((6 * 7)) | tee answer", "description": "Multiply"}),
        Say("It is 42."),
    )
    first = letta_code("Multiply six by seven", "--new-agent")
    assert first["result"] == "It is 42."
    assert (tmp_path / "project/answer").read_text() == "42\n"
    assert "42" in script.requests[-1].last

    script.then(Say("Still 42."))
    second = letta_code("And again?", "--conversation", first["conversation_id"])
    assert (second["result"], second["agent_id"]) == ("Still 42.", first["agent_id"])
    assert "It is 42." in script.requests[-1].text


def test_git_memory_in_the_root_layout(stack, letta, letta_code, script, tmp_path):
    agent = letta.agents.retrieve(letta_code("Hello", "--new-agent", "--memfs", git_memory=True)["agent_id"])
    clone = tmp_path / "home/.letta/agents" / agent.id / "memory"
    assert {"MEMORY.md", "persona.md", "human.md"} <= {file.name for file in clone.iterdir()}
    let_the_server_write(stack, letta, script, agent)

    script.then(edits_memory("human.md"), Say("Corrected."))
    letta_code("They are wasps", "--agent", agent.id, git_memory=True)
    check_round_trip(stack, letta, script, agent, clone, "human.md")


def test_git_memory_in_the_cloister(stack, letta, letta_code, script, agent, tmp_path):
    let_the_server_write(stack, letta, script, agent)
    script.then(edits_memory("system/human.md"), Say("Corrected."))
    letta_code("They are wasps", "--agent", agent.id, "--memfs", git_memory=True)
    clone = tmp_path / "home/.letta/agents" / agent.id / "memory"
    check_round_trip(stack, letta, script, agent, clone, "system/human.md")

    # In this layout the hook looks only at what is staged, so stage all that the server wrote.
    env = {"PATH": f"{os.environ['LETTA_CODE_NODE']}:{os.environ['PATH']}"}
    for command in (["checkout", "--orphan", "everything"], ["commit", "-m", "Stage every file"]):
        ran = subprocess.run(["git", *command], cwd=clone, env=env, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
