"""Calls the operator's webhook when a kill switch has tripped."""

import logging

from souveraine.core.backend import Backend
from souveraine.errors import network_fault
from souveraine.store.policy import kill_switch_state

log = logging.getLogger(__name__)

_ATTEMPTS = 10
_CALL_SECONDS = 5
LONGEST_RETRY_SECONDS = _CALL_SECONDS + 2.0**_ATTEMPTS


async def call_webhook(backend: Backend) -> None:
    """Makes the calls that are due. Each trip is delivered at least once, unless every attempt fails."""
    if (url := backend.settings.soul.webhook_url) is None:
        return
    for call in await backend.store.read_small(kill_switch_state.due_calls, 20):
        if not await backend.store.write(
            kill_switch_state.claim_call, call, _CALL_SECONDS + 2.0**call.attempts
        ):
            continue
        if problem := await _post(str(url.get_secret_value()), call.body):
            log.warning("the webhook failed", extra={"reason": problem, "attempt": call.attempts + 1})
        if not problem or call.attempts + 1 >= _ATTEMPTS:
            await backend.store.write(kill_switch_state.end_call, call)


async def _post(url: str, body: str) -> str | None:
    """Returns what went wrong, if anything. That omits the address, which may hold a secret."""
    import aiohttp  # Most servers have no webhook, and need not hold an HTTP client for one.

    try:
        async with aiohttp.request(
            "POST",
            url,
            data=body,
            headers={"Content-Type": "application/json"},
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(_CALL_SECONDS),
        ) as response:
            return None if response.status < 300 else f"it answered {response.status}"
    except (aiohttp.ClientError, TimeoutError) as error:
        return network_fault(error)
