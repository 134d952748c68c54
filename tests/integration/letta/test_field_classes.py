"""Holds `scripts/reference/letta_fields.toml` against the SDK's types and the running gateway."""

import pkgutil
import re
import typing
from collections import Counter
from functools import cache

import letta_client.types
from pydantic import AliasChoices, BaseModel

from scripts.reference.letta_sdk import sdk_calls
from scripts.reference.sdk_fields import (
    GROUPS,
    REFUSED,
    WORKS,
    entries,
    fields_of,
    parts_of,
    request_types,
    type_name,
    uses,
)
from souveraine_gateway.schemas.agent_file import ImportFields

ADVICE = "in scripts/reference/letta_fields.toml"
FORMS = {"import_file": [ImportFields], "upload": []}
"""The calls whose routes read a multipart form themselves, with the models for what is beside its `file`."""


def of_class(kind):
    return [use for use in uses() if use.verdict and use.verdict.kind == kind]


def test_the_walk_reaches_every_request_type():
    modules = pkgutil.walk_packages(letta_client.types.__path__, "letta_client.types.")
    in_sdk = {module.name for module in modules if module.name.endswith("_params")}
    reached = {kind.__module__ for call in sdk_calls() for kind in request_types(call)}
    assert len(in_sdk) > 80 and in_sdk - reached == set()


def test_every_field_is_classed():
    unclassed = {f"{type_name(use.path[-1].owner)}.{use.path[-1].name}" for use in uses() if not use.verdict}
    assert not unclassed, f"class these {ADVICE}: {sorted(unclassed)}"


def test_no_entry_is_stale_or_repeated():
    listed = Counter((verdict.group, name) for group in GROUPS for name, verdict in entries(group))
    met = Counter({(use.verdict.group, use.path[-1].name) for use in uses() if use.verdict})
    assert not listed - met, f"take these out {ADVICE}: {list(listed - met)}"


@cache
def declared_in(model):
    """By each name that the model reads, the models inside that field."""
    found = {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias or name
        for each in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            found[each] = models_in(field.annotation)
    return found


def models_in(hint):
    return [part for part in parts_of(hint) if isinstance(part, type) and issubclass(part, BaseModel)]


def merged(models):
    found = {}
    for model in models:
        for name, inner in declared_in(model).items():
            found[name] = [*found.get(name, ()), *inner]
    return found


@cache
def taken_by(call):
    """The route's parameters, with the fields of its query and body models."""
    hints = typing.get_type_hints(call.route.endpoint)
    models = [model for name, hint in hints.items() if name != "return" for model in models_in(hint)]
    plain = [*hints, *re.findall(r"\{(\w+)", call.path)]
    plain += ["file"] * (call.name in FORMS)
    return dict.fromkeys(plain, ()) | merged([*models, *FORMS.get(call.name, ())])


def is_declared(use):
    names = taken_by(use.call)
    for field in use.path:
        if field.wire_name not in names:
            return False
        names = merged(names[field.wire_name])
    return True


def test_the_route_reads_every_field_that_works():
    assert sorted({str(use) for use in of_class(WORKS) if not is_declared(use)}) == []


def request_with(use, value):
    """The least that leads to the field: each object on the way has only its `type` besides."""
    for field in reversed(use.path):
        kind = {each.name: each.choices[0] for each in fields_of(field.owner) if each.name == "type"}
        value = kind | {field.wire_name: [value] if field.is_list and isinstance(value, dict) else value}
    return value


def test_every_refused_field_gets_a_400_that_names_it(letta, http, agent):
    ids = {"agent_id": agent.id, "conversation_id": letta.conversations.create(agent_id=agent.id).id}
    ids["tool_id"] = agent.tools[0].id
    tried, accepted = set(), []
    for use in of_class(REFUSED):
        field = use.path[-1]
        # A part is refused by its type, whatever it holds.
        kinds = [each.choices[0] for each in fields_of(field.owner) if each.name == "type"]
        named = kinds[0] if kinds and "Content" in field.owner.__name__ else field.name
        if (key := (use.call, tuple(each.name for each in use.path[:-1]), named)) in tried:
            continue
        tried.add(key)
        place, url = "params" if use.in_query else "json", use.call.path.format(**ids)
        answers = (
            http.request(use.call.method, url, **{place: request_with(use, value)})
            for value in field.choices or ("other", True, False)
        )
        if not any(answer.status_code == 400 and named in answer.json()["detail"] for answer in answers):
            accepted.append(str(use))
    assert len(tried) > 100 and accepted == []
