"""Trying a provider's settings without a running server."""

from collections.abc import Sequence
from dataclasses import dataclass

from souveraine.errors import Unavailable
from souveraine.messages import new_message
from souveraine.settings.bifrost import BifrostSettings
from souveraine.v1.bifrost_pb2 import ChatEvent, ChatRequest, ModelChoice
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


def hello(handle: str) -> ChatRequest:
    messages = [new_message(ROLE_USER, "Say OK.")]
    return ChatRequest(model=ModelChoice(handle=handle), messages=messages, max_output_tokens=16)


def why_no_answer(events: Sequence[ChatEvent]) -> str:
    reason = events[-1].failure.reason
    # A reasoning model may spend so few tokens on thought alone, shown or not.
    return "" if reason.endswith("(finish reason: length)") else reason


async def check_endpoint(settings: BifrostSettings) -> EndpointReport:
    """Raises `Unavailable`, with the reason, unless the default model answers."""
    async with open_models(settings.model_copy(update={"fallback_models": ()})) as models:
        listed = [models.shortest_handle(target) for target in await models.listed(patience=None)]
        try:
            target = await models.choose(ModelChoice())
        except ModelError as error:
            raise Unavailable(models.readable(str(error))) from None
        model = settings.default_model or models.shortest_handle(target)
        if reason := why_no_answer([event async for event in Chat(models, hello(model)).events()]):
            offered = list(target.provider.models)
            known = not offered or {target.name, f"{target.name}:latest"} & {*offered}
            hint = "" if known else f" (it lists {', '.join(offered[:10])})"
            raise Unavailable(reason + hint)
        # Only a loaded model shows its true window.
        await target.provider.refresh()
        return EndpointReport(listed, model, target.provider.window(target.name))
