"""The client of the HTTP API. Every failure is a one-line `SouveraineError`.

Every command imports this module, so httpx, which is slow to load, is imported only on use.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote

from souveraine.errors import Conflict, Invalid, NotFound, SouveraineError, Unavailable

if TYPE_CHECKING:
    import httpx

_PAGE = 100
_USER_CHECK = "X-Souveraine-User-Check"


def segment(text: str) -> str:
    """Escapes any text for use as one segment of a URL's path."""
    return quote(text, safe="", errors="replace").replace(".", "%2E")


class Api:
    def __init__(self, url: str, key: str | None, user: str | None, *, local: bool) -> None:
        import httpx

        if key and not (key.isascii() and key.isprintable()):
            raise Invalid("the key holds characters that no key has")
        headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
        if user:
            headers[b"X-Souveraine-User"] = user.encode(errors="replace")
            headers[_USER_CHECK.encode()] = b"known"
        self.url = url
        timeout = httpx.Timeout(120, connect=10)
        with self._translating_errors():
            self.http = httpx.Client(base_url=url, headers=headers, timeout=timeout, trust_env=not local)

    def allow_new_user(self) -> None:
        """Lets `--user` name a user who does not exist yet. For commands that create agents."""
        if _USER_CHECK in self.http.headers:
            self.http.headers[_USER_CHECK] = "known-or-new"

    def request(self, method: str, path: str, **options: Any) -> Any:
        """Sends a request and returns its JSON. Options are httpx's, such as `json=` and `params=`."""
        with self._translating_errors():
            response = _checked(self.http.request(method, path, **options))
            return response.json() if response.content else None

    def get(self, path: str, /, **params: Any) -> Any:
        return self.request("GET", path, params=params)

    def pages(self, path: str, **params: Any) -> Iterator[Any]:
        """Every item of a list that pages by `after`."""
        while page := self.get(path, **params, limit=_PAGE):
            yield from page
            params["after"] = page[-1]["id"]

    def stream(self, method: str, path: str, **options: Any) -> Iterator[tuple[str, Any]]:
        """Yields the SSE id and the JSON of each event in a stream."""
        from httpx_sse import EventSource

        with self._translating_errors(), self.http.stream(method, path, **options) as response:
            for event in EventSource(_checked(response)).iter_sse():
                if event.data == "[DONE]":
                    return
                if event.data:
                    yield event.id, event.json()
        raise Unavailable(f"{self.url} broke off its answer")

    def download(self, path: str, file: IO[bytes], **options: Any) -> None:
        """Writes the response into the file, and rewinds the file."""
        with self._translating_errors(), self.http.stream("GET", path, **options) as response:
            file.writelines(_checked(response).iter_bytes())
        file.seek(0)

    def agent(self, name_or_id: str) -> Any:
        if name_or_id.startswith("agent-"):
            with contextlib.suppress(NotFound, Invalid):
                return self.get(f"/v1/agents/{segment(name_or_id)}")
        named = [
            agent
            for agent in self.pages("/v1/agents/", name=name_or_id, show_hidden_agents=True)
            if agent["name"] == name_or_id
        ]
        if not named:
            raise NotFound(f"no agent has the name or id {name_or_id!r}; see `souveraine agents list`")
        if len(named) > 1:
            ids = ", ".join(agent["id"] for agent in named[:5])
            raise Conflict(f"{len(named)} agents are named {name_or_id!r}; give an id: {ids}")
        return named[0]

    def agent_path(self, name_or_id: str) -> str:
        return f"/v1/agents/{self.agent(name_or_id)['id']}"

    def chosen_agent_path(self, name_or_id: str | None) -> str:
        """The path of the agent that `--agent` names, or else of the only agent."""
        found = [self.agent(name_or_id)] if name_or_id else self.get("/v1/agents/", limit=2, slim=True)
        if not found:
            raise NotFound("there is no agent yet; make one with `souveraine agents create`")
        if len(found) > 1:
            raise Invalid("there are several agents; name one with --agent")
        return f"/v1/agents/{found[0]['id']}"

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        import httpx

        try:
            yield
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"no answer from {self.url}: {error or type(error).__name__}") from error
        except UnicodeEncodeError as error:
            raise Invalid("an argument is not valid UTF-8") from error
        except ValueError as error:
            raise Unavailable(f"{self.url} did not answer with JSON; is it a Souveraine server?") from error


def connect(data_dir: Path | None, url: str | None, key: str | None, user: str | None) -> Api:
    """Connects to `url` or the local server. A folder's secret goes to a `url` only if both are named."""
    if url and (key or data_dir is None):
        return Api(url, key, user, local=False)

    from souveraine.settings import load_settings
    from souveraine_cli.common.addresses import gateway_url

    settings = load_settings(data_dir)
    if not (key or settings.cluster.secret or settings.cluster.secret_file):
        raise Unavailable(f"no server is running in {settings.data_dir}; start one with `souveraine up`")
    secret = key or settings.cluster.read_secret()
    return Api(url or gateway_url(settings.server), secret, user, local=not url)


def _checked(response: "httpx.Response") -> "httpx.Response":
    if response.is_success:
        return response
    response.read()
    try:
        detail = str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        detail = f"{response.url} answered {response.status_code} {response.reason_phrase}"
    kinds = {400: Invalid, 422: Invalid, 404: NotFound, 409: Conflict, 412: Conflict}
    kinds |= dict.fromkeys((502, 503, 504), Unavailable)
    raise kinds.get(response.status_code, SouveraineError)(detail[:1000])
