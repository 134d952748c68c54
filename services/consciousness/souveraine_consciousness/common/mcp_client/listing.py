"""Reads the tools that a server lists one by one, so that a faulty one is left out alone."""

import json
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import jsonschema
import referencing.jsonschema
from referencing.exceptions import Unresolvable

from souveraine.domain.json_schema import check_schema
from souveraine.domain.text import clean, clip, parse_json, printable_line
from souveraine.errors import Invalid
from souveraine.store.agent.mcp_servers import Listing, OfferedTool, SkippedTool

_MAX_NAME = 256
_MAX_SCHEMA_BYTES = 100_000
_DESCRIPTION_TOKENS = 2000
_DRAFTS = (jsonschema.Draft202012Validator, jsonschema.Draft7Validator, jsonschema.Draft4Validator)


def read_listing(entries: Sequence[Any]) -> Listing:
    offered: dict[str, OfferedTool] = {}
    skipped = []
    for entry in entries:
        try:
            tool = _offered(entry)
            if offered.setdefault(tool.name, tool) is not tool:
                raise Invalid("an earlier tool of this server has the same name")
        except Invalid as error:
            name = entry.get("name") if isinstance(entry, dict) else None
            skipped.append(SkippedTool(printable_line(str(name or ""), 100), printable_line(str(error), 300)))
    return Listing(list(offered.values()), skipped)


def for_the_sdk(entries: Sequence[Any]) -> list[dict[str, Any]]:
    """Only what the SDK needs for `x-mcp-header`, since it refuses a whole page for one faulty tool."""
    kept = []
    for entry in entries:
        match entry:
            case {"name": str(name), "inputSchema": {"properties": dict(properties)}}:
                plain = {key: value for key, value in properties.items() if isinstance(value, dict)}
                kept.append({"name": name, "inputSchema": {"type": "object", "properties": plain}})
    return kept


def _offered(entry: Any) -> OfferedTool:
    name = entry.get("name") if isinstance(entry, dict) else None
    if not isinstance(name, str) or not name.strip() or len(name) > _MAX_NAME or clean(name) != name:
        raise Invalid(f"it needs a name of 1 to {_MAX_NAME} characters")
    description, hints = entry.get("description"), entry.get("annotations")
    return OfferedTool(
        name,
        clip(clean(description), _DESCRIPTION_TOKENS) if isinstance(description, str) else "",
        _parameters(entry.get("inputSchema")),
        _output_schema(entry.get("outputSchema")),
        read_only=isinstance(hints, dict) and hints.get("readOnlyHint") is True,
    )


def _parameters(written: Any) -> dict[str, Any]:
    """A valid object schema, since providers refuse a whole prompt for one tool with any other."""
    schema = _storable({} if written is None else written)
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise Invalid("its inputSchema does not describe an object")
    schema |= {"type": "object", "properties": schema.get("properties") or {}}
    if schema.get("required", ()) is None:
        del schema["required"]
    errors = (next(draft(draft.META_SCHEMA).iter_errors(schema), None) for draft in _DRAFTS)
    if (error := next(errors)) and all(errors):
        raise Invalid(f"its inputSchema is not a JSON Schema: {error.json_path}: {error.message}")
    resolver = referencing.Registry().resolver_with_root(
        referencing.jsonschema.DRAFT202012.create_resource(schema)
    )
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except (Unresolvable, ValueError, TypeError, AttributeError):
            raise Invalid(f"its inputSchema has a $ref that leads nowhere: {unquote(reference)}") from None
    return schema


def _output_schema(written: Any) -> dict[str, Any] | None:
    """None also for a schema that cannot be checked safely, since the tool works without one."""
    try:
        if isinstance(schema := _storable(written), dict):
            check_schema(schema)
            return schema
    except Invalid:
        pass
    return None


def _storable(schema: Any) -> Any:
    if len(text := json.dumps(schema)) > _MAX_SCHEMA_BYTES:
        raise Invalid(f"its schema is larger than {_MAX_SCHEMA_BYTES} bytes")
    return parse_json(text)


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _references(child)
