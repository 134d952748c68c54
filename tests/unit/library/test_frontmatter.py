from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain import frontmatter
from souveraine.domain.text import clean

words = st.text().map(clean)


@given(st.dictionaries(st.sampled_from(["kind", "metadata"]), words | st.lists(words)), words, words)
def test_folded_fields_take_two_lines_and_come_back(rest, description, body):
    fields = {"name": "Note", "description": description, **rest}
    text = frontmatter.render(frontmatter.fold_into_name(fields), body)
    assert [line.partition(":")[0] for line in text.split("\n")[:4]] == ["---", "name", "description", "---"]
    document = frontmatter.parse(text)
    assert (document.fields, document.body) == (fields, body)
