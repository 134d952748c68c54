"""N+25: looks back over what was said since the last reflection."""

from typing import Annotated

from pydantic import BaseModel, Field

from souveraine.domain.blocks import LATEST_REFLECTION
from souveraine.domain.passes import REFLECTION
from souveraine.domain.text import clip, estimate_tokens
from souveraine.store.agent import tasks
from souveraine.store.agent.tasks import Task
from souveraine.store.background import reflections
from souveraine.v1.bifrost_pb2 import TIER_REASONING
from souveraine.v1.events_pb2 import Notice, Reflection
from souveraine.v1.memfs_pb2 import Change, Frontmatter
from souveraine_consciousness.asking import Asker, Misfit, Unworkable
from souveraine_consciousness.inbox import Thought, post_thoughts
from souveraine_consciousness.passes import archive
from souveraine_consciousness.passes.definition import Job
from souveraine_consciousness.passes.failures import set_aside
from souveraine_consciousness.passes.retelling import retold, trusted_window

LONGEST_QUEUE = 8
"""More due reflections than this become one, as do those that waited through a failure."""
_MAX_MESSAGES = 400
_MAX_MATERIAL_TOKENS = 16_000
_MAX_ANSWER_TOKENS = 4096
_ELEMENT_TOKENS = 500
_INSTRUCTIONS = """You witness a conversation between a user and an assistant, and answer questions about it \
in JSON, one short sentence each.
fold: What was the first difficulty?
chain: Which subject kept coming back?
flame: What did the user feel most strongly about?
anchor: What helped or steadied the user?
thought: Is there something to raise with the user? If not, null."""
# Without one, a very small model copies out the questions.
_EXAMPLE = (
    "<conversation>\nUser: My talk is on Monday and the slides will not open. I am panicking.\n"
    "Assistant: Try the backup copy.\nUser: It works. Rehearsing with my brother helps too.\n</conversation>",
    '{"fold": "The slides would not open.", "chain": "The talk on Monday.", '
    '"flame": "The user was panicking about the slides.", '
    '"anchor": "A backup copy and rehearsing with a brother.", "thought": null}',
)

# The length steers a model that decodes by the schema. A longer answer from another is still taken.
Element = Annotated[str, Field(min_length=1, json_schema_extra={"maxLength": 300})]


class Elements(BaseModel):
    fold: Element
    chain: Element
    flame: Element
    anchor: Element
    thought: Annotated[str, Field(json_schema_extra={"maxLength": 200})] | None = None

    def text(self) -> str:
        named = {"Fold": self.fold, "Chain": self.chain, "Flame": self.flame, "Anchor": self.anchor}
        said = {name: clip(" ".join(text.split()), _ELEMENT_TOKENS) for name, text in named.items()}
        return "".join(f"- The {name}: {text}\n" for name, text in said.items() if text)


class Draft(BaseModel):
    """Stored before anything is written, so that a worker that takes over writes the same."""

    through: int
    """The last task that it covers."""
    text: str
    thought: str


async def handle(job: Job) -> None:
    task = job.tasks[0]
    if kept := task.details.get("draft"):
        draft = Draft.model_validate(kept)
    elif fresh := await _reflect(job):
        draft = fresh
        await job.backend.store.write(tasks.keep_details, job.lease, task, {"draft": draft.model_dump()})
    else:
        return
    job.tasks = [covered for covered in job.tasks if covered.number <= draft.through]
    path = await _file(job, task, draft.text)
    if draft.thought:
        await post_thoughts(job, task, [Thought(source="n25", content=draft.thought, priority="low")])
    await job.complete(notices=[Notice(reflection=Reflection(content=draft.text, path=path))])
    if job.more_waiting:
        await job.backend.bus.wake(job.agent.id, [REFLECTION.name])


async def _reflect(job: Job) -> Draft | None:
    """None when there is nothing to reflect on. Cuts the job down to the tasks that one reflection covers."""
    if not job.agent.flags(job.backend.settings).reflection_enabled:
        return None
    if not job.lease.failures and len(job.tasks) <= LONGEST_QUEUE:
        job.tasks = job.tasks[:1]
    through = job.tasks[-1].number
    said = await job.backend.store.read(
        reflections.said_between, job.agent.id, job.lease.cursor, through, _MAX_MESSAGES
    )
    if not said:
        return None
    asker = Asker(job.backend, job.agent, TIER_REASONING, REFLECTION.name, examples=[_EXAMPLE], job=job)
    window = trusted_window(await asker.window(), job.lease.failures)
    answer_tokens = min(window // 4, _MAX_ANSWER_TOKENS)
    room = min(
        window * 7 // 8 - answer_tokens - estimate_tokens(_INSTRUCTIONS + "".join(_EXAMPLE)),
        _MAX_MATERIAL_TOKENS,
    )
    material = "\n".join(["<conversation>", *retold(said, room), "</conversation>"])
    try:
        elements = await asker.structured(Elements, _INSTRUCTIONS, material, answer_tokens)
    except Unworkable as error:
        await set_aside(job, REFLECTION, f"the messages up to {said[-1].id}", error)
        return None
    if not (text := elements.text()):
        raise Misfit("the model's reflection is empty")
    return Draft(through=through, text=text, thought=clip((elements.thought or "").strip(), _ELEMENT_TOKENS))


async def _file(job: Job, task: Task, text: str) -> str:
    operation_id = job.operation_id(task)
    path = archive.archive_path("reflection", task.created_at, task.number)
    changes = [Change(path=path, write=text, frontmatter=Frontmatter(description="A reflection"))]
    latest = await job.memory.file(LATEST_REFLECTION)
    if not (latest and latest.protected):
        about = Frontmatter(description="My latest reflection, which is in every prompt", limit=0)
        changes.append(Change(path=LATEST_REFLECTION, write=text, frontmatter=about))
    await archive.make_room(job, "reflection", operation_id)
    written = await archive.write(job, operation_id, "Reflect on recent conversations", *changes)
    return path if path in written else ""
