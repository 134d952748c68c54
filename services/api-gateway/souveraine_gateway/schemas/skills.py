"""Skills: the bodies that write one, and their JSON."""

import json
from typing import Annotated

from pydantic import ConfigDict, StringConstraints

from souveraine.domain.frontmatter import bare_key, other_fields
from souveraine.domain.skills import MAX_BYTES, MAX_NAME_CHARACTERS, Skill
from souveraine.errors import TooLarge
from souveraine.v1.memfs_pb2 import Change, File, Frontmatter
from souveraine_gateway.schemas.common import Body, Json

_ROOM_FOR_FRONTMATTER = 10_000

_Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_CHARACTERS)]
_Line = Annotated[str, StringConstraints(max_length=1024)]
_Filled = StringConstraints(min_length=1)


class SkillBody(Body):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)
    name: _Name
    description: Annotated[_Line, _Filled]
    when_to_use: _Line = ""
    instructions: Annotated[str, _Filled]

    def change(self, file: File) -> Change:
        """Keeps the frontmatter's other keys. A file without a version is new."""
        if len(self.instructions.encode()) > (most := MAX_BYTES - _ROOM_FOR_FRONTMATTER):
            raise TooLarge(f"a skill's instructions have at most {most:,} bytes")
        # A null takes a key out, here each other spelling of the two.
        spelled = [key for key in other_fields(file.frontmatter) if bare_key(key) in ("name", "whentouse")]
        fields = dict.fromkeys(spelled) | {"name": self.name, "when_to_use": self.when_to_use or None}
        frontmatter = Frontmatter(description=self.description, other=json.dumps(fields))
        write = f"{self.instructions}\n"
        return Change(path=file.path, write=write, frontmatter=frontmatter, if_version=file.version)


class SkillUpdate(Body):
    """What is left out stays as it is."""

    model_config = SkillBody.model_config
    name: _Name | None = None
    description: Annotated[_Line, _Filled] | None = None
    when_to_use: _Line | None = None
    instructions: Annotated[str, _Filled] | None = None

    def applied_to(self, skill: Skill) -> SkillBody:
        kept = {"name": skill.name, "description": skill.description, "when_to_use": skill.when_to_use}
        fields: Json = kept | {"instructions": skill.body} | self.model_dump(exclude_none=True)
        return SkillBody.model_construct(**fields)


def skill_json(skill: Skill) -> Json:
    shown = ("name", "tier", "path", "description", "when_to_use", "tools")
    return {field: getattr(skill, field) for field in shown}


def whole_skill_json(skill: Skill, file: File | None) -> Json:
    return skill_json(skill) | {"instructions": skill.body, "protected": bool(file and file.protected)}
