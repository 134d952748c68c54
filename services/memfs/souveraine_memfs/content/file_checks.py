"""Validates written files. One that its reader would skip or misread is refused, with the reason."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from souveraine.domain import inbox, schedules, skills
from souveraine.domain.beliefs import belief, episodes, notes, snapshot
from souveraine.domain.stray_files import is_stray
from souveraine.domain.times import parse_timestamp
from souveraine.errors import Invalid
from souveraine.settings.schedules import ScheduleSettings
from souveraine.v1.memfs_pb2 import File
from souveraine_memfs.content import files, passages, root_layout
from souveraine_memfs.content.draft import Draft

_READ_FOLDERS = ("system", "schedules", "skills", "beliefs", "subconscious")
_TEXT_SUFFIXES = (".md", ".markdown", ".txt")
_MEANT_AS_SKILL = re.compile(r"skills?\.(md|markdown|txt)(\.\w+)?", re.IGNORECASE)


def check_files(before: Draft, draft: Draft, paths: Iterable[str], limits: ScheduleSettings) -> None:
    """Checks the files at `paths`. `draft` is the memory as the write would leave it."""
    adds_schedule = False
    for path in paths:
        if (content := draft.get(path)) is None:
            continue
        old = before.get(path)
        try:
            _check_text(path, content)
            if is_stray(path):
                continue
            if old is None:
                _check_spelling(draft, path)
            _check_meaning(draft, path, content, old, limits)
        except Invalid as error:
            raise Invalid(f"{path}: {error}") from None
        adds_schedule |= old is None and path.startswith(f"{schedules.FOLDER}/")
    if adds_schedule and _too_many_schedules(draft, limits.max_per_agent):
        raise Invalid(f"an agent may have {limits.max_per_agent} schedules; delete one first")


def check_readable(path: str, content: bytes) -> None:
    """Raises `Invalid` for a schedule, skill or belief that its reader would skip."""
    folder = path.partition("/")[0]
    if folder == schedules.FOLDER:
        schedules.parse_schedule(files.to_file(path, content))
    elif folder == "skills" and skills.is_skill_file(path):
        _check_skill(Draft(None), path, content)
    elif folder == belief.FOLDER and path != belief.STRONGEST_BELIEFS:
        _reader_under_beliefs(path)(files.to_file(path, content))


def _check_spelling(draft: Draft, path: str) -> None:
    folder, slash, rest = path.partition("/")
    if not slash and path[-3:] in (".MD", ".Md") and root_layout.applies(draft):
        raise Invalid(f"letter case matters here; name it {path[:-3]}.md")
    meant = path.lower() if path.lower() in inbox.FILES else f"{folder.lower()}/{rest}"
    if slash and folder.lower() in _READ_FOLDERS and path != meant:
        raise Invalid(f"letter case matters here; name it {meant}")


def _check_text(path: str, content: bytes) -> None:
    in_prompt = path.startswith("system/") and not is_stray(path)
    if not (in_prompt or path.lower().endswith(_TEXT_SUFFIXES)):
        return
    document = files.decode(path, content)
    if document.problem == files.NOT_TEXT:
        raise Invalid(f"{files.NOT_TEXT}; save it as UTF-8")
    if b"\0" in content:
        raise Invalid(f"{files.NOT_TEXT}: it holds NUL bytes, as UTF-16 does; save it as UTF-8")
    # The other files of a skill are never parsed, and may be templates.
    if document.fault and (not path.startswith("skills/") or skills.is_skill_file(path)):
        raise Invalid(document.fault)


def _check_meaning(
    draft: Draft, path: str, content: bytes, old: bytes | None, limits: ScheduleSettings
) -> None:
    folder = path.partition("/")[0]
    if folder == schedules.FOLDER:
        schedule = schedules.parse_schedule(files.to_file(path, content))
        schedules.check_frequency(schedule, limits.shortest_interval_seconds)
        _check_keys(schedules.ignored_keys, path, content, old)
    elif folder == "skills":
        _check_skill(draft, path, content)
    elif folder == belief.FOLDER and path != belief.STRONGEST_BELIEFS:
        _reader_under_beliefs(path)(files.to_file(path, content))
        if path.count("/") == 1:
            _check_keys(belief.ignored_keys, path, content, old)
    elif passages.id_at(path) and (written := files.decode(path, content).fields.get("created_at")):
        parse_timestamp(str(written))


def _check_keys(ignored: Callable[[File], list[str]], path: str, content: bytes, old: bytes | None) -> None:
    """Refuses a frontmatter key that would be ignored, unless the file had it already."""
    known = ignored(files.to_file(path, old)) if old else []
    if new := [cause for cause in ignored(files.to_file(path, content)) if cause not in known]:
        raise Invalid(new[0])


def _check_skill(draft: Draft, path: str, content: bytes) -> None:
    _, *folders, name = PurePosixPath(path).parts
    if not folders:
        misfiled = skills.is_misplaced_skill(name)
    elif len(folders) == 1 and skills.is_skill_file(name):
        misfiled = False
        if problem := skills.skill_in_memory(files.to_file(path, content)).problem:
            raise Invalid(problem)
    else:
        beside = draft.names(f"skills/{folders[0]}") if _MEANT_AS_SKILL.fullmatch(name) else None
        misfiled = beside is not None and not any(map(skills.is_skill_file, beside))
    if misfiled:
        raise Invalid(skills.MISFILED)


def _reader_under_beliefs(path: str) -> Callable[[File], object]:
    folder = "/".join(path.split("/")[:2])
    if folder == path:
        return belief.read_belief
    if path == snapshot.SNAPSHOT:
        return snapshot.read_personality
    if path == notes.TRAITS or folder == notes.KNOWLEDGE:
        return notes.read_notes
    if folder in (episodes.EPISODES, episodes.KEPT, episodes.ARCHIVED):
        return episodes.read_episode
    raise Invalid(f"a belief's file is {belief.path_of('TOPIC')}")


def _too_many_schedules(draft: Draft, most: int) -> bool:
    paths = [f"{schedules.FOLDER}/{name}" for name in draft.names(schedules.FOLDER)]
    return len(paths) > most and sum(1 for _ in _schedules_at(draft, paths)) > most


def _schedules_at(draft: Draft, paths: Iterable[str]) -> Iterator[schedules.Schedule]:
    for path in paths:
        with suppress(Invalid):
            yield schedules.parse_schedule(files.to_file(path, draft.get(path) or b""))
