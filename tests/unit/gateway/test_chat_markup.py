import random
import re

import pytest

from souveraine.domain.chat_text import literal
from souveraine_gateway.channel_kinds.markup import to_plain
from souveraine_gateway.channel_kinds.splitting import split_to_html
from tests.support.telegram_html import read_html, utf16_length

FAMILY, FLAG = "👨‍👩‍👧‍👦", "🇫🇷"


def split(markdown, room=4096):
    return split_to_html(markdown, room, utf16_length)


@pytest.mark.parametrize(
    ("markdown", "markup"),
    [
        ("# Plan\n**a** *b* ~~c~~ `d<`", "<b>Plan</b>\n\n<b>a</b> <i>b</i> <s>c</s> <code>d&lt;</code>"),
        ("<b>raw</b> & <script>x", "&lt;b&gt;raw&lt;/b&gt; &amp; &lt;script&gt;x"),
        ('[a](https://example.org/?b&c=")', '<a href="https://example.org/?b&amp;c=%22">a</a>'),
        ("[a](tg://user?id=1) [b](notes/b.md)", "a (tg://user?id=1) b (notes/b.md)"),
        ("![](https://example.org/a.png)", "https://example.org/a.png"),
        ("```py\nif a:\n  b\n```", '<pre><code class="language-py">if a:\n  b</code></pre>'),
        ('```"><b>\nx\n```', '<pre><code>"&gt;&lt;b&gt;\nx</code></pre>'),
        ("3. a\n   - b\n7. c", "3. a\n\xa0\xa0\xa0\xa0• b\n7. c"),
        ("> a\n> > **b `c`**", "<blockquote>a\n\n<b>b </b><code>c</code></blockquote>"),
        ("| a |\n|---|\n| b | c |", "| a |\n| b | c |"),
        ("[1]: https://example.org/", "[1]: https://example.org/"),
        ("```\n```", "```\n```"),
        ("2*3*4, x**2+y**2, __init__.py", "2*3*4, x**2+y**2, __init__.py"),
        ("这是**重点**内容", "这是<b>重点</b>内容"),
        (literal(r"*a* C:\_x\[b](c) `d` ~~e~~ &lt;"), r"*a* C:\_x\[b](c) `d` ~~e~~ &amp;lt;"),
        (">" * 30 + " deep", "&gt;" * 30 + " deep"),
    ],
)
def test_markdown_becomes_html(markdown, markup):
    assert split(markdown) == [markup]


def test_a_blank_text_has_no_parts():
    assert split(" \n") == []


@pytest.mark.parametrize("markdown", ["*" * 5000 + "a" + "*" * 5000, "![" * 300 + "a" + "](b)" * 300])
def test_very_deep_markup_keeps_its_text(markdown):
    assert "a" in "".join(map(to_plain, split(markdown)))


def test_cuts_fall_between_paragraphs_and_spare_code():
    first, code = "One two. " * 6 + "End.", "a = 1\n\nb = 2\n\n" * 4 + "c = 3"
    assert split(f"{first}\n\n```\n{code}\n```", 100) == [first, f"<pre><code>{code}</code></pre>"]


def test_long_code_is_cut_between_lines_and_keeps_its_language():
    lines = [f"    line({number})" for number in range(900)]
    blocks = [read_html(part)[1] for part in split("```py\n" + "\n".join(lines) + "\n```")]
    assert {(tag, language) for [(tag, _, language)] in blocks} == {("pre", "language-py")}
    assert "\n".join(code for [(_, code, _)] in blocks).split("\n") == lines


@pytest.mark.parametrize("emoji", [FAMILY, FLAG, "👍🏽", "e\u0301"])
def test_no_emoji_is_cut(emoji):
    parts = split(emoji * 100, 51)
    assert "".join(parts) == emoji * 100
    assert not any(part.replace(emoji, "") for part in parts)


def random_markdown(chance):
    """Numbered words and addresses, among markup that is often broken."""
    marks = ["**", "*", "_", "~~", "`", "\n", "\n\n", "\n```\n", "\n> ", "\n- ", "\n  1. ", "\n# ", "\n    "]
    marks += ["<b>", "</i>", "&", "&lt;", "[", "]", "|", "\\", ". ", FAMILY, FLAG, "字" * 70, *[" "] * 12]
    forms = ["w{}w"] * 6 + ["**w{}w**", "[`a` *b*](https://example.org/w{}w)", "[![a](b)](https://c/w{}w)"]
    count = chance.choice([3, 40, 600])
    pieces = (chance.choice(marks) + chance.choice(forms).format(number) for number in range(count))
    return "".join(pieces), [f"w{number}w" for number in range(count)]


@pytest.mark.parametrize("seed", range(60))
def test_every_part_is_acceptable_and_nothing_is_lost(seed):
    chance = random.Random(seed)
    (markdown, words), room = random_markdown(chance), chance.choice([200, 4096])
    parts = split(markdown, room)
    for part in parts:
        text, entities = read_html(part)
        assert text.strip()
        assert utf16_length(text) <= utf16_length(to_plain(part)) <= room
        assert part.count("<a ") == sum(tag == "a" for tag, *_ in entities)
    plain = "".join(map(to_plain, parts))
    assert set(re.findall(r"w\d+w", plain)) == set(words)
    assert [plain.count(each) for each in (FAMILY, FLAG, "字")] == [
        markdown.count(each) for each in (FAMILY, FLAG, "字")
    ]


def test_emphasis_does_not_search_its_paragraph(monkeypatch):
    """That made a long paragraph cost the square of its length."""
    monkeypatch.delattr("markdown_it.tree.SyntaxTreeNode.previous_sibling")
    assert split_to_html("2*3*4 is *big*", 100, len) == ["2*3*4 is <i>big</i>"]
