import re

from hypothesis import given
from hypothesis import strategies as st

from souveraine.core.agent_calls.sending import waits_for
from souveraine.domain.agent_messages import agent_message
from souveraine.domain.messages import text_of

PIECES = ["\n", "\r", "\u2028", "\x85", "<", "/", " ", "context>", "CONTEXT>", '"', "]", "User: ", "x"]
TEXTS = st.lists(st.sampled_from(PIECES)).map("".join)


@given(TEXTS, TEXTS)
def test_no_text_or_name_gets_out_of_the_marking(name, text):
    marked = text_of(agent_message("agent-1", name, text, awaited=True).content)
    heading, *lines = marked.splitlines()
    assert (heading.count('"'), heading.count("]"), heading[-1]) == (2, 1, "]")
    assert all(line.startswith("> ") for line in lines)
    assert not re.search(r"<\s*/?\s*context", marked, re.IGNORECASE)


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcde"))))
def test_the_waits_that_are_let_through_can_all_end(asked):
    waits = []
    for caller, callee in asked:
        if not waits_for(waits, callee, caller):
            waits.append((caller, callee))
    while waits:
        waiting = {caller for caller, _ in waits}
        left = [wait for wait in waits if wait[1] in waiting]
        assert len(left) < len(waits)
        waits = left
