"""Checks a JSON body against an SDK's TypedDicts.

Pydantic would check an `Iterable` field only when it is consumed, and takes seconds to compile these unions.
"""

import functools
import importlib
import types
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from typing_extensions import Required, get_type_hints, is_typeddict  # noqa: UP035


class Mismatch(Exception):
    """Its kind is "missing", "unknown" or "invalid"."""

    def __init__(self, kind, path, expected=""):
        super().__init__(kind, path, expected)
        self.kind, self.path, self.expected = kind, path, expected

    @property
    def dotted(self):
        return ".".join(map(str, self.path))

    @property
    def indexed(self):
        return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path).lstrip(".")


def sdk_type(name):
    """Imported on demand, since each SDK takes seconds."""
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(module), attribute)


def check_type(value, hint, path=()):
    hint = _bare(hint)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):
        _check_union(value, arguments, path)
    elif origin is Literal:
        _expect(value in arguments, path, " or ".join(map(repr, arguments)))
    elif is_typeddict(hint):
        _check_fields(value, hint, path)
    elif origin is dict:
        _expect(isinstance(value, dict), path, "a valid dictionary")
        for key, item in value.items():
            check_type(item, arguments[1], (*path, key))
    elif origin:
        _expect(isinstance(value, list), path, "a valid list")
        for index, item in enumerate(value):
            check_type(item, arguments[0], (*path, index))
    elif hint not in (object, Any):
        _expect(
            type(value) is hint or (hint is float and type(value) is int), path, f"a valid {hint.__name__}"
        )


def _bare(hint):
    while get_origin(hint) in (Required, Annotated):
        hint = get_args(hint)[0]
    return hint


def _expect(condition, path, expected):
    if not condition:
        raise Mismatch("invalid", path, expected)


@functools.cache
def _fields(hint):
    return get_type_hints(hint, include_extras=True)


def _check_fields(value, hint, path):
    _expect(isinstance(value, dict), path, "a valid dictionary")
    fields = _fields(hint)
    for name in ("type", "role", "stream"):
        if name in value and name in fields:
            try:
                check_type(value[name], fields[name], (*path, name))
            except Mismatch as mismatch:
                mismatch.other_variant = path
                raise
    for name, field in fields.items():
        if get_origin(field) is Required and name not in value:
            raise Mismatch("missing", (*path, name))
    for name, item in value.items():
        if name not in fields:
            raise Mismatch("unknown", (*path, name))
        check_type(item, fields[name], (*path, name))


def _check_union(value, options, path):
    mismatches = []
    for option in options:
        try:
            return check_type(value, option, path)
        except Mismatch as mismatch:
            mismatches.append(mismatch)

    def closeness(mismatch):
        meant = getattr(mismatch, "other_variant", None) != path and mismatch.path != path
        return meant, len(mismatch.path), mismatch.kind != "missing"

    raise max(mismatches, key=closeness)
