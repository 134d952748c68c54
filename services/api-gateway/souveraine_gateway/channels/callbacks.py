"""Posts the outcomes of runs to their `callback_url`. Any gateway may take any callback, under a lease."""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass

from pydantic_core import to_json
from sqlalchemy import Connection

from souveraine.domain.backoff import parse_retry_after, rest_seconds
from souveraine.errors import Forbidden, Invalid, NotFound, Unavailable, network_fault
from souveraine.runtime.addresses import check_url
from souveraine.runtime.service import TaskSet, run_periodically
from souveraine.runtime.telemetry import metrics
from souveraine.store.agent.agents import get_agent
from souveraine.store.channels import outbox, sending
from souveraine.store.channels.outbox import Delivery
from souveraine.store.conversation import runs
from souveraine_gateway.schemas.runs import callback_json
from souveraine_gateway.usecases.callbacks import signed_headers
from souveraine_gateway.usecases.context import Gateway

log = logging.getLogger(__name__)

_POLL_SECONDS = 2.0
_ANSWER_SECONDS = 15
_LEASE_SECONDS = 20
_LONGEST_REST_SECONDS = 600
_AT_ONCE = 64
_WORTH_RETRYING = (408, 425, 429)


@dataclass(frozen=True)
class _Outcome:
    status_code: int | None = None
    error: str | None = None
    may_pass: bool = False
    retry_after: float | None = None


async def send_callbacks(gateway: Gateway) -> None:
    """Runs until it is cancelled."""
    posting: set[str] = set()

    async def post(delivery_id: str) -> None:
        try:
            # Its run or its agent may be deleted at any time.
            with contextlib.suppress(NotFound):
                await _deliver(gateway, delivery_id)
        finally:
            posting.discard(delivery_id)
        woken.set()

    async def sweep() -> None:
        while True:
            woken.clear()
            for delivery_id in await gateway.store.read_small(sending.due_callbacks, _AT_ONCE):
                if delivery_id not in posting and len(posting) < _AT_ONCE:
                    posting.add(delivery_id)
                    tasks.start(post(delivery_id))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await woken.wait()

    async with gateway.bus.wake_ups(outbox.CALLBACKS) as woken, TaskSet() as tasks:
        await run_periodically(_POLL_SECONDS, sweep)


async def _deliver(gateway: Gateway, delivery_id: str) -> None:
    if (delivery := await gateway.store.write(sending.claim_callback, delivery_id, _LEASE_SECONDS)) is None:
        return
    url, user_id, body = await gateway.store.read(_request_for, delivery)
    headers = signed_headers(gateway.settings, user_id, delivery.id, int(time.time()), body)
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            outcome = await _post(gateway, url, headers, body)
    except TimeoutError:
        outcome = _Outcome(error=f"the receiver did not answer within {_ANSWER_SECONDS} s", may_pass=True)
    except Unavailable as error:
        outcome = _Outcome(error=str(error), may_pass=True)
    except (Invalid, Forbidden) as error:
        outcome = _Outcome(error=str(error))
    await gateway.store.write(_record, delivery, outcome)
    gateway.bus.note_change(delivery.agent_id)
    if outcome.error:
        log.warning("not delivered", extra={"delivery_id": delivery.id, "reason": outcome.error})
        metrics.DELIVERIES.labels("callbacks", "retried" if outcome.may_pass else "failed").inc()
    else:
        metrics.DELIVERIES.labels("callbacks", "sent").inc()
        metrics.WAIT_SECONDS.labels("callbacks").observe(time.time() - delivery.created_at)


def _request_for(connection: Connection, delivery: Delivery) -> tuple[str, str, bytes]:
    """The URL, the user and the body. The outbox holds no copy, so what was forgotten is not posted."""
    run = runs.get_run(connection, delivery.run_id or "")
    body = to_json(callback_json(run, runs.output_of(connection, run)))
    return run.request.callback_url or "", get_agent(connection, run.agent_id).user_id, body


async def _post(gateway: Gateway, url: str, headers: dict[str, str], body: bytes) -> _Outcome:
    """Errors name only the host, since a URL may hold a password."""
    import aiohttp  # Most servers get no callback_url, and need not hold this client.

    from souveraine.runtime.pinned_resolver import PinnedResolver

    to = await check_url(url, gateway.settings.network.allowed_hosts)
    headers = headers | {"Content-Type": "application/json", "User-Agent": "Souveraine"}
    connector = aiohttp.TCPConnector(resolver=PinnedResolver(to.addresses))
    try:
        async with (
            aiohttp.ClientSession(connector=connector) as session,
            session.post(url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            status, wait = response.status, response.headers.get("Retry-After")
    except (aiohttp.ClientError, ValueError) as error:
        raise Unavailable(f"{to.host} gave no usable answer ({network_fault(error)})") from None
    if 200 <= status < 300:
        return _Outcome(status)
    reason = f"{to.host} answered {status}" + (", and redirects are not followed" if status < 400 else "")
    return _Outcome(
        status, reason, status >= 500 or status in _WORTH_RETRYING, parse_retry_after(wait, time.time())
    )


def _record(connection: Connection, delivery: Delivery, outcome: _Outcome) -> None:
    # The run comes first, as it does when a conversation is deleted, so that the two cannot deadlock.
    runs.record_callback(connection, delivery.run_id or "", outcome.status_code, outcome.error)
    if outcome.error is None:
        return sending.record_sent(connection, delivery)
    rest = rest_seconds(delivery.failures, _LONGEST_REST_SECONDS, outcome.retry_after)
    return sending.record_failure(connection, delivery, outcome.error, rest if outcome.may_pass else None)
