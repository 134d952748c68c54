"""Walks the SDK's request types, and looks each field up in `letta_fields.toml`."""

import inspect
import re
import tomllib
import typing
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from typing_extensions import get_type_hints, is_typeddict

from scripts.reference.letta_sdk import Call, sdk_calls

WORKS, REFUSED, NO_EFFECT = CLASSES = "works", "refused", "no_effect"
GROUPS = tomllib.loads(Path(__file__).with_name("letta_fields.toml").read_text())["group"]


class Field(NamedTuple):
    owner: type
    name: str
    hint: object

    @property
    def wire_name(self):
        aliases = (getattr(part, "alias", None) for part in parts_of(self.hint))
        return next(filter(None, aliases), self.name)

    @property
    def is_list(self):
        return any(typing.get_origin(part) in (Iterable, list) for part in parts_of(self.hint))

    @property
    def choices(self):
        literals = (part for part in parts_of(self.hint) if typing.get_origin(part) is Literal)
        return [choice for literal in literals for choice in typing.get_args(literal)]


class Verdict(NamedTuple):
    group: str
    kind: str
    reason: str


class Use(NamedTuple):
    """A field at one place in one call. `path` leads to it from the request, and ends with it."""

    call: Call
    path: tuple[Field, ...]
    verdict: Verdict | None

    def __str__(self):
        return f"{self.call.resource}.{self.call.name}: {'.'.join(field.name for field in self.path)}"

    @property
    def in_query(self):
        query = re.search(r"query=maybe_transform\(\s*\{(.*?)\}", _source(self.call.function), re.DOTALL)
        return bool(query) and f'"{self.path[0].name}"' in query[1]


def parts_of(hint):
    """The hint, and all that is inside its brackets."""
    yield hint
    for argument in typing.get_args(hint):
        yield from parts_of(argument)


def type_name(kind):
    return f"{kind.__module__.removeprefix('letta_client.types.')}.{kind.__name__}"


@cache
def fields_of(kind):
    return [Field(kind, name, hint) for name, hint in get_type_hints(kind, include_extras=True).items()]


@cache
def _source(function):
    return inspect.getsource(function)


def request_types(call):
    named = dict.fromkeys(re.findall(r"\b(\w+_params)\.(\w+Params\w*)", _source(call.function)))
    modules = inspect.unwrap(call.function).__globals__
    hints = (getattr(modules[module], name) for module, name in named)
    return list(dict.fromkeys(part for hint in hints for part in parts_of(hint) if is_typeddict(part)))


def entries(group):
    """By field, its verdict."""
    reasons = {WORKS: {group.get(WORKS, ""): ""}} | {kind: group.get(kind, {}) for kind in CLASSES[1:]}
    return [
        (name, Verdict(group["title"], kind, reason))
        for kind, by_names in reasons.items()
        for names, reason in by_names.items()
        for name in names.split()
    ]


@cache
def verdict_on(kind, name):
    """From the first group that fits the type and names the field."""
    fitting = (group for group in GROUPS if re.search(group["types"], type_name(kind)))
    return next((verdict for group in fitting for each, verdict in entries(group) if each == name), None)


@cache
def uses():
    """Of the calls that are served. What is inside a field counts only if the field works."""

    def walk(call, kind, above):
        for field in fields_of(kind):
            use = Use(call, (*above, field), verdict_on(kind, field.name))
            yield use
            if use.verdict is None or use.verdict.kind == WORKS:
                for inner in filter(is_typeddict, parts_of(field.hint)):
                    yield from walk(call, inner, use.path)

    served = (call for call in sdk_calls() if call.answer == "served")
    return [use for call in served for kind in request_types(call) for use in walk(call, kind, ())]
