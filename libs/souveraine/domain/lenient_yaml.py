"""A forgiving YAML reader for frontmatter: prose needs no quotes, and a value keeps its spelling."""

import json
import re
from functools import lru_cache
from typing import Any

import yaml
from yaml.representer import SafeRepresenter

from souveraine.domain.text import clean_json

MAX_NESTING = 20
_REMEMBERED_CHARACTERS = 500

_PROSE_KEY = re.compile(r"description|when[-_ ]?to[-_ ]?use|argument-hint", re.IGNORECASE)
_ENTRY = re.compile(r"^(\w[\w -]*):((?:[ \t].*)?(?:\n+[ \t].*)*)$", re.MULTILINE)
_PASTED_SPACE = re.compile(r"^(\w[\w -]*:)\xa0", re.MULTILINE)
_COMMENT = re.compile(r"(?<=\s)#(?!\S).*")
_NOT_PLAIN = re.compile(
    r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|~|null|)(?:\s+\#[^\n]*)*  # quoted, or nothing
    | [|>][-+\d]*(?:[ \t][^\n]*)?(?:\n.*)?  # a block
    | \[[^]]* | \{[^}]* | "[^"]*  # left open: more likely a slip than prose
    """,
    re.DOTALL | re.VERBOSE,
)
_TAKEN_FOR_SYNTAX = re.compile(r"[ \t]+(?:[@`%]|\*[/ ]|\w(?:(?! #).)*?:(?!\S))")


class _Loader(yaml.CSafeLoader):
    pass


def _as_spelled(loader: _Loader, node: yaml.ScalarNode) -> Any:
    """Keeps a scalar as text where YAML 1.1 would make 90 of `1:30`, 384 of `0600` or false of `no`."""
    value = yaml.CSafeLoader.yaml_constructors[node.tag](loader, node)
    return value if SafeRepresenter().represent_data(value).value == node.value.lower() else node.value


for _kind in ("int", "float", "bool"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _as_spelled)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def load(source: str) -> dict[str, Any]:
    """Parses YAML into JSON values. Raises YAML's errors, with the lines of `source`, or `ValueError`."""
    text = _remembered_json(source) if len(source) <= _REMEMBERED_CHARACTERS else _as_json(source)
    fields: dict[str, Any] = clean_json(json.loads(text, parse_constant=str))
    return fields


def _as_json(source: str) -> str:
    source = _ENTRY.sub(_with_text_quoted, _PASTED_SPACE.sub(r"\1 ", source))
    depth = 0
    for event in yaml.parse(source, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise ValueError(f"it is nested more than {MAX_NESTING} levels deep")
        if isinstance(event, yaml.AliasEvent):
            raise ValueError("it uses a YAML alias; put text that starts with `*` in quotes")
    loaded = yaml.load(source, _Loader)
    if not isinstance(loaded, dict | None):
        raise ValueError("it is not a list of `key: value` lines")
    return json.dumps(loaded or {}, default=str)


_remembered_json = lru_cache(1024)(_as_json)
"""Parsing is most of the cost of reading a small file, and its header seldom changes."""


def keys_in(source: str) -> list[str]:
    """The top-level keys as written, with the repeats that YAML ignores."""
    return [entry[1].strip() for entry in _ENTRY.finditer(source)]


def _with_text_quoted(entry: re.Match[str]) -> str:
    key, value = entry.groups()
    if _PROSE_KEY.fullmatch(key.strip()):
        is_text = not _NOT_PLAIN.fullmatch(value.strip())
    else:
        # A colon or a leading `*/` is an error in YAML. An indented line below it may be a mistyped key.
        is_text = "\n" not in value and bool(_TAKEN_FOR_SYNTAX.match(value))
    if not is_text:
        return entry[0]
    text = _COMMENT.sub("", value).strip().replace("'", "''")
    return f"{key}: '{text}'" + "\n" * (value.count("\n") - text.count("\n"))
