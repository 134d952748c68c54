from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.text import estimate_tokens
from souveraine_consciousness.common.llm.excerpts import pieces_of


@given(st.text(max_size=2000), st.integers(8, 200))
def test_pieces_fit_and_lose_no_character(text, tokens):
    pieces = pieces_of(text, tokens)
    assert all(estimate_tokens(piece) <= tokens for piece in pieces)
    assert set("".join(pieces)) == set(text) and text.endswith(pieces[-1])
