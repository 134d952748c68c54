"""Checks JSON against a schema that a user wrote. `jsonschema` is slow to import, so it is loaded on use."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from souveraine.errors import Invalid

_CHECK_STEPS = 100_000
_RESTS_ON = {"additionalProperties": "patternProperties", "items": "prefixItems"}
"""Each of these keywords covers what the other leaves, so alone it would refuse too much."""


def check_schema(schema: dict[str, Any]) -> None:
    """Raises `Invalid` unless this is a JSON Schema that is safe to validate with."""
    import jsonschema
    import re2  # type: ignore[import-untyped]

    try:
        _validator().check_schema(schema)
        for node in _objects(schema):
            if "patternProperties" in node:
                raise Invalid("patternProperties is not supported")
            if isinstance(reference := node.get("$ref"), str) and not reference.startswith("#"):
                raise Invalid(f"a $ref may only point inside the schema, and {reference} does not")
            if isinstance(node.get("pattern"), str):
                re2.compile(node["pattern"])
    except jsonschema.SchemaError as error:
        raise Invalid(f"not a JSON Schema: {error.json_path}: {error.message}") from error
    except (re2.error, OverflowError, ValueError) as error:
        raise Invalid(f"a pattern is not in RE2's syntax: {error}") from error


def checkable_part(schema: Any) -> Any:
    """The schema without the keywords that `check_schema` refuses, at any depth."""
    if not isinstance(schema, dict):
        return schema if isinstance(schema, bool) else True
    if _is_checkable(schema):
        return schema
    kept: dict[str, Any] = {}
    for key, value in schema.items():
        if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
            kept[key] = {name: checkable_part(inner) for name, inner in value.items()}
        elif key in ("allOf", "anyOf", "oneOf") and isinstance(value, list) and value:
            # Alternatives that have lost a keyword may overlap.
            options = {"allOf" if key == "allOf" else "anyOf": [*map(checkable_part, value)]}
            kept["allOf"] = [*kept.get("allOf", ()), options]
        elif key in ("items", "additionalProperties"):
            kept[key] = checkable_part(value)
        elif _is_checkable({key: value}):
            kept[key] = value
    lost = schema.keys() - kept.keys()
    return {key: value for key, value in kept.items() if _RESTS_ON.get(key) not in lost}


def _is_checkable(schema: dict[str, Any]) -> bool:
    with suppress(Invalid):
        check_schema(schema)
        return True
    return False


def schema_problem(schema: dict[str, Any]) -> str | None:
    """Why this is no JSON Schema whose `$ref`s all name its own `$defs`, or None if it is one."""
    import jsonschema

    try:
        _validator().check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        return f"not a JSON Schema: {error.json_path}: {error.message}"
    known = {f"#/{folder}/{name}" for folder in ("$defs", "definitions") for name in schema.get(folder, ())}
    references = (node.get("$ref") for node in _objects(schema))
    stray = next((one for one in references if isinstance(one, str) and one not in known), None)
    return stray and f"the $ref {stray} is not among its $defs"


def schema_violation(value: Any, schema: dict[str, Any]) -> str | None:
    """Why the value does not fit the schema, or None if it fits."""
    import jsonschema
    import referencing
    from referencing.exceptions import Unresolvable

    try:
        # An empty registry fetches no address that a schema names.
        errors = _validator()(schema, registry=referencing.Registry()).iter_errors(value)
        error = jsonschema.exceptions.best_match(errors)
    except (Unresolvable, RecursionError):
        return "the schema has a $ref that leads nowhere"
    return None if error is None else f"{error.json_path}: {error.message}"


class _TooCostly(Exception):
    pass


def quick_violation(value: Any, schema: dict[str, Any]) -> str | None:
    """As `schema_violation`. A small schema can take for ever, so this gives up after a number of steps."""
    steps = iter(range(_CHECK_STEPS))

    class Counted(dict[str, Any]):
        def items(self) -> Any:
            if next(steps, None) is None:
                raise _TooCostly
            return super().items()

    def counted(pairs: Iterable[tuple[str, Any]]) -> Counted:
        # `$schema` would bring back Python's own patterns, and `uniqueItems` compares all pairs in one step.
        slow = ("$schema", "uniqueItems")
        return Counted((key, value) for key, value in pairs if key not in slow or isinstance(value, dict))

    with suppress(_TooCostly):
        return schema_violation(value, json.loads(json.dumps(schema), object_pairs_hook=counted))
    return None


@cache
def _validator() -> Any:
    import jsonschema
    import re2

    # Python's own patterns can take exponential time.
    def pattern(_: Any, wanted: str, value: Any, __: Any) -> Iterator[jsonschema.ValidationError]:
        if isinstance(value, str) and not re2.search(wanted, value):
            yield jsonschema.ValidationError(f"{value!r} does not match {wanted!r}")

    return jsonschema.validators.extend(jsonschema.Draft202012Validator, {"pattern": pattern})  # type: ignore[no-untyped-call]


def _objects(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _objects(child)
