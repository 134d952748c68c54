"""An owner's Ed25519 key, and the SSH signatures that git reads (OpenSSH's PROTOCOL.sshsig)."""

import base64
import hashlib
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from souveraine.errors import Damaged, Invalid
from souveraine_memfs.storage.disk import create_file

_MAGIC = b"SSHSIG"
_SCOPE = (b"git", b"", b"sha512")
_KEY_OFFSET = 33
"""Where a signature holds the key: after the magic, the version, three lengths and the algorithm."""


class Key:
    def __init__(self, private: Ed25519PrivateKey) -> None:
        self.private = private
        self.public = private.public_key().public_bytes_raw()

    @classmethod
    def create(cls, seed_folder: Path, private: Ed25519PrivateKey | None = None) -> "Key":
        key = cls(private or Ed25519PrivateKey.generate())
        seed_folder.mkdir(mode=0o700, parents=True)
        create_file(seed_folder / "private.key", key.private.private_bytes_raw(), 0o600)
        create_file(seed_folder / "public.key", key.public)
        return key

    @classmethod
    def load(cls, seed_folder: Path) -> "Key":
        try:
            return cls(Ed25519PrivateKey.from_private_bytes((seed_folder / "private.key").read_bytes()))
        except (FileNotFoundError, PermissionError, ValueError) as error:
            raise Damaged("private.key must be a readable file of 32 bytes") from error

    @staticmethod
    def stated_public(seed_folder: Path) -> bytes:
        """The contents of `public.key`, or nothing if it cannot be read."""
        try:
            return (seed_folder / "public.key").read_bytes()
        except OSError:
            return b""

    def sign_commit(self, payload: bytes) -> str:
        """An SSH signature of a commit. The same payload always gets the same one."""
        return _armoured(self.public, self.private.sign(_signed_bytes(payload)))

    def sign_message(self, message: bytes) -> bytes:
        if message.startswith(_MAGIC):
            raise Invalid("a message cannot start with SSHSIG, since its signature could pass for a commit's")
        return self.private.sign(message)


def signer_of(armoured: bytes, payload: bytes) -> bytes | None:
    """The public key that signed a commit, if the signature is good and in the form that we write."""
    try:
        blob = base64.b64decode(b"".join(armoured.splitlines()[1:-1]))
        public, signature = blob[_KEY_OFFSET : _KEY_OFFSET + 32], blob[-64:]
        Ed25519PublicKey.from_public_bytes(public).verify(signature, _signed_bytes(payload))
    except (ValueError, InvalidSignature):
        return None
    return public if _armoured(public, signature).encode() == armoured else None


def _signed_bytes(payload: bytes) -> bytes:
    return _MAGIC + _strings(*_SCOPE, hashlib.sha512(payload).digest())


def _armoured(public: bytes, signature: bytes) -> str:
    fields = _strings(_strings(b"ssh-ed25519", public), *_SCOPE, _strings(b"ssh-ed25519", signature))
    text = base64.encodebytes(_MAGIC + (1).to_bytes(4) + fields).decode()
    return f"-----BEGIN SSH SIGNATURE-----\n{text}-----END SSH SIGNATURE-----"


def _strings(*values: bytes) -> bytes:
    return b"".join(len(value).to_bytes(4) + value for value in values)
