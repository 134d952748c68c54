"""The bot's Matrix device: matrix-nio's Olm machine, with no files and no requests of its own."""

import json
import logging
from collections.abc import Collection
from datetime import datetime
from typing import Any

from nio import KeysClaimResponse, KeysQueryResponse, OlmEvent, RoomKeyEvent, ToDeviceEvent  # type: ignore[import-untyped]
from nio.crypto import (  # type: ignore[import-untyped]
    DeviceStore,
    GroupSessionStore,
    InboundGroupSession,
    Olm,
    OlmAccount,
    Session,
    SessionStore,
)
from nio.crypto.attachments import decrypt_attachment  # type: ignore[import-untyped]
from nio.exceptions import EncryptionError  # type: ignore[import-untyped]

from souveraine_gateway.channel_kinds.interface import Refused, TryLater
from souveraine_gateway.channel_kinds.matrix_api import Json, Login

log = logging.getLogger(__name__)
# Its warnings quote decrypted payloads.
logging.getLogger("nio").setLevel(logging.CRITICAL)

ONE_TIME_KEY = "signed_curve25519"
MOST_SESSIONS = 50
MOST_ROOM_KEYS = 100


class _NoStore:
    """nio's own stores write each change to a file. `Device.dump` takes everything at once instead."""

    load_sessions = SessionStore
    load_inbound_group_sessions = GroupSessionStore
    load_device_keys = DeviceStore
    load_outgoing_key_requests = dict

    def __init__(self, account: OlmAccount) -> None:
        self.load_account = lambda: account

    def _nothing(self, *_: Any) -> None:
        pass

    save_account = save_session = save_inbound_group_session = save_device_keys = _nothing
    # Nobody is there to verify a device, so all of the person's are trusted alike.
    is_device_verified = is_device_blacklisted = is_device_ignored = ignore_devices = _nothing


class Device:
    """The key for sending to a room is never saved, so that no restart or backup can use it twice."""

    def __init__(self, login: Login, saved: Json) -> None:
        account = OlmAccount.from_pickle(saved["account"].encode()) if "account" in saved else OlmAccount()
        self._login = login
        self._olm = Olm(login.user, login.device, _NoStore(account))
        self._owners: dict[str, str] = {}
        """Users, by their devices' identity keys."""
        self._room_keys: dict[tuple[str, str, str], InboundGroupSession] = {}
        """By sender, room and id. The one used last comes last."""
        self._shared_through: dict[str, set[str]] = {}
        """For each room, the sessions that carried the key for sending."""
        self._broken: set[str] = set()
        """The identity keys of devices whose messages could not be read."""
        for owner, key, pickle, used in saved.get("sessions", ()):
            self._owners[key] = owner
            session = Session.from_pickle(pickle.encode(), datetime.fromisoformat(used))
            self._olm.session_store.add(key, session)
        for owner, room, pickle in saved.get("room_keys", ()):
            room_key = InboundGroupSession.from_pickle(pickle.encode(), "", "", room)
            self._room_keys[owner, room, room_key.id] = room_key

    def dump(self, person: str) -> Json:
        """Drops the oldest keys first. Those of strangers cannot crowd out the person's."""
        sessions = [
            (self._owners[key], key, session)
            for key, found in self._olm.session_store.items()
            for session in found
        ]
        sessions = _newest(sorted(sessions, key=lambda each: each[2].use_time), person, MOST_SESSIONS)
        self._owners = {key: owner for owner, key, _ in sessions}
        self._olm.session_store = SessionStore()
        for _, key, session in sessions:
            self._olm.session_store.add(key, session)
        self._room_keys = {
            key: self._room_keys[key] for key in _newest(self._room_keys, person, MOST_ROOM_KEYS)
        }
        return {
            "account": self._olm.account.pickle().decode(),
            "sessions": [
                (*key, each.pickle().decode(), each.use_time.isoformat()) for *key, each in sessions
            ],
            "room_keys": [(*key[:2], each.pickle().decode()) for key, each in self._room_keys.items()],
        }

    @property
    def fingerprint(self) -> str:
        return str(self._olm.account.identity_keys["ed25519"])

    def identity(self) -> Json:
        """The device's public keys, signed."""
        user, device = self._login.user, self._login.device
        keys = {f"{kind}:{device}": key for kind, key in self._olm.account.identity_keys.items()}
        return self._signed(
            {"algorithms": Olm._algorithms, "user_id": user, "device_id": device, "keys": keys}
        )

    def keys_to_publish(self, left: int, needs_fallback: bool) -> Json:
        """The keys with which others start a session. They stay the same until `mark_published`."""
        # nio has no fallback keys, without which a stopped bot cannot be reached once the others are used up.
        account = self._olm.account._account
        if left < (most := account.max_number_of_one_time_keys) // 2 and not account.one_time_keys:
            account.generate_one_time_keys(most - left)
        if needs_fallback and not account.fallback_key:
            account.generate_fallback_key()
        kinds = [
            ("one_time_keys", account.one_time_keys, {}),
            ("fallback_keys", account.fallback_key, {"fallback": True}),
        ]
        return {
            kind: {
                f"{ONE_TIME_KEY}:{name}": self._signed({"key": key.to_base64(), **more})
                for name, key in keys.items()
            }
            for kind, keys, more in kinds
            if keys
        }

    def mark_published(self) -> None:
        self._olm.mark_keys_as_published()

    def _signed(self, value: Json) -> Json:
        signature = {f"ed25519:{self._login.device}": self._olm.sign_json(value)}
        return {**value, "signatures": {self._login.user: signature}}

    def take_keys(self, to_device: Json) -> None:
        try:
            if not isinstance(event := ToDeviceEvent.parse_event(to_device), OlmEvent):
                return
            known = bool(self._olm.session_store[event.sender_key])
            self._owners[event.sender_key] = self._owners[event.sender_key] if known else event.sender
            if isinstance(found := self._olm.decrypt_event(event), RoomKeyEvent):
                for key in self._olm.inbound_group_store:
                    self._room_keys.setdefault((found.sender, key.room_id, key.id), key)
        except Exception as error:
            # Anybody can send these, nio lets many errors through, and one would block every later sync.
            log.info("unreadable Matrix keys", extra={"reason": type(error).__name__})
        finally:
            self._olm.inbound_group_store = GroupSessionStore()

    def decrypt(self, room: str, event: Json) -> Json | None:
        """Only with a key that the event's sender gave for this room."""
        content = event["content"]
        try:
            name = (event["sender"], room, content["session_id"])
            self._room_keys[name] = key = self._room_keys.pop(name)
            found = json.loads(key.decrypt(content["ciphertext"])[0])
            relation = {name: content[name] for name in ("m.relates_to",) if name in content}
            plain = {"type": found["type"], "content": {**found["content"], **relation}}
            return plain if found["room_id"] == room else None
        except (KeyError, TypeError, ValueError, RecursionError):
            return None

    def suspect(self, event: Json) -> None:
        """The next send starts a new session with the device whose message could not be read."""
        if (key := str(event["content"].get("sender_key"))) in self._owners:
            self._broken.add(key)

    def learn_devices(self, person: str, devices: Json) -> list[str]:
        """Returns the ids of the devices that need a session."""
        self._olm.device_store = DeviceStore()
        self._olm.handle_response(KeysQueryResponse({person: devices}, {}))
        found = list(self._olm.device_store.active_user_devices(person))
        self._owners |= {device.curve25519: person for device in found}
        return [
            device.id
            for device in found
            if device.curve25519 in self._broken or not self._olm.session_store.get(device.curve25519)
        ]

    def start_sessions(self, claimed: Json) -> None:
        self._olm.handle_response(KeysClaimResponse(claimed, {}))
        self._broken.clear()

    def share_room_key(self, room: str, person: str) -> list[Json]:
        """The messages that give the person a new key, if the last is old or their devices have changed."""
        devices = self._olm.device_store.active_user_devices(person)
        sessions = {
            found.id for device in devices if (found := self._olm.session_store.get(device.curve25519))
        }
        if not sessions:
            raise TryLater(f"{person} has no device that can read an encrypted message.")
        if sessions == self._shared_through.get(room) and not self._olm.should_share_group_session(room):
            return []
        shares = self._olm.share_group_session_parallel(room, [person], ignore_unverified_devices=True)
        messages = [body for _, body in shares]
        self._olm.outbound_group_sessions[room].mark_as_shared()
        self._olm.inbound_group_store = GroupSessionStore()
        self._shared_through[room] = sessions
        return messages

    def encrypt(self, room: str, content: Json) -> Json:
        return dict(self._olm.group_encrypt(room, {"type": "m.room.message", "content": content}))


def _newest(entries: Collection[tuple[str, str, Any]], person: str, most: int) -> list[tuple[str, str, Any]]:
    """Each entry starts with its owner."""
    strangers = [entry for entry in entries if entry[0] != person]
    return strangers[-most:] + [entry for entry in entries if entry[0] == person][-most:]


def decrypt_file(content: bytes, source: Json) -> bytes:
    try:
        return bytes(decrypt_attachment(content, source["key"], source["hash"], source["iv"]))
    except (EncryptionError, ValueError):
        raise Refused("The file cannot be decrypted.") from None
