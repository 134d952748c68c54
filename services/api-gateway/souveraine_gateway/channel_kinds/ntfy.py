"""ntfy, which pushes notifications to whoever subscribes to a topic. Nobody can answer there."""

import base64
import json
import re
import time
from collections.abc import Sequence
from typing import Any

from souveraine.domain.backoff import parse_retry_after
from souveraine_gateway.channel_kinds.interface import BadAccount, Button, Channel, Refused, TryLater
from souveraine_gateway.channel_kinds.markup import to_plain
from souveraine_gateway.channel_kinds.splitting import split_to_html
from souveraine_gateway.channel_kinds.transport import Answer, request

API_URL = "https://ntfy.sh"
LONGEST_BYTES = 4000
"""From 4,096 bytes a message becomes an attachment, or is refused."""
_INVALID_PRIORITY = 40007
_ACCESS_TOKEN = re.compile(r"[!-~]+")


def _bytes_in_json(text: str) -> int:
    """ntfy bounds the request too, in which a character may take six bytes."""
    return len(json.dumps(text, ensure_ascii=False).encode()) - 2


class Ntfy(Channel):
    """The token is an access token, `USER:PASSWORD`, or empty for a server that anyone may write to."""

    async def check(self) -> str:
        answer = await self._request("GET", "v1/account")
        if answer.status == 200 and "username" in answer.json():
            # ntfy checks the right to write before the priority, so this proves the right and sends nothing.
            answer = await self._request("POST", self.account.topic, params={"priority": "none"})
            if answer.json().get("code") == _INVALID_PRIORITY:
                return "ntfy"
        failure = self._failure(answer)
        raise BadAccount(str(failure)) if isinstance(failure, Refused) else failure

    def split(self, markdown: str) -> list[str]:
        """Into plain text, since the web app would fetch whatever image the model's Markdown names."""
        return [to_plain(part) for part in split_to_html(markdown, LONGEST_BYTES, _bytes_in_json)]

    async def send(self, chat: str, part: str, key: str, buttons: Sequence[Button] = ()) -> None:
        # With a sequence id, the apps show a part that was sent twice only once.
        answer = await self._request("POST", "", json={"topic": chat, "message": part, "sequence_id": key})
        if answer.status != 200 or answer.json().get("event") != "message":
            raise self._failure(answer)

    async def _request(self, method: str, path: str, **options: Any) -> Answer:
        url = f"{(self.account.api_url or API_URL).rstrip('/')}/{path}"
        return await request(self.http, "ntfy", method, url, headers=self._authorization(), **options)

    def _authorization(self) -> dict[str, str]:
        if not (token := self.account.token):
            return {}
        if ":" in token:
            return {"Authorization": f"Basic {base64.b64encode(token.encode()).decode()}"}
        if not _ACCESS_TOKEN.fullmatch(token):
            raise BadAccount("An ntfy token looks like tk_abc123, or like USER:PASSWORD.")
        return {"Authorization": f"Bearer {token}"}

    def _failure(self, answer: Answer) -> Exception:
        body, wait = answer.json(), parse_retry_after(answer.headers.get("Retry-After"), time.time())
        if "code" not in body or "error" not in body:
            # A proxy's page says nothing about the message.
            return TryLater(f"ntfy's address answered {answer.status}, and not as ntfy does.", wait)
        said = str(body["error"])[:300]
        match answer.status:
            case 401:
                return BadAccount(f"ntfy does not accept the token: {said}")
            case 403:
                return BadAccount(f"ntfy does not let this account write to the topic: {said}")
            case 400 | 413:
                return Refused(f"ntfy refused: {said}")
            case _:
                return TryLater(f"ntfy answered: {said}", wait)


CHANNEL = Ntfy
