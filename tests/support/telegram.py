"""A strict stand-in for Telegram's Bot API, on loopback, with one bot.

with TelegramServer() as telegram:
    channel = {"kind": "telegram", "token": telegram.token, "api_url": telegram.url}
    person = telegram.person()            # a second person is a stranger
    person.say("/start CODE")
    person.press(person.wait_for("May I"), "Approve")
    telegram.group(person).say("Hello")
"""

import contextlib
import itertools
import json
import secrets
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.telegram_html import read_html, utf16_length
from tests.support.waiting import wait_until

JPEG = b"\xff\xd8\xff\xe0" + bytes(64)


class ApiError(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


class HangUp(Exception):
    pass


@dataclass
class Sent:
    """A message from the bot."""

    id: int
    chat: int
    text: str
    """As the person reads it."""
    html: str | None
    entities: list
    """Each is (tag, text, attribute)."""
    buttons: dict
    """Values by label."""
    at: float = field(default_factory=time.time)


class Chat:
    """A person in their private chat with the bot, or in a group."""

    def __init__(self, server, user, chat):
        self.server, self.user, self.chat = server, user, chat
        self.id = chat["id"]
        self.blocked = False
        """Whether the person has blocked the bot."""
        self.typing = 0
        """How often the bot has shown that it types."""
        self._read = 0

    def send(self, **content):
        """Sends any message, such as `voice={...}`, and gives its update."""
        head = {"message_id": next(self.server.ids), "from": self.user, "chat": self.chat}
        return self.server.push(message={**head, "date": int(time.time()), **content})

    def say(self, text):
        return self.send(text=text)

    def send_photo(self, content=JPEG, caption=None):
        sizes = [self.server.photo_size(JPEG[:8], 90), self.server.photo_size(content, 1280)]
        return self.send(photo=sizes, **({"caption": caption} if caption else {}))

    def send_document(self, name, content, caption=None):
        document = {"file_id": self.server.photo_size(content, 1)["file_id"], "file_name": name}
        return self.send(document=document, **({"caption": caption} if caption else {}))

    def press(self, sent, label):
        message = {"message_id": sent.id, "from": self.server.bot, "chat": self.chat, "text": sent.text}
        press = {"id": str(next(self.server.ids)), "from": self.user, "message": message}
        self.server.spinning.add(press["id"])
        return self.server.push(callback_query={**press, "chat_instance": "1", "data": sent.buttons[label]})

    @property
    def received(self):
        return [sent for sent in self.server.sent if sent.chat == self.id]

    @property
    def texts(self):
        return [sent.text for sent in self.received]

    def wait_for(self, text="", timeout=30):
        """Gives the first message that holds `text`, after the one that this last gave."""

        def found():
            return next((sent for sent in self.received if sent.id > self._read and text in sent.text), None)

        try:
            sent = wait_until(found, timeout)
        except TimeoutError:
            raise TimeoutError(f"No new message holds {text!r}. The chat has {self.texts}") from None
        self._read = sent.id
        return sent


class TelegramServer(ThreadingHTTPServer):
    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.bot = {"id": self.server_port, "is_bot": True, "first_name": "Agent", "username": "agent_bot"}
        self.token = f"{self.bot['id']}:{secrets.token_urlsafe(26)}"
        self.ids = itertools.count(1000)
        self.sent = []
        self.calls = []
        """The method and the arguments of every request that had the token."""
        self.unconfirmed = []
        self.spinning = set()
        """The presses of buttons that the bot has not answered."""
        self.conflicts = 0
        """How many polls a second poll has ended."""
        self.too_early = 0
        """How many sends ignored a `retry_after`."""
        self.down = False
        """While true, every request gets a proxy's 502."""
        self.refuses_html = False
        self.webhook = ""
        self.next_update_id = 500_000
        self._chats, self._files = {}, {}
        self._faults = defaultdict(deque)
        self._again = []
        self._flooded_until = 0
        self._poller = None
        self._closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self.shutdown()
        self.server_close()

    def __exit__(self, *_):
        self.close()

    def person(self, name="Person"):
        user = {"id": next(self.ids), "is_bot": False, "first_name": name}
        return self._open(user, {"id": user["id"], "type": "private", "first_name": name})

    def group(self, speaker):
        return self._open(speaker.user, {"id": -next(self.ids), "type": "supergroup", "title": "Group"})

    def _open(self, user, chat):
        self._chats[str(chat["id"])] = opened = Chat(self, user, chat)
        return opened

    def photo_size(self, content, width):
        self._files[name := secrets.token_hex(8)] = content
        return {"file_id": name, "width": width, "height": width, "file_size": len(content)}

    def push(self, **content):
        with self._changed:
            update = {"update_id": self.next_update_id, **content}
            self.next_update_id += 1
            self.unconfirmed.append(update)
            self._changed.notify_all()
        return update

    def wait_until_confirmed(self, timeout=30):
        wait_until(lambda: not self.unconfirmed and not self._again, timeout)

    # Faults. Those of one method happen in the order in which they were asked for.

    def redeliver(self, update):
        """The next poll gets this update again, whatever its offset."""
        with self._changed:
            self._again.append(update)
            self._changed.notify_all()

    def flood(self, seconds=1, after=0):
        """Lets `after` messages through, and then refuses all for `seconds` with a 429."""
        self._faults["sendMessage"] += [None] * after + [("flood", seconds)]

    def fail(self, method="sendMessage", status=500, description="Internal Server Error", times=1):
        self._faults[method] += [("fail", ApiError(status, description))] * times

    def drop_answer(self, method="sendMessage"):
        """Carries out the next call, and hangs up instead of answering."""
        self._faults[method].append(("drop", None))

    def hang(self, method="getUpdates"):
        """Neither carries out nor answers the next call."""
        self._faults[method].append(("hang", None))

    def call(self, method, arguments):
        with self._changed:
            self.calls.append((method, arguments))
            if not (carry_out := getattr(self, f"_api_{method}", None)):
                raise ApiError(404, "Not Found")
            if method == "sendMessage" and time.monotonic() < self._flooded_until:
                self.too_early += 1
                raise self._flood_error(int(self._flooded_until - time.monotonic()) + 1)
            fault, detail = (self._faults[method] and self._faults[method].popleft()) or (None, None)
            if fault == "flood":
                self._flooded_until = time.monotonic() + detail
                raise self._flood_error(detail)
            if fault == "fail":
                raise detail
            if fault == "hang":
                self._changed.wait_for(lambda: self._closed)
                raise HangUp
            try:
                result = carry_out(**arguments)
            except (TypeError, KeyError) as error:
                raise ApiError(400, f"Bad Request: {error}") from error
            if fault == "drop":
                raise HangUp
            return result

    def file(self, path):
        return self._files.get(path.removeprefix("photos/"))

    def _flood_error(self, seconds):
        return ApiError(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)

    def _chat(self, chat_id):
        if not (chat := self._chats.get(str(chat_id))):
            raise ApiError(400, "Bad Request: chat not found")
        if chat.blocked:
            raise ApiError(403, "Forbidden: bot was blocked by the user")
        return chat

    def _api_getMe(self):
        return self.bot

    def _api_getWebhookInfo(self):
        return {"url": self.webhook, "pending_update_count": len(self.unconfirmed)}

    def _api_getUpdates(self, offset=0, limit=100, timeout=0, allowed_updates=None):
        if self.webhook:
            raise ApiError(409, "Conflict: can't use getUpdates method while webhook is active")
        self._poller = me = object()
        self._changed.notify_all()

        def ready():
            self.unconfirmed = [update for update in self.unconfirmed if update["update_id"] >= offset]
            return self.unconfirmed or self._again

        self._changed.wait_for(lambda: self._poller is not me or self._closed or ready(), timeout)
        if self._poller is not me:
            self.conflicts += 1
            raise ApiError(409, "Conflict: terminated by other getUpdates request")
        if self.down:
            raise HangUp
        updates, self._again = [*self._again, *self.unconfirmed][:limit], []
        return [update for update in updates if not allowed_updates or update.keys() & set(allowed_updates)]

    def _api_sendMessage(self, chat_id, text, parse_mode=None, reply_markup=None, link_preview_options=None):
        chat, markup, entities = self._chat(chat_id), None, []
        if parse_mode:
            try:
                if parse_mode != "HTML" or self.refuses_html:
                    raise ValueError("Unsupported start tag at byte offset 0")
                markup, (text, entities) = text, read_html(text)
            except ValueError as error:
                raise ApiError(400, f"Bad Request: can't parse entities: {error}") from error
        if not text.strip():
            raise ApiError(400, "Bad Request: message text is empty")
        if utf16_length(text) > 4096:
            raise ApiError(400, "Bad Request: message is too long")
        rows = reply_markup["inline_keyboard"] if reply_markup else []
        buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
        if not all(1 <= len(value.encode()) <= 64 for value in buttons.values()):
            raise ApiError(400, "Bad Request: BUTTON_DATA_INVALID")
        self.sent.append(sent := Sent(next(self.ids), chat.id, text, markup, entities, buttons))
        return {
            "message_id": sent.id,
            "from": self.bot,
            "chat": chat.chat,
            "date": int(sent.at),
            "text": text,
        }

    def _api_sendChatAction(self, chat_id, action):
        if action != "typing":
            raise ApiError(400, "Bad Request: wrong parameter action in request")
        self._chat(chat_id).typing += 1
        return True

    def _api_answerCallbackQuery(self, callback_query_id, text=None):
        if callback_query_id not in self.spinning:
            raise ApiError(400, "Bad Request: query is too old and response timeout expired")
        self.spinning.remove(callback_query_id)
        return True

    def _api_getFile(self, file_id):
        if file_id not in self._files:
            raise ApiError(400, "Bad Request: invalid file_id")
        if (size := len(self._files[file_id])) > 20 * 2**20:
            raise ApiError(400, "Bad Request: file is too big")
        return {"file_id": file_id, "file_size": size, "file_path": f"photos/{file_id}"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with contextlib.suppress(HangUp, ConnectionError):
            try:
                self._answer(*self._route(body))
            except ApiError as error:
                self._answer(error.status, json.dumps(error.body).encode())

    do_GET = do_POST

    def _route(self, body):
        server = self.server
        if server.down:
            return 502, b"<html><h1>502 Bad Gateway</h1></html>"
        bot, _, rest = self.path.removeprefix("/file").removeprefix("/").partition("/")
        if bot != f"bot{server.token}":
            raise ApiError(401, "Unauthorized")
        if not self.path.startswith("/file/"):
            result = server.call(rest, json.loads(body or "{}"))
            return 200, json.dumps({"ok": True, "result": result}).encode()
        if (content := server.file(rest)) is None:
            raise ApiError(404, "Not Found")
        return 200, content

    def _answer(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
