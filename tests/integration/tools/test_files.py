import os

from tests.support.soul import ANYTHING, audited, put, rule
from tests.support.tools import HANDS, Hands
from tests.support.waiting import wait_until


def test_none_is_a_default_tool(agent):
    assert not {tool.name for tool in agent.tools} & set(HANDS)


def test_files_are_written_edited_found_and_shared_with_bash(hands):
    hands.call("write_file", path="notes/día.md", content="one\ntwo\n")
    hands.call("edit_file", path="/workspace/notes/./día.md", old="two", new="three")
    assert hands.bash("echo four >> notes/día.md; chmod +x notes/día.md; touch notes/b.txt") == "(no output)"
    assert hands.call("read_file", path="notes/día.md") == "one\nthree\nfour\n"
    assert "occurs 2 times" in hands.call("edit_file", path="notes/día.md", old="o", new="")
    assert hands.call("glob", pattern="**/*.{md,py}") == "notes/día.md"
    assert hands.call("glob", pattern="*") == "notes/"
    assert hands.call("grep", pattern="^(thr|f)") == "notes/día.md:2:three\nnotes/día.md:3:four"
    hands.call("write_file", path="notes/día.md", content="new")
    assert os.access(hands.root / "notes/día.md", os.X_OK)
    assert sorted(file.name for file in (hands.root / "notes").iterdir()) == ["b.txt", "día.md"]
    assert "there is no file" in hands.call("read_file", path="missing/file")


def test_a_file_with_a_bom_and_crlf_is_searched_and_edited_like_a_clean_one(hands):
    hands.place("a.txt", "\ufeffone\r\ntwo\r\n")
    assert hands.call("grep", pattern="^one$", path="a.txt") == "a.txt:1:one"
    hands.call("edit_file", path="a.txt", old="one\ntwo", new="1\n2")
    assert (hands.root / "a.txt").read_bytes() == "\ufeff1\r\n2\r\n".encode()


def test_no_path_leaves_the_workspace_and_each_try_is_audited(stack, http, hands, model_server):
    other = Hands(stack, model_server.script())
    other.place("diary", "private words")
    hands.bash(f"ln -s {other.root}/diary absolute; ln -s .. up; ln -s up chain")
    ways = [f"../{other.agent.id}/diary", f"{other.root}/diary", "absolute", f"chain/{other.agent.id}/diary"]
    for path in [*ways, "../../server/secret"]:
        assert "leads out of its root" in hands.call("read_file", path=path)
    for path in ways:
        assert "leads out of its root" in hands.call("write_file", path=path, content="mine")
    assert "leads out of its root" in hands.call("glob", pattern="../*/diary")
    assert "leads out of its root" in hands.call("grep", pattern="private", path="up")
    assert hands.call("grep", pattern="private") == "No matches."
    assert (other.root / "diary").read_text() == "private words"
    assert [allowed for _, allowed in audited(http, hands.agent)].count(False) == 11


def test_a_denied_file_is_not_reached_by_a_link_a_search_or_an_edit(stack, http, hands):
    hands.place("secret/plan", "attack at dawn")
    hands.place("open", "dawn chorus")
    (hands.root / "link").symlink_to("/workspace/secret")
    put(stack, hands.agent, ANYTHING, rule("deny", "read:workspace/secret/*"))
    for path in ("secret/plan", "open/../secret/plan", "link/plan"):
        assert "Denied by" in hands.call("read_file", path=path)
    assert "Denied by" in hands.call("edit_file", path="link/plan", old="dawn", new="dusk")
    assert hands.call("grep", pattern="dawn") == "open:1:dawn chorus"
    assert hands.call("glob", pattern="**") == "link\nopen"
    assert audited(http, hands.agent).count(("read:workspace/secret/plan", False)) == 4


def test_awkward_files_and_patterns_get_an_answer(hands):
    hands.place("long", "é" * 30_000 + "a" * 100_000)
    hands.place("many", "x\n" * 1000)
    hands.bash("mkfifo pipe; truncate -s 400M huge; ln -s loop loop; touch $'\\xff'")
    assert "not a regular file" in hands.call("read_file", path="pipe")
    assert "not a regular file" in hands.call("write_file", path="pipe", content="x")
    assert "binary file" in hands.call("read_file", path="huge")
    assert "links" in hands.call("read_file", path="loop")
    assert "is a folder" in hands.call("read_file", path=".")
    assert hands.call("grep", pattern="(a+)+b") == "No matches."
    assert "not valid RE2" in hands.call("grep", pattern="(")
    assert "more than 200 matches" in hands.call("grep", pattern="x")
    assert "pipe" in hands.call("glob", pattern="*")
    run = hands.letta.agents.tools.run
    first = run("read_file", agent_id=hands.agent.id, args={"path": "long", "offset": 2}).func_return
    assert first == "é" * 25_000 + "\n[The file has 160000 bytes: read on with offset 50002.]"


def test_deleting_an_agent_removes_its_workspace_and_nothing_that_it_links_to(hands, tmp_path):
    (tmp_path / "kept").touch()
    hands.bash(f"mkdir -p a/b; ln -s {tmp_path} a/out; chmod 0 a")
    hands.letta.agents.delete(hands.agent.id)
    wait_until(lambda: not hands.root.exists())
    assert (tmp_path / "kept").exists()
