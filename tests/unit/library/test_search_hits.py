"""Hits as a model reads them."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from souveraine.core.search import keep, render_hits
from souveraine.domain.text import estimate_tokens
from souveraine.v1.search_pb2 import Hit

AGENT = SimpleNamespace(config=SimpleNamespace(timezone="UTC"))


@given(st.lists(st.tuples(st.text(max_size=20), st.text(), st.text())), st.integers(0, 300))
def test_lines_keep_to_their_budget_and_none_comes_twice(entries, tokens):
    hits = [Hit(name=name, text=text, created_at=0, before=[Hit(text=near)]) for name, text, near in entries]
    lines = render_hits(hits, AGENT, tokens=tokens)
    text = "\n".join(lines)
    assert estimate_tokens(text) <= tokens
    assert "</" not in text
    assert text.splitlines() == lines
    again = render_hits(hits, AGENT, shown=text, tokens=tokens)
    assert len({line.strip() for line in lines + again}) == len(lines + again)


def test_an_unwanted_message_does_not_come_as_a_neighbour():
    hits = [Hit(id="a", before=[Hit(id="x"), Hit(id="b")], after=[Hit(id="x")]), Hit(id="x")]
    assert keep(hits, lambda hit: hit.id != "x") == [Hit(id="a", before=[Hit(id="b")])]
