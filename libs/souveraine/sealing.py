"""Secrets that arrive through the API, encrypted before they are stored."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken

from souveraine.errors import Unavailable
from souveraine.settings import Settings
from souveraine.settings.cluster import ClusterSettings


def seal(settings: Settings, text: str) -> str:
    return _cipher(settings).encrypt(text.encode()).decode()


def unseal(settings: Settings, sealed: str) -> str:
    try:
        return _cipher(settings).decrypt(sealed).decode()
    except InvalidToken:
        raise Unavailable(
            "a stored secret cannot be read, since the server's secret has changed: "
            "enter it again, or set cluster.sealing_secret to the old one"
        ) from None


def derived_key(cluster: ClusterSettings, use: str) -> bytes:
    """The same in every process, and after a restart."""
    secret = cluster.sealing_secret.get_secret_value() if cluster.sealing_secret else cluster.read_secret()
    return hmac.digest(secret.encode(), f"souveraine {use}".encode(), "sha256")


def _cipher(settings: Settings) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(derived_key(settings.cluster, "sealing")))
