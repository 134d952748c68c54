"""Forgetting and erasing at a person's request."""

from souveraine.core import forgetting
from souveraine.core.facts import load_book
from souveraine.core.forgetting import Report, Selection
from souveraine.core.forgetting.target import require_known
from souveraine.core.policy.audit_text import describe_caller
from souveraine.domain.messages import text_of
from souveraine.store.agent.agents import Agent
from souveraine.store.forgetting.messages import own_messages
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_USER, Message
from souveraine_gateway.usecases.context import RequestContext

PREVIEWED = 20


async def forget(
    context: RequestContext,
    agent: Agent,
    selection: Selection,
    *,
    erase: bool,
    dry_run: bool = False,
    force: bool = False,
) -> Report:
    backend = context.gateway
    await require_known(backend, agent, selection)
    by = await backend.store.read_small(describe_caller, context.caller)
    return await forgetting.forget(
        backend, agent, selection, actor=context.actor, erase=erase, dry_run=dry_run, force=force, by=by
    )


async def preview(context: RequestContext, agent: Agent, report: Report) -> tuple[list[str], list[Message]]:
    """The texts of the first facts in a dry run's report, and its first messages that have words."""
    wanted = set(report.fact_ids)
    facts = (await load_book(context.gateway, agent)).facts if wanted else []
    texts = list(dict.fromkeys(fact.text for fact in facts if fact.id in wanted))
    said = await context.gateway.store.read(own_messages, agent.id, report.message_ids[: 5 * PREVIEWED])
    spoken = [m for m in said if m.role in (ROLE_USER, ROLE_ASSISTANT) and text_of(m.content).strip()]
    return texts[:PREVIEWED], spoken[:PREVIEWED]
