"""Documents over crashes, forgetting and moving."""

import contextlib

import psutil
import pygit2

from tests.support.documents import file_part, finished, new_folder, pdf, upload
from tests.support.waiting import wait_until

LEASE = pdf("The rent is 900.\nThe door code is zebrafinch.", "Pets are allowed.")


def forget(http, agent, **body):
    return http.post(f"/v1/agents/{agent.id}/forget", json=body, timeout=300).raise_for_status().json()


def original(http, file):
    return http.get(f"/v1/folders/{file.source_id}/files/{file.id}/original")


def attach(http, agent, name, content):
    message = {"role": "user", "content": [file_part(name, content)]}
    http.post(f"/v1/agents/{agent.id}/messages", json={"messages": [message]}).raise_for_status()


def test_reading_finishes_after_every_process_is_killed(crash_stack):
    letta = crash_stack.letta()
    pages = [f"Page {number}\n" + "Words on a line.\n" * 40 for number in range(300)]
    file = letta.folders.files.upload(new_folder(letta).id, file=("long.pdf", pdf(*pages)))
    wait_until(lambda: crash_stack.sql("SELECT 1 FROM documents WHERE id = ? AND claims > 0", file.id), 120)
    crash_stack.kill_all()
    content = finished(crash_stack.start().letta(), file).content
    assert [page.partition("\n")[0] for page in content.split("\f")] == [f"Page {n}" for n in range(300)]


def test_a_file_that_kills_its_reader_gets_three_tries(crash_stack):
    letta, worker = crash_stack.letta(), psutil.Process(crash_stack.pids()["turn"])
    # So long that no reader can finish between two looks.
    file = letta.folders.files.upload(new_folder(letta).id, file=("a.pdf", pdf(*["Words.\n" * 50] * 4000)))
    killed = set()

    def failed():
        for child in worker.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if "reader_main" in " ".join(child.cmdline()):
                    child.kill()
                    killed.add(child.pid)
        return crash_stack.sql(
            "SELECT 1 FROM documents WHERE id = ? AND status IN ('error', 'completed')", file.id
        )

    wait_until(failed, 120)
    assert ("crashed 3 times" in finished(letta, file).error_message, len(killed)) == (True, 3)


def test_forgetting_cleans_the_text_and_erasing_removes_the_original(letta, http, script):
    folder = new_folder(letta)
    lease, other = upload(letta, folder, "lease.pdf", LEASE), upload(letta, folder, "zebrafinch.txt", "Birds")
    agent = letta.agents.create(model=script.handle, folder_ids=[folder.id])
    letta.agents.messages.create(agent.id, input="Hello")
    assert "code is zebrafinch" in script.requests[-1].system
    assert "the original of" in str(forget(http, agent, text="zebrafinch"))
    letta.agents.messages.create(agent.id, input="What is the door code?")
    assert "zebrafinch" not in str(script.requests[-1]) and "Pets are" in script.requests[-1].system
    assert not letta.passages.search(query="zebrafinch", agent_id=agent.id)
    forget(http, agent, text="something else", erase=True)
    assert original(http, lease).content == LEASE
    forget(http, agent, text="zebrafinch", erase=True)
    assert (original(http, lease).status_code, original(http, other).content) == (404, b"Birds")
    assert finished(letta, lease).content == "The rent is 900.\fPets are allowed."


def test_a_phrase_that_a_page_break_divides_is_reported(letta, http, script):
    folder = new_folder(letta)
    lease = upload(letta, folder, "lease.pdf", pdf("The key is under the green", "flower pot by the door."))
    agent = letta.agents.create(model=script.handle, folder_ids=[folder.id])
    assert "a page break divides it" in str(forget(http, agent, text="green flower pot", erase=True))
    assert original(http, lease).status_code == 404


def test_an_erase_leaves_no_copy_of_a_deleted_folder_or_of_a_messages_file(letta, http, stack, script):
    folder = new_folder(letta)
    file = upload(letta, folder, "a.txt", "The safe opens with capybara77.")
    agent = letta.agents.create(model=script.handle, folder_ids=[folder.id])
    attach(http, agent, "b.txt", "The cellar opens with axolotl88.")
    letta.folders.delete(folder.id)
    wait_until(lambda: not stack.sql("SELECT 1 FROM documents WHERE id = ?", file.id), 120)
    [sent] = [each for each in letta.agents.messages.list(agent.id) if each.message_type == "user_message"]
    assert {"capybara77", "axolotl88"} <= set(words_in_git(stack, agent))
    forget(http, agent, text="capybara77", message_ids=[sent.id], erase=True)
    assert not {"capybara77", "axolotl88"} & set(words_in_git(stack, agent))
    assert not list(letta.agents.files.list(agent.id))


def words_in_git(stack, agent):
    for path in (*stack.data_dir.glob("users/*/*.git"), stack.data_dir / "agents" / agent.id / "memory.git"):
        objects = pygit2.Repository(path).odb
        for each in objects:
            yield from objects.read(each)[1].decode(errors="ignore").replace(".", " ").split()


def test_a_whole_agent_takes_its_documents_along_and_nothing_forgotten_returns(
    stack, other_stack, script, tmp_path
):
    there, http = other_stack.letta(), other_stack.http()
    folder = new_folder(there, instructions="Cite pages")
    upload(there, folder, "lease.pdf", LEASE)
    agent = there.agents.create(model=script.handle, folder_ids=[folder.id], max_files_open=3)
    attach(http, agent, "note.txt", "Ask about the wombat.")
    forget(http, agent, text="zebrafinch")
    assert other_stack.cli("agents", "export", "--whole", agent.id, str(tmp_path / "agent")).returncode == 0
    imported = stack.cli("agents", "import", str(tmp_path / "agent"))
    assert imported.returncode == 0, imported.stderr
    letta = stack.letta()
    assert letta.agents.retrieve(agent.id).max_files_open == 3
    letta.agents.messages.create(agent.id, input="Hello")
    system = script.requests[-1].system
    assert "Cite pages" in system and "Pets are allowed." in system and "zebrafinch" not in system
    [lease] = letta.folders.files.list(folder.id)
    assert original(stack.http(), lease).content == LEASE
    found = wait_until(lambda: letta.passages.search(query="wombat", agent_id=agent.id))
    assert [hit.passage.file_name for hit in found] == ["note.txt"]
    forget(stack.http(), agent, text="zebrafinch", erase=True)
    assert original(stack.http(), lease).status_code == 404
