"""Cross-signs the bot's device. Clients distrust a device that its account has not signed, and nio cannot."""

import hmac
import logging

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from nio import Api  # type: ignore[import-untyped]
from unpaddedbase64 import encode_base64

from souveraine_gateway.channel_kinds.interface import Refused
from souveraine_gateway.channel_kinds.matrix_api import Homeserver, Json

log = logging.getLogger(__name__)


class _Key:
    def __init__(self, user: str, seed: str, usage: str) -> None:
        self._user = user
        self._key = Ed25519PrivateKey.from_private_bytes(hmac.digest(seed.encode(), usage.encode(), "sha256"))
        public = encode_base64(self._key.public_key().public_bytes_raw())
        self._id = f"ed25519:{public}"
        self.published: Json = {"user_id": user, "usage": [usage], "keys": {self._id: public}}

    def sign(self, value: Json) -> Json:
        bare = {name: each for name, each in value.items() if name != "signatures"}
        signature = encode_base64(self._key.sign(Api.to_canonical_json(bare).encode()))
        return {**bare, "signatures": {self._user: {self._id: signature}}}


async def cross_sign(server: Homeserver, identity: Json, seed: str) -> None:
    """Safe to repeat. An account that already has signing keys keeps them, and its owner must sign."""
    user, device = identity["user_id"], identity["device_id"]
    master, own, others = (_Key(user, seed, usage) for usage in ("master", "self_signing", "user_signing"))
    found = await server.call("POST", "keys", "query", json={"device_keys": {user: []}})
    try:
        if not (present := found.get("master_keys", {}).get(user)):
            keys = {
                "master_key": master.published,
                "self_signing_key": master.sign(own.published),
                "user_signing_key": master.sign(others.published),
            }
            await server.call("POST", "keys", "device_signing", "upload", json=keys)
        elif present["keys"] != master.published["keys"]:
            raise Refused("The account already has signing keys.")
        signed = {user: {device: own.sign(identity)}}
        if (await server.call("POST", "keys", "signatures", "upload", json=signed)).get("failures"):
            raise Refused("The homeserver refused the signature.")
    except Refused as error:
        remedy = f"As {user} in Element, type: /verify {device} {identity['keys'][f'ed25519:{device}']}"
        log.warning("the Matrix device is not cross-signed", extra={"reason": str(error), "remedy": remedy})
