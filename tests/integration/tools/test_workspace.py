import pytest

from tests.support.tools import ToolAgent

MB = 1 << 20


@pytest.fixture
def small(reused_stack):
    return reused_stack(SOUVERAINE_TOOLS__WORKSPACE_MB=2)


def route(tool_agent, path=None):
    return f"/v1/agents/{tool_agent.agent.id}/workspace" + ("" if path is None else f"/files/{path}")


def listed(http, tool_agent, **params):
    entries = http.get(route(tool_agent), params=params).raise_for_status().json()["entries"]
    return [(entry["path"], entry["type"], entry["size"]) for entry in entries]


def test_files_go_in_and_out_by_route(http, tool_agent):
    content = bytes(range(256)) * 9000
    assert listed(http, tool_agent) == []
    assert http.put(route(tool_agent, "in/é %231.bin"), content=content).json()["path"] == "in/é #1.bin"
    tool_agent.bash("cat in/* in/* > out.html; echo more >> in/é*; ln -s out.html link; touch $'\\xff'")
    answer = http.get(route(tool_agent, "link"))
    assert (answer.content, answer.headers["content-type"]) == (content * 2, "application/octet-stream")
    assert listed(http, tool_agent, recursive=True) == [
        ("in", "folder", 0),
        ("in/é #1.bin", "file", len(content) + 5),
        ("link", "link", 0),
        ("out.html", "file", len(content) * 2),
        ("\ufffd", "file", 0),
    ]
    assert "remove it recursively" in http.delete(route(tool_agent, "in")).json()["detail"]
    for path in ("in?recursive=true", "link"):
        http.delete(route(tool_agent, path)).raise_for_status()
    assert [path for path, *_ in listed(http, tool_agent)] == ["out.html", "\ufffd"]
    assert http.get(route(tool_agent, "link")).status_code == 404


def test_no_route_leaves_the_workspace(http, tool_agent, tmp_path):
    (tmp_path / "outside").write_text("kept")
    tool_agent.bash(f"ln -s {tmp_path} out; mkfifo pipe; mkdir folder")
    for path in ("out/outside", "%2E%2E%2Fx", f"{tmp_path}/outside", "%2E", "x" * 300):
        for method in ("GET", "PUT", "DELETE"):
            assert http.request(method, route(tool_agent, path)).status_code == 400, (method, path)
    for path in ("pipe", "folder"):
        assert http.get(route(tool_agent, path)).status_code == 400
        assert http.put(route(tool_agent, path)).status_code == 400
    assert http.get(route(tool_agent), params={"path": "out"}).status_code == 400
    assert "not a form" in http.put(route(tool_agent, "a"), files={"file": b"a"}).text
    assert "add the file's name" in http.put(route(tool_agent, "new/"), content=b"a").text
    http.delete(route(tool_agent, "out?recursive=true")).raise_for_status()
    assert (tmp_path / "outside").read_text() == "kept"


def test_files_go_in_and_out_by_command(stack, tool_agent, tmp_path):
    def workspace(command, *arguments):
        return stack.cli("workspace", command, tool_agent.agent.id, *map(str, arguments))

    (tmp_path / "a b.csv").write_bytes(b"x,y\r\n")
    assert workspace("put", tmp_path / "a b.csv", "data/").stdout == "data/a b.csv\n"
    assert workspace("ls", "data").stdout.split(maxsplit=1) == ["5", "data/a b.csv\n"]
    tool_agent.bash("echo 1,2 >> data/*.csv")
    assert "already exists" in workspace("get", "data/a b.csv", tmp_path).stderr
    workspace("get", "data/a b.csv", tmp_path, "--force")
    assert (tmp_path / "a b.csv").read_bytes() == b"x,y\r\n1,2\n"
    workspace("rm", "-r", "data")
    assert list(tool_agent.root.iterdir()) == []


def test_the_size_limit_holds_for_uploads_and_file_tools(small, script):
    tool_agent, http = ToolAgent(small, script), small.http()
    http.put(route(tool_agent, "big"), content=b"x" * (2 * MB - 8192)).raise_for_status()
    assert tool_agent.call("write_file", path="note", content="short") == "Wrote note."
    refused = http.put(route(tool_agent, "note"), content=b"x" * 9000)
    assert (refused.status_code, "tools.workspace_mb" in refused.text) == (413, True)
    assert "at most 2 MB" in tool_agent.call("write_file", path="more", content="x" * 9000)
    assert "at most 2 MB" in tool_agent.call("edit_file", path="note", old="short", new="x" * 9000)
    assert sorted(path.name for path in tool_agent.root.iterdir()) == ["big", "note"]
    assert tool_agent.call("read_file", path="note") == "short"
    tool_agent.place("by the operator", b"x" * 3 * MB)
    assert tool_agent.call("write_file", path="big", content="") == "Wrote big."
    http.delete(route(tool_agent, "by the operator")).raise_for_status()
    assert http.get(route(tool_agent)).json()["used_bytes"] == 8192


@pytest.mark.parametrize("each", ["head -c 500K /dev/zero > f$i", "touch f${i}{a..z}"])
def test_a_command_is_stopped_at_the_limit_and_can_then_only_delete(small, script, each):
    tool_agent = ToolAgent(small, script)
    assert "past its 2 MB" in tool_agent.bash(f"for i in $(seq 30); do {each}; done; sleep 100")
    assert "The workspace is full" in tool_agent.bash("head -c 1M /dev/zero > f1")
    assert (tool_agent.root / "f1").stat().st_size == 0
    assert tool_agent.bash("rm f*") == "(no output)"
    assert tool_agent.bash("echo again > a; cat a") == "again"
