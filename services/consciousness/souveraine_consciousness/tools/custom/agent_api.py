"""The part of Letta's API that a tool's `client` reaches: what the agent may do itself, and nothing else.

The worker answers, and not the gateway. So a request has the call's guard and conversation, holds no key that
could leak, and cannot wait for the turn that made it.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import ValidationError

from souveraine import errors
from souveraine.domain.text import clean, parse_json
from souveraine.errors import Forbidden, Invalid, NotFound, describe_problems
from souveraine.store.agent import agents, identities, tools
from souveraine.v1.memfs_pb2 import Change
from souveraine_consciousness.tools.custom import blocks, passages
from souveraine_consciousness.tools.definition import ToolContext
from souveraine_consciousness.tools.memory_access import write_change

Json = dict[str, Any]

_SEARCHES = {f"{field}_search": field for field in ("label", "description", "value")}
_IDENTITY_FIELDS = ("id", "identifier_key", "name", "identity_type", "properties")
_STATUSES = {Invalid: 400, Forbidden: 403, NotFound: 404, errors.Conflict: 409, errors.TooLarge: 413}
_STATUSES |= {errors.OverLimit: 429}


async def answer(context: ToolContext, method: str, url: str, body: bytes) -> object:
    parts = urlsplit(url)
    path = clean(unquote(parts.path)).rstrip("/").replace(f"/v1/agents/{context.agent.id}", "/v1/agents/~", 1)
    for route, handle in _ROUTES.items():
        if match := re.fullmatch(route, f"{method} {path}"):
            try:
                return await handle(context, _fields(parts.query, body), *match.groups())
            except ValidationError as error:
                raise Invalid(describe_problems(error.errors())) from error
    refusal = (
        f"a tool's client acts as its agent, so it cannot {method} {clean(parts.path)[:200]}; "
        "it can read that agent and its tools, and work on its blocks and passages"
    )
    raise Forbidden(refusal)


def status_of(error: errors.SouveraineError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 502)


async def agent_json(context: ToolContext, held: Mapping[str, blocks.Block]) -> Json:
    agent, shown = context.agent, [block.json() for block in held.values()]
    people = await context.backend.store.read(identities.of_agent, agent.id)
    return {
        "id": agent.id,
        "name": agent.name,
        "description": agent.description,
        "system": agent.config.instructions or "",
        "model": agent.config.model.handle,
        "timezone": agent.config.timezone,
        "created_at": datetime.fromtimestamp(agent.created_at, UTC).isoformat(),
        "metadata": agent.config.client_data.get("metadata"),
        "project_id": agent.config.client_data.get("project_id"),
        "tags": await context.backend.store.read(agents.tags_of, agent.id),
        "identity_ids": [one.id for one in people],
        "identities": [{name: asdict(one)[name] for name in _IDENTITY_FIELDS} for one in people],
        "tools": await _list_tools(context, {}),
        "blocks": shown,
        "memory": {"blocks": shown},
    }


def _fields(query: str, body: bytes) -> Json:
    fields: Json = {name: values[-1] for name, values in parse_qs(query).items()}
    if "tags" in fields:
        fields["tags"] = ",".join(parse_qs(query)["tags"]).split(",")
    if not isinstance(sent := parse_json(body or b"{}"), dict):
        raise Invalid("the body must be a JSON object")
    return fields | sent


def _page(items: list[Json], fields: Json) -> list[Json]:
    """The lists are short, but the SDK asks for what comes after the last item until it gets nothing."""
    if unknown := fields.keys() - {"after", "limit", "order", "label", *_SEARCHES}:
        raise Invalid(f"{min(unknown)}: a tool's client does not take this parameter")
    if not (limit := str(fields.get("limit", len(items)))).isdecimal() or len(limit) > 9:
        raise Invalid("limit: give a number")
    items = [item for item in items if fields.get("label") in (None, item.get("label"))]
    for name, field in _SEARCHES.items():
        sought = str(fields.get(name, "")).casefold()
        items = [item for item in items if sought in (item.get(field) or "").casefold()]
    items = items[::-1] if fields.get("order") == "desc" else items
    ids = [None, *(item["id"] for item in items)]
    if fields.get("after") not in ids:
        raise NotFound("the paging cursor names nothing in this list")
    return items[ids.index(fields.get("after")) :][: int(limit)]


async def _retrieve_agent(context: ToolContext, _: Json) -> Json:
    return await agent_json(context, await blocks.readable_blocks(context))


async def _list_tools(context: ToolContext, fields: Json) -> list[Json]:
    held = await context.backend.store.read(tools.attached_tools, context.agent.id)
    return _page([{"id": one.id, "name": one.name, "description": one.description} for one in held], fields)


async def _list_blocks(context: ToolContext, fields: Json) -> list[Json]:
    return _page([block.json() for block in (await blocks.readable_blocks(context)).values()], fields)


async def _list_all_blocks(context: ToolContext, fields: Json) -> list[Json]:
    found = blocks.readable(context, await blocks.all_blocks(context))
    return _page([block.json() for block in found.values()], fields)


async def _retrieve_block(context: ToolContext, _: Json, key: str) -> Json:
    block = await blocks.find_block(context, key)
    await context.guard.authorize([f"read:memory/{block.file.path}"])
    return block.json()


async def _update_block(context: ToolContext, fields: Json, key: str) -> Json:
    block = await blocks.find_block(context, key)
    await context.guard.authorize([f"write:memory/{block.file.path}"])
    await blocks.edit_block(context, block, fields)
    return _written(context, await blocks.find_block(context, block.id))


async def _create_block(context: ToolContext, fields: Json) -> Json:
    if not isinstance(label := fields.get("label"), str):
        raise Invalid("label: give the block's label")
    return _written(context, await blocks.create_block(context, label, fields))


async def _move_block(context: ToolContext, _: Json, verb: str, block_id: str) -> Json:
    await blocks.move_block(context, await blocks.find_block(context, block_id), attached=verb == "attach")
    return await _retrieve_agent(context, {})


async def _delete_block(context: ToolContext, _: Json, block_id: str) -> Json:
    block = await blocks.find_block(context, block_id)
    await context.guard.authorize([f"write:memory/{block.file.path}"])
    await write_change(context, f"Delete {block.file.path}", Change(path=block.file.path, delete=True))
    return {"id": block.id, "deleted": True}


def _written(context: ToolContext, block: blocks.Block) -> Json:
    """Being allowed to write a block does not show what is in it."""
    if blocks.readable(context, {block.label: block}):
        return block.json()
    return {"id": block.id, "label": block.label, "value": ""}


_ROUTES: dict[str, Callable[..., Awaitable[object]]] = {
    "GET /v1/agents/~": _retrieve_agent,
    "GET /v1/agents/~/tools": _list_tools,
    "GET /v1/agents/~/core-memory/blocks": _list_blocks,
    "GET /v1/blocks": _list_all_blocks,
    "POST /v1/blocks": _create_block,
    "PATCH /v1/agents/~/core-memory/blocks/(attach|detach)/(.+)": _move_block,
    "GET /v1/(?:agents/~/core-memory/)?blocks/(.+)": _retrieve_block,
    "PATCH /v1/(?:agents/~/core-memory/)?blocks/(.+)": _update_block,
    "DELETE /v1/blocks/(.+)": _delete_block,
    "GET /v1/agents/~/archival-memory": passages.listed,
    "POST /v1/agents/~/archival-memory": passages.add,
    "GET /v1/agents/~/archival-memory/search": passages.found,
    r"DELETE /v1/agents/~/archival-memory/([\w-]+)": passages.delete,
}
"""`~` stands for the agent's own id."""
