"""The page of settings, from the settings models."""

import ast
import inspect
import itertools
import json
import tomllib
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from scripts.reference.markdown import code_list, table
from souveraine.settings import Settings
from souveraine.settings.bifrost import BifrostSettings, ProviderSettings

INTRODUCTION = """\
# Settings

```toml
[server]
bind = "0.0.0.0:8283"

[bifrost]
base_url = "http://127.0.0.1:11434/v1"
default_model = "qwen3:14b"
```

Settings go in `config.toml` or `souveraine.toml` in the data folder, and take effect when the server starts.
Each can also be a variable named `SOUVERAINE_SECTION__KEY`, such as `SOUVERAINE_SERVER__BIND`, with a list
written as JSON. A flag overrides a variable, which overrides the file. An unknown key or a bad value stops
the start with a line that names it.
"""
SECTION_NOTES = {
    "bifrost": "This section also takes the keys of [a provider](#bifrostprovidersname), for the one called "
    "`default`. See [Connect a model](../guide/models.md).",
    "cluster": "`souveraine up` fills these in. Set them when you start the services one by one. See "
    "[Manage the server's secrets](../guide/secrets.md).",
    "consciousness": "The keys up to `sensorium_bandwidth` are defaults, which an agent can override when "
    'it is created or updated, with `"_souveraine": {"n1_enabled": false}` or '
    '`"souveraine.n1_enabled": false`. A null ends the override.',
    "git": "An agent can override the first four in the `memory` object of its create or update body, and "
    "a null ends the override. Give memfs and the gateway the same values.",
    "limits": "Each gateway counts for itself. See also the [fixed limits](limits.md).",
    "soul": "See [Restrict what an agent may do](../guide/constitution.md) and "
    "[Track and cap spending](../guide/spending.md).",
    "starter": "The [starter model](../guide/models.md#the-starter-model) runs until a model is chosen.",
}
MEANINGS = tomllib.loads(Path(__file__).with_name("meanings.toml").read_text())


def page():
    sections = {name: _fields(field.annotation) for name, field in Settings.model_fields.items()}
    sections["bifrost"] = _fields(BifrostSettings, without=ProviderSettings.model_fields)
    sections["bifrost.providers.NAME"] = _fields(ProviderSettings)
    yield INTRODUCTION
    for section, fields in sorted(sections.items()):
        yield f"## `[{section}]`"
        yield SECTION_NOTES.get(section)
        yield table(("Key", "Default", "Meaning"), [_row(section, *field) for field in fields])


def _fields(model, prefix="", without=()):
    """Each key of a section, with its field and its docstring. A nested table's keys are dotted."""
    docstrings = _docstrings(model)
    for name, field in model.model_fields.items():
        if inspect.isclass(field.annotation) and issubclass(field.annotation, BaseModel):
            yield from _fields(field.annotation, f"{prefix}{name}.")
        elif name not in without:
            yield prefix + name, field, docstrings.get(name)


def _docstrings(model):
    """The string that follows each field in the source, inherited fields included."""
    found = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        [definition] = ast.parse(inspect.getsource(base)).body
        for statement, following in itertools.pairwise(definition.body):
            match statement, following:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = text
    return found


def _row(section, key, field, meaning):
    meaning = MEANINGS.get(section, {}).get(key, meaning)
    if not meaning:
        raise SystemExit(f"The setting {section}.{key} needs a docstring, for docs/reference/settings.md.")
    if get_origin(field.annotation) is Literal:
        meaning += f" Values: {code_list(get_args(field.annotation))}."
    return f"`{key}`", _as_toml(field.get_default(call_default_factory=True)), meaning


def _as_toml(value):
    if value in (None, "", (), {}):
        return ""
    return f"`{json.dumps(sorted(value) if isinstance(value, frozenset) else value, default=str)}`"
