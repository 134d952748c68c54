"""Glob patterns over git trees: `*` stays within a folder, `**` crosses them, and nothing else is special.

A Markdown file's name matches in any letter case, since people write `Skill.md` and `notes.MD`.
"""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import pygit2

from souveraine_memfs.content.paths import check_path

Steps = tuple[re.Pattern[str] | None, ...]
"""What is left of a pattern, one step for each level. None is `**`."""


@dataclass(frozen=True)
class Globs:
    """Several patterns, as far as they have been followed into one folder."""

    remaining: frozenset[Steps]

    def matches(self, name: str) -> bool:
        return any(len(steps) == 1 and steps[0] and steps[0].match(name) for steps in self.remaining)

    def inside(self, name: str) -> "Globs | None":
        """The patterns that apply within a subfolder, or None if nothing there can match."""
        deeper = [steps for steps in self.remaining if steps[0] is None]
        deeper += [
            steps[1:] for steps in self.remaining if len(steps) > 1 and steps[0] and steps[0].match(name)
        ]
        return _starting_at(deeper) if deeper else None

    def find(self, tree: pygit2.Tree, prefix: str = "") -> Iterator[tuple[str, pygit2.Blob]]:
        for entry in tree:
            name = entry.name or ""
            if isinstance(entry, pygit2.Blob) and self.matches(name):
                yield prefix + name, entry
            elif isinstance(entry, pygit2.Tree) and (deeper := self.inside(name)):
                yield from deeper.find(entry, f"{prefix}{name}/")


@lru_cache(maxsize=64)
def compile_globs(patterns: tuple[str, ...]) -> Globs:
    return _starting_at(map(_steps, patterns))


def _starting_at(patterns: Iterable[Steps]) -> Globs:
    # `**` may also stand for no folder at all.
    return Globs(frozenset(each for steps in patterns for each in (steps, steps[steps[0] is None :])))


def _steps(pattern: str) -> Steps:
    check_path(pattern)
    # `a/**` is `a/**/*`, and `a/**.md` is `a/**/*.md`.
    pattern = re.sub(r"(^|/)\*\*(?=[^/]|$)", r"\1**/*", pattern)
    names = re.sub(r"(?<![^/])(\*\*/)+", "**/", pattern).split("/")
    return tuple(None if name == "**" else _step(name) for name in names)


def _step(name: str) -> re.Pattern[str]:
    flags = re.IGNORECASE if name.endswith(".md") else re.NOFLAG
    return re.compile(fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", name)), flags)
