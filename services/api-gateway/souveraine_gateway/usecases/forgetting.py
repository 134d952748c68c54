"""Forgetting and erasing at a person's request."""

from souveraine.core import forgetting
from souveraine.core.forgetting import Report, Selection
from souveraine.core.forgetting.target import require_known
from souveraine.core.policy.audit_text import describe_caller
from souveraine.store.agent.agents import Agent
from souveraine_gateway.usecases.context import RequestContext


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
