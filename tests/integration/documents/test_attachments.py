import pytest

from souveraine.domain.ids import new_id
from tests.support.aster import review
from tests.support.channels import telegram_bot
from tests.support.documents import SCAN, file_part, pdf
from tests.support.model import Call, Say
from tests.support.passes import agent_with, settle
from tests.support.waiting import wait_until


def asking(text, *parts):
    return {"role": "user", "content": [{"type": "text", "text": text}, *parts]}


def send(http, agent, message, conversation="default"):
    body = {"agent_id": agent.id, "messages": [message], "streaming": False}
    return http.post(f"/v1/conversations/{conversation}/messages", json=body)


def files_of(letta, agent):
    return [file.file_name for file in letta.agents.files.list(agent.id)]


def test_a_file_is_in_its_turn_and_never_among_the_users_words(letta, stack, http, agent, script):
    send(
        http, agent, asking("Whose is it?", file_part("cv.txt", "I am allergic to walnuts."))
    ).raise_for_status()
    request = script.requests[-1]
    note, _, said = request.last.partition("</context>")
    assert "allergic to walnuts" in note and "walnuts" not in said and "cv.txt" in said
    assert "grep_files" in request.tool_names
    for name in ("journal", "n1"):
        settle(stack, agent, name)
    assert "Whose is it?" in str(script.schema_requests()) and "walnuts" not in str(script.schema_requests())
    assert not letta.messages.search(query="walnuts", agent_id=agent.id)


def test_a_long_file_gives_the_passage_that_was_asked_about_and_can_be_opened(http, agent, script):
    pages = ["Nothing of note is on this line.\n" * 40] * 60
    long = file_part("manual.pdf", pdf(*pages, "The reset code is quokka.", *pages))
    script.then(
        Call("open_files", {"file_requests": [{"file_name": "manual.pdf", "page": 61, "length": 1}]}),
        Say("OK"),
    )
    send(http, agent, asking("What is the reset code?", long)).raise_for_status()
    first, second = script.requests[-2:]
    assert "manual.pdf, page 61] The reset code is quokka." in first.last
    assert "quokka" in second.last and "quokka" not in second.system


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (asking("Read", file_part("scan.pdf", pdf(SCAN))), "scan.pdf cannot be read: it is scanned"),
        (asking("Read", {"type": "file", "file": {"file_data": "?"}}), "not base64"),
        (asking("Read", {"type": "file", "file": {"file_id": "file-1"}}), "file_id"),
        (asking("Read", file_part("a.txt", "A")) | {"role": "system"}, "only to a user's message"),
    ],
)
def test_the_sender_is_told_why_a_file_was_not_taken(http, agent, script, message, cause):
    answer = send(http, agent, message)
    assert answer.is_client_error and cause in answer.text
    assert not script.requests


def test_an_agent_that_clears_its_messages_reaches_only_the_newest_files(letta, http, script):
    agent = letta.agents.create(model=script.handle, message_buffer_autoclear=True)
    send(http, agent, asking("One", file_part("first.txt", "Invoice wombat"))).raise_for_status()
    searches = [
        Call(tool, {"query": "invoice"}) for tool in ("semantic_search_files", "archival_memory_search")
    ]
    script.then(Call("grep_files", {"pattern": "invoice"}), *searches, Say("OK"))
    send(http, agent, asking("Two", file_part("second.txt", "Invoice numbat"))).raise_for_status()
    assert ["numbat" in result for result in script.requests[-1].texts("tool")] == [True] * 3
    assert "wombat" not in str(script.requests[-1]) and "first.txt" not in str(script.requests[-1])


def test_the_memory_tool_neither_reads_nor_changes_an_attachment(letta, http, agent, script):
    send(http, agent, asking("One", file_part("a.txt", "A wombat."))).raise_for_status()
    [file] = letta.agents.files.list(agent.id)
    path = f"archive/documents/attachments/{file.id}/0001.txt"
    script.then(*(Call("memory", {"command": each, "path": path}) for each in ("read", "delete")), Say("OK"))
    letta.agents.messages.create(agent.id, input="Go")
    read, deleted = script.requests[-1].texts("tool")
    assert "use open_files" in read and "operator" in deleted


def test_a_file_that_is_named_after_an_id_can_be_read(http, agent, script):
    script.then(Call("grep_files", {"pattern": "wombat"}), Say("OK"))
    send(http, agent, asking("One", file_part(f"{new_id('file')}.txt", "A wombat."))).raise_for_status()
    assert "A wombat." in script.requests[-1].texts("tool")[0]


def test_aster_cannot_read_an_attachment_by_its_path(stack, letta, http, script):
    agent = agent_with(letta, script, n1_enabled=True)
    script.on_schema("n1", review())
    send(http, agent, asking("One", file_part("a.txt", "A wombat."))).raise_for_status()
    settle(stack, agent, "n1")
    [file] = letta.agents.files.list(agent.id)
    script.on_schema("n1", review(read=f"archive/documents/attachments/{file.id}/0001.txt"), review())
    letta.agents.messages.create(agent.id, input="Remember what the file says.")
    settle(stack, agent, "n1")
    asked = script.schema_requests("n1")
    assert len(asked) == 2 and "You read" not in asked[-1].last


def test_a_file_goes_with_its_conversation(letta, http, agent):
    conversation = letta.conversations.create(agent_id=agent.id)
    send(http, agent, asking("One", file_part("a.txt", "A wombat.")), conversation.id).raise_for_status()
    send(http, agent, asking("Two", file_part("b.txt", "A numbat."))).raise_for_status()
    letta.conversations.delete(conversation.id)
    wait_until(lambda: files_of(letta, agent) == ["attachments/b.txt"], 120)
    wait_until(lambda: "wombat" not in str(letta.passages.search(query="wombat", agent_id=agent.id)))


def test_the_file_tools_go_with_the_last_attachment(letta, http, agent):
    conversation = letta.conversations.create(agent_id=agent.id)
    send(http, agent, asking("One", file_part("a.txt", "A wombat.")), conversation.id).raise_for_status()
    assert letta.agents.retrieve(agent.id).tools != agent.tools
    letta.conversations.delete(conversation.id)
    wait_until(lambda: letta.agents.retrieve(agent.id).tools == agent.tools, 120)


def test_an_openai_client_may_send_its_files_again_with_every_request(letta, http, agent, script):
    def complete(*messages):
        return http.post("/v1/chat/completions", json={"model": agent.id, "messages": messages})

    first = asking("What is the rent?", file_part("lease.pdf", pdf("The rent is 900.")))
    reply = complete(first).json()["choices"][0]["message"]
    assert "The rent is 900." in script.requests[-1].last
    bad = asking("And this?", file_part("scan.pdf", pdf(SCAN)))
    assert "scanned" in complete(first, reply, bad).json()["error"]["message"]
    complete(first, reply, bad, asking("Never mind")).raise_for_status()
    assert script.requests[-1].text.count("1: The rent is 900.") == 1
    assert sorted(files_of(letta, agent)) == ["attachments/lease.pdf", "attachments/scan.pdf"]


def test_a_document_comes_through_a_channel_or_its_sender_hears_why_not(http, agent, script):
    with telegram_bot(http, agent.id) as bot:
        bot.pair().person.send_document("scan.pdf", pdf(SCAN))
        assert "scanned" in bot.person.wait_for("file was not passed on", 120).text
        bot.person.send_document("lease.pdf", pdf("The rent is 900."), "What is the rent?")
        bot.person.wait_for("OK.", 120)
    assert "The rent is 900." in script.requests[-1].last and "What is the rent?" in script.requests[-1].last


def test_the_command_line_adds_lists_fetches_attaches_and_removes(stack, agent, script, tmp_path):
    def documents(*arguments):
        return stack.cli("documents", *map(str, arguments), "--agent", agent.id)

    (lease := tmp_path / "lease.pdf").write_bytes(pdf("The rent is 900."))
    (scan := tmp_path / "scan.pdf").write_bytes(pdf(SCAN))
    (note := tmp_path / "note.md").write_text("Ask about the wombat.")
    added = documents("add", scan, lease)
    assert (added.returncode, added.stdout, "scanned" in added.stderr) == (1, "Added lease.pdf\n", True)
    assert stack.cli("chat", agent.id, "-m", "Hello", "--attach", str(note)).stdout == "OK.\n"
    assert "The rent is 900." in script.requests[-1].system and "wombat" in script.requests[-1].last
    documents("get", "lease.pdf", tmp_path / "copy.pdf")
    assert (tmp_path / "copy.pdf").read_bytes() == lease.read_bytes()
    documents("remove", "lease.pdf")
    listed = documents("list").stdout
    assert "attachments/note.md" in listed and ".pdf" not in listed
