"""Everything that a Matrix channel keeps, as the one value that is saved with its messages."""

import json
import secrets
from dataclasses import dataclass, field, replace

from souveraine_gateway.channel_kinds.matrix_api import Json


@dataclass
class State:
    since: str = ""
    """The position of the last sync."""
    device: str = ""
    keys: Json = field(default_factory=dict)
    """What `Device.dump` gave."""
    signing_seed: str = field(default_factory=secrets.token_hex)
    published: bool = False
    """Whether the homeserver has the device's identity."""
    chat: str = ""
    person: str = ""
    """The room and the user last written to. Strangers get no answer, so these are the paired ones."""
    rooms: list[str] = field(default_factory=list)
    """Those whose invitation was taken, oldest first."""
    joining: dict[str, int] = field(default_factory=dict)
    """How often joining each of them has failed so far."""
    waiting: dict[str, list[tuple[float, Json]]] = field(default_factory=dict)
    """For each room, an event whose key is yet to come and those behind it, with when they came."""

    @classmethod
    def load(cls, saved: bytes, device: str) -> "State":
        """A new token is a new device. It needs an identity of its own, and can read what the last could."""
        state = cls(**json.loads(saved or "{}"))
        if state.device == device:
            return state
        return replace(
            state, device=device, keys={"room_keys": state.keys.get("room_keys", [])}, published=False
        )

    def dump(self) -> bytes:
        return json.dumps(vars(self)).encode()
