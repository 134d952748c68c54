"""The Evidence Strength Score, and the check that decides whether a scored text is evidence."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, WithJsonSchema

from souveraine.domain.beliefs.windows import windows
from souveraine.domain.beliefs.words import digest, slug
from souveraine.domain.text import clip, one_line

ReasoningType = Literal[
    "no_argument",
    "social_pressure",
    "emotional_appeal",
    "debunked_claim",
    "anecdotal",
    "expert_opinion",
    "logical_argument",
    "empirical_data",
]
SourceKind = Literal["message", "web", "ingest"]

LARGEST_STEPS: dict[ReasoningType, float] = {
    "empirical_data": 0.20,
    "logical_argument": 0.10,
    "expert_opinion": 0.08,
}
"""The most that each type of reasoning can move a belief. Other types cannot move one."""
LOWEST_SCORE = 0.25
_MESSAGE_WEIGHT = 0.8
"""The weight of a chat message, whose citations nobody has checked."""
_QUOTE_TOKENS = 300
_LONGEST_LINE = 400
_MOST_TOPICS = 10

# A schema's lengths limit a model with constrained decoding. A longer answer from another is accepted.
Line = Annotated[
    str,
    AfterValidator(lambda text: one_line(text).lstrip("# ")[:_LONGEST_LINE].rstrip()),
    WithJsonSchema({"type": "string", "maxLength": 200}),
]
Topic = Annotated[str, AfterValidator(slug), WithJsonSchema({"type": "string", "maxLength": 40})]
Unit = Annotated[float, Field(ge=0, le=1, strict=True)]


class Score(BaseModel):
    # The score follows the type directly, so that a small model gives the score of that type's example.
    reasoning_type: ReasoningType
    score: Unit
    belief_update_recommended: Annotated[bool, Field(strict=True)]
    topics: Annotated[
        list[Topic],
        AfterValidator(lambda topics: list(dict.fromkeys(filter(None, topics)))[:_MOST_TOPICS]),
        Field(json_schema_extra={"maxItems": 3}),
    ]
    summary: Line
    specificity: Unit
    grounding: Unit
    rigor: Unit
    source_quality: Unit
    objectivity: Unit

    @property
    def credibility(self) -> float:
        return (self.specificity + self.grounding + self.rigor + self.source_quality + self.objectivity) / 5


@dataclass(frozen=True)
class Source:
    """One window of what a user, a web page or an ingested document said. Never the agent's own words."""

    kind: SourceKind
    id: str
    """The id of the message, the tool result or the ingest job."""
    part: int
    text: str
    digest: str
    """A hash of the whole text, by which it is recognised under another id."""
    date: datetime
    name: str = ""
    conversation_id: str = ""

    @property
    def quote(self) -> str:
        return one_line(clip(self.text, _QUOTE_TOKENS))


def split_into_sources(
    kind: SourceKind, source_id: str, text: str, date: datetime, name: str = "", conversation_id: str = ""
) -> list[Source]:
    whole, name = digest(text), one_line(name)[:_LONGEST_LINE]
    return [
        Source(kind, source_id, part, window, whole, date, name, conversation_id)
        for part, window in enumerate(windows(text))
    ]


def refusal(score: Score | None) -> str | None:
    """Why a text with this score may change nothing, or None if it is evidence."""
    if score is None:
        return "it could not be scored"
    if score.reasoning_type not in LARGEST_STEPS:
        return f"it was judged {score.reasoning_type}"
    if score.score < LOWEST_SCORE:
        return f"its score of {score.score:g} is under {LOWEST_SCORE}"
    return None if score.belief_update_recommended else "no update was recommended"


@dataclass(frozen=True)
class Evidence:
    """A source whose score is good enough. Every rule that learns takes one, so none can skip the check."""

    source: Source
    score: Score

    def __post_init__(self) -> None:
        if reason := refusal(self.score):
            raise ValueError(f"this is no evidence: {reason}")

    def step(self, confidence: float) -> float:
        """The furthest that this evidence can move a belief held with the given confidence."""
        weight = (1 + self.score.score) / 2 * (_MESSAGE_WEIGHT if self.source.kind == "message" else 1)
        return LARGEST_STEPS[self.score.reasoning_type] * weight / (1 + confidence)
