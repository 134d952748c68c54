"""The filesystem: a mechanic's agent reads the manuals in a folder."""

from tests.support.documents import finished, pdf
from tests.support.model import Call, Say

FILE_TOOLS = {"open_files", "grep_files", "semantic_search_files"}


def test_an_agent_reads_a_folder_while_it_is_attached(letta, script, tmp_path):
    (tmp_path / "tractor.pdf").write_bytes(pdf("Contents", "Tighten the wheel nuts to 310 Nm."))
    (tmp_path / "oil.md").write_text("# Oil\n\nChange it every 250 hours.\n")
    folder = letta.folders.create(
        name="workshop_manuals",
        description="The makers' manuals.",
        instructions="Quote the page.",
        embedding="openai/text-embedding-3-small",
    )
    for path in sorted(tmp_path.iterdir()):
        with path.open("rb") as file:
            finished(letta, letta.folders.files.upload(folder_id=folder.id, file=file))
    agent = letta.agents.create(model=script.handle)
    letta.agents.folders.attach(agent_id=agent.id, folder_id=folder.id)
    opening = {"file_requests": [{"file_name": "workshop_manuals/oil.md"}], "close_all_others": True}
    script.then(
        Call("grep_files", {"pattern": r"\d+ Nm"}),
        Call("semantic_search_files", {"query": "wheel nuts"}),
        Call("open_files", opening),
        Say("310 Nm, and new oil."),
    )

    letta.agents.messages.create(agent_id=agent.id, input="What does the service need?")

    first, grepped, searched, opened = script.requests
    assert set(first.tool_names) >= FILE_TOOLS
    assert {tool.name for tool in letta.tools.list(tool_types=["letta_files_core"])} == FILE_TOOLS
    for text in ("The makers' manuals.", "Quote the page.", "tractor.pdf", "oil.md"):
        assert text in first.text
    assert all("tractor.pdf" in found.last and "310 Nm" in found.last for found in (grepped, searched))
    assert "every 250 hours" in opened.text
    files = letta.folders.files.list(folder_id=folder.id)
    assert {(f.file_name, f.processing_status) for f in files} == {
        ("oil.md", "completed"),
        ("tractor.pdf", "completed"),
    }
    [still_open] = letta.agents.files.list(agent_id=agent.id, is_open=True)
    assert still_open.file_name == "workshop_manuals/oil.md"

    letta.agents.folders.detach(agent_id=agent.id, folder_id=folder.id)
    letta.agents.messages.create(agent_id=agent.id, input="Thanks.")

    assert not FILE_TOOLS & set(script.requests[-1].tool_names)
    assert "workshop_manuals" not in script.requests[-1].system
    letta.folders.delete(folder.id)
