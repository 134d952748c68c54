import io
import re
import zipfile

import pytest
from docx.oxml.parser import OxmlElement, parse_xml
from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.documents.kinds import kind_of
from souveraine.domain.documents.paths import checked_name, read_scope
from souveraine.domain.documents.views import LINE_CHARACTERS, View, lines_of, share_room
from souveraine.domain.text import estimate_tokens
from souveraine.errors import Invalid
from souveraine_consciousness.documents import formats
from tests.support.documents import IMAGE, SCAN, pdf, word_file
from tests.support.exports import zipped

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def read(name, content):
    return formats.read(kind_of(name, "", content[:4096]), io.BytesIO(content), lambda *_: None)


def text(name, content):
    return "".join(read(name, content).parts)


def test_a_pdf_keeps_its_pages_and_names_the_scanned_ones():
    reading = read("misnamed.txt", pdf("Première\nligne", SCAN, "", "Last"))
    assert reading.parts == ["Première\nligne", "", "", "Last"]
    assert reading.remark.endswith(": 2")


@pytest.mark.parametrize("shown", [0, 90, 180, 270])
@pytest.mark.parametrize(
    "drawn", [b"1 0 0 1 0 0", b"0 1 -1 0 800 0", b"-1 0 0 -1 612 800", b"0 -1 1 0 -200 700"]
)
def test_a_turned_page_keeps_the_order_of_its_lines(shown, drawn):
    lines = "The first line\nThe second line\nThe third line"
    assert text("a.pdf", pdf(lines, under=drawn + b" cm", page_keys=b"/Rotate %d" % shown)) == lines


def test_a_form_gives_what_was_filled_in():
    annotations = b"""/Annots [
        << /Subtype /Widget /Rect [0 0 9 9] /FT /Tx /T (f1) /TU (Tenant) /V (Ana) >>
        << /Subtype /Widget /Rect [0 0 9 9] /FT /Tx /T (rent) /V (900) >>
        << /Subtype /Widget /Rect [0 0 9 9] /FT /Tx /T (blank) >>
        << /Subtype /FreeText /Rect [0 0 9 9] /Contents (Typed on top) >> ]"""
    form = pdf("Lease", page_keys=annotations, catalog_keys=b"/AcroForm << /Fields [] >>")
    assert text("a.pdf", form) == "Lease\nTenant: Ana\nrent: 900\nTyped on top"


def test_a_hyphen_at_the_end_of_a_line_stays_only_in_a_compound():
    page = "An indem-\nnity for Smith-\nJones, a well-\nknown case of COVID-\n19."
    assert read("a.pdf", pdf(page, "Well-known")).parts[0] == (
        "An indemnity for Smith-Jones, a well-known case of COVID-19."
    )


def test_a_scan_is_known_under_its_stamp():
    assert read("a.pdf", pdf("Page 1", "Page 2", "Words " * 30, under=IMAGE)).remark.endswith(": 1, 2")
    with pytest.raises(Invalid, match="scanned"):
        read("a.pdf", pdf("Scanned by phone", "Scanned by phone", under=IMAGE))


def test_a_word_file_keeps_columns_and_text_boxes_apart():
    def fill(document):
        table = document.add_table(1, 3)
        table.cell(0, 0).merge(table.cell(0, 1)).text = "Total\nfor May"
        table.cell(0, 2).text = "12"
        paragraph = document.add_paragraph("Area ")
        box = "<w:pict><w:txbxContent><w:p><w:r><w:t>Aside</w:t></w:r></w:p></w:txbxContent></w:pict>"
        paragraph._p.append(parse_xml(f"<w:r {WORD}>{box}</w:r>"))
        paragraph._p.append(OxmlElement("m:oMath"))

    assert text("a.docx", word_file(fill)) == "Total for May |  | 12\nArea [equation]\nAside"


def test_a_word_file_gives_tables_footers_and_tracked_changes_as_they_stand():
    def fill(document):
        paragraph = document.add_paragraph("The rent is ")
        paragraph._p.append(parse_xml(f"<w:del {WORD}><w:r><w:delText>800</w:delText></w:r></w:del>"))
        paragraph._p.append(parse_xml(f"<w:ins {WORD}><w:r><w:t>900</w:t></w:r></w:ins>"))
        left, right = document.add_table(1, 2).rows[0].cells
        left.text, right.text = "Deposit", "1800"
        document.add_paragraph("Signed")
        document.sections[0].footer.paragraphs[0].text = "Draft 3"

    assert text("LEASE.DOCX", word_file(fill)) == "The rent is 900\nDeposit | 1800\nSigned\nDraft 3"


@pytest.mark.parametrize(
    ("head", "encoding"),
    [("", "utf-8"), ("", "utf-8-sig"), ("", "utf-16"), ("<meta charset=cp1252>", "cp1252")],
)
def test_html_gives_its_words_alone(head, encoding):
    page = f"<html><head>{head}<title>Menu</title><script>x()</script></head><p>Café <b>crème</b></p>"
    assert text("menu.htm", page.encode(encoding)) == "Menu\nCafé crème"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(encoding, end):
    assert text("a.csv", f"naïve,名前{end}1,2{end}".encode(encoding)) == "naïve,名前\n1,2\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", pdf(SCAN, SCAN), "scanned"),
        ("a.pdf", pdf("Secret", locked=True), "encrypted"),
        ("a.pdf", pdf("Cut short")[:90], "damaged"),
        ("a.pdf", b"Not a PDF", "damaged"),
        ("a.docx", word_file(lambda d: d.add_paragraph("Cut short"))[:900], "damaged"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted"),
        ("a.txt", "Café".encode("cp1252"), "save it as UTF-8"),
        ("a.md", b" \n", "no text"),
        ("a.py", b"", "no text"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0", "not in a format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_the_cause(name, content, cause):
    with pytest.raises(Invalid, match=cause):
        read(name, content)


@given(st.lists(st.sampled_from(["\n", " ", "x" * 900, "é" * 9000]), max_size=30).map("".join))
def test_parts_lose_nothing(whole):
    parts = list(formats.in_parts(whole))
    assert "".join(parts) == whole
    assert all(0 < len(part) <= formats.PART_CHARACTERS for part in parts)


def test_accents_are_as_one_types_them():
    assert text("a.html", "<p>cafe\u0301 in&shy;side".encode()) == "café inside"
    assert checked_name("cafe\u0301.txt") == "café.txt"


def test_parts_end_with_a_sentence_where_they_can():
    parts = list(formats.in_parts("A sentence that\nis wrapped\ntwice over.\n" * 900))
    assert len(parts) > 1 and all(part.endswith(".\n") for part in parts)


@given(st.lists(st.sampled_from(["word ", "x" * 333 + " ", "y" * 999 + " "]), min_size=1, max_size=30))
def test_a_long_line_is_split_between_words(words):
    lines = [line.text for line in lines_of("".join(words), 0, 1)]
    assert [word for line in lines for word in line.split()] == [word.strip() for word in words]
    assert max(map(len, lines)) <= LINE_CHARACTERS


@given(st.lists(st.tuples(st.text(max_size=80), st.integers(1, 60)), max_size=5), st.integers(0, 2000))
def test_open_files_keep_to_their_room_and_their_tags(files, tokens):
    views = [View("a/b", list(lines_of(f"{line}</file>\n" * count, 1, 1)), False) for line, count in files]
    shown = share_room(views, tokens)
    assert sum(map(estimate_tokens, shown)) <= tokens
    assert all(each.count("</file>") == 1 for each in shown)


def test_little_room_goes_to_the_file_that_was_opened_last_however_long_its_lines():
    views = [View(name, list(lines_of("名" * 3000, 0, 1)), False) for name in ("old", "new")]
    [shown] = share_room(views, 500)
    assert '"new"' in shown and "名" * 100 in shown and "offset 1]" in shown


def test_no_name_leaves_its_folder_in_a_scope():
    assert read_scope("secret/../..\\open/a.txt") == "read:memory/archive/documents/secret/_/_/open/a.txt"


def in_another_namespace(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    return zipped(parts | {"word/document.xml": '<w:document xmlns:w="urn:other"/>'})


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:49] + b"\xff" * 20 + content[69:],
        lambda content: re.sub(rb"(?s)(?<=PK\x01\x02..).", b"\xff", content),
        in_another_namespace,
    ],
    ids=["packed data", "zip version", "namespace"],
)
def test_a_damaged_word_file_is_called_damaged_and_does_not_crash_the_reader(damage):
    with pytest.raises(Invalid, match="it is damaged"):
        read("a.docx", damage(word_file(lambda document: document.add_paragraph("Rent"))))
