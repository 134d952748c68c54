"""Markdown as styled runs of text, and those as the small HTML that chat services show."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser
from itertools import groupby
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

DEEPEST = 20
LONGEST_ADDRESS = 1000
ADDRESS = re.compile(r"https?://[^/]|mailto:.", re.IGNORECASE)
LANGUAGE = re.compile(r"[\w+#.-]{0,32}", re.ASCII)
TABLE_RULE = re.compile(r"\|?( *:?-+:? *\|)+( *:?-+:? *)?")
WITHIN_WORD = re.compile(r"[\w)][\w(]", re.ASCII)
EMPHASIS = {"strong": "b", "em": "i", "s": "s"}
# HTML would collapse ordinary spaces.
INDENT = "\N{NO-BREAK SPACE}" * 4

# Tables and link definitions stay lines of text: their rules drop surplus cells and unused definitions.
PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": DEEPEST})
PARSER.enable("strikethrough").disable("reference")


@dataclass(frozen=True)
class Tag:
    name: str
    detail: str = ""
    """A link's address, or a code block's language."""

    @property
    def opening(self) -> str:
        if self.name == "a":
            return f'<a href="{html.escape(self.detail)}">'
        if self.name == "pre":
            return f'<pre><code class="language-{self.detail}">' if self.detail else "<pre><code>"
        return f"<{self.name}>"

    @property
    def closing(self) -> str:
        return "</code></pre>" if self.name == "pre" else f"</{self.name}>"


Tags = tuple[Tag, ...]
QUOTE = Tag("blockquote")


@dataclass(frozen=True)
class Run:
    text: str
    tags: Tags = ()
    """From the outermost inwards."""

    def within(self, *names: str) -> bool:
        return any(tag.name in names for tag in self.tags)


def parse(markdown: str) -> list[Run]:
    tokens = PARSER.parse(markdown)
    # The parser drops blocks that lie too deep, and sets no bound to the depth of emphasis.
    if any(each.level >= DEEPEST - 1 for token in tokens for each in (token, *(token.children or ()))):
        return [Run(markdown)]
    found = (run for run in _blocks(SyntaxTreeNode(tokens).children, (), 0, "\n\n") if run.text)
    runs = [
        Run("".join(run.text for run in same), tags) for tags, same in groupby(found, lambda run: run.tags)
    ]
    return runs if any(run.text.strip() for run in runs) else [Run(markdown)]


def _blocks(nodes: Sequence[SyntaxTreeNode], tags: Tags, depth: int, gap: str) -> Iterator[Run]:
    for number, node in enumerate(nodes):
        if number:
            yield Run(gap, tags)
        yield from _block(node, tags, depth)


def _block(node: SyntaxTreeNode, tags: Tags, depth: int) -> Iterator[Run]:
    match node.type:
        case "paragraph":
            yield from _inline(node.children[0].children, tags)
        case "heading":
            yield from _inline(node.children[0].children, _with(tags, Tag("b")))
        case "blockquote":
            yield from _blocks(node.children, _with(tags, QUOTE), depth, "\n\n")
        case "bullet_list" | "ordered_list":
            yield from _blocks(node.children, tags, depth, "\n")
        case "list_item":
            yield Run(INDENT * depth + (f"{node.info}{node.markup} " if node.info else "• "), tags)
            yield from _blocks(node.children, tags, depth + 1, "\n")
        case "hr":
            yield Run("———", tags)
        case _:
            info, code = node.info.strip(), node.content.removesuffix("\n")
            language, code = (info, code) if LANGUAGE.fullmatch(info) else ("", f"{info}\n{code}")
            yield Run(code, (*tags, Tag("pre", language))) if code.strip() else Run(language, tags)


def _inline(nodes: Sequence[SyntaxTreeNode], tags: Tags) -> Iterator[Run]:
    linked = any(tag.name == "a" for tag in tags)
    after_rule = False
    # A node's own `previous_sibling` searches the whole list.
    for previous, node in zip([None, *nodes], nodes, strict=False):
        if node.type in EMPHASIS and _is_no_emphasis(node, previous):
            yield from (Run(node.markup, tags), *_inline(node.children, tags), Run(node.markup, tags))
        elif node.type in EMPHASIS:
            yield from _inline(node.children, _with(tags, Tag(EMPHASIS[node.type])))
        elif node.type in ("link", "image"):
            yield from _link(node, tags, linked)
        elif node.type in ("softbreak", "hardbreak"):
            yield Run("" if after_rule else "\n", tags)
        elif node.type == "code_inline" and not linked:
            # Telegram allows code in neither emphasis nor a link.
            yield Run(node.content, (*(tag for tag in tags if tag == QUOTE), Tag("code")))
        elif not _is_table_rule(node):
            yield Run(node.content, tags)
        after_rule = _is_table_rule(node)


def _is_no_emphasis(node: SyntaxTreeNode, previous: SyntaxTreeNode | None) -> bool:
    """Markdown would turn `2*3*4` into 234, and `__init__.py` into init.py."""
    before = previous.content[-1:] if previous and previous.type == "text" else ""
    inside = node.children[0].content[:1] if node.children and node.children[0].type == "text" else ""
    return node.markup == "__" or bool(WITHIN_WORD.fullmatch(before + inside))


def _is_table_rule(node: SyntaxTreeNode) -> bool:
    return node.type == "text" and "---" in node.content and bool(TABLE_RULE.fullmatch(node.content))


def _link(node: SyntaxTreeNode, tags: Tags, linked: bool) -> Iterator[Run]:
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    label = list(_inline(node.children, tags))
    words = "".join(run.text for run in label).strip()
    if not words or words in (address, unquote(address)):
        yield Run(address, tags)
    elif ADDRESS.match(address) and len(address) <= LONGEST_ADDRESS and not linked:
        yield from _inline(node.children, (*tags, Tag("a", address)))
    else:
        yield from label
        yield Run(f" ({address})" if address else "", tags)
    if title := node.attrs.get("title"):
        yield Run(f" ({title})", tags)


def _with(tags: Tags, tag: Tag) -> Tags:
    return tags if tag in tags else (*tags, tag)


def shared_depth(before: Tags, after: Tags) -> int:
    """How many tags stay open from one run to the next."""
    pairs = enumerate(zip(before, after, strict=False))
    return next((depth for depth, (old, new) in pairs if old != new), min(len(before), len(after)))


def to_html(runs: Iterable[Run]) -> str:
    """Line breaks stay as they are, which is how Telegram reads them."""
    pieces: list[str] = []
    before: Tags = ()
    for run in (*runs, Run("")):
        kept = shared_depth(before, run.tags)
        pieces += [tag.closing for tag in reversed(before[kept:])]
        pieces += [tag.opening for tag in run.tags[kept:]]
        pieces.append(html.escape(run.text, quote=False))
        before = run.tags
    return "".join(pieces)


def to_plain(markup: str) -> str:
    """The text of what `to_html` gave, with each link's address after its words."""
    reader = _PlainReader()
    reader.feed(markup)
    reader.close()
    return "".join(reader.pieces)


class _PlainReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._address: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self._address = dict(attrs).get("href")

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self.pieces.append(f" ({self._address})")

    def handle_data(self, data: str) -> None:
        self.pieces.append(data)
