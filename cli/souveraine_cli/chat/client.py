"""The chat's client of one conversation. It reconnects when a stream drops."""

import itertools
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import httpx

from souveraine.errors import Invalid, NotFound, SouveraineError, Unavailable
from souveraine_cli.common.api import Api, segment
from souveraine_cli.common.output import print_remark
from souveraine_cli.common.terminal_zone import terminal_zone

FIRST_NAME = "Souveraine"
DROPPED = "dropped"
"""The `message_type` of a frame made here: the connection broke for `reason`, and is being tried again."""

_RETRIES_UNSENT, _RETRIES_SENT = 3, 30
# The server sends a ping every 15 seconds.
_TIMEOUT = httpx.Timeout(45, connect=10)
# It says nothing while it reads attached files.
_READING_TIMEOUT = httpx.Timeout(600, connect=10)


def user_message(text: str, files: Sequence[Any] = ()) -> dict[str, Any]:
    """A message with a fresh otid. The server takes an otid once, so it is safe to send again."""
    return {"role": "user", "content": text, "otid": str(uuid.uuid4())} | ({"files": files} if files else {})


def approval_message(decisions: list[dict[str, Any]]) -> dict[str, Any]:
    return {"type": "approval", "approvals": decisions, "otid": str(uuid.uuid4())}


@dataclass(frozen=True)
class ChatClient:
    api: Api
    agent: Any
    conversation: str

    def get(self, path: str, /, **params: Any) -> Any:
        """Fetches a path under the agent's own route."""
        return self.api.get(self.route(path), **params)

    def route(self, path: str) -> str:
        return f"/v1/agents/{segment(self.agent['id'])}/{path}"

    def switch_to(self, conversation: str) -> "ChatClient":
        return open_chat(self.api, self.agent["id"], conversation)

    def switch_to_new(self, title: str) -> "ChatClient":
        body = {"agent_id": self.agent["id"], "summary": title or None}
        return replace(self, conversation=self.api.request("POST", "/v1/conversations", json=body)["id"])

    def recent(self, count: int) -> list[Any]:
        return list(self.get("messages", conversation_id=self.conversation, order="desc", limit=count))[::-1]

    def cancel(self) -> None:
        path = f"/v1/conversations/{segment(self.conversation)}/cancel"
        self.api.request("POST", path, params={"agent_id": self.agent["id"]}, timeout=_TIMEOUT)

    def send(self, message: Any, headers: dict[str, str] | None = None) -> Iterator[Any]:
        """Sends a message and yields the run's frames. The first is a ping that confirms it is stored."""
        path = f"/v1/conversations/{segment(self.conversation)}/messages"
        timeout = _TIMEOUT
        if files := message.get("files"):
            content = [{"type": "text", "text": message["content"]}, *files]
            message, timeout = {"role": "user", "content": content, "otid": message["otid"]}, _READING_TIMEOUT
        body = {"agent_id": self.agent["id"], "messages": [message], "stream_tokens": True}
        seen = failures = 0
        retries = _RETRIES_UNSENT
        while True:
            try:
                sent = body | {"include_pings": True}
                for _, frame in self.api.stream("POST", path, json=sent, headers=headers, timeout=timeout):
                    seen, failures, retries = frame.get("seq_id") or seen, 0, _RETRIES_SENT
                    if frame.get("run_id"):
                        path, body = f"/v1/runs/{segment(frame['run_id'])}/stream", {"starting_after": seen}
                    yield frame
                return
            except Unavailable as error:
                if (failures := failures + 1) > retries:
                    raise
                yield {"message_type": DROPPED, "reason": str(error)}
                _pause(failures)

    def events(self) -> Iterator[Any]:
        """Yields the agent's events from all its conversations, for as long as it exists."""
        position: dict[str, str] = {}
        failures = itertools.count(1)
        while True:
            try:
                for cursor, frame in self.api.stream(
                    "GET", self.route("events"), params=position, timeout=_TIMEOUT
                ):
                    position, failures = {"after": cursor}, itertools.count(1)
                    yield frame
            except SouveraineError as error:
                if not position or isinstance(error, NotFound | Invalid):
                    raise
                yield {"message_type": DROPPED, "reason": str(error)}
            _pause(next(failures))


def _pause(failures: int) -> None:
    time.sleep(min(0.3 * failures, 2))


def open_chat(api: Api, name: str | None, conversation: str) -> ChatClient:
    agent = api.agent(name) if name else None
    if conversation != "default":
        owner = api.get(f"/v1/conversations/{segment(conversation)}")["agent_id"]
        if agent and agent["id"] != owner:
            raise Invalid(f"{conversation} is a conversation of another agent, {owner}")
        agent = agent or api.agent(owner)
    return ChatClient(api, agent or _first_agent(api), conversation)


def _first_agent(api: Api) -> Any:
    api.allow_new_user()
    if agents := api.get("/v1/agents/", order="asc", limit=1):
        return agents[0]
    print_remark(f"made a first agent, {FIRST_NAME}")
    return api.request("POST", "/v1/agents/", json={"name": FIRST_NAME, "timezone": terminal_zone()})
