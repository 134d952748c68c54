"""Encrypts the secrets that arrive through the API before they are stored, and decrypts them."""

import base64

from cryptography.fernet import Fernet, InvalidToken

from souveraine.errors import Unavailable
from souveraine.settings import Settings
from souveraine.settings.cluster import Purpose


def seal(settings: Settings, text: str, purpose: Purpose = "providers") -> str:
    return _cipher(settings, purpose).encrypt(text.encode()).decode()


def unseal(settings: Settings, sealed: str, purpose: Purpose = "providers") -> str:
    try:
        return _cipher(settings, purpose).decrypt(sealed).decode()
    except InvalidToken:
        raise Unavailable(
            f"a stored secret cannot be read, since the server's {purpose} secret was changed without "
            "`souveraine secrets rotate`: enter it again, or put the old one back (where that was "
            "cluster.secret, as cluster.sealing_secret)"
        ) from None


def _cipher(settings: Settings, purpose: Purpose) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(bytes.fromhex(settings.cluster.read_secret(purpose))))
