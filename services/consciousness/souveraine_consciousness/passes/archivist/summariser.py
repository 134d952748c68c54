"""Turns the messages that leave the context into a summary and facts, a piece at a time."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, create_model
from sqlalchemy import Connection

from souveraine.domain.passes import ARCHIVIST, Pass
from souveraine.domain.text import clip, estimate_tokens
from souveraine.errors import Invalid
from souveraine.store.background import compactions, pass_failures
from souveraine.store.background.compactions import Draft
from souveraine.v1.bifrost_pb2 import TIER_FAST
from souveraine_consciousness.asking import Asker, NoAnswer, Unworkable
from souveraine_consciousness.passes.definition import Job
from souveraine_consciousness.passes.failures import set_aside
from souveraine_consciousness.passes.retelling import halves, trusted_window

log = logging.getLogger(__name__)

MAX_HALVINGS = 3
"""Of a piece that the model cannot take, to find the part that is to blame."""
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
    model_config = ConfigDict(str_strip_whitespace=True)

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
class Sizes:
    """In tokens, from the summarising model's own window."""

    answer: int
    summary: int
    piece: int

    @classmethod
    async def of(cls, job: Job) -> "Sizes":
        window = trusted_window(
            await Asker(job.backend, job.agent, TIER_FAST, ARCHIVIST.name).window(), job.lease.failures
        )
        if window < SMALLEST_WINDOW:
            raise Invalid(f"a summary needs a window of {SMALLEST_WINDOW} tokens; the model has {window}")
        answer = min(window // 4, _MAX_ANSWER_TOKENS)
        room = window * 15 // 16 - answer - answer // 2 - _INSTRUCTION_TOKENS
        return cls(answer, answer // 2, min(room, _MAX_PIECE_TOKENS))

    @property
    def per_pass(self) -> int:
        return PIECES_PER_PASS * self.piece


async def summarise(job: Job, archivist: Pass, conversation_id: str, draft: Draft) -> None:
    """Reads each piece beside the summary so far, and stores the draft after each, so none is paid twice."""
    sizes, store = await Sizes.of(job), job.backend.store
    background = not draft.order.request_id
    asker = Asker(job.backend, job.agent, TIER_FAST, ARCHIVIST.name, background, job=job, misfits_allowed=1)

    def keep(connection: Connection, progress: bool) -> None:
        compactions.keep_draft(connection, job.lease, conversation_id, draft)
        if progress:
            pass_failures.note_progress(connection, job.lease)

    while draft.unread:
        (piece, halvings), progress = draft.unread.pop(0), True
        if estimate_tokens(piece) > sizes.piece:
            draft.unread[:0] = [(half, halvings) for half in halves(piece)]
            continue
        try:
            await _take_in(asker, sizes, draft, piece)
        except Unworkable as error:
            if progress := halvings >= MAX_HALVINGS:
                await set_aside(
                    job, archivist, f"a part of {conversation_id} in compaction {draft.number}", error
                )
            else:
                draft.unread[:0] = [(half, halvings + 1) for half in halves(piece)]
        except NoAnswer as error:
            if draft.strategy == "summary":
                raise
            log.warning("sliding without a note", extra={"reason": str(error)})
            draft.summary, draft.unread = "", []
        await store.write(keep, progress)


async def _take_in(asker: Asker, sizes: Sizes, draft: Draft, piece: str) -> None:
    tokens = min(draft.summary_tokens, sizes.summary)
    form = (
        _NOTE if draft.strategy == "sliding_reflect" else _PLAIN if tokens < _ROOM_FOR_PARTS else _NINE_PARTS
    )
    instructions = _TASK.format(form=form, words=tokens * 2 // 5)
    earlier = clip(draft.summary, sizes.summary)
    material = f"<earlier_summary>\n{earlier}\n</earlier_summary>\n" if earlier else ""
    material += f"<conversation>\n{piece}\n</conversation>"
    answer = await asker.structured(_shape(tokens), instructions, material, sizes.answer)
    draft.summary = clip(answer.summary, tokens)
    found = (" ".join(clip(fact, _FACT_TOKENS).split()) for fact in answer.facts)
    draft.facts += list(filter(None, found))[: 4 * _FACTS_PER_PIECE]
