"""Reads a Letta REST server. It sends nothing but GETs."""

from collections.abc import Iterator
from typing import Any

from souveraine.errors import NotFound, Unavailable
from souveraine_cli.common.api import Api, segment

_PAGE = 100
_PASSAGE_FIELDS = ("id", "text", "tags", "created_at", "metadata", "archive_id")
_RELATIONS = ("tags", "secrets", "sources", "identities", "managed_group")


class LettaSource:
    def __init__(self, url: str, key: str | None) -> None:
        self._api = Api(url.rstrip("/").removesuffix("/v1"), key, None, local=False)

    def agents(self) -> list[Any]:
        return list(self._each("/v1/agents/", order="asc"))

    def agent(self, agent_id: str) -> Any:
        """Fetches an agent with its relations, which Letta leaves empty unless they are asked for."""
        return self._api.get(
            f"/v1/agents/{segment(agent_id)}", include=[f"agent.{name}" for name in _RELATIONS]
        )

    def all_blocks(self) -> list[Any]:
        return list(self._each("/v1/blocks/", order="asc"))

    def blocks(self, agent_id: str) -> list[Any]:
        return list(self._each(f"/v1/agents/{segment(agent_id)}/core-memory/blocks"))

    def tools(self, agent_id: str) -> list[Any]:
        return list(self._each(f"/v1/agents/{segment(agent_id)}/tools"))

    def passages(self, agent_id: str) -> Iterator[Any]:
        for passage in self._each(f"/v1/agents/{segment(agent_id)}/archival-memory", ascending=True):
            yield {field: passage.get(field) for field in _PASSAGE_FIELDS}

    def archives(self, agent_id: str) -> list[Any]:
        try:
            return list(self._each("/v1/archives/", agent_id=agent_id, order="asc"))
        except NotFound:
            # Before Letta had archives, every passage was one agent's own.
            return []

    def conversations(self, agent: Any) -> Iterator[tuple[Any, list[Any]]]:
        """Yields each conversation with its messages, oldest first."""
        default = {"id": "default", "in_context_message_ids": agent.get("message_ids")}
        yield (
            default,
            self._messages(f"/v1/agents/{segment(agent['id'])}/messages", conversation_id="default"),
        )
        try:
            listed = list(self._each("/v1/conversations/", agent_id=agent["id"], archive_status="all"))
        except NotFound:
            # Letta gained conversations late in its life.
            return
        for conversation in listed:
            path = f"/v1/conversations/{segment(conversation['id'])}"
            yield self._api.get(path), self._messages(f"{path}/messages")

    def _messages(self, path: str, **params: Any) -> list[Any]:
        """Lists messages oldest first, the one order in which all servers agree on `after` and `before`.

        Servers that predate `order` begin with the newest page, so the list is also followed backwards.
        """
        messages = list(self._each(path, order="asc", **params))
        seen = {message["id"] for message in messages}
        while messages:
            page = self._page(path, order="asc", before=messages[0]["id"], **params)
            if not (older := [message for message in page if message["id"] not in seen]):
                break
            seen.update(message["id"] for message in older)
            messages[:0] = older
        return messages

    def _each(self, path: str, **params: Any) -> Iterator[Any]:
        """Pages through a list. Stops at the first page with nothing new, as some lists ignore the cursor."""
        seen: set[tuple[str, str]] = set()
        while page := [item for item in self._page(path, **params) if _identity(item) not in seen]:
            seen.update(map(_identity, page))
            params["after"] = page[-1]["id"]
            yield from page

    def _page(self, path: str, **params: Any) -> list[Any]:
        page = self._api.get(path, **params, limit=_PAGE)
        if not isinstance(page, list) or not all(isinstance(item, dict) and "id" in item for item in page):
            raise Unavailable(f"{self._api.url}{path} did not answer as a Letta server does")
        return page


def _identity(item: Any) -> tuple[str, str]:
    """The key of an item. It includes the type, since the pieces of one message share an id."""
    return item["id"], item.get("message_type", "")
