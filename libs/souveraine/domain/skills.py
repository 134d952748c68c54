"""Skills: parsing one, and choosing among several with the same name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from souveraine.domain.frontmatter import bare_key, other_fields
from souveraine.domain.stray_files import is_stray
from souveraine.domain.text import clean, one_line
from souveraine.v1.memfs_pb2 import File

FILE_NAME = "SKILL.md"
MISFILED = f"a skill is a folder of its own, as in skills/NAME/{FILE_NAME}"
MAX_BYTES = 100_000
MAX_PER_TIER = 200
MAX_NAME_CHARACTERS = 100

Tier = Literal["bundled", "user", "agent", "project", "client"]


@dataclass(frozen=True)
class Skill:
    tier: Tier
    path: str
    name: str = ""
    description: str = ""
    when_to_use: str = ""
    tools: tuple[str, ...] = ()
    """The tools that it suggests to the model. Only the constitution decides what may be called."""
    body: str = ""
    problem: str = ""
    """Why it is skipped."""

    @property
    def scopes(self) -> list[str]:
        """The actions that loading it needs. Only the agent's and the project's skills need any."""
        if self.tier == "project":
            return ["read:workspace/.skills/" + "/".join(self.path.split("/")[-2:])]
        return [f"read:memory/{self.path}"] if self.tier == "agent" else []


def skill_from(tier: Tier, path: str, written: Mapping[str, Any], body: str, problem: str = "") -> Skill:
    fields = {bare_key(key): value for key, value in written.items() if value is not None}
    name, description = one_line(fields.get("name", "")), one_line(fields.get("description", ""))
    if not problem and not (name and description):
        problem = f"the frontmatter has no `{'description' if name else 'name'}`"
    if not problem and len(name) > MAX_NAME_CHARACTERS:
        problem = f"the name is longer than {MAX_NAME_CHARACTERS} characters"
    if problem:
        return Skill(tier, path, problem=problem)
    tools = re.findall(r"[^\s,'\"\[\]]+", str(fields.get("tools", "")))
    trigger = one_line(fields.get("whentouse", ""))
    return Skill(tier, path, name, description, trigger, tuple(tools), clean(body).strip())


def skill_in_memory(file: File) -> Skill:
    if file.ByteSize() > MAX_BYTES:
        return too_large("agent", file.path)
    fields = other_fields(file.frontmatter) | {"description": file.frontmatter.description}
    return skill_from("agent", file.path, fields, file.body, file.problem)


def is_skill_file(path: str) -> bool:
    return path.rpartition("/")[2].lower() == FILE_NAME.lower()


def is_misplaced_skill(name: str) -> bool:
    """Whether a file beside the skills' folders was probably meant as a skill."""
    return name.lower().endswith(".md") and name.lower() != "readme.md" and not is_stray(name)


def mark_duplicates(found: Sequence[Skill]) -> list[Skill]:
    """Sets a problem on each skill that a later one of the same tier and name replaces."""
    last = {(skill.tier, skill.name.casefold()): skill for skill in found if not skill.problem}
    return [
        skill
        if skill.problem or (twin := last[skill.tier, skill.name.casefold()]) is skill
        else replace(skill, problem=f"{twin.path} has the same name")
        for skill in found
    ]


def too_large(tier: Tier, path: str) -> Skill:
    return Skill(tier, path, problem=f"it is larger than {MAX_BYTES:,} bytes")


def too_many(tier: Tier, path: str) -> Skill:
    return Skill(tier, path, problem=f"only {MAX_PER_TIER} skills of a tier are read")


def effective_skills(found: Iterable[Skill]) -> list[Skill]:
    """The skills that apply, sorted by name. Give the lowest tier first. Names ignore letter case."""
    by_name = {skill.name.casefold(): skill for skill in found if not skill.problem}
    return [by_name[name] for name in sorted(by_name)]
