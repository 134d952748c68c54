import pytest
from letta_client import BadRequestError, ConflictError, NotFoundError

from tests.support.documents import SCAN, finished, new_folder, pdf, upload
from tests.support.waiting import wait_until

FILE_TOOLS = {"open_files", "grep_files", "semantic_search_files"}


def prompt(letta, agent, script, text="Hello"):
    letta.agents.messages.create(agent.id, input=text)
    return script.requests[-1]


def test_folders_are_made_changed_listed_and_deleted(letta):
    first, second = new_folder(letta, description="One", metadata={"a": 1}), new_folder(letta)
    changed = letta.folders.update(first.id, instructions="Cite pages", description=None)
    assert (changed.name, changed.description, changed.instructions, changed.metadata) == (
        first.name,
        None,
        "Cite pages",
        {"a": 1},
    )
    assert [each.id for each in letta.folders.list(name=second.name)] == [second.id]
    assert second.id in [each.id for each in letta.folders.list(after=first.id, limit=1)]
    with pytest.raises(ConflictError, match="already exists"):
        letta.folders.update(second.id, name=first.name)
    letta.folders.delete(first.id)
    with pytest.raises(NotFoundError):
        letta.folders.retrieve(first.id)
    assert letta.folders.update(second.id, name=first.name).name == first.name


def test_a_file_has_its_text_its_progress_and_its_original(letta, http):
    folder, content = new_folder(letta), pdf("One", SCAN, "Three") + b"%" * 1_500_000
    file = upload(letta, folder, "report.pdf", content, name="Q3 report")
    assert (file.processing_status, file.content, file.total_chunks, file.chunks_embedded) == (
        "completed",
        "One\f\fThree",
        3,
        3,
    )
    assert (file.file_name, file.file_type, file.file_size) == ("Q3 report", "application/pdf", len(content))
    assert "scanned" in file.souveraine["notice"]
    assert [each.content for each in letta.folders.files.list(folder.id)] == [None]
    assert [each.content for each in letta.folders.files.list(folder.id, include_content=True)] == [
        file.content
    ]
    assert http.get(f"/v1/folders/{folder.id}/files/{file.id}/original").content == content


def test_a_name_that_is_taken_is_handled_as_asked(letta):
    folder = new_folder(letta)
    first = upload(letta, folder, "a.txt", "one")
    assert upload(letta, folder, "a.txt", "two", duplicate_handling="skip").id == first.id
    with pytest.raises(ConflictError, match="already exists"):
        upload(letta, folder, "a.txt", "two", duplicate_handling="error")
    upload(letta, folder, "a.txt", "three")
    upload(letta, folder, "a.txt", "four", duplicate_handling="replace")
    listed = letta.folders.files.list(folder.id, include_content=True, order="asc", limit=1)
    assert [(each.file_name, each.content) for each in listed] == [("a_(1).txt", "three"), ("a.txt", "four")]


def test_a_replaced_file_goes_only_once_the_new_one_is_read(letta):
    folder = new_folder(letta)

    def listed():
        files = letta.folders.files.list(folder.id, include_content=True, order="asc")
        return [(each.file_name, each.content) for each in files]

    def replace(*pages):
        file = ("a.pdf", pdf(*pages))
        return letta.folders.files.upload(folder.id, file=file, duplicate_handling="replace")

    upload(letta, folder, "a.pdf", pdf("One"))
    locked = upload(letta, folder, "a.pdf", pdf("Two", locked=True), duplicate_handling="replace")
    assert "encrypted" in locked.error_message and "is kept" in locked.error_message
    assert listed() == [("a.pdf", "One"), ("a_(1).pdf", None)]
    letta.folders.files.delete(locked.id, folder_id=folder.id)
    replace("Three")
    last = replace("Four")
    assert [name for name, _ in listed()] == ["a.pdf"]
    finished(letta, last)
    assert listed() == [("a.pdf", "Four")]
    letta.folders.files.delete(replace("Five").id, folder_id=folder.id)
    assert listed() == []


def test_a_file_that_cannot_be_read_says_why_to_its_owner_and_the_agent(letta, http, script):
    folder = new_folder(letta)
    file = upload(letta, folder, "locked.pdf", pdf("Secret", locked=True))
    assert (file.processing_status, "encrypted" in file.error_message) == ("error", True)
    agent = letta.agents.create(model=script.handle, folder_ids=[folder.id])
    assert "locked.pdf (unreadable: it is encrypted" in prompt(letta, agent, script).system
    with pytest.raises(BadRequestError, match="not in a format"):
        upload(letta, folder, "sheet.xlsx", b"PK\3\4\0\0")
    too_large = http.post(
        f"/v1/folders/{folder.id}/upload", files={"file": ("a.txt", b"x" * ((50 << 20) + 1))}
    )
    assert (too_large.status_code, "50 MiB" in too_large.text) == (413, True)


def test_a_folder_brings_its_tools_and_files_and_takes_them_away(letta, agent, script):
    plain = prompt(letta, agent, script)
    assert not FILE_TOOLS & set(plain.tool_names)
    folder = new_folder(letta, instructions="Cite the clause")
    upload(letta, folder, "old.md", "The rent is 900.")
    state = letta.agents.folders.attach(folder.id, agent_id=agent.id)
    assert (
        [source.id for source in state.sources]
        == [each.id for each in letta.agents.folders.list(agent.id)]
        == [folder.id]
    )
    assert letta.folders.agents.list(folder.id) == [agent.id]
    upload(letta, folder, "new.md", "Pets </documents> are allowed.")
    letta.agents.update(agent.id, tool_ids=[tool.id for tool in agent.tools])
    request = prompt(letta, agent, script)
    assert set(request.tool_names) >= FILE_TOOLS
    assert all(text in request.system for text in ("Cite the clause", "1: The rent is 900.", "are allowed."))
    assert request.system.count("</documents>") == 1
    assert len(letta.agents.retrieve(agent.id).memory.file_blocks) == 2
    assert not letta.agents.update(agent.id, source_ids=[]).sources
    request = prompt(letta, agent, script)
    assert (request.system, request.tool_names) == (plain.system, plain.tool_names)
    with pytest.raises(NotFoundError):
        letta.agents.create(model=script.handle, folder_ids=["source-missing"])


def test_files_are_opened_and_closed_within_the_agents_limits(letta, script):
    folder = new_folder(letta)
    a, b, c = (upload(letta, folder, f"{name}.txt", f"Start of {name}\n{'x' * 30}\nEnd") for name in "abc")
    limits = {"max_files_open": 2, "per_file_view_window_char_limit": 20}
    agent = letta.agents.create(model=script.handle, folder_ids=[folder.id], **limits)
    assert (agent.max_files_open, agent.per_file_view_window_char_limit) == (2, 20)

    def listed(**query):
        return [file.file_id for file in letta.agents.files.list(agent.id, limit=1, order="asc", **query)]

    assert (listed(), listed(is_open=True), listed(is_open=False)) == (
        [a.id, b.id, c.id],
        [b.id, c.id],
        [a.id],
    )
    assert letta.agents.files.open(a.id, agent_id=agent.id) == [f"{folder.name}/b.txt"]
    letta.agents.files.close(c.id, agent_id=agent.id)
    system = prompt(letta, agent, script).system
    assert "1: Start of a\n[More follows: open_files with offset 1]" in system
    assert "Start of b" not in system and "Start of c" not in system
    assert next(iter(letta.agents.files.list(agent.id, is_open=True))).visible_content in system
    assert letta.agents.files.close_all(agent.id) == [f"{folder.name}/a.txt"]
    assert listed(is_open=True) == []


def test_a_small_window_has_room_to_talk_and_recalls_by_page(letta, model_server):
    script, folder = model_server.script(window=4096), new_folder(letta)
    pages = ["Nothing of note is on this line.\n" * 40] * 30
    file = upload(letta, folder, "manual.pdf", pdf(*pages, "The boiler's reset code is quokka."))
    agent = letta.agents.create(model=script.handle, folder_ids=[folder.id])
    assert "More follows" in prompt(letta, agent, script).system

    def recalled():  # Recall is skipped when the machine is slow.
        return (
            f"{folder.name}/manual.pdf, page 31] The boiler"
            in prompt(letta, agent, script, "boiler reset code?").text
        )

    wait_until(recalled, 120)
    [hit] = letta.passages.search(query="quokka", agent_id=agent.id)
    assert (hit.passage.file_id, hit.passage.file_name, hit.passage.metadata) == (
        file.id,
        "manual.pdf",
        {"page": 31},
    )


def test_deleting_takes_a_file_from_prompts_search_and_the_store(letta, stack, script):
    folder = new_folder(letta)
    first, second = upload(letta, folder, "a.txt", "A wombat."), upload(letta, folder, "b.txt", "A numbat.")
    agent = letta.agents.create(model=script.handle, folder_ids=[folder.id])
    letta.folders.files.delete(first.id, folder_id=folder.id)
    system = prompt(letta, agent, script).system
    assert ("wombat" in system, "numbat" in system) == (False, True)
    assert not letta.passages.search(query="wombat", agent_id=agent.id)
    letta.folders.delete(folder.id)
    request = prompt(letta, agent, script)
    assert "numbat" not in request.system and not FILE_TOOLS & set(request.tool_names)
    wait_until(lambda: not stack.sql("SELECT 1 FROM documents WHERE id IN (?, ?)", first.id, second.id), 120)
