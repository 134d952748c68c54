"""The route that lists models."""

from typing import Annotated

from fastapi import Query

from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.models import ModelQuery, model_json
from souveraine_gateway.usecases import providers

router = new_router("models")


@router.get("/models")
async def list_models(context: Context, query: Annotated[ModelQuery, Query()]) -> list[Json]:
    return list(filter(query.admits, map(model_json, await providers.list_models(context))))
