"""The constitutions that bind every agent. Anyone may read them, and an operator may save one."""

import logging
from collections.abc import Set

from sqlalchemy import Connection

from souveraine.core.policy import server_rules
from souveraine.core.policy.audit_text import describe_amendment, describe_caller
from souveraine.core.policy.kill_switch_metrics import check_metrics_known
from souveraine.core.policy.loader import file_policy
from souveraine.core.policy.unbound_rules import check_scopes
from souveraine.errors import Conflict
from souveraine.settings import Settings
from souveraine.soul import Constitution, Unverified
from souveraine.store.account import server_choices
from souveraine_gateway.usecases.constitutions import check_size, check_version
from souveraine_gateway.usecases.context import RequestContext

log = logging.getLogger(__name__)


async def get_saved(context: RequestContext) -> Constitution:
    saved = await context.gateway.store.read(server_rules.read_saved)
    if constitution := _verified(context.settings, saved):
        return constitution
    raise Conflict(
        "All actions are stopped, since the server's saved rules failed verification. Save them anew."
    )


def get_from_file(context: RequestContext) -> Constitution | None:
    try:
        policy = file_policy(context.settings)
    except Unverified as error:
        raise Conflict(f"All actions are stopped, since {error}") from error
    return policy.constitutions[0] if policy else None


async def replace_saved(
    context: RequestContext, constitution: Constitution, versions: Set[str] | None, *, foreign: bool
) -> Constitution:
    """Its rules bind from the next action, and its switches from each agent's next check."""
    context.require_operator()
    signed = server_rules.signed(context.settings, constitution)
    check_size(signed)
    check_metrics_known(signed, ())

    def amend(connection: Connection) -> list[str]:
        current = _verified(context.settings, server_choices.lock_choices(connection, "constitution"))
        check_version(current, versions)
        if not foreign:
            check_scopes(signed, current)
        server_rules.save(connection, signed)
        return list(describe_amendment(describe_caller(connection, context.caller), current, signed))

    for change in await context.gateway.store.write(amend):
        log.info("the server's rules were amended", extra={"change": change})
    return signed


def _verified(settings: Settings, saved: dict[str, str]) -> Constitution | None:
    try:
        policy = server_rules.saved_policy(settings, saved)
    except Unverified:
        return None
    return policy.constitutions[0] if policy else server_rules.signed(settings, server_rules.NO_SERVER_RULES)
