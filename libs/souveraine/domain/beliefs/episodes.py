"""Episodes: stored texts that counted as evidence, and the rules for forgetting them."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from souveraine.domain.beliefs import file_format
from souveraine.domain.beliefs.belief import Belief, Confidence
from souveraine.domain.beliefs.evidence import Evidence, Source
from souveraine.domain.beliefs.file_format import Timestamp
from souveraine.v1.memfs_pb2 import Change, File

EPISODES = "beliefs/episodes"
KEPT = "beliefs/kept"
"""The folder of what the user stored on purpose. Nothing in it is forgotten."""
ARCHIVED = "beliefs/archived"
MOST_EPISODES = 300
REVIEW_AFTER = timedelta(days=30)
REVIEWED_AT_ONCE = 10
_ON_PURPOSE = re.compile(
    r"\b(remember|memori[sz]e|(not|n['’]t|never) forget|(keep|save|note) th(is|at))\b", re.I
)

Fate = Literal["keep", "archive", "forget"]


class Episode(BaseModel):
    path: str
    version: str = ""
    summary: str
    date: Timestamp
    reviewed_at: Timestamp | None = None
    score: Confidence
    credibility: Confidence
    source_id: str
    digest: str

    def utility(self, now: datetime) -> float:
        """How much the episode is still worth keeping. A credible one loses its worth more slowly."""
        days = max(0, (now - self.date) / timedelta(days=1))
        return self.score / (1 + days / (270 * (0.5 + self.credibility)))


def episode_path(source: Source) -> str:
    name = f"{source.digest}-{source.part}.md"
    if source.kind == "ingest" or (source.kind == "message" and _ON_PURPOSE.search(source.text)):
        return f"{KEPT}/{source.digest[:2]}/{source.digest[2:]}/{source.part // 200}/{name}"
    return f"{EPISODES}/{name}"


def write_episode(evidence: Evidence, questions: Sequence[str]) -> Change:
    """Makes an episode's file: the questions that the text answers, then the text."""
    source, score = evidence.source, evidence.score
    fields = {
        "date": source.date.isoformat(),
        "score": score.score,
        "credibility": round(score.credibility, 4),
        "source_type": source.kind,
        "source_id": source.id,
        "source_name": source.name or None,
        "digest": source.digest,
    }
    body = "\n".join([*questions, "", source.text, ""]).lstrip()
    return file_format.file_change(episode_path(source), "", score.summary or "An episode", fields, body)


def read_episode(file: File) -> Episode:
    own = {"path": file.path, "version": file.version, "summary": file.frontmatter.description}
    return file_format.validated(Episode, file_format.header(file) | own)


def due_for_review(episodes: Sequence[Episode], beliefs: Sequence[Belief], now: datetime) -> list[Episode]:
    """The least useful old episodes, once there are enough of them to be worth a model call."""
    crowded = len(episodes) > MOST_EPISODES
    due = [each for each in episodes if crowded or now - (each.reviewed_at or each.date) >= REVIEW_AFTER]
    free = [each for each in due if not _is_last_evidence(each, episodes, beliefs)]
    free.sort(key=lambda episode: (episode.utility(now), episode.date, episode.path))
    return free[:REVIEWED_AT_ONCE] if crowded or len(free) >= REVIEWED_AT_ONCE else []


def decide_fates(
    chosen: Mapping[str, Fate], episodes: Sequence[Episode], beliefs: Sequence[Belief]
) -> list[tuple[Episode, Fate]]:
    """Applies the model's choices, given by path. A belief's last evidence is kept whatever it chose."""
    remaining, decided = list(episodes), []
    for episode in (each for each in episodes if each.path in chosen):
        fate = chosen[episode.path]
        if fate == "keep" and len(episodes) > MOST_EPISODES:
            fate = "archive"
        if _is_last_evidence(episode, remaining, beliefs):
            fate = "keep"
        if fate != "keep":
            remaining.remove(episode)
        decided.append((episode, fate))
    return decided


def _is_last_evidence(episode: Episode, episodes: Sequence[Episode], beliefs: Sequence[Belief]) -> bool:
    for belief in beliefs:
        cited = {entry.digest for entry in belief.support or belief.evidence}
        if episode.digest in cited:
            # Which window of a long text the belief rests on is not recorded, so all of them stay.
            others = cited - {episode.digest}
            if not any(each.digest in others for each in episodes):
                return True
    return False
