"""Markdown with YAML frontmatter. What `render` writes, `parse` gives back exactly."""

import difflib
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from souveraine.domain import lenient_yaml
from souveraine.domain.lenient_yaml import MAX_NESTING
from souveraine.domain.text import one_line, parse_json
from souveraine.errors import Invalid, TooLarge
from souveraine.v1.memfs_pb2 import Frontmatter

MAX_HEADER_CHARACTERS = 65_536
MAX_LIMIT = 2**31 - 1
MEMORY_KEYS = ("description", "read_only", "tags", "limit")

_OPENING = re.compile(r"\s*?^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^---[ \t]*(?:\n|\Z)", re.MULTILINE)
_FOLD = " | fields: "
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Document:
    """A parsed Markdown file."""

    body: str
    fields: dict[str, Any] = field(default_factory=dict)
    """The frontmatter as JSON values, with dates as text. Any of `MEMORY_KEYS` has its proper type."""
    problem: str = ""
    """Why the frontmatter could not be read. The whole text is then the body."""
    header: str = ""
    """The frontmatter as written, with its fences and comments, unless reading had to tidy it."""
    repeated_key: str = ""
    """A key that was written twice, if any. Its last value counts."""

    @property
    def fault(self) -> str:
        """Why a write of this text is refused."""
        return self.problem or (self.repeated_key and f"`{self.repeated_key}` is given twice")


def parse(text: str) -> Document:
    """Parses any text without raising. It drops a BOM, and makes line ends LF unless the first one is."""
    text = text.removeprefix("\ufeff")
    if "\r" in text.partition("\n")[0]:
        text = re.sub(r"\r\n?", "\n", text)
    opening = _OPENING.match(text)
    if not opening:
        return Document(text)
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        return Document(text, problem="the frontmatter has no closing `---` line")
    source = text[opening.end() : closing.start()]
    try:
        if len(source) > MAX_HEADER_CHARACTERS:
            raise ValueError(f"it is longer than {MAX_HEADER_CHARACTERS:,} characters")
        written = _unfolded(lenient_yaml.load(source))
        fields = _normalised(written)
    except yaml.MarkedYAMLError as error:
        line = text.count("\n", 0, opening.end()) + 1 + (error.problem_mark.line if error.problem_mark else 0)
        return Document(text, problem=f"the frontmatter is not YAML: {error.problem} (line {line})")
    except (yaml.YAMLError, Invalid, ValueError, TypeError, LookupError) as error:
        return Document(text, problem=f"the frontmatter cannot be read: {one_line(error)}")
    counts = Counter(map(canonical_key, lenient_yaml.keys_in(source)))
    repeated = next((key for key, count in counts.items() if count > 1), "")
    header = f"---\n{source}---\n" if fields == written and not repeated else ""
    return Document(text[closing.end() :], fields, header=header, repeated_key=repeated)


def render(fields: Mapping[str, Any], body: str) -> str:
    """Writes a file with one field to a line, since some clients read frontmatter line by line."""
    if _nesting(dict(fields)) > MAX_NESTING:
        raise Invalid(f"frontmatter may be nested {MAX_NESTING} levels deep")
    source = ""
    if fields:
        source = yaml.dump(dict(fields), Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=math.inf)
    if len(source) > MAX_HEADER_CHARACTERS:
        raise TooLarge(f"frontmatter may hold {MAX_HEADER_CHARACTERS:,} characters")
    return f"---\n{source}---\n{body}"


def fold_into_name(fields: Mapping[str, Any]) -> dict[str, str]:
    """Packs other fields into `name`, for readers that allow only it and `description`. `parse` unpacks."""
    rest = {key: value for key, value in fields.items() if key not in ("name", "description")}
    name = str(fields["name"] or "").partition(_FOLD)[0] or "Untitled"
    return {
        "name": name + _FOLD + json.dumps(rest, ensure_ascii=False) if rest else name,
        "description": fields["description"],
    }


def _unfolded(written: dict[str, Any]) -> dict[str, Any]:
    name, fold, rest = str(written.get("name")).partition(_FOLD)
    if not (fold and rest.startswith("{")):
        return written
    fields: dict[str, Any] = parse_json(rest)
    return fields | written | {"name": name}


def other_fields(frontmatter: Frontmatter) -> dict[str, Any]:
    """The keys that memfs has no field for, which it sends as one JSON object."""
    fields: dict[str, Any] = json.loads(frontmatter.other or "{}")
    return fields


def canonical_key(key: str) -> str:
    """`Name` and `NAME` are `name`, and `Read-Only` is `read_only`; `blockId` stays as it is."""
    lowered = re.sub(r"^read[- ]?only$", "read_only", key.strip().lower())
    if lowered in MEMORY_KEYS:
        return lowered
    return key.lower() if key in (key.upper(), key.title(), key.capitalize()) else key


def bare_key(key: str) -> str:
    """A key without case or separators, so that `Time zone`, `time_zone` and `timezone` are equal."""
    return re.sub("[-_ ]", "", key.lower())


def describe_unknown_key(key: str, known: Collection[str]) -> str:
    """The error text for an unknown key. It names the nearest of the `known` keys, or else all of them."""
    nearest = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.75)
    remedy = f"did you mean `{nearest[0]}`?" if nearest else f"the keys are {', '.join(known)}"
    return f"`{key[:60]}` is not a key of this file; {remedy}"


def parse_boolean(key: str, written: Any) -> bool:
    if (value := _BOOLEANS.get(str(written).strip().lower())) is None:
        raise Invalid(f"{key} must be true or false")
    return value


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')

    def serialize(self, node: yaml.Node) -> None:
        for _, value in node.value:
            if isinstance(value, yaml.CollectionNode):
                value.flow_style = True
        super().serialize(node)


def _normalised(written: dict[str, Any]) -> dict[str, Any]:
    fields = {canonical_key(key): value for key, value in written.items()}
    fields = {key: value for key, value in fields.items() if value is not None or key not in MEMORY_KEYS}
    if "description" in fields:
        fields["description"] = str(fields["description"])
    if "read_only" in fields:
        fields["read_only"] = parse_boolean("read_only", fields["read_only"])
    if "limit" in fields:
        digits = re.sub(r"[, ](?=\d{3})", "", str(fields["limit"]).strip())
        if not digits.isdecimal() or int(digits) > MAX_LIMIT:
            raise ValueError("limit must be a whole number of characters")
        fields["limit"] = int(digits)
    if "tags" in fields:
        tags = fields["tags"]
        listed = tags if isinstance(tags, list) else filter(None, map(str.strip, str(tags).split(",")))
        fields["tags"] = [str(tag) for tag in listed]
    return fields


def _nesting(value: Any) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
    return depth
