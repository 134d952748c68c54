"""Trying a provider's settings without a running server."""

from dataclasses import dataclass

from souveraine.errors import Unavailable
from souveraine.messages import new_message
from souveraine.settings.bifrost import BifrostSettings
from souveraine.v1.bifrost_pb2 import ChatRequest, ModelChoice
from souveraine.v1.messages_pb2 import ROLE_USER
from souveraine_bifrost.chat import Chat
from souveraine_bifrost.failures import ModelError
from souveraine_bifrost.models import open_models


@dataclass(frozen=True)
class EndpointReport:
    models: list[str]
    """As `default_model` takes them: those at `base_url` by their own names, others as `provider/name`."""
    model: str
    context_window: int


async def check_endpoint(settings: BifrostSettings) -> EndpointReport:
    """Raises `Unavailable`, with the reason, unless the default model answers."""
    async with open_models(settings.model_copy(update={"fallback_models": ()})) as models:
        listed = [models.shortest_handle(target) for target in await models.listed(patience=None)]
        try:
            target = await models.choose(ModelChoice())
        except ModelError as error:
            raise Unavailable(models.readable(str(error))) from None
        model = settings.default_model or models.shortest_handle(target)
        hello = new_message(ROLE_USER, "Say OK.")
        request = ChatRequest(model=ModelChoice(handle=model), messages=[hello], max_output_tokens=16)
        events = [event async for event in Chat(models, request).events()]
        failure = events[-1].failure
        # A reasoning model may spend so few tokens on thought alone, shown or not.
        if failure.reason and not failure.reason.endswith("(finish reason: length)"):
            offered = list(target.provider.models)
            known = not offered or {target.name, f"{target.name}:latest"} & {*offered}
            hint = "" if known else f" (it lists {', '.join(offered[:10])})"
            raise Unavailable(failure.reason + hint)
        # Only a loaded model shows its true window.
        await target.provider.refresh()
        return EndpointReport(listed, model, target.provider.window(target.name))
