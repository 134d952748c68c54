"""Plans the mounts that enforce a constitution's rules on workspace paths for any command."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Iterator
from pathlib import Path

from souveraine.core.workspace.folder import restore_access
from souveraine.core.workspace.paths import scope, walk
from souveraine.errors import Forbidden, TooLarge
from souveraine.soul._scopes import fold, normalise
from souveraine_consciousness.common.guard import Scopes
from souveraine_consciousness.common.sandbox.layout import Access, Mount

Permits = Callable[[str], bool]

_ANY_NAME = "\ue000"
"""Stands for the entries of a folder that no rule names."""


def access_to(permits: Permits, path: str) -> Access:
    """The access to a path, and to all below it that has no rule of its own. Writing implies reading."""
    inside = posixpath.join(path, _ANY_NAME)
    if not permits(scope("read", inside)):
        return Access.HIDDEN
    return Access.WRITE if permits(scope("write", inside)) else Access.READ


def boundaries(scopes: Scopes) -> list[str]:
    """The paths at which access may change, parents first."""
    paths = set()
    for pattern in (*scopes.denied, *(pattern for layer in scopes.allowed for pattern in layer)):
        verb, _, resource = (normalise(pattern) or "").partition(":")
        top, _, path = resource.partition("/")
        if verb not in ("read", "write") or fold(top) != "workspace" or path in ("", "*"):
            continue
        if not (path := path.removesuffix("/*")).endswith("*"):
            paths.add(path)
        elif pattern in scopes.denied:
            raise _refusal(f"the rule on {pattern} covers names that no mount can; name a file or a folder")
    return sorted(paths, key=lambda path: (path.count("/"), path))


@contextlib.contextmanager
def placeholders() -> Iterator[list[Path]]:
    """Collects the folders made as mount points, and removes those that are still empty afterwards."""
    made: list[Path] = []
    try:
        yield made
    finally:
        for folder in reversed(made):
            with contextlib.suppress(OSError):
                folder.rmdir()


def plan(root: Path, paths: list[str], permits: Permits, made: list[Path]) -> list[Mount]:
    """The mounts for these boundaries, parents first. Call it only with the workspace locked `alone`."""
    mounts = {"": Mount("", access_to(permits, ""))}
    for path in (spelling for written in paths for spelling in _spellings(root, written)):
        access = access_to(permits, path)
        if access == access_to(permits, posixpath.dirname(path)):
            continue
        names = path.split("/")
        # Each folder on the way is a mount too, so that it cannot be renamed from under its rule.
        for depth in range(1, len(names) + 1):
            step = "/".join(names[:depth])
            mounts[step] = _mount(root, step, access_to(permits, step), made)
            if not mounts[step].is_folder:
                break
    if any(mount.access == Access.WRITE for mount in mounts.values()):
        for mount in mounts.values():
            if mount.access != Access.WRITE:
                _check_no_second_names(root, mount, permits)
    return sorted(mounts.values(), key=lambda mount: mount.path.split("/"))


def _spellings(root: Path, path: str) -> list[str]:
    """The path as written, and the entries that a rule takes for the same in another case or form."""
    found = [""]
    for name in path.split("/"):
        inner = []
        for parent in found:
            alike = {name}
            if parent:
                _check_no_link(root, parent)
            if (root / parent).is_dir():
                restore_access(root / parent)
                alike |= {entry.name for entry in (root / parent).iterdir() if fold(entry.name) == fold(name)}
            inner += [posixpath.join(parent, one) for one in sorted(alike)]
        found = inner
    return found


def _mount(root: Path, path: str, access: Access, made: list[Path]) -> Mount:
    if not os.path.lexists(root / path):
        (root / path).mkdir()
        made.append(root / path)
    _check_no_link(root, path)
    return Mount(path, access, (root / path).is_dir())


def _check_no_link(root: Path, path: str) -> None:
    if (root / path).is_symlink():
        raise _refusal(f"a rule covers {path}, which is a symbolic link")


def _check_no_second_names(root: Path, mount: Mount, permits: Permits) -> None:
    """Refuses hard links that were made before the rule and bypass it. No new one can cross a mount."""
    if mount.is_folder:
        linked = (
            path
            for path, entry, _ in walk(root, mount.path)
            if entry.is_file(follow_symlinks=False) and entry.stat(follow_symlinks=False).st_nlink > 1
        )
    else:
        linked = (path for path in [mount.path] if (root / path).lstat().st_nlink > 1)
    try:
        if any(access_to(permits, path) != Access.WRITE for path in linked):
            raise _refusal(f"a protected file at {mount.path or 'the top'} has a hard link")
    except TooLarge as error:
        raise _refusal(f"{mount.path} cannot be checked, as {error}") from None


def _refusal(reason: str) -> Forbidden:
    return Forbidden(f"bash cannot be held to the constitution, since {reason}")
