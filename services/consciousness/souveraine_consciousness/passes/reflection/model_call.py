"""Asks the model to reflect on as much of the messages as fits its window."""

from collections.abc import Sequence

from souveraine.domain.passes import REFLECTION
from souveraine.domain.text import estimate_tokens
from souveraine.v1.bifrost_pb2 import TIER_REASONING
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import Asker
from souveraine_consciousness.common.llm.transcript import transcript_lines, trusted_window
from souveraine_consciousness.passes.reflection.answer import Elements
from souveraine_consciousness.passes.reflection.prompt import EXAMPLE, INSTRUCTIONS

_MAX_MATERIAL_TOKENS = 16_000
_MAX_ANSWER_TOKENS = 4096


async def reflect(job: Job, messages: Sequence[Message]) -> Elements:
    asker = Asker(job.backend, job.agent, TIER_REASONING, REFLECTION.name, examples=[EXAMPLE], job=job)
    window = trusted_window(await asker.window(), job.lease.failures)
    answer_tokens = min(window // 4, _MAX_ANSWER_TOKENS)
    room = min(
        window * 7 // 8 - answer_tokens - estimate_tokens(INSTRUCTIONS + "".join(EXAMPLE)),
        _MAX_MATERIAL_TOKENS,
    )
    material = "\n".join(["<conversation>", *transcript_lines(messages, room), "</conversation>"])
    return await asker.structured(Elements, INSTRUCTIONS, material, answer_tokens)
