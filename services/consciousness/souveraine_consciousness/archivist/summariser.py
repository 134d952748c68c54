"""Turns the messages that leave the context into a summary and facts, a piece at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from pydantic import BaseModel, Field, create_model

from souveraine.errors import Invalid
from souveraine.switches import Strategy
from souveraine.text import clip
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.asking import Asker, NoAnswer
from souveraine_consciousness.passes.retelling import in_pieces, retold

PIECES_PER_PASS = 12
SMALLEST_WINDOW = 1024
_FACTS_PER_PIECE = 5
_FACT_TOKENS = 80
_INSTRUCTION_TOKENS = 300
_MAX_PIECE_TOKENS = 48_000
_MAX_ANSWER_TOKENS = 8192
_ROOM_FOR_PARTS = 600

_TASK = (
    "You keep the record of a conversation between a user and an assistant. Do not continue it. "
    "In at most {words} words, with names and numbers exact, and carrying over any earlier summary, "
    "summarise {form} Answer in JSON: `summary`, and as `facts` the lasting facts about the user, if any."
)
_PLAIN = "what the user said and wanted, what was done, and what is still open."
_NINE_PARTS = (
    "it in nine short labelled parts: Intent, Key ideas, Files and data, Errors and fixes, Problems solved, "
    "What the user said, Open tasks, Current work, Next step."
)
_NOTE = "the promises and decisions that were made, as a note in the assistant's own voice, saying 'I'."


class Digest(BaseModel):
    facts: list[str]
    summary: str


@lru_cache(16)
def _shape(tokens: int) -> type[Digest]:
    """The lengths make a small model that decodes by the schema stop in time. Longer answers are clipped."""
    fact = Annotated[str, Field(json_schema_extra={"maxLength": 160})]
    summary = Field(min_length=1)
    # llama.cpp refuses a grammar that counts to thousands.
    if tokens < _ROOM_FOR_PARTS:
        summary = Field(min_length=1, json_schema_extra={"maxLength": tokens * 3})
    facts = Field(json_schema_extra={"maxItems": _FACTS_PER_PIECE})
    return create_model("Digest", __base__=Digest, facts=(list[fact], facts), summary=(str, summary))


@dataclass(frozen=True)
class Summariser:
    asker: Asker
    window: int
    """The summarising model's own."""

    @property
    def tokens_per_pass(self) -> int:
        return PIECES_PER_PASS * self._piece_tokens

    @property
    def _answer_tokens(self) -> int:
        return min(self.window // 4, _MAX_ANSWER_TOKENS)

    @property
    def _longest_summary(self) -> int:
        return self._answer_tokens // 2

    @property
    def _piece_tokens(self) -> int:
        if self.window < SMALLEST_WINDOW:
            raise Invalid(
                f"a summary needs a window of {SMALLEST_WINDOW} tokens; the model has {self.window}"
            )
        room = self.window * 15 // 16 - self._answer_tokens - self._longest_summary - _INSTRUCTION_TOKENS
        return min(room, _MAX_PIECE_TOKENS)

    async def digest(
        self, strategy: Strategy, earlier: str, leaving: Sequence[Message], tokens: int
    ) -> Digest:
        """Each piece is read beside the summary so far. The result holds at most `tokens`."""
        tokens = min(tokens, self._longest_summary)
        form = _NOTE if strategy == "sliding_reflect" else _PLAIN if tokens < _ROOM_FOR_PARTS else _NINE_PARTS
        instructions = _TASK.format(form=form, words=tokens * 2 // 5)
        summary, facts = clip(earlier, self._longest_summary), []
        for piece in in_pieces(retold(leaving, self.tokens_per_pass), self._piece_tokens):
            material = f"<earlier_summary>\n{summary}\n</earlier_summary>\n" if summary else ""
            material += f"<conversation>\n{piece}\n</conversation>"
            answer = await self.asker.structured(_shape(tokens), instructions, material, self._answer_tokens)
            if not (summary := clip(answer.summary.strip(), tokens)):
                raise NoAnswer("the model's summary is empty")
            found = (" ".join(clip(fact, _FACT_TOKENS).split()) for fact in answer.facts)
            facts += list(filter(None, found))[: 4 * _FACTS_PER_PIECE]
        return Digest(facts=facts, summary=summary)
