"""An agent's constitution and its audit trail."""

from typing import Annotated, Any

from fastapi import Header, HTTPException, Query, Response
from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from sqlalchemy import Connection

from souveraine import soul
from souveraine.core.policy import audit_trail, checker, kill_switches
from souveraine.core.policy.amendments import describe_caller
from souveraine.core.policy.authorizer import Authorizer, standing_of
from souveraine.core.policy.documents import key_for
from souveraine.core.policy.metrics import check_metrics_known
from souveraine.core.policy.scopes import find_fault
from souveraine.core.policy.unbound import check_scopes, unbound_rules
from souveraine.errors import Conflict, Invalid, TooLarge
from souveraine.soul import Constitution
from souveraine.store.agent import tools
from souveraine.store.policy import constitutions
from souveraine.store.policy import kill_switches as trips
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.operators import OperatedAgent
from souveraine_gateway.wire.common import Json, Paging

router = new_router("constitution")

MAX_DOCUMENT_BYTES = 500_000


def _with_nearest_scope(written: Any, read: ValidatorFunctionWrapHandler) -> Any:
    """A scope that SOUL's grammar refuses gets a suggestion too."""
    try:
        return read(written)
    except ValidationError as error:
        first = error.errors()[0]
        malformed = first["loc"][-1:] == ("scope",) and first["type"] == "value_error"
        if malformed and (fault := find_fault(first["input"], grants=False)):
            raise ValueError(f"{'.'.join(map(str, first['loc']))}: {fault}") from error
        raise


@router.get("/agents/{agent_id}/constitution")
async def retrieve_constitution(visit: Visiting, agent: OwnedAgent, response: Response) -> Constitution:
    """The agent's own, or the default. 409 if it fails verification. Its signature is its version."""
    policy = await visit.gateway.store.read(standing_of, visit.gateway.settings, agent.id)
    if policy.policy is None:
        raise Conflict(policy.fault)
    return _versioned(policy.policy.constitutions[-1], response)


@router.put("/agents/{agent_id}/constitution")
async def replace_constitution(
    visit: Visiting,
    agent: OperatedAgent,
    body: Annotated[Constitution, WrapValidator(_with_nearest_scope)],
    response: Response,
    if_match: Annotated[str | None, Header()] = None,
    foreign: Annotated[bool, Query(description="Keep scopes that name another system's actions.")] = False,
) -> Constitution:
    """Whatever signature it comes with, the server signs it anew. 412 if `If-Match` is outdated."""
    gateway = visit.gateway
    signed = soul.sign(body, key_for(gateway.settings, "constitution", agent.id))
    if len(signed.model_dump_json().encode()) > MAX_DOCUMENT_BYTES:
        raise TooLarge(f"a constitution may have {MAX_DOCUMENT_BYTES} bytes")

    def amend(connection: Connection) -> None:
        authorizer = Authorizer(connection, gateway.settings, agent.id, "operator")
        current = authorizer.own_constitution()
        _check_version(if_match, current)
        if not foreign:
            check_scopes(signed, current)
        check_metrics_known(signed, trips.metrics(connection, agent.id))
        authorizer.amend(signed, describe_caller(connection, visit.caller))
        authorizer.close()

    try:
        await gateway.store.write(amend)
    except Invalid as error:
        raise HTTPException(422, str(error)) from error
    await kill_switches.check_switches(gateway, agent.id)
    return _versioned(signed, response)


def _versioned(constitution: Constitution, response: Response) -> Constitution:
    response.headers["ETag"] = f'"{constitution.signature}"'
    return constitution


def _check_version(if_match: str | None, current: Constitution | None) -> None:
    if if_match is None:
        return
    # Weak tags count too, since a proxy that compresses an answer weakens its tag.
    named = {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}
    if not (current and named & {"*", current.signature}):
        raise HTTPException(
            412, "The constitution has changed since you read it. Make your change to the newest one."
        )


@router.get("/agents/{agent_id}/constitution/check")
async def check_action(
    visit: Visiting, agent: OwnedAgent, action: Annotated[str, Query(max_length=4096)]
) -> soul.EvaluationResult:
    """What a turn would decide. Nothing is done, and nothing audited."""
    try:
        return await checker.check_action(visit.gateway, agent, action)
    except Invalid as error:
        raise HTTPException(422, str(error)) from error


@router.get("/agents/{agent_id}/constitution/unbound")
async def list_unbound_rules(visit: Visiting, agent: OwnedAgent) -> list[Json]:
    """The rules in force, the server's too, that bind nothing here."""

    def unbound(connection: Connection) -> list[Json]:
        policy = standing_of(connection, visit.gateway.settings, agent.id)
        if policy.policy is None:
            raise Conflict(policy.fault)
        names = [tool.name for tool in tools.usable_tools(connection, agent.user_id)]
        documents = zip(("agent", "server"), reversed(policy.policy.constitutions), strict=False)
        return [
            one.rule.model_dump(include={"id", "name", "action", "scope"})
            | {"constitution": whose, "reason": str(one.fault), "nearest": one.fault.nearest}
            for whose, constitution in documents
            for one in unbound_rules(constitution, names)
        ]

    return await visit.gateway.store.read(unbound)


@router.get("/agents/{agent_id}/audit")
async def list_audit(
    visit: Visiting, agent: OwnedAgent, paging: Annotated[Paging, Query()]
) -> list[soul.AuditEntry]:
    rows = await visit.gateway.store.read(constitutions.list_entries, agent.id, paging.page(100))
    try:
        return [audit_trail.entry_in(row) for row in rows]
    except soul.Unverified as error:
        raise Conflict(f"The audit trail failed verification: {error}") from error


@router.get("/agents/{agent_id}/audit/verify")
async def verify_audit(visit: Visiting, agent: OwnedAgent) -> Json:
    try:
        last = await audit_trail.verify_trail(visit.gateway, agent.id)
    except soul.Unverified as error:
        return {"valid": False, "problem": str(error), "entries": None, "hash": None}
    return {
        "valid": True,
        "problem": None,
        "entries": last.sequence if last else 0,
        "hash": last and last.hash,
    }
