import pytest

from souveraine_consciousness.common.page_text import from_html


def test_markup_of_any_shape_gives_text():
    assert from_html(b"", None) == ("", "")
    assert from_html(b"<meta charset=windows-1252><p>caf\xe9", None)[1] == "café"
    assert from_html(b"<html><body>a</body></html><p>b", None)[1] == "a\nb"
    assert from_html(b"<font>" * 500 + b"deep", None)[1] == "deep"
    top, rest = from_html(b"<p>top" + b"<div>" * 100_000, None)[1].split("\n")
    assert top == "top" and "nested too deeply" in rest


@pytest.mark.parametrize(
    ("declared", "actual", "words"),
    [("iso-8859-1", "cp1252", "“5 €”…"), ("shift_jis", "cp932", "①髙橋"), ("gb2312", "gbk", "朱镕基")],
)
def test_an_encoding_means_what_it_does_in_a_browser(declared, actual, words):
    body = f"<p>{words}<p>end".encode(actual)
    assert from_html(f"<meta charset={declared}>".encode() + body, None)[1] == f"{words}\nend"
    assert from_html(body, declared)[1] == f"{words}\nend"


def test_a_table_has_a_line_for_each_row():
    table = b"<table><tr><th>A<th>B<th>C<tr><td colspan=2><p>1</p><td><div>3</div></table>"
    rows = from_html(table, None)[1].split("\n")
    assert [[cell.strip() for cell in row.split("|")] for row in rows] == [
        ["A", "B", "C", ""],
        ["1", "", "3", ""],
    ]
