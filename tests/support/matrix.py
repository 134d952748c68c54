"""Accounts and people on a Matrix homeserver. A person uses the whole of matrix-nio's client."""

import asyncio
import contextlib
import io
import secrets
import ssl
import tempfile
import threading
from dataclasses import dataclass

import httpx
import nio

from tests.support.waiting import wait_until

PASSWORD = "password"
# Loading the system's certificates for each request would be most of a test's time.
QUICK = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "trust_env": False, "timeout": 30}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(64)


@dataclass
class MatrixAccount:
    url: str
    user: str
    device: str
    token: str

    def call(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        url = f"{self.url}/_matrix/client/v3/{path}"
        return httpx.request(method, url, headers=headers, **QUICK, **options)

    def published_keys(self):
        return self.call("POST", "keys/query", json={"device_keys": {self.user: []}}).json()

    def log_in_anew(self):
        identifier = {"type": "m.id.user", "user": self.user}
        return _log_in(self.url, "login", type="m.login.password", identifier=identifier)


def _log_in(url, path, **body):
    answer = httpx.post(f"{url}/_matrix/client/v3/{path}", json={**body, "password": PASSWORD}, **QUICK)
    found = answer.raise_for_status().json()
    return MatrixAccount(url, found["user_id"], found["device_id"], found["access_token"])


def register(url):
    return _log_in(url, "register", username=f"u{secrets.token_hex(6)}", auth={"type": "m.login.dummy"})


class MatrixPerson(contextlib.ExitStack):
    """One device of a person, and their chat with the bot. It syncs only when it is used."""

    def __init__(self, account):
        super().__init__()
        self.account, self.room = account, None
        self.received = []
        """Others' messages, as nio's events. One that it could not decrypt is a `MegolmEvent`."""
        self._read = 0
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        self.callback(self._loop.close)
        self.callback(thread.join)
        self.callback(self._loop.call_soon_threadsafe, self._loop.stop)
        self.client = self.run(self._start(self.enter_context(tempfile.TemporaryDirectory())))
        self.callback(lambda: self.run(self.client.close()))
        self.sync()

    async def _start(self, folder):
        client = nio.AsyncClient(self.account.url, store_path=folder)
        client.restore_login(self.account.user, self.account.device, self.account.token)
        client.add_event_callback(self._note, (nio.RoomMessage, nio.MegolmEvent))
        return client

    async def _note(self, _, event):
        if event.sender != self.account.user:
            self.received.append(event)

    def run(self, request):
        found = asyncio.run_coroutine_threadsafe(request, self._loop).result(60)
        assert not isinstance(found, nio.ErrorResponse), found
        return found

    def sync(self):
        self.run(self.client.sync(timeout=0, sync_filter={"room": {"timeline": {"limit": 100}}}))
        if self.client.should_upload_keys:
            self.run(self.client.keys_upload())
        if self.client.should_query_keys:
            self.run(self.client.keys_query())

    def open_chat(self, bot, encrypted=True, direct=True):
        state = [nio.EnableEncryptionBuilder().as_dict()] if encrypted else []
        made = self.run(self.client.room_create(is_direct=direct, invite=[bot.user], initial_state=state))
        self.room = made.room_id
        wait_until(lambda: self.sync() or self.room in self.client.rooms)
        return self

    def membership(self, other):
        return self.account.call("GET", f"rooms/{self.room}/state/m.room.member/{other.user}").json()[
            "membership"
        ]

    def send(self, content, kind="m.room.message"):
        self.sync()
        return self.run(
            self.client.room_send(self.room, kind, content, ignore_unverified_devices=True)
        ).event_id

    def say(self, text):
        return self.send({"msgtype": "m.text", "body": text})

    def send_photo(self, content=PNG, caption="photo.png"):
        return self.send_file("m.image", "photo.png", content, caption)

    def send_file(self, kind, name, content, caption):
        encrypt = self.client.rooms[self.room].encrypted
        upload = self.client.upload(io.BytesIO(content), encrypt=encrypt, filesize=len(content))
        uploaded, keys = self.run(upload)
        source = {"file": {**keys, "url": uploaded.content_uri}} if encrypt else {"url": uploaded.content_uri}
        return self.send({"msgtype": kind, "body": caption, "filename": name, **source})

    @property
    def texts(self):
        self.sync()
        return [getattr(event, "body", "(cannot be decrypted)") for event in self.received]

    def wait_for(self, text="", timeout=30):
        """Gives the first message that holds `text`, after the one that this last gave."""

        def found():
            return next((n for n, each in enumerate(self.texts, 1) if n > self._read and text in each), None)

        try:
            self._read = wait_until(found, timeout)
        except TimeoutError:
            raise TimeoutError(f"No new message holds {text!r}. The chat has {self.texts}") from None
        return self.received[self._read - 1]
