"""Answers `UseMemory`. A model drives the client, so it has the agent's own rights and no person's."""

from dataclasses import replace

from sqlalchemy import Connection

from souveraine.core import search
from souveraine.core.backend import Backend
from souveraine.core.forgetting import Selection, forget
from souveraine.core.memory.search_index import SearchQuery
from souveraine.core.policy.kill_switches import check_switches
from souveraine.domain.ids import new_id
from souveraine.domain.text import clean
from souveraine.errors import Conflict, Invalid
from souveraine.store.agent import agents
from souveraine.store.conversation.conversations import default_conversation_id
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.errands_pb2 import MemoryAnswer, Reminder, UseMemory
from souveraine.v1.memfs_pb2 import ACTOR_AGENT
from souveraine_consciousness.common.guard import Guard, require_policy
from souveraine_consciousness.memory_server.remember import PURPOSE, remember
from souveraine_consciousness.tools.builtin.schedule import SCHEDULE, ScheduleArguments
from souveraine_consciousness.tools.definition import ToolContext
from souveraine_consciousness.tools.document_access import permitted_hits

_MOST_HITS = 12
_RECALL_TOKENS = 4000
_SOURCES = [
    pb.SOURCE_BLOCK,
    pb.SOURCE_FILE,
    pb.SOURCE_PASSAGE,
    pb.SOURCE_DOCUMENT,
    pb.SOURCE_USER,
    pb.SOURCE_ASSISTANT,
    pb.SOURCE_AGENT,
]


async def use_memory(backend: Backend, request: UseMemory) -> MemoryAnswer:
    backend = replace(backend, client=request.client)
    agent = await backend.store.read_small(agents.get_agent, request.agent_id)
    blind = agent.is_blind_to_history(backend.settings)
    guard = Guard(backend, agent.id, PURPOSE, blind_to_history=blind)
    guard.policy = await require_policy(backend, agent.id)
    context = ToolContext(backend, agent, default_conversation_id(agent.id), new_id("call"), guard)
    if request.HasField("recall"):
        return MemoryAnswer(text=clean(await _recall(context, request.recall)))
    await backend.store.write(_admit, agent.id)
    try:
        if request.HasField("remember"):
            return MemoryAnswer(text=await remember(context, request.remember))
        if request.HasField("forget"):
            return MemoryAnswer(text=await _forget(context, request.forget))
        return MemoryAnswer(text=await _remind(context, request.remind))
    finally:
        await check_switches(backend, agent.id)


def _admit(connection: Connection, agent_id: str) -> None:
    if reason := agents.lock_for_new_work(connection, agent_id):
        raise Conflict(reason)


async def _recall(context: ToolContext, text: str) -> str:
    # More than are shown, since the constitution may hide some.
    query = SearchQuery(text, _SOURCES, 3 * _MOST_HITS, excerpt_bytes=search.EXCERPT_BYTES)
    found = await search.find_for_model(context.backend, context.agent, query)
    hits = await permitted_hits(context, found.hits)
    lines = search.render_hits(hits, context.agent, most=_MOST_HITS, tokens=_RECALL_TOKENS)
    return "\n".join(filter(None, [found.notice, *(lines or ["Nothing found."])]))


async def _forget(context: ToolContext, words: str) -> str:
    backend, agent = context.backend, context.agent
    selection = Selection(texts=[line for line in words.splitlines() if line.strip()])
    await context.guard.authorize(["write:memory/"])
    planned = await forget(backend, agent, selection, actor=ACTOR_AGENT, dry_run=True)
    if not (planned.message_ids or planned.fact_ids or planned.files or planned.records):
        raise Invalid("Nothing was forgotten: nothing holds those words. Give them as `recall` shows them.")
    changed = [f for f in planned.files if f.repository in ("memory", "shared") and f.outcome != "left"]
    await context.guard.authorize(f"write:memory/{file.path}" for file in changed)
    report = await forget(backend, agent, selection, actor=ACTOR_AGENT, by=f"the client {backend.client}")
    result = (
        f"Forgotten. Facts: {len(report.fact_ids)}. Messages: {len(report.message_ids)}. Other wordings "
        "stay. Git's history still has it, until the user runs `souveraine forget --erase`."
    )
    if left := sorted({file.repository for file in report.left}):
        result += f" It is also still in files that only a person can clean, in: {', '.join(left)}."
    return result


async def _remind(context: ToolContext, wanted: Reminder) -> str:
    arguments = ScheduleArguments(
        command="create",
        prompt=wanted.text,
        at=wanted.at,
        in_seconds=wanted.in_seconds,
        rrule=wanted.rrule,
        timezone=wanted.timezone,
        reminder=True,
    )
    # The tool's own result speaks of commands that the client does not have.
    confirmed: list[str] = []
    await SCHEDULE.run(replace(context, confirm=confirmed.append), arguments)
    return confirmed[0]
