"""The routes that a limited key may use. Any that is not listed here is closed to it.

A route listed for one agent must find things only through `RequestContext`, whose lookups hide other agents.
A route that carries many commands is listed as reading, and checks each of them itself.
"""

from starlette.requests import HTTPConnection

from souveraine.errors import Forbidden
from souveraine.store.account.users import Caller


def _routes(method: str, prefix: str, endings: str) -> set[str]:
    """`.` stands for the prefix alone."""
    return {f"{method} {prefix}/{ending}".removesuffix("/.") for ending in endings.split()}


_AGENT = "/v1/agents/{agent_id}"
_CONVERSATION = "/v1/conversations/{conversation_id}"
_GIT = "/v1/git/{agent_id}/state.git"

READS_ONE_AGENT = {
    *_routes("GET", "/v1", "caller health models models/embedding agents agents/count conversations"),
    *_routes("GET", "/v1", "messages messages/{message_id} runs steps"),
    *_routes("GET", "/openai/v1", "models models/{model}"),
    *_routes("GET", _AGENT, ". context messages events notices usage tools skills repositories identity"),
    *_routes(
        "GET", _AGENT, "core-memory/blocks core-memory/blocks/{label} facts facts/count folders files index"
    ),
    *_routes("GET", _AGENT, "archival-memory archival-memory/search schedule schedule/{schedule_id}"),
    *_routes("GET", _AGENT, "memory/files memory/files/{path} memory/history memory/diff memory/verify"),
    *_routes("GET", _AGENT, "beliefs beliefs/{topic} snapshot ingest/{job_id} inbox ledgers passes"),
    *_routes("GET", _AGENT, "constitution constitution/check constitution/unbound kill-switches"),
    *_routes("GET", _AGENT, "audit audit/verify git/status workspace workspace/files/{path}"),
    *_routes("GET", _AGENT, "reminders reminders/{schedule_id} skills/{skill_name}"),
    *_routes("GET", _AGENT, "conversations standing"),
    *_routes("GET", "/v1", "fired-reminders messages/{message_id}/recalled"),
    *_routes("GET", "/v1/server", "constitution constitution/file"),
    *_routes("GET", _CONVERSATION, ". messages events transcript"),
    *_routes("GET", "/v1/runs/{run_id}", ". messages steps trace usage"),
    *_routes("GET", "/v1/steps/{step_id}", ". messages metrics trace"),
    *_routes("GET", _GIT, ". info/refs"),
    *_routes("POST", "/v1", "messages/search passages/search runs/{run_id}/stream"),
    *_routes("POST", _AGENT, "recompile identity/verify mcp"),
    *_routes("POST", _CONVERSATION, "recompile"),
    *_routes("POST", _GIT, "{service}"),
    # Each command on a socket is judged as the route that does the same.
    *("WS /", "WS /ws", "GET /app-server-info", "GET /healthz", "GET /readyz"),
}
"""Open to every limited key."""

WRITES_ONE_AGENT = {
    *_routes("POST", "", "v1/chat/completions openai/v1/chat/completions v1/conversations"),
    *_routes("POST", _AGENT, "messages messages/stream messages/async messages/cancel summarize"),
    *_routes("POST", _AGENT, "archival-memory forget memory/restore git/commit schedule ingest"),
    *_routes("POST", _AGENT, "facts/{fact_id}/accept facts/{fact_id}/reject"),
    *_routes("POST", _AGENT, "facts facts/restore facts/{fact_id}/undo"),
    *_routes("PATCH", _AGENT, "reset-messages facts/{fact_id} core-memory/blocks/{label}"),
    *_routes("POST", _AGENT, "reminders reminders/preview"),
    *_routes("PATCH", _AGENT, "reminders/{schedule_id}"),
    *_routes("PATCH", _AGENT, "files/close-all files/{file_id}/close files/{file_id}/open"),
    *_routes("PUT", _AGENT, "memory/files/{path} workspace/files/{path}"),
    *_routes("DELETE", _AGENT, "memory/files/{path} workspace/files/{path}"),
    *_routes("DELETE", _AGENT, "archival-memory/{passage_id} schedule/{schedule_id} inbox/{thought_id}"),
    *_routes("POST", _CONVERSATION, "messages stream cancel compact fork import"),
    *_routes("PATCH", _CONVERSATION, "."),
    *_routes("DELETE", _CONVERSATION, "."),
    *_routes("POST", "/v1/runs/{run_id}", "retry withdraw regenerate"),
    *_routes("POST", "/v1/messages/{message_id}", "edit"),
    *_routes("PATCH", "/v1/steps/{step_id}", "feedback"),
}
"""Open to a key for one agent: talking with it and changing its memory, but not how it is set up."""

READS_THE_ACCOUNT = {
    *_routes("GET", "/v1", "changes usage server/caps tool-support tags archives archives/{archive_id}"),
    *_routes("GET", "/v1/blocks", ". count {block_id} {block_id}/agents"),
    *_routes("GET", "/v1/tools", ". count {tool_id}"),
    *_routes("POST", "/v1/tools", "search"),
    *_routes("GET", "/v1/folders", ". {folder_id} {folder_id}/agents {folder_id}/files"),
    *_routes("GET", "/v1/folders/{folder_id}/files/{file_id}", ". original"),
    *_routes("GET", "/v1/identities", ". count {identity_id} {identity_id}/agents {identity_id}/blocks"),
    *_routes("GET", "/v1/mcp-servers", ". {mcp_server_id} {mcp_server_id}/tools"),
    *_routes("GET", _AGENT, "export export/whole mcp-servers secrets deliveries channels"),
    *_routes("GET", _AGENT, "channels/{channel_id} imports imports/{import_id} learning"),
}
"""Open to a key that reads all of its user's agents."""

_FOR_ALL = {"GET /", "HEAD /", "GET /viewport/{name}"}
"""Public, but a key that comes with a request for one is sometimes looked up."""


def may_use(caller: Caller, route: str) -> bool:
    """`route` is a method, or `WS`, and a path as the OpenAPI document has it."""
    if not caller.limited or route in READS_ONE_AGENT or route in _FOR_ALL:
        return True
    if caller.agent_id is None:
        return route in READS_THE_ACCOUNT
    return not caller.read_only and route in WRITES_ONE_AGENT


async def check_key_limits(connection: HTTPConnection) -> None:
    """`new_router` makes it a dependency of every route."""
    caller: Caller | None = connection.scope.get("caller")
    if caller is None or not caller.limited:
        return
    route = f"{connection.scope.get('method', 'WS')} {connection.scope['route'].path_format}"
    require_route(caller, route)


def require_route(caller: Caller, route: str, action: str | None = None) -> None:
    """`action` is what the caller asked for, if that was not the route itself."""
    if not may_use(caller, route):
        raise Forbidden(f"This key is limited to {caller.limit}, so it cannot {action or route}.")
