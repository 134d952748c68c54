"""Routes for the rules and caps that bind every agent. Anyone may read them, and an operator changes them."""

from typing import Annotated

from fastapi import Depends, Header, Response

from souveraine.soul import Constitution
from souveraine_gateway.api.native.constitution import (
    Foreign,
    NewConstitution,
    refusing_amendments,
    versioned,
    versions,
)
from souveraine_gateway.http.dependencies import Context, operators_only
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.caps import CapChanges
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import caps, server_rules

router = new_router("constitution", "/v1/server")


@router.get("/constitution")
async def retrieve_server_constitution(context: Context, response: Response) -> Constitution:
    """The one that operators saved. At first it allows everything."""
    return versioned(await server_rules.get_saved(context), response)


@router.put("/constitution", dependencies=[Depends(operators_only)])
async def replace_server_constitution(
    context: Context,
    body: NewConstitution,
    response: Response,
    if_match: Annotated[str | None, Header()] = None,
    foreign: Foreign = False,
) -> Constitution:
    """It binds every agent beside its own. 412 if `If-Match` is outdated."""
    with refusing_amendments():
        saved = await server_rules.replace_saved(context, body, versions(if_match), foreign=foreign)
    return versioned(saved, response)


@router.get("/constitution/file")
async def retrieve_constitution_file(context: Context) -> Constitution | None:
    """The one in `soul.constitution_file`, which binds too, or null."""
    return server_rules.get_from_file(context)


@router.get("/caps")
async def retrieve_caps(context: Context) -> Json:
    """The saved caps, and as `configured` those in the settings."""
    return await caps.get_caps(context)


@router.patch("/caps", dependencies=[Depends(operators_only)])
async def update_caps(context: Context, body: CapChanges) -> Json:
    """A saved cap wins over the settings, and null goes back to them."""
    return await caps.change_caps(context, body)
