"""The `Bifrost` gRPC service."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing

from souveraine.settings import Settings
from souveraine.store import Store
from souveraine.v1 import bifrost_pb2 as pb
from souveraine.v1.bifrost_pb2_grpc import BifrostServicer
from souveraine_bifrost.providers import stored_providers
from souveraine_bifrost.providers.known_providers import HOSTED, local_servers
from souveraine_bifrost.routing.chat import chat
from souveraine_bifrost.routing.model_roles import DEFAULT_ROLE, configured_roles, save_roles
from souveraine_bifrost.routing.models import ModelRouter
from souveraine_bifrost.routing.proof import prove
from souveraine_bifrost.routing.trial import try_provider


class BifrostService(BifrostServicer):
    def __init__(self, settings: Settings, store: Store, models: ModelRouter) -> None:
        self._settings = settings
        self._store = store
        self._models = models

    async def Chat(self, request: pb.ChatRequest, context: object) -> AsyncIterator[pb.ChatEvent]:
        async with aclosing(chat(self._models, request)) as events:
            async for event in events:
                yield event

    async def Describe(self, request: pb.ModelChoice, context: object) -> pb.Model:
        return await self._models.describe(request)

    async def ListModels(self, request: pb.ListModelsRequest, context: object) -> pb.ModelList:
        return pb.ModelList(models=[target.describe() for target in await self._models.listed()])

    async def Prove(self, request: pb.ProveRequest, context: object) -> pb.Proof:
        return await prove(self._models, request.model, relearn=request.relearn)

    async def ListProviders(self, request: pb.ListProvidersRequest, context: object) -> pb.ProviderList:
        models = self._models
        await models.reload()
        await models.listed()
        return pb.ProviderList(providers=map(self._describe_provider, models.providers | models.stored))

    async def SaveProvider(self, request: pb.ProviderChange, context: object) -> pb.Provider:
        changes = json.loads(request.changes)
        await self._store.write(stored_providers.save, self._settings, request.name, changes, request.create)
        listed = await self.ListProviders(pb.ListProvidersRequest(), context)
        return next(provider for provider in listed.providers if provider.name == request.name)

    async def DeleteProvider(self, request: pb.ProviderName, context: object) -> pb.ProviderList:
        await self._store.write(stored_providers.delete, self._settings, request.name)
        return await self.ListProviders(pb.ListProvidersRequest(), context)

    async def ListKnownProviders(
        self, request: pb.ListProvidersRequest, context: object
    ) -> pb.KnownProviderList:
        return pb.KnownProviderList(
            providers=(
                pb.KnownProvider(
                    name=name, base_url=one.base_url, format=one.format or "", hosted=name in HOSTED
                )
                for name, one in (HOSTED | local_servers()).items()
            )
        )

    async def TryProvider(self, request: pb.TrialRequest, context: object) -> pb.Trial:
        name, changes = request.change.name, json.loads(request.change.changes)
        provider = await self._store.read(stored_providers.changed, self._settings, name, changes, None)
        unsealed = stored_providers.with_key(self._settings, provider)
        return await try_provider(self._settings, name, unsealed, request.model)

    async def ChooseModels(self, request: pb.RoleChanges, context: object) -> pb.ModelRoles:
        models = self._models
        await models.reload()
        if request.handles:
            await self._store.write(save_roles, dict(request.handles), [*models.providers])
            await models.reload()
        roles = await asyncio.gather(*map(self._describe_role, models.roles))
        return pb.ModelRoles(roles=roles, starter=await self.DescribeStarter(pb.StarterRequest(), context))

    async def DescribeStarter(self, request: pb.StarterRequest, context: object) -> pb.Starter:
        if self._models.starter is None:
            return pb.Starter()
        await self._models.reload_if_stale()
        stage, problem = self._models.starter.stage()
        return pb.Starter(stage=stage, problem=problem, model=self._settings.starter.model)

    async def _describe_role(self, name: str) -> pb.ModelRole:
        models = self._models
        role = pb.ModelRole(name=name, saved=models.saved_roles.get(name, ""))
        # The starter stands in the settings' place, but nobody wrote it there.
        if not (models.starter and name == DEFAULT_ROLE):
            role.configured = configured_roles(models.settings)[name] or ""
        if (handle := models.roles[name]) or name == DEFAULT_ROLE:
            role.model.CopyFrom(await models.describe(pb.ModelChoice(handle=handle or "")))
        return role

    def _describe_provider(self, name: str) -> pb.Provider:
        models, stored = self._models, self._models.stored.get(name)
        if stored and name in models.unusable:
            settings, has_key, problem = stored.settings, True, models.unusable[name]
        else:
            provider = models.providers[name]
            settings = stored_providers.public_settings(provider.settings)
            has_key, problem = bool(provider.settings.api_key), ""
            if provider.list_error:
                problem = models.redact(f"its list of models {provider.list_error}")
            elif unused := provider.unused_prices():
                problem = f"the price named for {', '.join(unused)} is not used, since genai-prices has one"
        return pb.Provider(
            name=name,
            settings=json.dumps(settings),
            has_key=has_key,
            stored=bool(stored),
            problem=problem,
            starter=models.is_starter(name),
            configured=name in models.configured,
        )
