"""Secrets that arrive through the API, encrypted before they are stored."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken

from souveraine.errors import Unavailable
from souveraine.settings import Settings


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


def _cipher(settings: Settings) -> Fernet:
    own = settings.cluster.sealing_secret
    secret = own.get_secret_value() if own else settings.cluster.read_secret()
    return Fernet(base64.urlsafe_b64encode(hmac.digest(secret.encode(), b"souveraine sealing", "sha256")))
