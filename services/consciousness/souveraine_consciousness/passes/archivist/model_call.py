"""Has the model turn the messages that leave the context into a summary and statements, a piece at a time."""

import logging
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from souveraine.domain.passes import ARCHIVIST
from souveraine.domain.text import clip, estimate_tokens
from souveraine.errors import Invalid
from souveraine.store.agent.agents import CompactionChoices
from souveraine.store.background import compactions, pass_failures
from souveraine.store.background.compactions import CompactionDraft
from souveraine.v1.bifrost_pb2 import TIER_AGENT, TIER_FAST
from souveraine_consciousness.common.facts.statements import (
    TIGHTEST_WINDOW,
    outdated_section,
    statement_text,
    statements_in,
)
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import Asker, BadMaterial, NoAnswer
from souveraine_consciousness.common.llm.transcript import halves, trusted_window
from souveraine_consciousness.pass_runner.failures import set_aside
from souveraine_consciousness.passes.archivist import prompt
from souveraine_consciousness.passes.archivist.answer import Digest, reduced_digest

log = logging.getLogger(__name__)

MAX_HALVINGS = 3
"""How often a piece that the model cannot take is halved, to find the part that is to blame."""
PIECES_PER_PASS = 12
SMALLEST_WINDOW = 1024
_FRAMING_TOKENS = 80
_MAX_OUTDATED_TOKENS = 4000
_MAX_PIECE_TOKENS = 48_000
_MAX_ANSWER_TOKENS = 8192


@dataclass(frozen=True)
class Sizes:
    """Limits in tokens, derived from the summarising model's window."""

    answer: int
    summary: int
    outdated: int
    piece: int
    reduced: bool
    """Whether the model gets the reduced form."""

    @classmethod
    async def of(cls, job: Job, choices: CompactionChoices) -> "Sizes":
        asker = _asker(job, choices)
        window = trusted_window(await asker.window(), job.lease.failures)
        if window < SMALLEST_WINDOW:
            raise Invalid(f"a summary needs a window of {SMALLEST_WINDOW} tokens; the model has {window}")
        answer = min(window // 4, _MAX_ANSWER_TOKENS, choices.model.max_output_tokens or window)
        summary, outdated = answer // 2, min(window // 32, _MAX_OUTDATED_TOKENS)
        reduced = await asker.form() != "full" or window < TIGHTEST_WINDOW
        fixed = (
            estimate_tokens(prompt.instructions(None, summary, answer, choices.prompt, reduced=reduced))
            + _FRAMING_TOKENS
        )
        room = window * 15 // 16 - answer - summary - outdated - fixed
        if choices.prompt and room < window // 16:
            raise Invalid(f"compaction_settings.prompt leaves no room in the model's window of {window}")
        return cls(answer, summary, outdated, min(room, _MAX_PIECE_TOKENS), reduced)

    @property
    def per_pass(self) -> int:
        return PIECES_PER_PASS * self.piece


def _asker(job: Job, choices: CompactionChoices) -> Asker:
    """As in Letta, a `self_compact` mode uses the agent's own model, whatever other is named."""
    if choices.by_own_model:
        options = choices.model.model_copy(update={"handle": None})
        return Asker(job.backend, job.agent, TIER_AGENT, ARCHIVIST.name, options=options)
    return Asker(job.backend, job.agent, TIER_FAST, ARCHIVIST.name, options=choices.model)


async def summarise(job: Job, conversation_id: str, draft: CompactionDraft) -> None:
    """Reads each piece beside the summary so far, and stores the draft after each, so none is paid twice."""
    choices = job.agent.config.compaction.overridden_by(draft.order.choices)
    sizes, store = await Sizes.of(job, choices), job.backend.store
    background = not draft.order.request_id
    asker = replace(_asker(job, choices), background=background, job=job, invalid_answers_allowed=1)

    outdated = await outdated_section(job, sizes.outdated)

    def keep(connection: Connection, progress: bool) -> None:
        compactions.save_draft(connection, job.lease, conversation_id, draft)
        if progress:
            pass_failures.record_progress(connection, job.lease)

    while draft.unread:
        (piece, halvings), progress = draft.unread.pop(0), True
        if estimate_tokens(piece) > sizes.piece:
            draft.unread[:0] = [(half, halvings) for half in halves(piece)]
            continue
        try:
            await _summarise_piece(asker, sizes, choices, draft, outdated, piece)
        except BadMaterial as error:
            if progress := halvings >= MAX_HALVINGS:
                await set_aside(job, f"a part of {conversation_id} in compaction {draft.number}", error)
            else:
                draft.unread[:0] = [(half, halvings + 1) for half in halves(piece)]
        except NoAnswer as error:
            if draft.strategy == "summary":
                raise
            log.warning("sliding without a note", extra={"reason": str(error)})
            draft.summary, draft.unread = "", []
        await store.write(keep, progress)


async def _summarise_piece(
    asker: Asker, sizes: Sizes, choices: CompactionChoices, draft: CompactionDraft, outdated: str, piece: str
) -> None:
    tokens = min(draft.summary_tokens, sizes.summary)
    instructions = prompt.instructions(
        draft.strategy, tokens, sizes.answer, choices.prompt, reduced=sizes.reduced
    )
    material = prompt.material(outdated, clip(draft.summary, sizes.summary), piece)
    shape = reduced_digest(tokens) if sizes.reduced else Digest
    answer = await asker.structured(shape, instructions, material, sizes.answer)
    draft.summary = clip(answer.summary, tokens)[: choices.clip_chars]
    if draft.sources is None:
        draft.facts += filter(None, (statement_text(each.text) for each in answer.statements))
    else:
        draft.statements += statements_in(answer.statements, draft.sources)
