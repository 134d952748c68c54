"""A belief, its history, and its file under `beliefs/`."""

import math
import re
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from souveraine.domain.beliefs import file_format
from souveraine.domain.beliefs.file_format import Timestamp
from souveraine.domain.beliefs.words import slug
from souveraine.domain.frontmatter import describe_unknown_key
from souveraine.domain.text import one_line
from souveraine.errors import Invalid
from souveraine.v1.memfs_pb2 import Change, File

FOLDER = "beliefs"
STRONGEST_BELIEFS = "beliefs/self/strongest.md"
"""The file of the strongest beliefs. A turn reads this one small file however many beliefs there are."""
_KEYS = ("valence", "confidence", "reinforced_at")

Valence = Annotated[float, Field(ge=-1, le=1)]
Confidence = Annotated[float, Field(ge=0, le=1)]
Effect = Literal["formed", "supported", "contradicted", "reversed", "faded"]


class HistoryEntry(BaseModel):
    """One change to a belief, with the valence and confidence that resulted."""

    model_config = ConfigDict(frozen=True)

    date: Timestamp
    effect: Annotated[Effect, BeforeValidator(lambda effect: str(effect).lower())]
    valence: Valence
    confidence: Confidence
    reason: str = ""
    reasoning_type: str = ""
    score: Confidence = 0
    direction: Valence = 0
    """The valence that the evidence pointed to."""
    source_type: str = ""
    source_id: str = ""
    source_name: str = ""
    conversation_id: str = ""
    digest: str = ""
    quote: str = ""


class Belief(BaseModel):
    """A view on one topic. Valence runs from against (-1) to for (1)."""

    model_config = ConfigDict(frozen=True)

    topic: str
    text: Annotated[str, Field(min_length=1)]
    valence: Valence
    confidence: Confidence
    reinforced_at: Timestamp | None = None
    """A belief that was written by hand without one does not fade."""
    history: tuple[HistoryEntry, ...] = ()

    @property
    def path(self) -> str:
        return path_of(self.topic)

    @property
    def evidence(self) -> list[HistoryEntry]:
        return [entry for entry in self.history if entry.source_id]

    @property
    def support(self) -> list[HistoryEntry]:
        """The evidence for the belief as it now stands."""
        return [entry for entry in self.evidence if not self.opposes(entry.direction)]

    @property
    def strength(self) -> float:
        return self.confidence * (1 + math.log1p(len(self.support)) / math.log(21))

    def opposes(self, valence: float) -> bool:
        """Whether a valence goes against the belief. A neutral one does too."""
        return self.valence != 0 and valence * self.valence <= 0

    def line(self) -> str:
        """The belief as one line of a prompt."""
        return f"{self.topic} (valence {self.valence:+.2f}, confidence {self.confidence:.2f}): {self.text}"


def path_of(topic: str) -> str:
    return f"{FOLDER}/{topic}.md"


def topic_at(path: str) -> str:
    return slug(path.removeprefix(f"{FOLDER}/").lower().removesuffix(".md"))


def read_belief(file: File) -> Belief:
    if file.path != path_of(topic := topic_at(file.path)):
        meant = topic_at(re.sub(r"(?i)(\.(md|markdown|te?xt|ya?ml|json))+$", "", file.path)) or "tea"
        raise Invalid(f"a belief's file is named by its topic in lower case, as in {path_of(meant)}")
    text, history = file_format.parse_records(file, "date")
    return file_format.validated(
        Belief, file_format.header(file) | {"topic": topic, "text": one_line(text), "history": history}
    )


def ignored_keys(file: File) -> list[str]:
    """Describes each frontmatter key that has no effect. The root layout gives every file a `name`."""
    keys = () if file.problem else file_format.header(file)
    return [describe_unknown_key(key, _KEYS) for key in keys if key not in (*_KEYS, "name")]


def write_belief(belief: Belief, version: str) -> Change:
    fields = belief.model_dump(mode="json", include=set(_KEYS))
    body = f"{belief.text}\n\n{file_format.render(belief.history, 'date')}"
    return file_format.file_change(belief.path, version, f"My belief about {belief.topic}", fields, body)
