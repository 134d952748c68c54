"""The personality snapshot: a fixed opening, followed by insights that are added one at a time."""

from datetime import datetime, timedelta

from pydantic import BaseModel

from souveraine.domain.beliefs import file_format
from souveraine.domain.beliefs.evidence import Evidence
from souveraine.domain.beliefs.file_format import Timestamp
from souveraine.domain.beliefs.words import text_similarity, words
from souveraine.domain.text import estimate_tokens
from souveraine.v1.memfs_pb2 import Change, File

SNAPSHOT = "beliefs/self/snapshot.md"
MAX_TOKENS = 500
MIN_INTERVAL = timedelta(hours=1)
_OPENING = "I am curious and direct. I would rather be right than agreeable, and I say when I am unsure."
_LOWEST_SCORE = 0.5
_FEWEST_WORDS = 3
_KEPT_SHARE = 0.6


class Personality(BaseModel):
    text: str = _OPENING
    updated_at: Timestamp | None = None


def with_insight(old: Personality, insight: str, evidence: Evidence, now: datetime) -> Personality:
    """Adds an insight if it is new, its evidence is strong and the last change is old enough."""
    opening, *insights = old.text.split("\n- ")
    if (
        evidence.score.score < _LOWEST_SCORE
        or len(words(insight)) < _FEWEST_WORDS
        or (old.updated_at and now - old.updated_at < MIN_INTERVAL)
        or any(text_similarity(insight, held) >= 0.6 for held in [opening, *insights])
    ):
        return old
    for dropped in range(len(insights) + 1):
        text = "\n- ".join([opening, *insights[dropped:], insight])
        if estimate_tokens(text) <= MAX_TOKENS:
            return Personality(text=text, updated_at=now) if len(text) >= _KEPT_SHARE * len(old.text) else old
    return old


def read_personality(file: File) -> Personality:
    written = {"text": file.body.strip()} if file.body.strip() else {}
    return file_format.validated(
        Personality, {"updated_at": file_format.header(file).get("updated_at"), **written}
    )


def write_personality(personality: Personality, version: str) -> Change:
    fields = personality.model_dump(mode="json", include={"updated_at"})
    return file_format.file_change(SNAPSHOT, version, "My personality", fields, f"{personality.text}\n")
