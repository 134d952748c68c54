"""The lists and searches that an agent's memory, its documents or its workspace answer."""

from benchmarks.scaling.site import PAGE
from souveraine.domain.facts.lines import ARCHIVE_FOLDER, dated_line

_BATCH = 1000
_FACTS_IN_A_FILE = 100
_MCP = {"Accept": "application/json, text/event-stream"}


def note(text, **fields):
    header = "".join(f"{key}: {value}\n" for key, value in {"description": "A note", **fields}.items())
    return f"---\n{header}---\n{text}\n"


def notes(site, size):
    """All in one folder."""
    agent_id, agent = site.new_agent()
    with site.clone(agent_id) as clone:
        clone.commit({f"notes/{n}.md": note(f"On topic t{n}.") for n in range(size)})
        yield (
            "Pushing and indexing them",
            site.once(lambda: (clone.git("push"), site.wait_until_indexed(agent_id))),
        )
    site.settle()

    def clone_again():
        with site.clone(agent_id):
            pass

    yield "Cloning them", site.once(clone_again)
    yield "Page of files", site.page(f"{agent}/memory/files", folder="notes")
    yield "The tool `memory`, listing", site.tool(agent, "memory", "0.md", command="ls", path="notes")
    yield "Search", site.search("/v1/passages/search", query="t7", agent_id=agent_id)
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    call["params"] = {"name": "recall", "arguments": {"query": "topic t7"}}
    assert "t7" in site.request("POST", f"{agent}/mcp", json=call, headers=_MCP).text
    yield "MCP's `recall`", site.usual(site.request, "POST", f"{agent}/mcp", json=call, headers=_MCP)
    yield "All files on the socket", site.all_files(agent_id)


def commits(site, size):
    agent_id, agent = site.new_agent()
    for number in range(size):
        site.request("PUT", f"{agent}/memory/files/notes/diary.md", json={"content": note(f"Day {number}.")})
    site.settle()
    yield "History", site.page(f"{agent}/memory/history")
    yield "History on the socket", site.command("memory_history", agent_id=agent_id, limit=PAGE)
    yield "History of a file that never changed", site.page(f"{agent}/memory/history", path="system/human.md")
    yield "Verifying them", site.get(f"{agent}/memory/verify")


def passages(site, size):
    agent_id, agent = site.new_agent()
    archive_id = site.post("/v1/archives", {"name": "notes"})["id"]
    site.request("PATCH", f"{agent}/archives/attach/{archive_id}")

    def add():
        for start in range(0, size, _BATCH):
            some = [{"text": f"On topic t{n}."} for n in range(start, min(size, start + _BATCH))]
            site.post(f"/v1/archives/{archive_id}/passages/batch", {"passages": some})
        site.wait_until_indexed(agent_id)

    yield "Adding and indexing them", site.once(add)
    site.settle()
    yield "Their very first page", site.once(site.request, "GET", f"{agent}/archival-memory?limit={PAGE}")
    yield "A later page", site.page(f"{agent}/archival-memory")
    yield "Search", site.get(f"{agent}/archival-memory/search", query="t7")
    yield "`archival_memory_search`", site.tool(agent, "archival_memory_search", "t7", query="t7")


def facts(site, size):
    agent_id, agent = site.new_agent()
    lines = [dated_line("2025-03-01", f"The user likes topic t{n}.") for n in range(size)]
    starts = range(0, size, _FACTS_IN_A_FILE)
    site.push(
        agent_id, {f"{ARCHIVE_FOLDER}/{n}.md": note("".join(lines[n:][:_FACTS_IN_A_FILE])) for n in starts}
    )
    assert site.request("GET", f"{agent}/facts/count").json()["archived"] == size
    yield "Page of facts", site.page(f"{agent}/facts")
    yield "Search of facts", site.page(f"{agent}/facts", search="t7")
    yield "Count of facts", site.get(f"{agent}/facts/count")


def entries(site, size):
    """This many of each kind. Ten times the size is the most schedules that an agent may have."""
    agent_id, agent = site.new_agent()
    files = {f"beliefs/t{n}.md": note("It is good.", valence=0.5, confidence=0.5) for n in range(size)}
    files |= {f"skills/s{n}/SKILL.md": note("Do it well.", name=f"s{n}") for n in range(size)}
    site.push(agent_id, files)
    for number in range(size):
        said = [{"role": "user", "content": f"Task {number}."}]
        site.post(f"{agent}/schedule", {"messages": said, "schedule": {"scheduled_at": 4e9 + number}})
    site.settle()
    assert len(site.request("GET", f"{agent}/beliefs").json()) == size
    for kind in ("beliefs", "skills", "reminders"):
        yield f"All {kind}", site.get(f"{agent}/{kind}")
    yield "All scheduled messages", site.get(f"{agent}/schedule")


def documents(site, size):
    folder_id = site.post("/v1/folders", {"name": "books"})["id"]
    agent_id, agent = site.new_agent(folder_ids=[folder_id])

    def upload():
        for number in range(size):
            site.post(
                f"/v1/folders/{folder_id}/upload", files={"file": (f"{number}.txt", f"On topic t{number}.")}
            )
        site.wait_until_indexed(agent_id)

    yield "Uploading and reading them", site.once(upload)
    site.settle()
    yield "A folder's files", site.get(f"/v1/folders/{folder_id}/files", limit=5)
    yield "An agent's files", site.get(f"{agent}/files", limit=5)
    yield "`semantic_search_files`", site.tool(agent, "semantic_search_files", "t3", query="t3")
    yield "`grep_files`", site.tool(agent, "grep_files", "3.txt", pattern="t3")


def files(site, size):
    """In a workspace."""
    agent_id, agent = site.new_agent(tools=["glob", "grep"])
    site.request("PUT", f"{agent}/workspace/files/0.txt", content=b"On topic t0.")
    for number in range(1, size):
        (site.stack.data_dir / "workspaces" / agent_id / f"{number}.txt").write_text(f"On topic t{number}.")
    yield "Listing the workspace", site.get(f"{agent}/workspace")
    yield "`glob`", site.tool(agent, "glob", "7.txt", pattern="7.*")
    yield "`grep`", site.tool(agent, "grep", "7.txt", pattern=r"t7\.")


AREAS = {
    "notes": (notes, 500, "notes in one folder"),
    "commits": (commits, 20, "commits"),
    "passages": (passages, 1000, "passages"),
    "facts": (facts, 500, "facts"),
    "entries": (entries, 10, "beliefs, skills and schedules"),
    "documents": (documents, 5, "documents"),
    "files": (files, 200, "files in a workspace"),
}
