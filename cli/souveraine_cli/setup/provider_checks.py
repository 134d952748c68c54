"""What `init` asks of providers: which local ones run, which models one has, and whether a model works."""

from souveraine.errors import Unavailable
from souveraine.settings import Settings
from souveraine.settings.bifrost import BifrostSettings, ProviderSettings
from souveraine.v1.bifrost_pb2 import ModelChoice, Proof
from souveraine_bifrost.providers.known_providers import local_servers
from souveraine_bifrost.routing.models import open_models
from souveraine_bifrost.routing.proof import prove
from souveraine_bifrost.routing.trial import offered_models
from souveraine_cli.doctor.finding import Finding
from souveraine_cli.doctor.model import check_agents_models


async def running_servers(settings: Settings) -> dict[str, list[str]]:
    """The models of each local server that answers, by its name."""
    providers = {name: ProviderSettings(base_url=one.base_url) for name, one in local_servers().items()}
    async with open_models(
        settings.model_copy(update={"bifrost": BifrostSettings(providers=providers)})
    ) as models:
        await models.listed()
        return {name: [*provider.models] for name, provider in models.providers.items() if provider.models}


async def offered_handles(settings: Settings) -> list[str]:
    """The models at `bifrost.base_url`, spelt as `default_model` takes them. Raises if there are none."""
    async with open_models(settings) as models:
        try:
            offered = await offered_models(models)
        except Unavailable as error:
            raise Unavailable(f"{error}; name one with --model") from None
        return [models.shortest_handle(next(iter(models.providers.values())), name) for name in offered]


async def try_default_model(settings: Settings) -> tuple[Proof, list[Finding]]:
    """Tests the default model, and finds the agents whose models these settings would no longer offer."""
    async with open_models(settings) as models:
        return await prove(models, ModelChoice()), await check_agents_models(settings, models.describe)
