"""An agent's constitution and its audit trail."""

from collections.abc import Set

from sqlalchemy import Connection

from souveraine import soul
from souveraine.core.policy import audit_trail, dry_run, kill_switches
from souveraine.core.policy.audit_text import describe_caller
from souveraine.core.policy.authorizer import Authorizer, load_effective_policy
from souveraine.core.policy.kill_switch_metrics import check_metrics_known
from souveraine.core.policy.loader import derive_key
from souveraine.core.policy.unbound_rules import check_scopes, unbound_rules
from souveraine.errors import Conflict, TooLarge
from souveraine.soul import Constitution
from souveraine.store.agent import tools
from souveraine.store.agent.agents import Agent
from souveraine.store.db.paging import Page
from souveraine.store.policy import constitutions, kill_switch_state
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.context import RequestContext

MAX_DOCUMENT_BYTES = 500_000


class OutdatedVersion(Conflict):
    """The constitution has changed since the caller read it."""


async def get_constitution(context: RequestContext, agent: Agent) -> Constitution:
    """The agent's own, or the default."""
    policy = await context.gateway.store.read(load_effective_policy, context.settings, agent.id)
    if policy.verified is None:
        raise Conflict(policy.blocked_reason)
    return policy.verified.constitutions[-1]


async def replace_constitution(
    context: RequestContext,
    agent: Agent,
    constitution: Constitution,
    versions: Set[str] | None,
    *,
    foreign: bool,
) -> Constitution:
    """Signs and saves it. With `versions`, the present signature must be among them, or they hold `*`."""
    context.require_operator()
    gateway = context.gateway
    signed = soul.sign(constitution, derive_key(gateway.settings, "constitution", agent.id))
    check_size(signed)

    def amend(connection: Connection) -> None:
        authorizer = Authorizer(connection, gateway.settings, agent.id, "operator")
        current = authorizer.own_constitution()
        check_version(current, versions)
        if not foreign:
            check_scopes(signed, current)
        check_metrics_known(signed, kill_switch_state.metrics(connection, agent.id))
        authorizer.amend(signed, describe_caller(connection, context.caller))
        authorizer.close()

    await gateway.store.write(amend)
    await kill_switches.check_switches(gateway, agent.id)
    return signed


def check_size(constitution: Constitution) -> None:
    if len(constitution.model_dump_json().encode()) > MAX_DOCUMENT_BYTES:
        raise TooLarge(f"a constitution may have {MAX_DOCUMENT_BYTES} bytes")


def check_version(current: Constitution | None, versions: Set[str] | None) -> None:
    if versions is not None and not (current and versions & {"*", current.signature}):
        raise OutdatedVersion(
            "The constitution has changed since you read it. Make your change to the newest one."
        )


async def check_action(context: RequestContext, agent: Agent, action: str) -> soul.EvaluationResult:
    return await dry_run.check_action(context.gateway, agent, action)


async def list_unbound_rules(context: RequestContext, agent: Agent) -> list[Json]:
    """The rules in force whose scopes match no action here."""

    def unbound(connection: Connection) -> list[Json]:
        policy = load_effective_policy(connection, context.settings, agent.id)
        if policy.verified is None:
            raise Conflict(policy.blocked_reason)
        names = [tool.name for tool in tools.usable_tools(connection, agent.user_id)]
        documents = zip(("agent", "server", "server"), reversed(policy.verified.constitutions), strict=False)
        return [
            one.rule.model_dump(include={"id", "name", "action", "scope"})
            | {"constitution": whose, "reason": str(one.fault), "nearest": one.fault.nearest}
            for whose, constitution in documents
            for one in unbound_rules(constitution, names)
        ]

    return await context.gateway.store.read(unbound)


async def list_audit(context: RequestContext, agent: Agent, page: Page) -> list[soul.AuditEntry]:
    rows = await context.gateway.store.read(constitutions.list_entries, agent.id, page)
    try:
        return [audit_trail.entry_in(row) for row in rows]
    except soul.Unverified as error:
        raise Conflict(f"The audit trail failed verification: {error}") from error


async def verify_audit(context: RequestContext, agent: Agent) -> soul.AuditEntry | None:
    """Returns the last entry, or raises `soul.Unverified`."""
    return await audit_trail.verify_trail(context.gateway, agent.id)
