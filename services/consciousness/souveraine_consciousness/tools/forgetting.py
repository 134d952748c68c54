"""The `memory` tool's `forget` command. It never erases, and its result never repeats the words."""

from souveraine.core.forgetting import Selection, forget
from souveraine.domain.scrubber import PLACEHOLDER
from souveraine.errors import Forbidden, Invalid
from souveraine.store.conversation.runs import active_run
from souveraine.v1.memfs_pb2 import ACTOR_AGENT
from souveraine_consciousness.tools.definition import ToolContext

_HISTORY = "Tell the user that git's history still has it, until they run `souveraine forget --erase`."


async def forget_words(context: ToolContext, words: str | None) -> str:
    backend, agent = context.backend, context.agent
    if context.request.origin:
        raise Forbidden("only the user can ask for something to be forgotten, and an agent began this turn")
    # A call that is repeated after a crash has lost its own words by now.
    if words == PLACEHOLDER:
        return f"Those words have been forgotten already. {_HISTORY}"
    if not (texts := [line for line in (words or "").splitlines() if line.strip()]):
        raise Invalid("forget needs `content`: the words to forget, with each wording on a line of its own")
    selection = Selection(texts=texts)
    planned = await forget(backend, agent, selection, actor=ACTOR_AGENT, dry_run=True)
    changed = [f for f in planned.files if f.repository in ("memory", "shared") and f.outcome != "left"]
    await context.guard.authorize(f"write:memory/{file.path}" for file in changed)
    run = await backend.store.read_small(active_run, context.conversation_id)
    report = await forget(backend, agent, selection, actor=ACTOR_AGENT, run_id=run.id if run else "")
    # The call itself always holds the words.
    if len(report.message_ids) <= 1 and not (report.fact_ids or report.files or report.records):
        return "Nothing was forgotten: nothing but this call held those words. Use them as they are written."
    result = (
        f"Forgotten: the sentences with those words are gone, or read {PLACEHOLDER}. Other wordings stay. "
        f"Facts: {len(report.fact_ids)}. Messages: {len(report.message_ids) - 1}. {_HISTORY}"
    )
    if left := sorted({file.repository for file in report.left}):
        result += f" Say also that it may be in files that only a person can clean, in: {', '.join(left)}."
    return result
