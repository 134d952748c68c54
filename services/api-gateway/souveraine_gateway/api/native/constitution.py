"""Routes for an agent's constitution and its audit trail."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Header, HTTPException, Query, Response
from pydantic import WrapValidator

from souveraine import soul
from souveraine.errors import Invalid
from souveraine.soul import Constitution
from souveraine_gateway.http.dependencies import Context, OperatedAgent, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json, Paging
from souveraine_gateway.schemas.constitutions import with_nearest_scope
from souveraine_gateway.usecases import constitutions
from souveraine_gateway.usecases.constitutions import OutdatedVersion

router = new_router("constitution")

NewConstitution = Annotated[Constitution, WrapValidator(with_nearest_scope)]
Foreign = Annotated[bool, Query(description="Keep scopes that name another system's actions.")]


@router.get("/agents/{agent_id}/constitution")
async def retrieve_constitution(context: Context, agent: OwnedAgent, response: Response) -> Constitution:
    """The agent's own, or the default. 409 if it fails verification. Its signature is its version."""
    return versioned(await constitutions.get_constitution(context, agent), response)


@router.put("/agents/{agent_id}/constitution")
async def replace_constitution(
    context: Context,
    agent: OperatedAgent,
    body: NewConstitution,
    response: Response,
    if_match: Annotated[str | None, Header()] = None,
    foreign: Foreign = False,
) -> Constitution:
    """Whatever signature it comes with, the server signs it anew. 412 if `If-Match` is outdated."""
    with refusing_amendments():
        signed = await constitutions.replace_constitution(
            context, agent, body, versions(if_match), foreign=foreign
        )
    return versioned(signed, response)


@contextmanager
def refusing_amendments() -> Iterator[None]:
    try:
        yield
    except OutdatedVersion as error:
        raise HTTPException(412, str(error)) from error
    except Invalid as error:
        raise HTTPException(422, str(error)) from error


def versioned(constitution: Constitution, response: Response) -> Constitution:
    response.headers["ETag"] = f'"{constitution.signature}"'
    return constitution


def versions(if_match: str | None) -> set[str] | None:
    """The tags in `If-Match`. Weak ones count too, since a proxy that compresses weakens a tag."""
    if if_match is None:
        return None
    return {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}


@router.get("/agents/{agent_id}/constitution/check")
async def check_action(
    context: Context, agent: OwnedAgent, action: Annotated[str, Query(max_length=4096)]
) -> soul.EvaluationResult:
    """What a turn would decide. Nothing is done, and nothing audited."""
    try:
        return await constitutions.check_action(context, agent, action)
    except Invalid as error:
        raise HTTPException(422, str(error)) from error


@router.get("/agents/{agent_id}/constitution/unbound")
async def list_unbound_rules(context: Context, agent: OwnedAgent) -> list[Json]:
    """The rules in force, the server's too, that bind nothing here."""

    return await constitutions.list_unbound_rules(context, agent)


@router.get("/agents/{agent_id}/audit")
async def list_audit(
    context: Context, agent: OwnedAgent, paging: Annotated[Paging, Query()]
) -> list[soul.AuditEntry]:
    return await constitutions.list_audit(context, agent, paging.page(100))


@router.get("/agents/{agent_id}/audit/verify")
async def verify_audit(context: Context, agent: OwnedAgent) -> Json:
    try:
        last = await constitutions.verify_audit(context, agent)
    except soul.Unverified as error:
        return {"valid": False, "problem": str(error), "entries": None, "hash": None}
    return {
        "valid": True,
        "problem": None,
        "entries": last.sequence if last else 0,
        "hash": last and last.hash,
    }
