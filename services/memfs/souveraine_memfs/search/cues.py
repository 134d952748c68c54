"""Flags for ranking: whether a text is a question, mentions or asks for a time, or sets a rule."""

import re

IS_QUESTION = 1
MENTIONS_TIME = 2
SETS_RULE = 4
"""A standing instruction or a preference, which matters to questions that share few of its words."""

_QUESTION = re.compile(r"[?？؟]\W*$")
_TIME_MENTION = re.compile(
    r"\b(yesterday|today|tonight|tomorrow|ago|recently|since|(19|20)\d\d|\w{3,6}day"
    r"|(last|next|this) (night|week|weekend|month|year|spring|summer|autumn|fall|winter)|years|months)\b",
    re.IGNORECASE,
)
_RULE = re.compile(r"(^|[.!?] )(please )?(always|never)\b|\b(from now on|i prefer)\b", re.IGNORECASE)
_ASKS_WHEN = re.compile(r"^\W*when\b|\bhow long\b|\b(what|which) (year|month|day|date)\b", re.IGNORECASE)


def cues_of(text: str) -> int:
    return (
        IS_QUESTION * is_question(text)
        | MENTIONS_TIME * bool(_TIME_MENTION.search(text))
        | SETS_RULE * bool(_RULE.search(text))
    )


def is_question(text: str) -> bool:
    return bool(_QUESTION.search(text[-20:]))


def asks_when(query: str) -> bool:
    return bool(_ASKS_WHEN.search(query))
