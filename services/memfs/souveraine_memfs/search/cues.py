"""Flags for ranking: whether a text ends in a question, mentions a time, or asks for one."""

import re

IS_QUESTION = 1
MENTIONS_TIME = 2

_QUESTION = re.compile(r"[?？]\W*$")
_TIME_MENTION = re.compile(
    r"\b(yesterday|today|tonight|tomorrow|ago|recently|since|(19|20)\d\d|\w{3,6}day"
    r"|(last|next|this) (night|week|weekend|month|year|spring|summer|autumn|fall|winter)|years|months)\b",
    re.IGNORECASE,
)
_ASKS_WHEN = re.compile(r"^\W*when\b|\bhow long\b|\b(what|which) (year|month|day|date)\b", re.IGNORECASE)


def cues_of(text: str) -> int:
    return IS_QUESTION * bool(_QUESTION.search(text[-20:])) | MENTIONS_TIME * bool(_TIME_MENTION.search(text))


def asks_when(query: str) -> bool:
    return bool(_ASKS_WHEN.search(query))
