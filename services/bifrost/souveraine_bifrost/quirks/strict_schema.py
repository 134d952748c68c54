"""Converts a JSON schema to the subset that both OpenAI's and Anthropic's strict modes take."""

import json
from typing import Any

from souveraine_bifrost.quirks.json_values import Json
from souveraine_bifrost.quirks.tool_schema import resolve

_KEPT = ("type", "enum", "const", "title", "description")
_DESCRIBED = (
    "minLength maxLength pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf "
    "minItems maxItems uniqueItems default"
)
_STRUCTURE = (
    "properties required additionalProperties items anyOf oneOf $defs definitions $schema $id examples"
)
_KNOWN = {*_KEPT, *_DESCRIBED.split(), *_STRUCTURE.split()}
_MAX_DEPTH = 12
_MAX_NODES = 2000
_NULL = {"type": "null"}


class _NotStrict(Exception):
    pass


def strict_schema(schema: Json) -> Json | None:
    """Closes objects, requires every property and moves bounds into descriptions.

    None if the schema cannot be expressed so.
    """
    try:
        strict = _Converter(schema).convert(schema, 0)
    except _NotStrict:
        return None
    return strict if strict.get("type") == "object" else None


def without_added_nulls(value: Any, schema: Any, root: Json) -> Any:
    """Leaves out the nulls that stand for optional properties, which a strict schema makes required."""
    if not isinstance(schema, dict):
        return value
    schema = resolve(schema.get("$ref"), root) or schema
    for branch in _branches(schema):
        value = without_added_nulls(value, resolve(branch.get("$ref"), root) or _flat(branch), root)
    if isinstance(value, list):
        return [without_added_nulls(item, schema.get("items"), root) for item in value]
    if not isinstance(value, dict) or not isinstance(properties := schema.get("properties"), dict):
        return value
    optional = set(properties).difference(schema.get("required") or ())
    return {
        name: without_added_nulls(item, properties.get(name), root)
        for name, item in value.items()
        if item is not None or name not in optional or _takes_null(properties[name])
    }


class _Converter:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._nodes = 0

    def convert(self, node: Any, depth: int) -> Json:
        self._nodes += 1
        # References are written out, so a recursive schema runs into these limits.
        if not isinstance(node, dict) or depth > _MAX_DEPTH or self._nodes > _MAX_NODES:
            raise _NotStrict
        if "$ref" in node:
            rest = {key: value for key, value in node.items() if key != "$ref"}
            return self.convert((resolve(node["$ref"], self._root) or {"unresolved": True}) | rest, depth + 1)
        if not _KNOWN.issuperset(node):
            raise _NotStrict
        strict = {key: node[key] for key in _KEPT if key in node}
        if bounds := [f"{key}: {json.dumps(node[key])}" for key in _DESCRIBED.split() if key in node]:
            strict["description"] = f"{node.get('description', '')} ({', '.join(bounds)})".strip()
        if branches := _branches(node):
            return strict | {"anyOf": [self.convert(branch, depth + 1) for branch in branches]}
        if "type" not in node:
            raise _NotStrict
        if "array" in node["type"]:
            strict["items"] = self.convert(node.get("items"), depth + 1)
        return strict | self._closed(node, depth) if "object" in node["type"] else strict

    def _closed(self, node: Json, depth: int) -> Json:
        if not node.get("properties") or node.get("additionalProperties"):
            raise _NotStrict
        properties = {}
        for name, field in node["properties"].items():
            strict = self.convert(field, depth + 1)
            # One that has a default can be given that, and Anthropic limits the number of unions.
            given = name in node.get("required", ()) or "default" in field or _takes_null(field)
            properties[name] = strict if given else {"anyOf": [strict, _NULL]}
        return {"properties": properties, "required": [*properties], "additionalProperties": False}


def _branches(schema: Json) -> list[Json]:
    return [branch for branch in schema.get("anyOf") or schema.get("oneOf") or () if isinstance(branch, dict)]


def _flat(schema: Json) -> Json:
    return {key: value for key, value in schema.items() if key != "$ref"}


def _takes_null(schema: Any) -> bool:
    return isinstance(schema, dict) and any(
        "null" in node.get("type", "") for node in (schema, *_branches(schema))
    )
