"""Decides which messages a reflection covers, and drafts it."""

from pydantic import BaseModel

from souveraine.domain.facts.statements import Statement
from souveraine.domain.text import clip
from souveraine.store.background import reflections
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import BadMaterial, InvalidAnswer
from souveraine_consciousness.pass_runner.failures import set_aside
from souveraine_consciousness.passes.reflection.model_call import reflect

LONGEST_QUEUE = 8
"""More due reflections than this become one, as do those that waited through a failure."""
_MAX_MESSAGES = 400
_THOUGHT_TOKENS = 500


class Draft(BaseModel):
    """Stored before anything is written, so that a worker that takes over writes the same."""

    through: int
    """The last task that it covers."""
    text: str
    thought: str
    statements: list[Statement] = []


async def make_draft(job: Job) -> Draft | None:
    """Drafts a reflection, or None if none is due. Cuts the job down to the tasks that it covers."""
    if not job.flags.reflection_enabled:
        return None
    if not job.lease.failures and len(job.tasks) <= LONGEST_QUEUE:
        job.tasks = job.tasks[:1]
    through = job.tasks[-1].number
    messages = await job.backend.store.read(
        reflections.messages_between, job.agent.id, job.lease.cursor, through, _MAX_MESSAGES
    )
    if not messages:
        return None
    try:
        elements, statements = await reflect(job, messages)
    except BadMaterial as error:
        await set_aside(job, f"the messages up to {messages[-1].id}", error)
        return None
    if not (text := elements.text()):
        raise InvalidAnswer("the model's reflection is empty")
    thought = clip((elements.thought or "").strip(), _THOUGHT_TOKENS)
    return Draft(through=through, text=text, thought=thought, statements=statements)
