import os

from tests.support.soul import ANYTHING, audited, put, rule
from tests.support.tools import TOOL_NAMES, ToolAgent
from tests.support.waiting import wait_until


def test_none_is_a_default_tool(agent):
    assert not {tool.name for tool in agent.tools} & set(TOOL_NAMES)


def test_files_are_written_edited_found_and_shared_with_bash(tool_agent):
    tool_agent.call("write_file", path="notes/día.md", content="one\ntwo\n")
    tool_agent.call("edit_file", path="/workspace/notes/./día.md", old="two", new="three")
    assert (
        tool_agent.bash("echo four >> notes/día.md; chmod +x notes/día.md; touch notes/b.txt")
        == "(no output)"
    )
    assert tool_agent.call("read_file", path="notes/día.md") == "one\nthree\nfour\n"
    assert "occurs 2 times" in tool_agent.call("edit_file", path="notes/día.md", old="o", new="")
    assert tool_agent.call("glob", pattern="**/*.{md,py}") == "notes/día.md"
    assert tool_agent.call("glob", pattern="*") == "notes/"
    assert tool_agent.call("grep", pattern="^(thr|f)") == "notes/día.md:2:three\nnotes/día.md:3:four"
    tool_agent.call("write_file", path="notes/día.md", content="new")
    assert os.access(tool_agent.root / "notes/día.md", os.X_OK)
    assert sorted(file.name for file in (tool_agent.root / "notes").iterdir()) == ["b.txt", "día.md"]
    assert "there is no file" in tool_agent.call("read_file", path="missing/file")


def test_a_file_with_a_bom_and_crlf_is_searched_and_edited_like_a_clean_one(tool_agent):
    tool_agent.place("a.txt", "\ufeffone\r\ntwo\r\n")
    assert tool_agent.call("grep", pattern="^one$", path="a.txt") == "a.txt:1:one"
    tool_agent.call("edit_file", path="a.txt", old="one\ntwo", new="1\n2")
    assert (tool_agent.root / "a.txt").read_bytes() == "\ufeff1\r\n2\r\n".encode()


def test_no_path_leaves_the_workspace_and_each_try_is_audited(stack, http, tool_agent, model_server):
    other = ToolAgent(stack, model_server.script())
    other.place("diary", "private words")
    tool_agent.bash(f"ln -s {other.root}/diary absolute; ln -s .. up; ln -s up chain")
    ways = [f"../{other.agent.id}/diary", f"{other.root}/diary", "absolute", f"chain/{other.agent.id}/diary"]
    for path in [*ways, "../../server/secret"]:
        assert "leads out of its root" in tool_agent.call("read_file", path=path)
    for path in ways:
        assert "leads out of its root" in tool_agent.call("write_file", path=path, content="mine")
    assert "leads out of its root" in tool_agent.call("glob", pattern="../*/diary")
    assert "leads out of its root" in tool_agent.call("grep", pattern="private", path="up")
    assert tool_agent.call("grep", pattern="private") == "No matches."
    assert (other.root / "diary").read_text() == "private words"
    assert [allowed for _, allowed in audited(http, tool_agent.agent)].count(False) == 11


def test_a_denied_file_is_not_reached_by_a_link_a_search_or_an_edit(stack, http, tool_agent):
    tool_agent.place("secret/plan", "attack at dawn")
    tool_agent.place("open", "dawn chorus")
    (tool_agent.root / "link").symlink_to("/workspace/secret")
    put(stack, tool_agent.agent, ANYTHING, rule("deny", "read:workspace/secret/*"))
    for path in ("secret/plan", "open/../secret/plan", "link/plan"):
        assert "Denied by" in tool_agent.call("read_file", path=path)
    assert "Denied by" in tool_agent.call("edit_file", path="link/plan", old="dawn", new="dusk")
    assert tool_agent.call("grep", pattern="dawn") == "open:1:dawn chorus"
    assert tool_agent.call("glob", pattern="**") == "link\nopen"
    assert audited(http, tool_agent.agent).count(("read:workspace/secret/plan", False)) == 4


def test_awkward_files_and_patterns_get_an_answer(tool_agent):
    tool_agent.place("long", "é" * 30_000 + "a" * 100_000)
    tool_agent.place("many", "x\n" * 1000)
    tool_agent.bash("mkfifo pipe; truncate -s 400M huge; ln -s loop loop; touch $'\\xff'")
    assert "not a regular file" in tool_agent.call("read_file", path="pipe")
    assert "not a regular file" in tool_agent.call("write_file", path="pipe", content="x")
    assert "binary file" in tool_agent.call("read_file", path="huge")
    assert "links" in tool_agent.call("read_file", path="loop")
    assert "is a folder" in tool_agent.call("read_file", path=".")
    assert tool_agent.call("grep", pattern="(a+)+b") == "No matches."
    assert "not valid RE2" in tool_agent.call("grep", pattern="(")
    assert "more than 200 matches" in tool_agent.call("grep", pattern="x")
    assert "pipe" in tool_agent.call("glob", pattern="*")
    run = tool_agent.letta.agents.tools.run
    first = run("read_file", agent_id=tool_agent.agent.id, args={"path": "long", "offset": 2}).func_return
    assert first == "é" * 25_000 + "\n[The file has 160000 bytes: read on with offset 50002.]"


def test_deleting_an_agent_removes_its_workspace_and_nothing_that_it_links_to(tool_agent, tmp_path):
    (tmp_path / "kept").touch()
    tool_agent.bash(f"mkdir -p a/b; ln -s {tmp_path} a/out; chmod 0 a")
    tool_agent.letta.agents.delete(tool_agent.agent.id)
    wait_until(lambda: not tool_agent.root.exists())
    assert (tmp_path / "kept").exists()
