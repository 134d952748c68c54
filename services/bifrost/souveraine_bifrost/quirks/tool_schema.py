"""Mends a tool's parameter schema, since one that a provider dislikes fails the whole request."""

from typing import Any

from souveraine_bifrost.quirks.json_values import Json, value_at

_UNIONS = ("anyOf", "oneOf", "allOf")
_NOT_AT_THE_ROOT = (*_UNIONS, "enum", "const", "not", "if", "then", "else", "$ref")
_BY_NAME = ("properties", "$defs", "definitions")
_ANY_ITEM = {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean", "object")]}
_TYPE_NAMES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPE_NAMES |= {"list": "array", "tuple": "array", "dict": "object"}
_TYPES = {"string", "integer", "number", "boolean", "array", "object", "null"}
_MAX_BRANCHES = 64


def mended_parameters(schema: Json) -> Json:
    """A schema with an object at its root, no stricter than the original. Tools check their arguments."""
    root = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_ROOT}
    properties, required, choices = _flattened(schema, schema, [_MAX_BRANCHES])
    root |= {"type": "object", "properties": properties, "required": required}
    if len(choices) > 1:
        note = f"Give one of these sets: {'; or '.join(choices)}."
        root["description"] = f"{root.get('description') or ''} {note}".strip()
    return _mended(root)


def resolve(reference: Any, root: Json) -> Json | None:
    """What a `$ref` inside the schema points at."""
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    node = value_at(root, *(key.replace("~1", "/").replace("~0", "~") for key in reference.split("/")[1:]))
    return node if isinstance(node, dict) else None


def _flattened(node: Json, root: Json, fuel: list[int]) -> tuple[Json, list[str], list[str]]:
    """The properties of all branches, the names that each requires, and those of each alternative."""
    properties = dict(node["properties"]) if isinstance(node.get("properties"), dict) else {}
    required = _names(node.get("required"))
    choices: list[str] = []
    for keyword in ("$ref", *_UNIONS):
        branches = [resolve(node.get("$ref"), root)] if keyword == "$ref" else node.get(keyword)
        demands = []
        for branch in branches if isinstance(branches, list) else ():
            if isinstance(branch, dict) and fuel[0] > 0:
                fuel[0] -= 1
                more, demanded, inner = _flattened(branch, root, fuel)
                properties |= {name: _either(properties.get(name), field) for name, field in more.items()}
                demands.append(demanded)
                choices += inner
        if keyword in ("$ref", "allOf"):
            required += [name for demanded in demands for name in demanded]
        elif demands:
            required += [name for name in demands[0] if all(name in other for other in demands)]
            choices += [", ".join(demanded) for demanded in demands if demanded]
    return properties, list(dict.fromkeys(required)), list(dict.fromkeys(choices))


def _either(known: Any, other: Any) -> Any:
    options = known["anyOf"] if isinstance(known, dict) and [*known] == ["anyOf"] else [known]
    if known is None or not isinstance(options, list):
        return other
    return known if other in options else {"anyOf": [*options, other]}


def _mended(node: Any) -> Json:
    if not isinstance(node, dict):
        return {}
    mended = {key: value for key, value in node.items() if key not in ("$schema", "$id", "type", "required")}
    if kind := _type(node):
        mended = {"type": kind} | mended
    for keyword in _BY_NAME:
        if keyword in mended:
            named = mended[keyword] if isinstance(mended[keyword], dict) else {}
            mended[keyword] = {name: _mended(field) for name, field in named.items()}
    for keyword in _UNIONS:
        if isinstance(branches := mended.pop(keyword, None), list) and branches:
            mended[keyword] = [_mended(branch) for branch in branches]
    if isinstance(mended.get("additionalProperties"), dict):
        mended["additionalProperties"] = _mended(mended["additionalProperties"])
    if kind and "object" in kind:
        mended.setdefault("properties", {})
    if kind and "array" in kind:
        mended["items"] = _items(mended.pop("prefixItems", None) or mended.get("items"))
    if required := [name for name in _names(node.get("required")) if name in mended.get("properties", ())]:
        mended["required"] = required
    if not isinstance(mended.get("description", ""), str):
        del mended["description"]
    return mended


def _type(node: Json) -> str | list[str] | None:
    given = node.get("type") or ("array" if "items" in node else None)
    names = [_TYPE_NAMES.get(name.lower(), name.lower()) for name in _names([given]) or _names(given)]
    kinds = [name for name in dict.fromkeys(names) if name in _TYPES]
    return kinds if len(kinds) > 1 else next(iter(kinds), None)


def _items(items: Any) -> Json:
    """An array's item schema. A tuple's positions become alternatives, which every provider takes."""
    if isinstance(items, list) and items:
        return {"anyOf": [_mended(item) for item in items]}
    return _mended(items) or _mended(_ANY_ITEM)


def _names(value: Any) -> list[str]:
    return [name for name in value if isinstance(name, str)] if isinstance(value, list) else []
