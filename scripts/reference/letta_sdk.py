"""The page of Letta SDK calls, from the SDK's source and the gateway's routes."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from letta_client import Letta

from scripts.reference.markdown import table
from souveraine_gateway.api import ROUTERS
from souveraine_gateway.api.letta import unsupported
from souveraine_gateway.http.routing import http_routes

INTRODUCTION = """\
# Letta SDK calls

The calls that are not supported belong to Letta's cloud. Each gets a 400 that says why, and what to use
instead. For those that are served, see their [fields](letta-fields.md) and the
[differences from Letta](letta.md).
"""
_REQUEST = re.compile(
    r'self\._?(get|post|put|patch|delete)(?:_api_list)?\(\s*(?:path_template\(\s*)?"(/v1/[^"]*)"'
)


class Call(NamedTuple):
    resource: str
    name: str
    method: str
    path: str
    function: Callable

    @property
    def route(self):
        routes = http_routes(ROUTERS)
        return next(
            (r for r in routes if self.method in r.methods and _shape(r.path) == _shape(self.path)), None
        )

    @property
    def answer(self):
        """`served`, `not supported`, or `missing` if the gateway has no such route."""
        if (route := self.route) is None:
            return "missing"
        return unsupported.TAG if unsupported.TAG in route.tags else "served"


def _shape(path):
    return re.sub(r"\{.*?\}", "{}", path).rstrip("/")


def sdk_calls(resource=None, name="client"):
    resource = resource or Letta(api_key="unused", base_url="http://127.0.0.1")
    for member, value in sorted(vars(type(resource)).items()):
        if inspect.isfunction(value) and (request := _REQUEST.search(inspect.getsource(value))):
            yield Call(name, member, request[1].upper(), request[2], value)
        elif isinstance(value, cached_property) and not member.startswith("with_"):
            yield from sdk_calls(getattr(resource, member), f"{name}.{member}".removeprefix("client."))


def page():
    names = defaultdict(lambda: {"served": [], unsupported.TAG: []})
    for call in sdk_calls():
        if call.answer == "missing":
            raise SystemExit(f"the gateway has no route for {call.method} {call.path}")
        names[call.resource][call.answer].append(f"`{call.name}`")
    served, refused = (
        sum(len(row[answer]) for row in names.values()) for answer in ("served", unsupported.TAG)
    )
    rows = [(f"`{name}`", *map(", ".join, row.values())) for name, row in sorted(names.items())]
    reasons = [(feature, reason) for feature, (reason, *_) in unsupported.INSTEAD.items()]
    calls = table(("SDK resource", f"Served ({served})", f"Not supported ({refused})"), rows)
    return [INTRODUCTION, calls, table(("Not supported", "Why, and what to use"), reasons)]
