"""An agent's constitution and its audit trail."""

from typing import Annotated

from fastapi import Header, HTTPException, Query, Response
from sqlalchemy import Connection

from souveraine import soul
from souveraine.enforcement import switches, trail
from souveraine.enforcement.amendments import describe_caller
from souveraine.enforcement.documents import key_for
from souveraine.enforcement.metrics import check_metrics_known
from souveraine.enforcement.standing import Court, standing_of
from souveraine.errors import Conflict, Invalid, TooLarge
from souveraine.soul import Constitution
from souveraine.store import constitutions, trips
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.operators import OperatedAgent
from souveraine_gateway.wire.common import Json, Paging

router = new_router("constitution")

MAX_DOCUMENT_BYTES = 500_000


@router.get("/agents/{agent_id}/constitution")
async def retrieve_constitution(visit: Visiting, agent: OwnedAgent, response: Response) -> Constitution:
    """The agent's own, or the default. 409 if it fails verification. Its signature is its version."""
    standing = await visit.gateway.store.read(standing_of, visit.gateway.settings, agent.id)
    if standing.policy is None:
        raise Conflict(standing.fault)
    return _versioned(standing.policy.constitutions[-1], response)


@router.put("/agents/{agent_id}/constitution")
async def replace_constitution(
    visit: Visiting,
    agent: OperatedAgent,
    body: Constitution,
    response: Response,
    if_match: Annotated[str | None, Header()] = None,
) -> Constitution:
    """Whatever signature it comes with, the server signs it anew. 412 if `If-Match` is outdated."""
    gateway = visit.gateway
    signed = soul.sign(body, key_for(gateway.settings, "constitution", agent.id))
    if len(signed.model_dump_json().encode()) > MAX_DOCUMENT_BYTES:
        raise TooLarge(f"a constitution may have {MAX_DOCUMENT_BYTES} bytes")

    def amend(connection: Connection) -> None:
        court = Court(connection, gateway.settings, agent.id, "operator")
        _check_version(if_match, court.own_constitution())
        check_metrics_known(signed, trips.metrics(connection, agent.id))
        court.amend(signed, describe_caller(connection, visit.caller))
        court.close()

    try:
        await gateway.store.write(amend)
    except Invalid as error:
        raise HTTPException(422, str(error)) from error
    await switches.check_switches(gateway, agent.id)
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
    """What would be decided. Nothing is done, and nothing audited."""
    return (await visit.gateway.store.read(standing_of, visit.gateway.settings, agent.id)).evaluate(action)


@router.get("/agents/{agent_id}/audit")
async def list_audit(
    visit: Visiting, agent: OwnedAgent, paging: Annotated[Paging, Query()]
) -> list[soul.AuditEntry]:
    rows = await visit.gateway.store.read(constitutions.list_entries, agent.id, paging.page(100))
    try:
        return [trail.entry_in(row) for row in rows]
    except soul.Unverified as error:
        raise Conflict(f"The audit trail failed verification: {error}") from error


@router.get("/agents/{agent_id}/audit/verify")
async def verify_audit(visit: Visiting, agent: OwnedAgent) -> Json:
    try:
        last = await trail.verify_trail(visit.gateway, agent.id)
    except soul.Unverified as error:
        return {"valid": False, "problem": str(error), "entries": None, "hash": None}
    return {
        "valid": True,
        "problem": None,
        "entries": last.sequence if last else 0,
        "hash": last and last.hash,
    }
