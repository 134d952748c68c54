"""Installs tools' `pip_requirements`. Each set is installed once, into the cache, and shared."""

import asyncio
import contextlib
import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Collection, Sequence
from pathlib import Path

from cachetools import TTLCache
from filelock import AsyncFileLock
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from souveraine.errors import Invalid, OverLimit, Unavailable
from souveraine.local.programs import cache_dir
from souveraine.settings import Settings
from souveraine_consciousness.common import sandbox
from souveraine_consciousness.common.python.interpreter import folder_of, run_program, with_python
from souveraine_consciousness.common.sandbox.layout import chown_for_sandbox

MAX_SETS = 32
MAX_SET_MB = 2048

_IN_USE_SECONDS = 3600
"""The longest that a call can take."""
_PROXIES = ("http_proxy", "https_proxy", "no_proxy")
_PIP_FILES = ("PIP_CERT", "PIP_CLIENT_CERT", "PIP_CONFIG_FILE", "PIP_CONSTRAINT", "PIP_FIND_LINKS")

_found: TTLCache[tuple[object, ...], str | None] = TTLCache(10_000, 60)
_installing = asyncio.Semaphore(2)


async def package_folders(settings: Settings, requirements: Sequence[Requirement]) -> list[Path]:
    """What a sandbox needs to meet the requirements, which is nothing if its Python meets them already."""
    versions = await find(settings, "packages", {one.name for one in requirements})
    lacking = [
        one
        for one in requirements
        if one.extras or one.name not in versions or not one.specifier.contains(versions[one.name], True)
    ]
    if not lacking:
        return []
    allowed = set(map(canonicalize_name, settings.tools.pip_packages))
    if refused := [str(one) for one in lacking if not {"*", canonicalize_name(one.name)} & allowed]:
        raise Invalid(
            f"pip_requirements: this server may not install {', '.join(refused)}; "
            "an operator can allow that in tools.pip_packages"
        )
    try:
        return [await _installed(settings, sorted(set(map(str, requirements))))]
    except OSError as error:
        raise Unavailable(
            f"pip_requirements cannot be installed in {cache_dir()}: {error.strerror}"
        ) from error


async def find(
    settings: Settings, kind: str, names: Collection[str], folders: Sequence[Path] = ()
) -> dict[str, str]:
    """Those of the `modules` or `packages` that the sandbox has, each package with its version."""
    place = (kind, settings.tools.python, *folders)
    known = {name: seen for name in names if (seen := _found.get((*place, name), False)) is not False}
    if unknown := [name for name in names if name not in known]:
        job = {"modules": [], "packages": [], kind: unknown}
        if (report := await run_program(settings, "probe", job, packages=folders)).error:
            raise Unavailable(f"the sandbox's Python does not start: {report.error}")
        for name in unknown:
            known[name] = _found[*place, name] = report.value.get(name)
    return {name: version for name, version in known.items() if isinstance(version, str)}


async def _installed(settings: Settings, wanted: Sequence[str]) -> Path:
    python = str(settings.tools.python or sys.implementation.cache_tag)
    name = hashlib.sha256("\n".join([python, *wanted]).encode()).hexdigest()[:32]
    home = cache_dir() / "tool-packages"
    if not await asyncio.to_thread(_mark_used, home / name):
        async with _installing, AsyncFileLock(home / f"{name[0]}.lock"):
            if not await asyncio.to_thread(_mark_used, home / name):
                await asyncio.to_thread(_make_room, home)
                await _install(settings, wanted, home / name)
    return home / name


def _mark_used(folder: Path) -> bool:
    """False if it is not installed."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileNotFoundError):
        os.utime(folder)
        return True
    return False


def _make_room(home: Path) -> None:
    """Removes drafts that a crash left, and the sets that were used longest ago. They return when needed."""
    folders = sorted((one.stat().st_mtime, one) for one in home.iterdir() if one.is_dir())
    count = len(folders)
    for used_at, folder in folders:
        if used_at < time.time() - _IN_USE_SECONDS and (count >= MAX_SETS or folder.suffix == ".draft"):
            # Renamed first, so that half a set is never taken for a whole one.
            shutil.rmtree(folder.rename(folder.with_suffix(".draft")), ignore_errors=True)
            count -= 1
    if count >= MAX_SETS:
        raise OverLimit(f"pip_requirements: {MAX_SETS} different sets were used in the last hour; try later")


async def _install(settings: Settings, wanted: Sequence[str], folder: Path) -> None:
    """Takes wheels only, and still runs in the sandbox, since a wheel can require a source archive."""
    draft = Path(tempfile.mkdtemp(".draft", dir=folder.parent))
    try:
        await asyncio.to_thread(chown_for_sandbox, draft)
        pip, variables = folder_of("pip"), _operators_variables()
        named = (
            word
            for name in _PIP_FILES
            for word in variables.get(name, "").split()
            if word[0] == "/" and word != os.devnull
        )
        box = sandbox.Sandbox(draft, environment=variables | {"TMPDIR": "/workspace"}, network=True)
        python, box = with_python(settings, box, [pip, Path("/etc/pip.conf"), *map(Path, named)])
        limits = settings.tools.model_copy(update={"workspace_mb": MAX_SET_MB})
        options = "--only-binary=:all: --no-input --no-cache-dir --disable-pip-version-check --quiet"
        command = [*python, str(pip / "__pip-runner__.py"), "install", *options.split(), "--target=packages"]
        outcome = await sandbox.run(settings.model_copy(update={"tools": limits}), box, [*command, *wanted])
        if outcome.stopped_for or outcome.status:
            why = f"it was stopped because {outcome.stopped_for}" if outcome.stopped_for else outcome.stderr
            raise Invalid(
                f"pip_requirements: pip could not install {', '.join(wanted)} from wheels: "
                + " ".join(why.split())[-1000:]
            )
        await asyncio.to_thread(_publish, draft / "packages", folder)
    finally:
        await asyncio.shield(asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True))


def _publish(made: Path, folder: Path) -> None:
    # A link would show every tool's sandbox whatever folder it names.
    if made.is_symlink() or not made.is_dir():
        raise Invalid("pip_requirements: pip installed nothing")
    made.rename(folder)


def _operators_variables() -> dict[str, str]:
    """How the operator has told pip where to find packages."""
    return {n: value for n, value in os.environ.items() if n.startswith("PIP_") or n.lower() in _PROXIES}
