"""The format of the files under `beliefs/`: text, then records with one `- key: value` to a line."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from souveraine.domain.frontmatter import other_fields
from souveraine.domain.text import one_line
from souveraine.domain.times import parse_timestamp
from souveraine.errors import Invalid, describe_problems
from souveraine.v1.memfs_pb2 import Change, File, Frontmatter

T = TypeVar("T", bound=BaseModel)

_HEADING = re.compile(r"^##+[ \t]+(.*)$", re.MULTILINE)
_FIELD = re.compile(r"[-*+]\s+(\w+)\s*:(.*)")


def _any_spelling(written: Any) -> datetime:
    try:
        return parse_timestamp(str(written))
    except Invalid as error:
        raise ValueError(str(error)) from None  # So that pydantic names the field.


Timestamp = Annotated[datetime, BeforeValidator(_any_spelling)]


def parse_records(file: File, heading: str) -> tuple[str, list[dict[str, str]]]:
    """Parses a file into its opening text and its records. A record's title goes under the key `heading`."""
    if file.problem:
        raise Invalid(file.problem)
    text, *rest = _HEADING.split(file.body)
    records = []
    for title, block in zip(rest[::2], rest[1::2], strict=True):
        records.append({heading: title.strip()})
        for line in filter(None, map(str.strip, block.split("\n"))):
            if not (field := _FIELD.fullmatch(line)):
                raise Invalid(f"the line {line[:60]!r} is not `- key: value`")
            records[-1][field[1].lower()] = field[2].strip()
    return text.strip(), records


def render(records: Iterable[BaseModel], heading: str) -> str:
    blocks = []
    for record in records:
        fields = record.model_dump(mode="json", exclude_defaults=True)
        title = f"## {one_line(fields.pop(heading))}\n\n"
        blocks.append(title + "".join(f"- {key}: {one_line(value)}\n" for key, value in fields.items()))
    return "\n".join(blocks)


def header(file: File) -> dict[str, Any]:
    if file.problem:
        raise Invalid(file.problem)
    return {re.sub("[- ]", "_", key.lower()): value for key, value in other_fields(file.frontmatter).items()}


def validated(shape: type[T], fields: Mapping[str, Any]) -> T:
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise Invalid(describe_problems(error.errors())) from error


def file_change(path: str, version: str, description: str, fields: Mapping[str, Any], body: str) -> Change:
    """The change that writes such a file. `version` is the one that was read, or empty for a new file."""
    about = Frontmatter(description=description, other=json.dumps(fields))
    return Change(path=path, write=body, frontmatter=about, if_version=version)
