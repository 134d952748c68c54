"""An agent's constitution, its audit trail and its kill switches."""

from typing import Annotated

from fastapi import Depends, HTTPException, Query
from pydantic import Field, RootModel
from sqlalchemy import Connection

from souveraine import soul
from souveraine.enforcement import switches, trail
from souveraine.enforcement.documents import key_for
from souveraine.enforcement.metrics import BUILT_IN, check_metrics_known, measure
from souveraine.enforcement.standing import Court, standing_of
from souveraine.errors import Conflict, Forbidden, Invalid, TooLarge
from souveraine.settings import Settings
from souveraine.soul import Constitution
from souveraine.store import constitutions, trips
from souveraine.store.agents import Agent, get_agent, lock_agent
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.wire.common import Json, Paging, date

router = new_router("constitution")

MAX_DOCUMENT_BYTES = 500_000
MAX_METRICS = 100

MetricName = Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_.]{0,99}$")]
MetricValue = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Metrics(RootModel[Annotated[dict[MetricName, MetricValue], Field(max_length=MAX_METRICS)]]):
    """Values by name."""


async def _operated_agent(visit: Visiting, agent: OwnedAgent) -> Agent:
    if not visit.caller.operator:
        raise Forbidden("This needs an operator's key: `souveraine keys create --user NAME --operator`.")
    return agent


OperatedAgent = Annotated[Agent, Depends(_operated_agent)]


@router.get("/agents/{agent_id}/constitution")
async def retrieve_constitution(visit: Visiting, agent: OwnedAgent) -> Constitution:
    """The agent's own, or the default. 409 if it fails verification."""
    standing = await visit.gateway.store.read(standing_of, visit.gateway.settings, agent.id)
    if standing.policy is None:
        raise Conflict(standing.fault)
    return standing.policy.constitutions[-1]


@router.put("/agents/{agent_id}/constitution")
async def replace_constitution(visit: Visiting, agent: OperatedAgent, body: Constitution) -> Constitution:
    """Whatever signature it comes with, the server signs it anew."""
    gateway = visit.gateway
    signed = soul.sign(body, key_for(gateway.settings, "constitution", agent.id))
    if len(signed.model_dump_json().encode()) > MAX_DOCUMENT_BYTES:
        raise TooLarge(f"a constitution may have {MAX_DOCUMENT_BYTES} bytes")

    def amend(connection: Connection) -> None:
        court = Court(connection, gateway.settings, agent.id, "operator")
        check_metrics_known(signed, trips.metrics(connection, agent.id))
        court.amend(signed)
        court.close()

    try:
        await gateway.store.write(amend)
    except Invalid as error:
        raise HTTPException(422, str(error)) from error
    await switches.check_switches(gateway, agent.id)
    return signed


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


@router.get("/agents/{agent_id}/kill-switches")
async def retrieve_switches(visit: Visiting, agent: OwnedAgent) -> Json:
    return await visit.gateway.store.read(_switches_json, visit.gateway.settings, agent.id)


@router.post("/agents/{agent_id}/metrics")
async def post_metrics(visit: Visiting, agent: OperatedAgent, body: Metrics) -> Json:
    """A value holds until the next one is posted."""

    def post(connection: Connection) -> None:
        lock_agent(connection, agent.id)
        if measured := sorted(body.root.keys() & BUILT_IN):
            raise Invalid(f"the server measures {measured[0]} itself")
        if len(body.root | trips.metrics(connection, agent.id)) > MAX_METRICS:
            raise Invalid(f"an agent may have {MAX_METRICS} posted metrics")
        trips.post_metrics(connection, agent.id, body.root)

    await visit.gateway.store.write(post)
    await switches.check_switches(visit.gateway, agent.id)
    return await retrieve_switches(visit, agent)


@router.post("/agents/{agent_id}/resume")
async def resume_agent(visit: Visiting, agent: OperatedAgent) -> Json:
    """A switch whose condition still holds trips again at once, which the answer shows."""
    await visit.gateway.store.write(switches.resume, visit.gateway.settings, agent.id)
    await switches.check_switches(visit.gateway, agent.id)
    return await retrieve_switches(visit, agent)


def _switches_json(connection: Connection, settings: Settings, agent_id: str) -> Json:
    stop = get_agent(connection, agent_id).stop
    return {
        "state": switches.STOPPED[stop["action"]] if stop else "running",
        "reason": stop["reason"] if stop else None,
        "tripped": [
            {"name": t.name, "action": t.action, "reason": t.reason, "tripped_at": date(t.tripped_at)}
            for t in trips.tripped(connection, agent_id)
        ],
        "metrics": measure(connection, settings, agent_id, BUILT_IN),
    }
