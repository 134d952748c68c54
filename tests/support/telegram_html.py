"""Reads HTML as strictly as the Bot API's documentation allows."""

import html
import re

TOKENS = re.compile(
    r'<(/?)([a-z-]+)(?: (href|class)="([^"<>]*)")?>|&(?:lt|gt|amp|quot|#\d+|#x[\da-f]+);|[^<>&]+'
)
EMPHASIS = {"b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "tg-spoiler"}
TAGS = EMPHASIS | {"a", "code", "pre", "blockquote"}
MOST_ENTITIES = 100


def utf16_length(text):
    return len(text.encode("utf-16-le")) // 2


def _may_hold(outer, inner):
    if outer == "blockquote":
        return inner != "blockquote"
    if outer in ("pre", "code"):
        return (outer, inner) == ("pre", "code")
    return inner in EMPHASIS or (outer in EMPHASIS and inner == "a")


def read_html(markup):
    """Gives the text, and each entity as (tag, its text, its attribute). Raises ValueError."""
    text, entities, opened, place = "", [], [], 0
    while place < len(markup):
        if not (token := TOKENS.match(markup, place)):
            raise ValueError(f"Unexpected character at byte offset {place}")
        closing, name, _, attribute = token.groups()
        if not name:
            text += html.unescape(token[0])
        elif not closing:
            if name not in TAGS or not all(_may_hold(outer, name) for outer, *_ in opened):
                raise ValueError(f'Unsupported start tag "{name}" at byte offset {place}')
            opened.append((name, len(text), html.unescape(attribute or "")))
        elif not opened or opened[-1][0] != name:
            raise ValueError(f"Unmatched end tag at byte offset {place}")
        else:
            _, start, attribute = opened.pop()
            if name == "code" and opened and opened[-1][0] == "pre":
                opened[-1] = (*opened[-1][:2], attribute)
            else:
                entities.append((name, text[start:], attribute))
        place = token.end()
    if opened:
        raise ValueError(f'Can\'t find end tag corresponding to start tag "{opened[-1][0]}"')
    return text, entities[:MOST_ENTITIES]
