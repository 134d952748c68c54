"""Turns a call's JSON into the Pydantic models and other types that the function expects."""

import contextlib
import datetime
import enum
import inspect
import json
import typing
import uuid
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]

_PLAIN: dict[str, Any] = {"string": str, "integer": int, "number": float, "boolean": bool, "null": None}
_FORMATS = {"date-time": datetime.datetime, "date": datetime.date, "time": datetime.time, "uuid": uuid.UUID}
_CONSTRAINTS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
}


def definitions(schema: Schema) -> dict[str, Schema]:
    """The types that an `args_json_schema` names, itself included."""
    return {str(schema.get("title", "Arguments")): schema} | (
        schema.get("$defs") or schema.get("definitions") or {}
    )


class SchemaTypes:
    """The classes of an `args_json_schema`. The SDK sends a function's source without them."""

    def __init__(self, schema: Schema) -> None:
        self._definitions = definitions(schema)
        self._building: set[str] = set()
        self.named: dict[str, Any] = {}
        for name in self._definitions:
            self._named(name)
        for model in self.named.values():
            if hasattr(model, "model_rebuild"):
                model.model_rebuild(_types_namespace=self.named)
        self.root = self._type({"$ref": next(iter(self._definitions))} | schema)

    def _named(self, name: str) -> Any:
        if name not in self.named and name not in self._building:
            self._building.add(name)
            schema = self._definitions[name]
            if "enum" in schema:
                mixed_in = {"type": str} if schema.get("type") == "string" else {}
                members = {str(value): value for value in schema["enum"]}
                self.named[name] = typing.cast(Any, enum.Enum)(name, members, **mixed_in)
            else:
                self.named[name] = self._model(name, schema) if "properties" in schema else self._type(schema)
        return self.named.get(name) or typing.ForwardRef(name)

    def _model(self, name: str, schema: Schema) -> Any:
        import pydantic

        fields: dict[str, Any] = {}
        for field, inner in schema["properties"].items():
            default = ... if field in schema.get("required", ()) else inner.get("default")
            checked = default is not None
            fields[field] = (self._type(inner), pydantic.Field(default, validate_default=checked))
        config = pydantic.ConfigDict(protected_namespaces=(), extra="allow")
        return pydantic.create_model(name, __config__=config, **fields)

    def _type(self, schema: Any) -> Any:
        import pydantic

        kind = self._bare_type(schema) if isinstance(schema, dict) else Any
        limits = {
            ours: schema[key] for key, ours in _CONSTRAINTS.items() if kind is not Any and key in schema
        }
        return _of(typing.Annotated, kind, pydantic.Field(**limits)) if limits else kind

    def _bare_type(self, schema: Schema) -> Any:
        kind = schema.get("type")
        if "$ref" in schema:
            return self._named(schema["$ref"].rpartition("/")[2])
        if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            return _of(typing.Union, *map(self._type, options))
        if "enum" in schema or "const" in schema:
            return _of(typing.Literal, *schema.get("enum", [schema.get("const")]))
        if isinstance(kind, list):
            return _of(typing.Union, *(self._bare_type(schema | {"type": one}) for one in kind))
        if kind == "array":
            return _of(list, self._type(schema.get("items")))
        if kind == "object" and schema.get("properties"):
            return self._model(schema.get("title", "Object"), schema)
        if kind == "object":
            return _of(dict, str, self._type(schema.get("additionalProperties")))
        return _FORMATS.get(schema.get("format", "")) or _PLAIN.get(kind or "", Any)


def converted(
    function: Callable[..., Any], given: dict[str, Any], schema_types: SchemaTypes | None
) -> dict[str, Any]:
    """The schema checks the arguments and fills in defaults. Then a parameter's own annotation decides."""
    parameters = inspect.signature(function).parameters
    hints = {name: _hint(function, name) for name in parameters}
    checked = {}
    if schema_types and hasattr(schema_types.root, "model_validate"):
        whole = schema_types.root.model_validate(given)
        for name, hint in hints.items():
            if name not in type(whole).model_fields and getattr(hint, "__name__", "") == type(whole).__name__:
                return {name: _as(hint, given)}
        # A schema does not say what a default factory makes, so there the function's own default is better.
        needed = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
        checked = {
            name: value
            for name, value in whole
            if name in given or name in needed or (name in parameters and value is not None)
        }
    return checked | {
        name: _as(hints[name], value) if hints.get(name) else checked.get(name, value)
        for name, value in given.items()
    }


def field_defaults(function: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    """For the parameters left out whose default is a `Field(...)`, which Python would pass as it is."""
    defaults = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in given and type(field := parameter.default).__name__ == "FieldInfo":
            if field.is_required():
                raise TypeError(f"the argument {name!r} is required")
            defaults[name] = field.get_default(call_default_factory=True)
    return defaults


def _hint(function: Callable[..., Any], name: str) -> Any:
    """None if the parameter has no annotation, or one that names nothing."""
    alone = type("Parameter", (), {"__annotations__": {name: function.__annotations__.get(name, Any)}})
    with contextlib.suppress(Exception):
        hint = typing.get_type_hints(alone, function.__globals__, {}, include_extras=True)[name]
        return None if hint is Any else hint
    return None


def _as(hint: Any, value: Any) -> Any:
    """A value that does not fit a built-in type is passed as it is, as Python itself would pass it."""
    if hint is type(value):
        return value
    try:
        import pydantic

        adapter = pydantic.TypeAdapter(hint)
    except (ImportError, TypeError, RuntimeError):
        return value
    try:
        return adapter.validate_python(value)
    except pydantic.ValidationError:
        # Models write a list or an object as JSON in a string, and a string of digits as a number.
        with contextlib.suppress(ValueError):
            if isinstance(value, str):
                return adapter.validate_python(json.loads(value))
            if type(value) in (int, float):
                return adapter.validate_python(str(value))
        if value is not None and _has_class(hint):
            raise
        return value


def _has_class(hint: Any) -> bool:
    is_own = isinstance(hint, type) and hint.__module__ not in ("builtins", "typing")
    return is_own or any(map(_has_class, typing.get_args(hint)))


def _of(generic: Any, *parameters: Any) -> Any:
    return generic[parameters]
