from souveraine.v1.bifrost_pb2 import ListModelsRequest
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.wire.common import Json
from souveraine_gateway.wire.models import model_json

router = new_router("models")


@router.get("/models")
async def list_models(visit: Visiting) -> list[Json]:
    listed = await visit.gateway.peers.bifrost.ListModels(ListModelsRequest())
    return [model_json(model) for model in listed.models]
