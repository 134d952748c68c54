"""Reading other assistants' exports, and refusing what is none."""

import io
import json
import random
import stat
import zipfile

import pytest

from souveraine.errors import Invalid, TooLarge
from souveraine.runtime.imports import files, json_stream
from souveraine.runtime.imports.files import open_export
from souveraine.runtime.imports.reading import Reading
from souveraine_cli.transfer.export_packing import pack
from tests.support.exports import (
    DAY,
    MARCH_2023,
    as_bytes,
    chatgpt_chat,
    chatgpt_node,
    claude_chat,
    claude_message,
    unpacked,
    zipped,
)

TOKEN = "sk-ant-" + "a1B2" * 10


def read(content):
    with open_export(io.BytesIO(as_bytes(content))) as export:
        reading = Reading(export)
        return list(reading.items()), {each.reason: each.count for each in reading.report.skipped}


def texts(items):
    return [said.text for item in items if item.kind == "chat" for said in item.messages]


def packed(path):
    pack(path, target := io.BytesIO(), lambda _: None)
    return target.getvalue()


def test_of_chatgpt_only_what_the_person_saw_is_kept():
    image, voice = (
        {"content_type": "image_asset_pointer"},
        {"content_type": "audio_transcription", "text": "Look"},
    )
    steps = [
        ("system", "Rules", {}),
        ("user", {"content_type": "user_editable_context", "user_instructions": "Be brief."}, {}),
        ("user", "Hidden", {"metadata": {"is_visually_hidden_from_conversation": True}}),
        ("user", {"content_type": "multimodal_text", "parts": [image, voice]}, {}),
        ("assistant", {"content_type": "thoughts", "thoughts": []}, {}),
        ("assistant", "search('x')", {"recipient": "web"}),
        ("tool", "Results", {}),
        ("assistant", '\ue200entity\ue202["city","Graz",0]\ue201 is nice.\ue200cite\ue202turn0\ue201', {}),
    ]
    nodes = [
        chatgpt_node(str(n), str(n - 1), role, said, None, **more)
        for n, (role, said, more) in enumerate(steps)
    ]
    nodes.append(chatgpt_node("other", "3", "assistant", "Regenerated", MARCH_2023 + 9))
    chat = chatgpt_chat("A", mapping={node["id"]: node for node in nodes}, current_node="7")

    items, skipped = read([chat, chatgpt_chat("B", "Private", is_do_not_remember=True), {"mapping": 3}, 7])

    assert texts(items) == ["Look", "Graz is nice."]
    assert (items[1].text, items[0].messages[1].at) == ("Be brief.\n", MARCH_2023)
    assert skipped == {
        "images, audio and attached files": 1,
        "reasoning, tool calls and their results": 3,
        "messages that were edited or regenerated": 1,
        "conversations that were marked as not to be remembered": 1,
        "entries that cannot be read": 2,
    }


def test_a_loop_of_parents_and_a_missing_leaf_are_survived():
    looped = chatgpt_chat("A", "One", "Two")
    looped["mapping"]["A-0"]["parent"] = "A-1"
    assert texts(read([looped, chatgpt_chat("B", "Three", "Four", current_node=None)])[0]) == [
        "One",
        "Two",
        "Three",
        "Four",
    ]


@pytest.mark.parametrize(("leaf", "wanted"), [(None, "Second"), ("first", "First")])
def test_claudes_branch_ends_at_its_leaf_or_its_last_message(leaf, wanted):
    said = [("ask", "none", "Ask"), ("first", "ask", "First"), ("second", "ask", "Second")]
    messages = [
        claude_message(id_, "human", text, MARCH_2023, parent_message_uuid=up) for id_, up, text in said
    ]
    messages[0]["content"] = []
    messages[2] |= {"text": "Hmm. Second", "content": [{"type": "thinking"}, *messages[2]["content"]]}
    chat = claude_chat("A") | {"chat_messages": messages, "current_leaf_message_uuid": leaf}
    assert texts(read([chat])[0]) == ["Ask", wanted]


@pytest.mark.parametrize("seed", range(20))
def test_the_stream_reads_what_json_does_wherever_it_is_cut(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(json_stream, "_CHUNK_BYTES", chance.randint(4, 40))
    letters = ['"', "\\", "ud83d", "é", "🐝", "\ud83d ", " \udc00", "]"]
    written = ["".join(chance.choices(letters, k=chance.randint(0, 30))) for _ in range(10)]
    file = io.BytesIO(json.dumps(written).encode("utf-8-sig"))
    wanted = [text.replace("\ud83d", "\ufffd").replace("\udc00", "\ufffd") for text in written]
    assert [entry for entry, _ in json_stream.entries_of("a", file)] == wanted


def with_link():
    link = zipfile.ZipInfo("SOUL.md")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zipped({link: "elsewhere"})


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        *(
            (lambda name=name: zipped({"conversations.json": [], name: ""}), "leads outside")
            for name in ("../x", "/x", "a/../../x", "..\\x", "C:/x")
        ),
        (lambda: zipped({"part.zip": zipped({"../conversations.json": []})}), "leads outside"),
        (with_link, "is a link"),
        (lambda: zipped({"conversations.json": [], "x": bytes(65 << 20)}), "times its size"),
        (lambda: zipped({"conversations.json": []})[:-30], "damaged"),
        (lambda: zipped({"photo.png": ""}), "neither a ChatGPT"),
        (lambda: zipped({"a/SOUL.md": "", "b/SOUL.md": ""}), "several workspaces"),
        (lambda: zipped({"conversations.json": b""}), "not valid JSON"),
        (lambda: b'["\xff"]', "in UTF-8"),
        (lambda: {"agents": []}, "no conversation"),
        (lambda: b"", "empty"),
    ],
)
def test_what_is_no_sound_export_is_refused(content, reason):
    with pytest.raises(Invalid, match=reason):
        read(content())


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (files, "MAX_FILES"),
        (files, "MAX_BYTES"),
        (files, "MAX_UNPACKED_BYTES"),
        (json_stream, "MAX_ENTRY_BYTES"),
    ],
)
def test_an_export_past_a_limit_is_refused(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(TooLarge):
        read(zipped({"conversations.json": [], "user.json": {}}))


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize("memory", ["MEMORY.md", "memories/MEMORY.md"])
def test_no_credential_is_packed(tmp_path, as_zip, memory):
    secret = (".env", "config.yaml", "openclaw.json", "state.db", "credentials/a.md", "skills/a/config.py")
    written = dict.fromkeys(secret, "hunter2") | {memory: f"The key is {TOKEN}.", "SOUL.md": "Calm."}
    if as_zip:
        (path := tmp_path / "home.zip").write_bytes(zipped(written))
    else:
        path = unpacked(tmp_path, written)
        (path / "USER.md").symlink_to(path / ".env")

    archive = zipfile.ZipFile(io.BytesIO(content := packed(path)))

    sent = b"".join(map(archive.read, archive.namelist())).decode()
    assert "hunter2" not in sent
    assert TOKEN not in sent
    items, skipped = read(content)
    assert [item.text for item in items] == ["Calm.\n", "The key is [credential].\n"]
    assert sum(skipped.values()) == len(secret) + 1 + (not as_zip)


@pytest.mark.parametrize(
    ("name", "line", "secret"),
    [
        ("TOOLS.md", "export WEATHER_KEY=9f8e7d6c5b4a", "9f8e7d6c5b4a"),
        ("TOOLS.md", "- **Password:** correcthorse", "correcthorse"),
        ("TOOLS.md", "API key: `ab12cd34ef`, for the lights", "ab12cd34ef"),
        ("TOOLS.md", 'curl -H "Authorization: Bearer ab12cd34ef"', "ab12cd34ef"),
        ("skills/a/run.py", 'token = "ab12cd34ef"', "ab12cd34ef"),
        ("skills/a/run.py", "token = oauth2_token", None),
        ("skills/a/run.sh", 'TOKEN="$S3_TOKEN" PASSWORD=${DB2}', None),
        ("TOOLS.md", "Password: stored in the vault. The secret: patience. max_tokens: 100000", None),
        ("TOOLS.md", 'api_key = os.environ["K1"], token: ~/.config/t1, API_KEY=your-key-123', None),
    ],
)
def test_a_labelled_credential_is_masked_and_a_reference_to_one_is_not(tmp_path, name, line, secret):
    archive = zipfile.ZipFile(io.BytesIO(packed(unpacked(tmp_path, {"SOUL.md": "Calm.", name: line}))))
    assert archive.read(name).decode() == (line.replace(secret, "[credential]") if secret else line)


def test_a_conversation_without_any_date_is_kept():
    chat = {"uuid": "c", "chat_messages": [{"sender": "human", "text": "When?", "created_at": None}]}
    assert texts(read(zipped({"conversations.json": [chat]}))[0]) == ["When?"]


def test_a_folder_of_zips_is_packed_the_same_each_time(tmp_path):
    parts = {
        f"data-batch-000{n}.zip": zipped({"conversations.json": [claude_chat(str(n), str(n))]})
        for n in (0, 1)
    }
    content = packed(unpacked(tmp_path, parts))
    assert texts(read(content)[0]) == ["0", "1"]
    assert {each.date_time for each in zipfile.ZipFile(io.BytesIO(content)).infolist()} == {
        (1980, 1, 1, 0, 0, 0)
    }


def test_superseded_entries_are_left_out():
    entry = "<!-- observed: 2026-05-10 | status: {} -->\n\n- Prefer {}\n  answers.\n\n"
    items, skipped = read(
        zipped({"USER.md": entry.format("superseded", "long") + entry.format("active", "short")})
    )
    assert (items[0].text, skipped) == ("- Prefer short\n  answers.\n", {"entries that were superseded": 1})


def test_only_the_newest_custom_instructions_are_kept():
    def told(days):
        context = {"content_type": "user_editable_context", "user_profile": f"Day {days}"}
        return chatgpt_chat(str(days), context, "Hello", at=MARCH_2023 + days * DAY)

    items, _ = read([told(1), told(3), told(2)])
    assert [item.text for item in items if item.kind == "note"] == ["Day 3\n"]


@pytest.mark.parametrize("names", [["home/memories/USER.md"], ["SOUL.md", "state.db"]])
def test_hermes_is_known_after_packing(tmp_path, names):
    with open_export(io.BytesIO(packed(unpacked(tmp_path, dict.fromkeys(names, "Text"))))) as export:
        assert export.layout.kind == "hermes"


def test_a_zip_whose_entry_lies_before_its_start_is_refused():
    content = zipped({"conversations.json": [chatgpt_chat("Tea", "Hello")]})
    with pytest.raises(Invalid, match="has a damaged entry"):
        read(content[:40] + content[60:])
