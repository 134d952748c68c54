import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from souveraine_cli.common.output import plain


@given(st.text(st.characters()))
def test_no_text_can_steer_the_terminal(text):
    shown = plain(text + "\x1b]0;title\x07\x9b2J")
    assert {c for c in shown if unicodedata.category(c) in ("Cc", "Cs")} <= {"\n", "\t"}
    assert [c for c in plain(text) if c.isalnum()] == [c for c in text if c.isalnum()]
