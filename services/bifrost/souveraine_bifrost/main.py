"""The bifrost process: the only one that talks to chat models."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from souveraine.rpc import serve_grpc
from souveraine.settings import Settings
from souveraine.v1.bifrost_pb2 import ChatEvent, ChatRequest, ListModelsRequest, Model, ModelChoice, ModelList
from souveraine.v1.bifrost_pb2_grpc import BifrostServicer, add_BifrostServicer_to_server
from souveraine_bifrost.chat import Chat
from souveraine_bifrost.failures import ModelError
from souveraine_bifrost.models import Models, open_models
from souveraine_bifrost.provider import DEFAULT_WINDOW


class Bifrost(BifrostServicer):
    def __init__(self, models: Models) -> None:
        self._models = models

    async def Chat(self, request: ChatRequest, context: object) -> AsyncIterator[ChatEvent]:
        async with aclosing(Chat(self._models, request).events()) as events:
            async for event in events:
                yield event

    async def Describe(self, request: ModelChoice, context: object) -> Model:
        try:
            return (await self._models.choose(request)).describe()
        except ModelError:
            # Agents can be made and read without a model. A chat call gives the reason.
            window = self._models.settings.context_window or DEFAULT_WINDOW
            return Model(handle=request.handle, name=request.handle, context_window=window)

    async def ListModels(self, request: ListModelsRequest, context: object) -> ModelList:
        return ModelList(models=[target.describe() for target in await self._models.listed()])


async def serve(settings: Settings) -> None:
    async with open_models(settings.bifrost) as models:
        await serve_grpc(
            settings.cluster.bifrost_listen,
            settings.cluster,
            lambda server: add_BifrostServicer_to_server(Bifrost(models), server),
        )
