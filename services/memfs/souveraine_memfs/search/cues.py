"""What the form of a text says about it, whatever its topic."""

import re

ASKS = 1
TELLS_WHEN = 2

_ASKS = re.compile(r"[?？]\W*$")
_TELLS_WHEN = re.compile(
    r"\b(yesterday|today|tonight|tomorrow|ago|recently|since|(19|20)\d\d|\w{3,6}day"
    r"|(last|next|this) (night|week|weekend|month|year|spring|summer|autumn|fall|winter)|years|months)\b",
    re.IGNORECASE,
)
_ASKS_WHEN = re.compile(r"^\W*when\b|\bhow long\b|\b(what|which) (year|month|day|date)\b", re.IGNORECASE)


def cues_of(text: str) -> int:
    return ASKS * bool(_ASKS.search(text[-20:])) | TELLS_WHEN * bool(_TELLS_WHEN.search(text))


def asks_when(query: str) -> bool:
    return bool(_ASKS_WHEN.search(query))
