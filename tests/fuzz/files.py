"""Parsers of the files that people upload."""

import io
import json
import zipfile

from souveraine.domain.imports.items import ITEM
from souveraine.runtime.imports.files import open_export
from souveraine.runtime.imports.reading import Reading
from souveraine_consciousness.documents import formats
from souveraine_gateway.schemas.agent_file import read_agent_file
from tests.fuzz.target import target
from tests.integration.transfer.test_agent_files_fuzz import FILE
from tests.support import documents, exports

_CHATGPT = exports.chatgpt_chat(
    "Tea", "Green or black?", "Green.", is_archived=False, is_do_not_remember=False
)
_CHATGPT["mapping"]["Tea-0"]["message"] |= {
    "content": {
        "content_type": "multimodal_text",
        "parts": [{"content_type": "audio_transcription", "text": "Hi"}],
    },
    "metadata": {"attachments": [{"name": "a.pdf"}], "is_visually_hidden_from_conversation": False},
}
_CHATGPT["mapping"]["root"]["message"] = {
    "author": {"role": "user"},
    "content": {
        "content_type": "user_editable_context",
        "user_profile": "Ann",
        "user_instructions": "Be brief",
    },
}
_CLAUDE = exports.claude_chat("Tea", "Green or black?", "Green.") | {"current_leaf_message_uuid": "Tea-1"}
_CLAUDE["chat_messages"][1] |= {"parent_message_uuid": "Tea-0", "files": [{"file_name": "a.png"}]}
_PROJECT = {
    "uuid": "p",
    "name": "Garden",
    "prompt_template": "Dig",
    "docs": [{"filename": "a.md", "content": "Soil"}],
}
_CLAUDE_FILES = [
    ["conversations.json", [_CLAUDE]],
    ["projects.json", [_PROJECT]],
    ["memories.json", [{"conversations_memory": "Likes tea", "project_memories": {"p": "Has a spade"}}]],
]
_WORKSPACE = [
    ["SOUL.md", "---\ntitle: Soul\n---\n# Soul\n\nBe kind. API_KEY=abc123def456ghi789"],
    [
        "USER.md",
        "<!-- observed: 2026-01-02 | status: superseded -->\n- Lives in Ulm\n\n- Likes tea\n§\nHas a cat",
    ],
    ["MEMORY.md", "- The boiler is old\n"],
    ["memory/2026-01-02.md", "Met Bo."],
    ["skills/tea/SKILL.md", "---\nname: tea\ndescription: Brews tea\n---\nBoil water."],
    ["skills/tea/scripts/brew.py", "password = 'hunter22'\n"],
]


def _import(content):
    with open_export(io.BytesIO(content)) as export:
        reading = Reading(export)
        for item in reading.items():
            ITEM.validate_json(item.model_dump_json())
    json.dumps(reading.report.model_dump(), ensure_ascii=False).encode()


def _zipped(files):
    """Of those pairs of a name and a content that a zip can hold."""
    pairs = [one for one in files if isinstance(one, list) and len(one) == 2 and isinstance(one[0], str)]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {
            name.encode(errors="replace").decode()[:5000]: text for name, text in pairs
        }.items():
            text = content if isinstance(content, str) else json.dumps(content)
            # With a fixed date, so that a case's number always means the same bytes.
            archive.writestr(
                zipfile.ZipInfo(name or "x"), text.encode(errors="surrogatepass"), zipfile.ZIP_DEFLATED
            )
    return packed.getvalue()


@target([_CHATGPT], [_CLAUDE])
def exported_chats(chats):
    _import(json.dumps(chats).encode())


@target(_CLAUDE_FILES, _WORKSPACE)
def exported_files(files):
    _import(_zipped(files))


@target(_zipped(_CLAUDE_FILES), _zipped(_WORKSPACE), json.dumps([_CHATGPT, _CHATGPT]).encode())
def export_bytes(content):
    _import(content)


@target(FILE, validates=True)
def agent_file(document):
    read_agent_file(json.dumps(document).encode())


def _read(kind, content):
    json.dumps(formats.read(kind, io.BytesIO(content), lambda *_: None).parts)


_FORM = b"/AcroForm << /Fields [<< /T (Name) /FT /Tx /V (Ann) /Kids [] >>] >>"


@target(documents.pdf("The lease\nends in Ju-\nly.", documents.SCAN, catalog_keys=_FORM))
def pdf(content):
    _read("pdf", content)


_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_BODY = f"""<w:document xmlns:w="{_WORD}"><w:body>
<w:p><w:pPr><w:pStyle w:val="Heading1"/><w:numPr><w:ilvl w:val="1"/></w:numPr></w:pPr>
<w:r><w:t>Lease</w:t><w:tab/></w:r></w:p>
<w:p><w:ins><w:r><w:t>new</w:t></w:r></w:ins>
<w:r><w:sym w:char="F0FC"/><w:footnoteReference w:id="2"/></w:r></w:p>
<w:tbl><w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr>
<w:tc><w:tcPr><w:gridSpan w:val="2"/><w:vMerge/></w:tcPr>
<w:p><w:r><w:t>Rent</w:t></w:r></w:p></w:tc></w:tr></w:tbl></w:body></w:document>"""
with zipfile.ZipFile(io.BytesIO(documents.word_file(lambda _: None))) as _blank:
    _PARTS = {name: _blank.read(name).decode("latin-1") for name in _blank.namelist()}
_PARTS["word/document.xml"] = _BODY
_PARTS["docProps/thumbnail.jpeg"] = _PARTS["word/theme/theme1.xml"] = ""
_PARTS["word/styles.xml"] = _PARTS["word/stylesWithEffects.xml"] = f'<w:styles xmlns:w="{_WORD}"/>'


def _word_file(body):
    return _zipped([*map(list, (_PARTS | {"word/document.xml": body}).items())])


@target(_BODY, _word_file(_BODY), [["word/_rels/document.xml.rels", _PARTS["word/_rels/document.xml.rels"]]])
def docx(given):
    if isinstance(given, list):
        given = _zipped([*map(list, _PARTS.items()), *given])
    _read("docx", given if isinstance(given, bytes) else _word_file(given))


_PAGE = """<!doctype html><meta charset="iso-8859-1"><title>Café</title><base href="http://[::1]/">
<main><h1>Rent</h1><ol start="3"><li>One &amp; &#233;<li><a href="/a?b#c">Two</a></ol><pre> x</pre>
<table><tr><th colspan="2">A<tr><td rowspan="2">1<td><b>2</b></table><script>x</script></main>"""


@target(_PAGE, _PAGE.encode("latin-1"), _PAGE.encode("utf-16"))
def html(page):
    _read("html", page if isinstance(page, bytes) else page.encode())


@target("Rent,Größe\r\n1,2\r\n".encode("utf-8-sig"), "Rent 😀".encode("utf-16"))
def plain_text(content):
    _read("text", content)
