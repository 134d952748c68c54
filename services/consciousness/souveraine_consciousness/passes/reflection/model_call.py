"""Asks the model to reflect on as much of the messages as fits its window."""

from collections.abc import Sequence
from dataclasses import replace

from souveraine.core.prompt.sections.reflection import reflection_room
from souveraine.domain.facts.statements import Statement
from souveraine.domain.passes import REFLECTION
from souveraine.domain.text import estimate_tokens
from souveraine.v1.bifrost_pb2 import TIER_REASONING, ModelChoice
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.common.facts.statements import (
    TIGHTEST_WINDOW,
    numbered_lines,
    outdated_section,
    statements_in,
)
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import Asker
from souveraine_consciousness.common.llm.transcript import trusted_window
from souveraine_consciousness.passes.reflection import prompt
from souveraine_consciousness.passes.reflection.answer import Elements, ReducedElements

_MAX_MATERIAL_TOKENS = 16_000
_MAX_ANSWER_TOKENS = 8192
_SHORTEST_REFLECTION = 200


async def reflect(job: Job, messages: Sequence[Message]) -> tuple[Elements, list[Statement]]:
    asker = Asker(job.backend, job.agent, TIER_REASONING, REFLECTION.name, job=job)
    window = trusted_window(await asker.window(), job.lease.failures)
    answer_tokens = min(window // 4, _MAX_ANSWER_TOKENS)
    if await asker.form() != "full" or window < TIGHTEST_WINDOW:
        asker = replace(asker, examples=[prompt.REDUCED_EXAMPLE])
        shape: type[Elements] = ReducedElements
        instructions = prompt.REDUCED_INSTRUCTIONS
    else:
        shape = Elements
        instructions = prompt.instructions(min(await _length(job), answer_tokens // 2), answer_tokens)
    outdated = await outdated_section(job, min(window // 32, _MAX_MATERIAL_TOKENS // 8))
    fixed = estimate_tokens("".join([instructions, outdated, *map("".join, asker.examples)]))
    lines, sources = await numbered_lines(
        job, messages, min(window * 7 // 8 - answer_tokens - fixed, _MAX_MATERIAL_TOKENS)
    )
    material = outdated + "\n".join(["<conversation>", *lines, "</conversation>"])
    elements = await asker.structured(shape, instructions, material, answer_tokens)
    return elements, statements_in(elements.statements, sources)


async def _length(job: Job) -> int:
    """The tokens to ask for: what the agent's own prompt will show."""
    options = job.agent.config.model
    model = await job.backend.peers.bifrost.Describe(ModelChoice(handle=options.handle or ""))
    return max(reflection_room(options.window_with(model)), _SHORTEST_REFLECTION)
