"""Telegram's Bot API, by long polling."""

import asyncio
import contextlib
import json
import logging
import re
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from souveraine_gateway.channel_kinds.interface import BadAccount, Button, ChatChannel, Refused, TryLater
from souveraine_gateway.channel_kinds.markup import to_plain
from souveraine_gateway.channel_kinds.splitting import split_to_html
from souveraine_gateway.channel_kinds.telegram_updates import read_update
from souveraine_gateway.channel_kinds.transport import REQUEST_SECONDS, Answer, request

API_URL = "https://api.telegram.org"
TOKEN = re.compile(r"\d+:[\w-]+", re.ASCII)
LONGEST_TEXT = 4096
POLL_SECONDS = 25
SLACK_SECONDS = 10.0
COURTESY_SECONDS = 5.0
UPDATE_LIFE_SECONDS = 24 * 3600
_UPDATES = ("message", "edited_message", "callback_query")


def _hide_token(record: logging.LogRecord) -> bool:
    record.msg, record.args = re.sub(f"/bot{TOKEN.pattern}", "/bot…", record.getMessage()), None
    return True


# httpx logs each request's address, and Telegram's hold the token.
logging.getLogger("httpx").addFilter(_hide_token)


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class Telegram(ChatChannel):
    _state: bytes | None = None

    async def check(self) -> str:
        try:
            bot = await self._call("getMe")
            webhook = await self._call("getWebhookInfo")
        except Refused as error:
            raise BadAccount(str(error)) from None
        if webhook.get("url"):
            raise BadAccount("This bot has a webhook, so another program gets its messages. Make a new bot.")
        return f"@{bot['username']}"

    def identity(self, name: str) -> str:
        return f"{self.account.api_url or API_URL} {self.account.token.partition(':')[0]}"

    async def receive(self) -> None:
        poll = {"timeout": POLL_SECONDS, "allowed_updates": _UPDATES, **self._offset()}
        try:
            updates = await self._call("getUpdates", poll, POLL_SECONDS + SLACK_SECONDS)
        except Refused as error:
            raise TryLater(str(error)) from None
        if not updates:
            return
        state = json.dumps({"offset": updates[-1]["update_id"] + 1, "at": time.time()}).encode()
        await self.save(state, [message for update in updates if (message := read_update(update))])
        self._state = state
        presses = [update["callback_query"] for update in updates if "callback_query" in update]
        await asyncio.gather(*map(self._stop_spinner, presses))

    def _offset(self) -> dict[str, int]:
        """An old offset has nothing left to confirm, and once ids restart it could skip new updates."""
        state = json.loads(self._state or self.account.state or "{}")
        return (
            {"offset": state["offset"]} if state and time.time() - state["at"] < UPDATE_LIFE_SECONDS else {}
        )

    async def _stop_spinner(self, press: dict[str, Any]) -> None:
        # Telegram refuses this for a press that waited while we were stopped.
        with contextlib.suppress(TryLater, Refused):
            await self._call("answerCallbackQuery", {"callback_query_id": press["id"]}, COURTESY_SECONDS)

    def split(self, markdown: str) -> list[str]:
        return split_to_html(markdown, LONGEST_TEXT, utf16_length)

    async def send(self, chat: str, part: str, key: str, buttons: Sequence[Button] = ()) -> None:
        # For a preview, Telegram would fetch whatever address the model wrote.
        message: dict[str, Any] = {"chat_id": chat, "link_preview_options": {"is_disabled": True}}
        if buttons:
            row = [{"text": button.label, "callback_data": button.value} for button in buttons]
            message["reply_markup"] = {"inline_keyboard": [row]}
        try:
            await self._call("sendMessage", {**message, "text": part, "parse_mode": "HTML"})
        except _BadRequest:
            # Telegram words its objections to markup in many ways, and a refused message was not sent.
            await self._call("sendMessage", {**message, "text": to_plain(part)})

    async def show_typing(self, chat: str) -> None:
        await self._call("sendChatAction", {"chat_id": chat, "action": "typing"}, COURTESY_SECONDS)

    async def fetch(self, source: str, most_bytes: int) -> bytes:
        file = await self._call("getFile", {"file_id": source})
        if file.get("file_size", 0) > most_bytes:
            raise Refused(f"The file is over {most_bytes:,} bytes.")
        if not file.get("file_path"):
            raise Refused("Telegram no longer has the file.")
        url = self._url("file/bot", quote(file["file_path"]))
        answer = await request(self.http, "Telegram", "GET", url, most_bytes=most_bytes)
        if answer.status == 404:
            raise Refused("Telegram no longer has the file.")
        if answer.status != 200:
            raise self._failure(answer)
        return answer.content

    async def _call(
        self, method: str, arguments: dict[str, Any] | None = None, seconds: float = REQUEST_SECONDS
    ) -> Any:
        url = self._url("bot", method)
        answer = await request(self.http, "Telegram", "POST", url, seconds=seconds, json=arguments or {})
        if (body := answer.json()).get("ok") is True and "result" in body:
            return body["result"]
        raise self._failure(answer)

    def _url(self, prefix: str, path: str) -> str:
        if not TOKEN.fullmatch(self.account.token):
            raise BadAccount("A Telegram bot's token looks like 123456:ABC-def. @BotFather gives you one.")
        return f"{(self.account.api_url or API_URL).rstrip('/')}/{prefix}{self.account.token}/{path}"

    def _failure(self, answer: Answer) -> Exception:
        body = answer.json()
        if body.get("ok") is not False:
            # A proxy's page says nothing about the message.
            return TryLater(f"Telegram's address answered {answer.status}, and not as the Bot API does.")
        secret = self.account.token.partition(":")[2]
        said = str(body.get("description", answer.status)).replace(secret, "…")[:300]
        match answer.status:
            case 400:
                return _BadRequest(f"Telegram refused: {said}")
            case 401 | 404:
                return BadAccount(f"Telegram does not accept the bot's token: {said}")
            case 403:
                return Refused(f"Telegram refused: {said}")
            case 409:
                return TryLater(f"Another program is reading this bot's messages: {said}")
            case _:
                return TryLater(f"Telegram answered: {said}", body.get("parameters", {}).get("retry_after"))


class _BadRequest(Refused):
    pass


CHANNEL = Telegram
