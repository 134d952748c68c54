"""Checks a `callback_url` when it is given, and signs what is posted to it, by Standard Webhooks."""

import contextlib
import hmac
from base64 import b64encode

from souveraine.errors import Forbidden, Invalid, Unavailable
from souveraine.runtime.addresses import check_url
from souveraine.settings import Settings
from souveraine_gateway.usecases.context import RequestContext


async def check_callback_url(context: RequestContext, url: str | None) -> None:
    if not url:
        return
    if context.caller.limited:
        raise Forbidden("callback_url: a limited key cannot have posts signed with its user's secret")
    try:
        # A name that is not found now may be later, and every attempt is checked again.
        with contextlib.suppress(Unavailable):
            await check_url(url, context.settings.network.allowed_hosts)
    except (Invalid, Forbidden) as error:
        raise type(error)(f"callback_url: {error}") from None


def callback_secret(settings: Settings, user_id: str) -> str:
    """The user's key, in the form that the scheme's libraries take."""
    return f"whsec_{b64encode(_key(settings, user_id)).decode()}"


def signed_headers(
    settings: Settings, user_id: str, delivery_id: str, now: int, body: bytes
) -> dict[str, str]:
    signature = hmac.digest(_key(settings, user_id), f"{delivery_id}.{now}.".encode() + body, "sha256")
    return {
        "webhook-id": delivery_id,
        "webhook-timestamp": str(now),
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }


def _key(settings: Settings, user_id: str) -> bytes:
    """Derived, so that every gateway has it and nothing more is stored."""
    root = bytes.fromhex(settings.cluster.read_secret("signing"))
    return hmac.digest(root, f"souveraine callbacks of {user_id}".encode(), "sha256")
