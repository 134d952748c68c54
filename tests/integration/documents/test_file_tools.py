import pytest

from tests.support.documents import new_folder, pdf, upload
from tests.support.model import Call
from tests.support.soul import rule
from tests.support.tools import ToolAgent


@pytest.fixture(scope="module")
def folder(stack):
    letta = stack.letta()
    folder = new_folder(letta)
    upload(
        letta, folder, "manual.pdf", pdf("Safety first.", "Filters\nRinse the filter monthly.", "The end.")
    )
    upload(letta, folder, "log.csv", "".join(f"{number},Entry\n" for number in range(1, 46)))
    return folder


@pytest.fixture
def reader(stack, script, folder):
    reader = ToolAgent(stack, script, tools=[], folder_ids=[folder.id])
    reader.letta.agents.files.close_all(reader.agent.id)
    return reader


def test_an_opened_range_is_in_the_very_next_prompt(reader, script, folder):
    requests = [
        {"file_name": f"{folder.name}/log.csv", "offset": 9, "length": 2},
        {"file_name": "manual.pdf", "page": 2},
    ]
    assert "Opened" in reader.call("open_files", file_requests=requests)
    system = script.requests[-1].system
    assert '">\n10: 10,Entry\n11: 11,Entry\n</file>' in system
    assert '">\n[page 2]\n2: Filters' in system
    assert "Closed" in reader.call("open_files", file_requests=["log.csv"], close_all_others=True)
    assert "Filters" not in script.requests[-1].system
    assert "manual.pdf" in reader.call("open_files", file_requests=[{"file_name": "manuel.pdf"}])
    assert "ends before" in reader.call("open_files", file_requests=[{"file_name": "manual.pdf", "page": 4}])


def test_grep_gives_pages_lines_and_the_next_offset(reader, folder):
    found = reader.call("grep_files", pattern="^rinse")
    assert f"[{folder.name}/manual.pdf, page 2]\n  2: Filters\n> 3: Rinse the filter monthly." in found
    found = reader.call("grep_files", pattern="e", include=r"\.csv$", offset=20, context_lines=0)
    assert "45 matching lines" in found and "offset 40" in found
    assert [line for line in found.splitlines() if line[0] != "["][1:] == [
        f"> {n}: {n},Entry" for n in range(21, 41)
    ]
    assert "not valid" in reader.call("grep_files", pattern="(")


def test_grep_finds_a_phrase_over_the_end_of_a_line_or_a_page(reader):
    for phrase, line in [("filters rinse", 2), ("rinse the", 3), (r"monthly\.\s+the end", 3)]:
        found = reader.call("grep_files", pattern=phrase, include="*.pdf")
        assert found.startswith("1 matching") and f"> {line}: " in found


def test_searches_cite_the_file_and_page(reader, folder):
    for tool in ("semantic_search_files", "archival_memory_search"):
        assert f"[document {folder.name}/manual.pdf, page 2] Filters Rinse" in reader.call(
            tool, query="rinse filter"
        )


def test_a_denied_file_is_in_no_result_or_prompt(reader, stack, script, folder):
    reader.call("open_files", file_requests=["manual.pdf"])
    with stack.operator() as operator:
        path = f"/v1/agents/{reader.agent.id}/constitution"
        constitution = operator.get(path).json()
        constitution["constraints"].append(
            rule("deny", f"read:memory/archive/documents/{folder.name}/manual.pdf")
        )
        operator.put(path, json=constitution).raise_for_status()
    assert reader.call("open_files", file_requests=["manual.pdf"]).startswith("Error")
    assert reader.call("grep_files", pattern="rinse") == "No matches."
    assert reader.call("semantic_search_files", query="rinse filter") == "Nothing found."
    assert "monthly" not in str(script.requests[-1]) and "log.csv" in script.requests[-1].system


def test_a_url_that_nobody_gave_needs_approval_once_the_agent_has_a_folder(letta, script, folder):
    agent = letta.agents.create(model=script.handle, tools=["fetch_webpage"], folder_ids=[folder.id])
    script.then(Call("fetch_webpage", {"url": "https://made-up.invalid/page"}))
    assert letta.agents.messages.create(agent.id, input="Go").stop_reason.stop_reason == "requires_approval"
