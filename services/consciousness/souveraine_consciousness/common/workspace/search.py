"""Glob and grep in a workspace. Patterns run in RE2, which takes linear time for any pattern."""

import contextlib
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from souveraine.core.workspace import files
from souveraine.core.workspace.paths import leaves, walk
from souveraine.errors import Invalid, TooLarge

Readable = Callable[[str], bool]

MAX_FOUND = 200
_LINE_BYTES = 300
_GLOB_PIECE = re.compile(r"\*\*/?|\[[^\]/]+\]|\{[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def fixed_folder(pattern: str) -> str:
    """The folder that holds every match."""
    return pattern if leaves(pattern) else posixpath.dirname(re.split(r"[*?\[{]", pattern)[0])


def glob(root: Path, pattern: str, readable: Readable) -> str:
    matcher = compiled(f"(?s){_translated(pattern)}")
    return _listed(
        path + "/" * entry.is_dir(follow_symlinks=False)
        for path, entry, _ in walk(root, fixed_folder(pattern))
        if matcher.fullmatch(os.fsencode(path)) and readable(path)
    )


def grep(root: Path, start: str, pattern: str, readable: Readable) -> str:
    matcher = compiled(f"(?m){pattern}")

    def found() -> Iterator[str]:
        if not (root / start).is_dir():
            yield from _matching_lines(start, files.read(root, start, 0, files.MAX_FILE_BYTES)[0], matcher)
        for path, entry, folder in walk(root, start):
            if entry.is_file(follow_symlinks=False) and "/.git/" not in f"/{path}" and readable(path):
                with contextlib.suppress(OSError, Invalid):
                    content, _ = files.read_part(folder, entry.name, 0, files.MAX_FILE_BYTES)
                    yield from _matching_lines(path, content, matcher)

    return _listed(found())


def _matching_lines(path: str, content: bytes, matcher: Any) -> Iterator[str]:
    content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    position, number = 0, 1
    while position < len(content) and (match := matcher.search(content, position)):
        start = content.rfind(b"\n", 0, match.start()) + 1
        end = content.find(b"\n", match.start())
        end = len(content) if end < 0 else end
        number += content.count(b"\n", position, start)
        shown = max(start, match.start() - _LINE_BYTES // 2)
        yield f"{path}:{number}:{content[shown : min(end, shown + _LINE_BYTES)].decode(errors='replace')}"
        position, number = end + 1, number + 1


def _listed(found: Iterator[str]) -> str:
    lines: list[str] = []
    ending = []
    try:
        for line in found:
            if len(lines) == MAX_FOUND:
                raise TooLarge(f"there are more than {MAX_FOUND} matches")
            lines.append(line)
    except TooLarge as limit:
        ending = [f"[Stopped: {limit}. Narrow the search.]"]
    return "\n".join(sorted(lines, key=lambda line: line.partition(":")[0]) + ending) or "No matches."


def _translated(pattern: str) -> str:
    def piece(text: str) -> str:
        if len(text) > 1 and text[0] == "[":
            return text.replace("[!", "[^", 1)
        if len(text) > 1 and text[0] == "{":
            return f"(?:{'|'.join(map(_translated, text[1:-1].split(',')))})"
        return _WILDCARDS.get(text) or re.escape(text)

    return "".join(map(piece, _GLOB_PIECE.findall(pattern)))


def compiled(pattern: str) -> Any:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 1 << 20
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        raise Invalid(f"the pattern is not valid RE2: {os.fsdecode(error.args[0])}") from None
