from souveraine_consciousness.common.page_text import from_html


def test_markup_of_any_shape_gives_text():
    assert from_html(b"", None) == ("", "")
    assert from_html(b"<meta charset=windows-1252><p>caf\xe9", None)[1] == "café"
    assert from_html(b"<p>top" + b"<div>" * 100_000, None)[1] == "top"
