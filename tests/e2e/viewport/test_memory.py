import re

from playwright.sync_api import expect

from souveraine.domain.facts import lines
from tests.support.exports import chatgpt_chat, zipped
from tests.support.facts import keeps, listed, statements
from tests.support.forgetting import files_text, new_word, put_fact, tell
from tests.support.model import Call, Json, Say
from tests.support.passes import agent_with, say, settle


def put(http, agent, path, body):
    http.put(f"/v1/agents/{agent.id}/memory/files/{path}", json={"body": body}).raise_for_status()


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def press_in(row, name):
    row.get_by_role("button", name=name, exact=True).click()


def test_facts_are_traced_corrected_pinned_forgotten_and_erased(stack, device, http, letta, script):
    agent, illness = agent_with(letta, script, {"name": "Ani"}), new_word()
    device.expected_failures += [404]
    device.open(agent).follow("Memory")
    device.sees("No facts yet")
    device.look("facts-empty")
    said = tell(letta, agent, script, "I have moved to Lyon.")
    put_fact(stack, agent, "Lives in Lyon.", said)
    put_fact(stack, agent, f"Has {illness}.", tell(letta, agent, script, f"I have {illness}.", "I am sorry."))
    put(http, agent, lines.SUGGESTIONS, "- Likes opera.\n- Owns a yacht.\n")
    trivia = (lines.dated_line("2020-03-06", f"Has read book number {n}.") for n in range(800))
    put(http, agent, "archive/facts/2020-03.md", "".join(trivia))
    device.sees("Has read book number 799.")
    expect(device.row("Lives in Lyon.").get_by_role("link")).to_have_attribute("href", re.compile(said))

    # The other tab's correction outlasts the fact that it was begun on.
    other = device.new_tab().open(agent, "memory")
    for tab, town in ((other, "Nice"), (device, "Paris")):
        press_in(tab.row("Lives in Lyon."), "Correct")
        tab.fill({"What is true instead": f"Lives in {town}."})
    device.page.keyboard.press("Enter")
    expect(other.row("Lives in Paris.")).to_contain_text(
        re.compile("Corrected by you.*Replaced Lives in Lyon.")
    )
    other.press("Save")
    other.sees("changed or removed elsewhere")
    expect(other.field("What is true instead")).to_have_value("Lives in Nice.")
    other.page.close()
    device.look("facts")
    device.press("Undo")
    device.sees("True again: Lives in Lyon.")

    press_in(device.row("Likes opera."), "Accept")
    device.sees("Added: Likes opera.")
    press_in(device.row("Owns a yacht."), "Decline")
    expect(device.role("region", "Suggestions")).to_be_hidden()
    device.fill({"Add a fact": "Keeps <b>bees</b>."})
    device.press("Add")
    expect(device.row("Keeps <b>bees</b>.")).to_contain_text("Added by you")
    device.fill({"Filter": "BOOK 777"})
    expect(device.role("listitem")).to_have_count(1)
    press_in(device.row("number 777."), "Pin")
    expect(device.row("number 777.")).to_contain_text("pinned")
    assert "number 777." in files_text(stack, agent, "system/human.md")

    device.fill({"Filter": illness})
    press_in(device.row(illness), "More")
    device.look("fact-more")
    device.press("Forget")
    expect(device.role("dialog")).to_contain_text(f"You: I have {illness}.")
    device.look("forget")
    device.press("Forget it")
    device.press("Done")
    device.sees("No such facts")
    device.press("Undo")
    press_in(device.row(illness), "More")
    device.press("Erase")
    device.sees("This cannot be undone.")
    device.press("Erase for good")
    device.sees("It is gone from 1 fact", "Backups and exports made before now")
    device.look("erased")
    device.press("Done")
    assert illness not in str(listed(http, agent)) + files_text(stack, agent)


def test_files_are_edited_in_two_tabs_searched_and_restored(stack, device, http, letta, script):
    agent = agent_with(letta, script, {"name": "Ani"})
    human = f"/v1/agents/{agent.id}/memory/files/system/human.md"
    device.expected_failures += [409, 404]
    device.open(agent).follow("Memory", "Files", "human.md")
    script.then(
        Call("memory", {"command": "write", "path": "system/human", "content": "Keeps bees."}), Say("Noted.")
    )
    say(letta, agent, "My hives swarmed today.")
    device.sees("Keeps bees.")

    other = device.new_tab().open(agent, "memory/files?path=system/human.md")
    for tab, text in ((device, "Lives in **Lyon**. <!-- for now -->"), (other, "Keeps bees and hens.")):
        tab.press("Edit")
        tab.fill({"Your version": text})
    other.press("Save")
    other.sees("Saved")
    device.page.reload()
    device.press("Save")
    expect(device.field("Saved meanwhile")).to_have_value(re.compile("Keeps bees and hens"))
    assert http.get(human).json()["body"] == "Keeps bees and hens."
    device.look("conflict")
    device.press("Save yours over it")
    other.sees("Lives in Lyon. <!-- for now -->")
    other.page.close()
    device.look("file")

    device.follow("Who changed it")
    expect(device.role("listitem").locator(".tag")).to_contain_text(["User", "User", "Agent"])
    device.text("Edit system/human.md").first.click()
    expect(device.role("deletion")).to_have_text("-Keeps bees and hens.")
    device.press("Restore as before")
    device.sees("Restored system/human.md")
    assert http.get(human).json()["body"] == "Keeps bees and hens."
    settle(stack, agent, "journal")
    device.follow("Show every file")
    expect(device.role("listitem").filter(has_text="Create")).to_be_visible()
    device.look("history")
    device.open(agent, "memory/history?path=journal").sees("History of journal")
    device.role("listitem").first.locator("summary").click()
    device.sees("protected")
    expect(device.text("Restore as")).to_have_count(0)
    device.follow("The journal")
    device.sees("My hives swarmed today.")
    expect(device.role("article")).not_to_contain_text("message-")

    device.follow("Search")
    device.fill({"Look for": "bee hive"})
    device.press("Search")
    expect(device.role("mark")).to_have_text(["bees", "hives"])
    device.look("search")
    device.follow("Go to the message")
    expect(device.page).to_have_url(re.compile("message=message-"))
    device.open(agent, "memory/search?text=xqzvw").sees("Nothing found")

    device.follow("Files")
    device.text("New file").click()
    device.fill({"Path": "notes/"})
    device.press("Create")
    device.sees("such as notes/ideas.md")
    device.look("files")
    device.fill({"Path": "archive/50% & #more?.md"})
    device.press("Create")
    device.sees("This file is empty.")
    device.open(agent, "memory/files?path=missing.md").sees("There is no file at missing.md")


def test_documents_and_workspace_files_come_and_go(device, letta, script):
    name = new_word()
    agent = agent_with(letta, script, {"name": name})
    device.expected_failures += [400, 404]
    device.open(agent, "memory/documents").sees("No files here.")
    device.look("documents-empty")
    other = device.new_tab().open(agent, "memory/documents")
    lease = file("lease.txt", b"The rent is due on Fridays.")
    device.field("Add documents").set_input_files(
        [lease, file('"so" broken.pdf', b"%PDF-1.4 and no more"), file("photo.bin", bytes(range(256)))]
    )
    device.sees("Not added: photo.bin is not in a format", '"so" broken.pdf')
    expect(other.row("broken.pdf")).to_contain_text("cannot be read")
    other.page.close()
    device.field("Add files to the workspace").set_input_files(file("data.csv", b"a,b\n"))
    with device.page.expect_download() as download:
        device.press("Download data.csv")
    assert download.value.path().read_bytes() == b"a,b\n"
    device.look("documents")
    device.press("Delete data.csv")
    device.sees("No files here.")
    device.press('Remove "so" broken.pdf')
    expect(device.row("broken.pdf")).to_be_hidden()

    device.open(agent, "memory/search?text=rent").follow("lease.txt")
    device.sees("The rent is due on Fridays.", "This is its text")
    with device.page.expect_download() as download:
        device.press("Download the original")
    assert download.value.path().read_bytes() == lease["buffer"]
    device.look("document")

    device.follow("‹ All documents")
    device.text("Change this folder").click()
    device.fill({"Name": f"{name} flat"})
    device.press("Save")
    expect(device.role("region", f"{name} flat")).to_be_visible()
    device.press(f"Take it from {name}")
    expect(device.role("region", f"{name} flat")).to_be_hidden()
    device.text("Use a folder that you already have").click()
    device.field("Folder").select_option(label=f"{name} flat")
    device.press(f"Give it to {name}")
    device.sees("lease.txt")
    device.text("Change this folder").click()
    device.press("Delete folder")
    expect(device.role("region", f"{name} flat")).to_be_hidden()
    assert not list(letta.folders.list(name=f"{name} flat"))


def test_an_export_is_imported_and_learnt_from_at_a_known_cost(device, letta, script):
    script.on_schema("facts", keeps())
    script.on_schema(
        "learning", lambda asked: Json({"statements": statements(asked, {"Is from Graz.": "Graz"})})
    )
    agent = agent_with(letta, script, {"name": "Ani"})
    device.expected_failures += [400]
    device.open(agent, "memory/imports").sees("Ask for an export")
    device.look("imports-empty")
    device.field("Choose an export").set_input_files(file("broken.json", b"[{"))
    expect(device.row("broken.json")).to_contain_text("failed")
    chats = [chatgpt_chat("Home", "I am from Graz.", "Nice."), chatgpt_chat("Blank")]
    device.field("Choose an export").set_input_files(
        file("export.zip", zipped({"conversations.json": chats}))
    )
    expect(device.row("export.zip")).to_contain_text("Added 1 conversation and 2 messages.")
    device.text("1 skipped").click()
    device.sees("Conversations without text: 1 (Blank)", "Likely cost: about 2 calls")
    device.look("imports")
    assert not script.schema_requests("learning")
    device.press("Start learning")
    device.follow("See the facts", "this message")
    device.sees("I am from Graz.")
