"""The default model and its window."""

import asyncio
from collections.abc import Awaitable

from souveraine.errors import SouveraineError, Unavailable
from souveraine.peers import Peers
from souveraine.settings import Settings
from souveraine.v1.bifrost_pb2 import ModelChoice
from souveraine_bifrost.check import check_endpoint, hello, why_no_answer
from souveraine_cli.doctor.finding import Finding

_ANSWER_SECONDS = 120
_ROOMY_TOKENS = 8192
_CONNECT = "Start the model's server, or connect another with `souveraine init`."


async def check_model(settings: Settings, peers: Peers | None) -> list[Finding]:
    """Through bifrost where that runs, since only it is sure to have the providers' keys."""
    if peers:
        return await _judge(_through_bifrost(peers))
    if settings.bifrost.configured:
        return await _judge(_directly(settings))
    detail = "no provider is set, so the small starter model is used"
    return [Finding("model", "warning", detail, "Connect a better one with `souveraine init`.")]


async def _through_bifrost(peers: Peers) -> tuple[str, int]:
    events = [event async for event in peers.bifrost.Chat(hello(""))]
    if reason := why_no_answer(events):
        raise Unavailable(reason)
    model = await peers.bifrost.Describe(ModelChoice())
    return model.handle, model.context_window


async def _directly(settings: Settings) -> tuple[str, int]:
    report = await check_endpoint(settings.bifrost)
    return report.model, report.context_window


async def _judge(asking: Awaitable[tuple[str, int]]) -> list[Finding]:
    try:
        name, tokens = await asyncio.wait_for(asking, _ANSWER_SECONDS)
    except TimeoutError:
        return [Finding("model", "failed", f"no answer in {_ANSWER_SECONDS} s", _CONNECT)]
    except SouveraineError as error:
        return [Finding("model", "failed", str(error), _CONNECT)]
    window = Finding("window", "ok", f"{tokens:,} tokens")
    if tokens < _ROOMY_TOKENS:
        remedy = f"Raise it to {_ROOMY_TOKENS} on the model's server, for Ollama with OLLAMA_CONTEXT_LENGTH."
        window = Finding("window", "warning", f"{tokens:,} tokens leave little room for memory", remedy)
    return [Finding("model", "ok", f"{name} answers"), window]
