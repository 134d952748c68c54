"""The route that lists models."""

from souveraine_gateway.http.dependencies import Context, new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.models import model_json
from souveraine_gateway.usecases import providers

router = new_router("models")


@router.get("/models")
async def list_models(context: Context) -> list[Json]:
    return [model_json(model) for model in await providers.list_models(context)]
