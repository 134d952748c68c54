"""What providers demand of JSON Schemas, and what a strict schema makes of an answer."""

from tests.support.model_requests import smallest

UNIONS = ("oneOf", "anyOf", "allOf")
_NOT_IN_OPENAI = (
    *("oneOf", "allOf", "not", "if", "dependentRequired", "dependentSchemas"),
    *("uniqueItems", "contains", "propertyNames", "minProperties", "maxProperties"),
)
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_NOT_IN_ANTHROPIC = {
    "array": ("maxItems", "uniqueItems"),
    "integer": _BOUNDS,
    "number": _BOUNDS,
    "string": ("minLength", "maxLength"),
}


def walk(schema, path=()):
    """Each schema within this one, and its path."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for key in ("properties", "$defs", "definitions"):
        for name, child in (schema.get(key) or {}).items():
            yield from walk(child, (*path, key, name))
    for key in ("items", "additionalProperties"):
        yield from walk(schema.get(key), (*path, key))
    for key in (*UNIONS, "prefixItems"):
        for index, child in enumerate(schema.get(key, [])):
            yield from walk(child, (*path, key, str(index)))


def kinds(schema):
    kind = schema.get("type", [])
    return [kind] if isinstance(kind, str) else kind


def arrays_without_items(schema):
    return [path for path, node in walk(schema) if "array" in kinds(node) and "items" not in node]


def openai_faults(schema, strict):
    if schema.get("type") != "object" or any(key in schema for key in (*UNIONS, "enum", "const", "not")):
        yield (
            "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'const'/'not' "
            "at the top level."
        )
    for path in arrays_without_items(schema):
        yield f"In context={path}, array schema missing items."
    if strict:
        for path, node in walk(schema):
            yield from (f"In context={path}, {fault}" for fault in _openai_strict_faults(node))


def _openai_strict_faults(node):
    yield from (f"'{key}' is not permitted." for key in _NOT_IN_OPENAI if key in node)
    if "$ref" in node and len(node) > 1:
        yield f"$ref cannot have keywords {set(node) - {'$ref'}}."
    if not node.keys() & {"type", "$ref", "anyOf"}:
        yield "schema must have a 'type' key."
    if "object" in kinds(node):
        if node.get("additionalProperties") is not False:
            yield "'additionalProperties' is required to be supplied and to be false."
        for name in node.get("properties", {}):
            if name not in node.get("required", []):
                yield (
                    "'required' is required to be supplied and to be an array including every key in "
                    f"properties. Missing '{name}'."
                )


def anthropic_strict_faults(schema):
    for _, node in walk(schema):
        if "oneOf" in node:
            yield "Schema type 'oneOf' is not supported"
        if not node.keys() & {"type", "$ref", "enum", "const", *UNIONS}:
            yield (
                "Empty schema ({}) that accepts any JSON value is not supported. Please specify a concrete "
                "type."
            )
        if "object" in kinds(node) and node.get("additionalProperties") is not False:
            yield "For 'object' type, 'additionalProperties' must be explicitly set to false"
        for kind in kinds(node):
            for key in _NOT_IN_ANTHROPIC.get(kind, ()):
                if key in node:
                    yield f"For '{kind}' type, property '{key}' is not supported"
        if node.get("minItems", 0) > 1:
            yield "For 'array' type, 'minItems' values other than 0 or 1 are not supported"
    if _recursive(schema, schema, ()):
        yield "Circular reference detected in schema definitions. Self-referencing schemas are not supported."


def _target(reference, root):
    for key in reference.split("/")[1:]:
        root = root[key]
    return root


def _recursive(schema, root, seen):
    references = {node["$ref"] for _, node in walk(schema) if "$ref" in node}
    return any(ref in seen or _recursive(_target(ref, root), root, (*seen, ref)) for ref in references)


def completed(value, schema, root=None):
    """The value with the required properties that it omits, as constrained decoding would write them."""
    root = root or schema
    if "$ref" in schema:
        return completed(value, _target(schema["$ref"], root), root)
    for option in schema.get("anyOf", []):
        if _could_be(value, option, root):
            return completed(value, option, root)
    if isinstance(value, list):
        return [completed(item, schema.get("items", {}), root) for item in value]
    if not isinstance(value, dict):
        return value
    fields = schema.get("properties", {})
    omitted = {
        name: _least(fields.get(name, {}), root) for name in schema.get("required", []) if name not in value
    }
    return {name: completed(item, fields.get(name, {}), root) for name, item in value.items()} | omitted


def _least(schema, root):
    return None if "null" in kinds(schema) and None in schema.get("enum", [None]) else smallest(schema, root)


def _could_be(value, schema, root):
    if "$ref" in schema:
        return _could_be(value, _target(schema["$ref"], root), root)
    if "anyOf" in schema:
        return any(_could_be(value, option, root) for option in schema["anyOf"])
    if "const" in schema or "enum" in schema:
        return value in schema.get("enum", [schema.get("const")])
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        fitting = (name in fields and _could_be(item, fields[name], root) for name, item in value.items())
        return "object" in kinds(schema) and all(fitting)
    return not isinstance(value, list) or "array" in kinds(schema)
