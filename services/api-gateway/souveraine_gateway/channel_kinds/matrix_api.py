"""Requests to a Matrix homeserver, all through the channel's HTTP client and so its address guard."""

import re
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urljoin

import httpx

from souveraine.domain.backoff import parse_retry_after
from souveraine_gateway.channel_kinds.interface import Account, BadAccount, Refused, TryLater
from souveraine_gateway.channel_kinds.transport import Answer, request

Json = dict[str, Any]

SERVICE = "The homeserver"
TOKEN = re.compile(r"[!-~]+")
MEDIA_ADDRESS = re.compile(r"mxc://([\w\[][\w.:\[\]-]*)/([\w-]+)", re.ASCII)
ACCOUNT_FAULTS = (
    "M_CONSENT_NOT_GIVEN",
    "M_RESOURCE_LIMIT_EXCEEDED",
    "M_USER_SUSPENDED",
    "M_USER_DEACTIVATED",
)


@dataclass(frozen=True)
class Login:
    user: str
    device: str


class Homeserver:
    def __init__(self, account: Account, http: httpx.AsyncClient) -> None:
        self._account = account
        self._http = http
        self._login: Login | None = None

    async def login(self) -> Login:
        """Whose token this is."""
        if not self._login:
            found = await self.call("GET", "account", "whoami")
            if not found.get("device_id"):
                raise BadAccount("This token belongs to no device. Get one by logging in to the account.")
            self._login = Login(found["user_id"], found["device_id"])
        return self._login

    async def call(self, method: str, *path: str, **options: Any) -> Json:
        answer = await self.request(method, "v3", *path, **options)
        if not answer.content.lstrip().startswith(b"{"):
            raise self._failure(answer)
        return answer.json()

    async def request(self, method: str, *path: str, redirects: bool = False, **options: Any) -> Answer:
        if not self._account.api_url:
            raise BadAccount("A Matrix channel needs `api_url`, the address of the account's homeserver.")
        if not TOKEN.fullmatch(self._account.token):
            raise BadAccount("A Matrix access token has only visible ASCII characters, and no spaces.")
        url = "/".join([self._account.api_url.rstrip("/"), "_matrix/client", *(quote(p, "") for p in path)])
        headers = {"Authorization": f"Bearer {self._account.token}"}
        answer = await request(self._http, SERVICE, method, url, headers=headers, **options)
        if redirects and answer.status in (302, 307, 308) and "location" in answer.headers:
            # Large servers keep media elsewhere, and that place must not see the token.
            answer = await request(
                self._http, SERVICE, method, urljoin(url, answer.headers["location"]), **options
            )
        if answer.status != 200:
            raise self._failure(answer)
        return answer

    async def download(self, address: str, most_bytes: int) -> bytes:
        if not (found := MEDIA_ADDRESS.fullmatch(address)):
            raise Refused("The file has no valid address.")
        path = ("v1", "media", "download", *found.groups())
        return (await self.request("GET", *path, redirects=True, most_bytes=most_bytes)).content

    def _failure(self, answer: Answer) -> Exception:
        body = answer.json()
        code = body.get("errcode")
        said = f"{body.get('error', '')} ({code})".replace(self._account.token, "…")[-300:]
        if answer.status == 429:
            return TryLater("The homeserver asks for a pause.", _pause(answer))
        if answer.status == 401 and "flows" in body:
            return Refused("The homeserver wants the account's password for this.")
        if not code or code == "M_UNRECOGNIZED":
            return TryLater(f"The address answered {answer.status}, and not as a Matrix homeserver does.")
        if answer.status == 401 or code in ACCOUNT_FAULTS:
            return BadAccount(f"The homeserver does not accept the account: {said}")
        if answer.status in (400, 403, 404, 413):
            return Refused(f"The homeserver refused: {said}")
        return TryLater(f"The homeserver answered: {said}")


async def log_in(http: httpx.AsyncClient, api_url: str, user: str, password: str) -> str:
    """Returns the token of a new device. No error repeats the answer, which might quote the password."""
    body = {
        "type": "m.login.password",
        "identifier": {"type": "m.id.user", "user": user},
        "password": password,
        "initial_device_display_name": "Souveraine",
    }
    answer = await request(http, SERVICE, "POST", f"{api_url}/_matrix/client/v3/login", json=body)
    if isinstance(token := answer.json().get("access_token"), str):
        return token
    if answer.status == 429:
        raise TryLater("The homeserver has had too many attempts to log in. Try again in a few minutes.")
    if answer.json().get("errcode") == "M_FORBIDDEN":
        raise Refused("The homeserver does not accept this name and password.")
    raise Refused(f"The address answered {answer.status}: it is no Matrix homeserver, or takes no passwords.")


def _pause(answer: Answer) -> float | None:
    if isinstance(milliseconds := answer.json().get("retry_after_ms"), int):
        return milliseconds / 1000
    return parse_retry_after(answer.headers.get("retry-after"), time.time())
