"""An owner's Ed25519 key, and the SSH signatures that git reads (OpenSSH's PROTOCOL.sshsig)."""

import base64
import hashlib
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from souveraine.errors import Unavailable
from souveraine_memfs.disk import create_file


class Key:
    def __init__(self, private: Ed25519PrivateKey) -> None:
        self.private = private
        self.public = private.public_key().public_bytes_raw()

    @classmethod
    def create(cls, seed_folder: Path) -> "Key":
        key = cls(Ed25519PrivateKey.generate())
        seed_folder.mkdir(mode=0o700, parents=True)
        create_file(seed_folder / "private.key", key.private.private_bytes_raw(), 0o600)
        create_file(seed_folder / "public.key", key.public)
        return key

    @classmethod
    def load(cls, seed_folder: Path) -> "Key":
        try:
            return cls(Ed25519PrivateKey.from_private_bytes((seed_folder / "private.key").read_bytes()))
        except (FileNotFoundError, PermissionError, ValueError) as error:
            raise Unavailable(
                f"seed/private.key of {seed_folder.parent.name} must be a readable file of 32 bytes"
            ) from error

    def sign_commit(self, payload: bytes) -> str:
        """The same payload always gets the same signature."""
        scope = _strings(b"git", b"", b"sha512")
        signature = self.private.sign(b"SSHSIG" + scope + _strings(hashlib.sha512(payload).digest()))
        blob = b"SSHSIG" + (1).to_bytes(4) + _strings(_strings(b"ssh-ed25519", self.public))
        blob += scope + _strings(_strings(b"ssh-ed25519", signature))
        return (
            f"-----BEGIN SSH SIGNATURE-----\n{base64.encodebytes(blob).decode()}-----END SSH SIGNATURE-----"
        )


def _strings(*values: bytes) -> bytes:
    return b"".join(len(value).to_bytes(4) + value for value in values)
