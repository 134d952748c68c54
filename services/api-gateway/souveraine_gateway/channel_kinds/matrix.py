"""Matrix, with end-to-end encryption. Private keys are saved before anything that depends on them leaves."""

import asyncio
import contextlib
import json
import secrets
import time
from collections.abc import AsyncIterator, Sequence

import httpx

from souveraine_gateway.channel_kinds import matrix_messages, matrix_rooms
from souveraine_gateway.channel_kinds.interface import (
    Account,
    BadAccount,
    Button,
    ChatChannel,
    Incoming,
    Refused,
    Save,
    TryLater,
)
from souveraine_gateway.channel_kinds.matrix_api import Homeserver, Json
from souveraine_gateway.channel_kinds.matrix_device import ONE_TIME_KEY, Device, decrypt_file
from souveraine_gateway.channel_kinds.matrix_rooms import Room
from souveraine_gateway.channel_kinds.matrix_signing import cross_sign
from souveraine_gateway.channel_kinds.matrix_state import State
from souveraine_gateway.channel_kinds.splitting import split_to_html
from souveraine_gateway.channel_kinds.transport import REQUEST_SECONDS

POLL_SECONDS = 25.0
BUSY_POLL_SECONDS = 5.0
"""While a key is awaited or a room is yet to be joined."""
KEY_WAIT_SECONDS = 20.0
COURTESY_SECONDS = 10.0
TYPING_SECONDS = 6
MOST_ROOMS = 20
MOST_JOIN_TRIES = 10
MOST_WAITING = 20
MOST_PAGES = 50


class Matrix(ChatChannel):
    # Element takes a leading slash for its own commands.
    command_prefix = "!"

    def __init__(self, account: Account, http: httpx.AsyncClient, save: Save) -> None:
        super().__init__(account, http, save)
        self._server = Homeserver(account, http)
        self._saved = account.state
        self._loaded: tuple[State, Device] | None = None
        self._lock = asyncio.Lock()
        self._typing_until = 0.0

    @contextlib.asynccontextmanager
    async def _opened(self) -> AsyncIterator[tuple[State, Device]]:
        """One user at a time. A failure undoes what was not saved, as a crash would."""
        login = await self._server.login()
        async with self._lock:
            if not self._loaded:
                state = State.load(self._saved, login.device)
                self._loaded = state, Device(login, state.keys)
            try:
                yield self._loaded
            except BaseException:
                self._loaded = None
                raise

    async def _keep(self, state: State, device: Device, messages: Sequence[Incoming] = ()) -> None:
        state.keys = device.dump(state.person)
        saved = state.dump()
        await self.save(saved, messages)
        self._saved = saved

    async def check(self) -> str:
        try:
            login = await self._server.login()
            published = (await self._devices(login.user)).get(login.device)
        except Refused as error:
            raise BadAccount(str(error)) from None
        async with self._opened() as (_, device):
            ours = device.fingerprint
        if published and published["keys"].get(f"ed25519:{login.device}") != ours:
            raise BadAccount(
                "Another program or an earlier channel holds the encryption keys of this token's device. "
                "Log in to the account anew, and use the token that you get."
            )
        return login.user

    async def _devices(self, user: str) -> Json:
        found = await self._server.call("POST", "keys", "query", json={"device_keys": {user: []}})
        return dict(found.get("device_keys", {}).get(user, {}))

    async def receive(self) -> None:
        async with self._opened() as (state, _):
            since, chat, waiting, published = state.since, state.chat, list(state.waiting), state.published
            seconds = (BUSY_POLL_SECONDS if waiting or state.joining else POLL_SECONDS) if published else 0
        if not published:
            # A sync would take the keys that are meant for the device's real owner.
            await self.check()
        query = {
            "filter": matrix_rooms.SYNC_FILTER,
            "timeout": int(seconds * 1000),
            "set_presence": "offline",
        }
        try:
            query |= {"since": since} if since else {}
            sync = await self._server.call("GET", "sync", params=query, seconds=seconds + REQUEST_SECONDS)
            # What the first sync brings is history.
            joined = sync.get("rooms", {}).get("join", {}) if since else {}
            news = {
                room: await self._news(room, joined.get(room, {}).get("timeline", {}), since, room == chat)
                for room in dict.fromkeys([*waiting, *joined])
            }
            unwanted = await self._take(sync, news)
            await self._publish_keys(sync)
            await self._answer_invitations(unwanted)
        except Refused as error:
            raise TryLater(str(error)) from None

    async def _news(self, name: str, timeline: Json, since: str, paired: bool) -> tuple[Room, list[Json]]:
        try:
            room = await matrix_rooms.look_at(self._server, name)
        except Refused:
            # The bot was put out meanwhile, or the room is far too large to be a direct chat.
            return Room(), []
        pages = (MOST_PAGES if paired else 1) if room.private else 0
        return room, await matrix_rooms.new_events(self._server, name, timeline, since, pages)

    async def _take(self, sync: Json, news: dict[str, tuple[Room, list[Json]]]) -> list[str]:
        """Saves a sync's keys, messages and invitations together. Returns the rooms to leave."""
        me = (await self._server.login()).user
        to_device = sync.get("to_device", {}).get("events", [])
        invitations = sync.get("rooms", {}).get("invite", {})
        async with self._opened() as (state, device):
            for event in to_device:
                device.take_keys(event)
            messages = [each for name in news for each in _messages(state, device, name, *news[name])]
            unwanted = _note_invitations(state, invitations, me)
            worth_saving = to_device or news or invitations or not state.since
            state.since = sync["next_batch"]
            if worth_saving:
                await self._keep(state, device, messages)
        return unwanted

    async def _publish_keys(self, sync: Json) -> None:
        left = sync.get("device_one_time_keys_count", {}).get(ONE_TIME_KEY, 0)
        needs_fallback = ONE_TIME_KEY not in sync.get("device_unused_fallback_key_types", [ONE_TIME_KEY])
        async with self._opened() as (state, device):
            keys = device.keys_to_publish(left, needs_fallback)
            if not state.published:
                keys["device_keys"] = device.identity()
            if not keys:
                return
            await self._keep(state, device)
            try:
                await self._server.call("POST", "keys", "upload", json=keys)
            except Refused:
                # After a backup is restored, these keys' numbers may be taken. The next ones get new numbers.
                if not state.published:
                    raise
            if not state.published:
                await cross_sign(self._server, device.identity(), state.signing_seed)
            device.mark_published()
            state.published = True
            await self._keep(state, device)

    async def _answer_invitations(self, unwanted: list[str]) -> None:
        async with self._opened() as (state, _):
            rooms = list(state.joining)
        await asyncio.gather(*(self._try("POST", room, "leave", body={}) for room in unwanted[:MOST_ROOMS]))
        if not rooms:
            return
        joined = await asyncio.gather(*(self._try("POST", room, "join", body={}) for room in rooms))
        async with self._opened() as (state, device):
            failed = [room for room, done in zip(rooms, joined, strict=True) if not done]
            tries = {room: state.joining[room] + 1 for room in failed}
            state.joining = {room: count for room, count in tries.items() if count < MOST_JOIN_TRIES}
            await self._keep(state, device)

    async def _try(self, method: str, room: str, *path: str, body: Json) -> bool:
        """For requests whose failure must hold nothing up."""
        try:
            await self._server.call(method, "rooms", room, *path, json=body, seconds=COURTESY_SECONDS)
        except (TryLater, Refused):
            return False
        return True

    def split(self, markdown: str) -> list[str]:
        return split_to_html(markdown, matrix_messages.ROOM_BYTES, matrix_messages.size)

    async def send(self, chat: str, part: str, key: str, buttons: Sequence[Button] = ()) -> None:
        """Matrix has no buttons. An approval request says how to answer in words."""
        room = await self._private_room(chat)
        kind, content = "m.room.message", matrix_messages.write(part)
        devices = await self._devices(room.person) if room.encrypted else {}
        async with self._opened() as (state, device):
            if room.encrypted and not state.published:
                raise TryLater("The device's keys are not published yet.", 1)
            if (state.chat, state.person) != (chat, room.person):
                state.chat, state.person = chat, room.person
                await self._keep(state, device)
            if room.encrypted:
                await self._share_room_key(state, device, devices)
                kind, content = "m.room.encrypted", device.encrypt(chat, content)
        if time.monotonic() < self._typing_until:
            self._typing_until = 0
            await self._set_typing(chat, typing=False)
        await self._server.call("PUT", "rooms", chat, "send", kind, key, json=content)

    async def _private_room(self, chat: str) -> Room:
        room = await matrix_rooms.look_at(self._server, chat)
        if not room.present:
            raise Refused(f"{room.person} has left the chat.")
        if room.shared:
            raise TryLater("Somebody else can read the chat. Nothing is sent until it is private again.")
        return room

    async def _share_room_key(self, state: State, device: Device, devices: Json) -> None:
        if missing := device.learn_devices(state.person, devices):
            wanted = {"one_time_keys": {state.person: dict.fromkeys(missing, ONE_TIME_KEY)}}
            claimed = await self._server.call("POST", "keys", "claim", json=wanted)
            device.start_sessions(claimed.get("one_time_keys", {}))
        if messages := device.share_room_key(state.chat, state.person):
            await self._keep(state, device)
        for body in messages:
            await self._server.call(
                "PUT", "sendToDevice", "m.room.encrypted", secrets.token_hex(16), json=body
            )

    async def show_typing(self, chat: str) -> None:
        await self._private_room(chat)
        self._typing_until = time.monotonic() + TYPING_SECONDS
        await self._set_typing(chat, typing=True)

    async def _set_typing(self, chat: str, *, typing: bool) -> None:
        me = (await self._server.login()).user
        await self._try("PUT", chat, "typing", me, body={"typing": typing, "timeout": TYPING_SECONDS * 1000})

    async def fetch(self, source: str, most_bytes: int) -> bytes:
        file = json.loads(source)
        content = await self._server.download(file["url"], most_bytes)
        return decrypt_file(content, file) if file["key"] else content


def _messages(state: State, device: Device, name: str, room: Room, events: list[Json]) -> list[Incoming]:
    """Between servers a key can come after its message, which then waits, as do those behind it."""
    now = time.time()
    queue = [*state.waiting.pop(name, []), *((now, event) for event in events)]
    messages = []
    for place, (came, event) in enumerate(queue):
        private = room.private and event["sender"] == room.person
        # A deleted message has no content.
        is_encrypted = event["type"] == "m.room.encrypted" and event["content"]
        if plain := (device.decrypt(name, event) if is_encrypted else event):
            fields = matrix_messages.read(plain)
        elif private and abs(now - came) < KEY_WAIT_SECONDS and len(queue) - place <= MOST_WAITING:
            state.waiting[name] = queue[place:]
            break
        else:
            device.suspect(event)
            fields = {"unreadable": "a message that could not be decrypted"}
        if fields:
            sender_name = room.name if private else ""
            messages.append(
                Incoming(event["event_id"], event["sender"], name, private, sender_name, **fields)
            )
    return messages


def _note_invitations(state: State, invitations: Json, me: str) -> list[str]:
    """Returns the rooms to leave: those that are no direct chat, and the oldest of too many."""
    direct = [room for room, each in invitations.items() if matrix_rooms.is_direct_invitation(each, me)]
    rooms = [room for room in state.rooms if room not in direct] + direct
    surplus = [room for room in rooms if room != state.chat][:-MOST_ROOMS]
    state.rooms = [room for room in rooms if room not in surplus]
    joining = state.joining | dict.fromkeys(direct, 0)
    state.joining = {room: tries for room, tries in joining.items() if room in state.rooms}
    return [*surplus, *(room for room in invitations if room not in direct)]


CHANNEL = Matrix
