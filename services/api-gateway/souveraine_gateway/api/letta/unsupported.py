"""Letta's routes for what this server does not have. They answer 400, which no SDK sends again."""

from collections.abc import Callable, Coroutine
from typing import Any

from souveraine.errors import Invalid
from souveraine_gateway.http.routing import new_router

TAG = "not supported"
router = new_router(TAG)

INSTEAD = {
    "Client-side access tokens": (
        "They limit a browser's access to Letta's cloud. Make a key with `souveraine keys create`.",
        "GET,POST /client-side-access-tokens",
        "DELETE /client-side-access-tokens/{token}",
    ),
    "Remote environments": (
        "They are machines that Letta's cloud relays to. Send `client_tools` to run tools on your own.",
        "GET /environments",
        "GET /environments/{environment_id}",
        "POST /environments/{environment_id}/messages",
    ),
    "Templates": (
        "They are versioned in Letta's cloud. Export an agent and import the file.",
        "POST /templates",
        "PATCH,DELETE /templates/{template:path}",
        "POST /templates/{template:path}/save",
        "POST /templates/{template:path}/rollback",
        "POST /templates/{template:path}/agents",
    ),
}


def _refusal(reason: str) -> Callable[[], Coroutine[Any, Any, None]]:
    async def not_supported() -> None:
        raise Invalid(reason)

    return not_supported


for _feature, (_advice, *_routes) in INSTEAD.items():
    for _methods, _path in map(str.split, _routes):
        router.add_api_route(
            _path,
            _refusal(f"{_feature} are not supported by Souveraine. {_advice}"),
            methods=_methods.split(","),
            summary=_feature,
            include_in_schema=False,
        )
