"""Reads the files of an OpenClaw or Hermes workspace as blocks, notes and skills."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from souveraine.domain import frontmatter, skills
from souveraine.domain.blocks import path_of
from souveraine.domain.imports.items import Skip, Writing

MAX_SKILL_BYTES = 2 << 20
"""Of a skill with all its files."""

_BLOCKS = {
    "soul.md": "persona",
    "identity.md": "persona",
    "user.md": "human",
    "memory.md": "long_term_memory",
    "memories/user.md": "human",
    "memories/memory.md": "long_term_memory",
}
_STATUS = r"<!--[^>\n]{0,200}status: *%s *-->"
_SUPERSEDED = re.compile(_STATUS % "superseded" + r"\s*+(?!<!--|#).*\n?(?:[ \t]+\S.*\n?)*", re.I)
_ACTIVE = re.compile(_STATUS % "active" + r"\s*", re.I)
_ENTRY_BREAK = re.compile(r"^[ \t]*§[ \t]*(\n|\Z)", re.M)


def read_workspace(source: str, texts: Mapping[str, str]) -> Iterator[Writing | Skip]:
    """`texts` holds the files by their paths in the workspace."""
    skill_files = {path: text for path, text in texts.items() if path.lower().startswith("skills/")}
    # The soul leads the persona.
    for path in sorted(texts.keys() - skill_files.keys(), key=lambda p: (p.lower() != "soul.md", p)):
        text, label = _ENTRY_BREAK.sub("", texts[path]), _BLOCKS.get(path.lower())
        if label:
            text, superseded = _SUPERSEDED.subn("", frontmatter.parse(text).body)
            text = _ACTIVE.sub("", text)
            if superseded:
                yield Skip(reason="entries that were superseded", example=path, count=superseded)
        if not (text := text.strip()):
            yield Skip(reason="empty files", example=path)
        elif label:
            yield Writing(kind="block", name=path, path=path_of(label), text=text + "\n")
        else:
            yield Writing(kind="note", name=path, path=note_path(source, path), text=text + "\n")
    yield from _skills(skill_files)


def note_path(source: str, name: str) -> str:
    return f"imported/{source}/{name}"


def _skills(texts: dict[str, str]) -> Iterator[Writing | Skip]:
    """A skill's folder leaves its category, since the memory has skills one level deep."""
    leads = {PurePosixPath(path).parent: path for path in sorted(texts) if skills.is_skill_file(path)}
    companions: dict[PurePosixPath, dict[str, str]] = {folder: {} for folder in leads}
    for path in sorted(texts.keys() - leads.values()):
        if home := next((each for each in PurePosixPath(path).parents if each in leads), None):
            companions[home][f"skills/{home.name}/{PurePosixPath(path).relative_to(home)}"] = texts[path]
        else:
            yield Skip(reason="files that are no persona, memory, note or skill", example=path)
    for folder, path in leads.items():
        document, size = frontmatter.parse(texts[path]), len(texts[path].encode())
        skill = skills.skill_from("agent", path, document.fields, document.body, document.problem)
        whole = size + sum(len(text.encode()) for text in companions[folder].values())
        if size > skills.MAX_BYTES or whole > MAX_SKILL_BYTES:
            yield Skip(reason="skills that are too large", example=path)
        elif skill.problem:
            yield Skip(reason="skills that cannot be read", example=f"{path}: {skill.problem}")
        else:
            target = f"skills/{folder.name}/{skills.FILE_NAME}"
            yield Writing(
                kind="skill", name=path, path=target, text=texts[path], companions=companions[folder]
            )
