"""Outside programs: the installed one if there is one, else a copy downloaded once into the cache.

`scripts/bootstrap` imports this before any dependency is installed.
"""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from souveraine.errors import Unavailable

_COMPLETE = ".complete"


@dataclass(frozen=True)
class Program:
    executable: str
    conda: str
    """Its package on conda-forge, as a match spec."""
    debian: str | None = None
    """A Debian package that runs without its dependencies, for when conda-forge cannot supply one."""


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "souveraine"


def announce(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def fill_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Fills a folder of the cache unless that was done. Other processes wait, and a broken try is redone."""
    if (folder / _COMPLETE).exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / _COMPLETE).exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                (folder / _COMPLETE).touch()
    except OSError as error:
        raise Unavailable(f"cannot fill {folder}: {error}") from error
    return folder


def ensure_program(program: Program) -> Path:
    """The program's path. A download blocks and runs its own event loop, so async code uses a thread."""
    system = os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin"])
    if installed := shutil.which(program.executable, path=system):
        return Path(installed)
    prefix = fill_once(cache_dir() / "programs" / program.executable, lambda to: _download(program, to))
    folders = os.pathsep.join(str(prefix / name) for name in ("bin", "usr/bin", "usr/sbin"))
    if downloaded := shutil.which(program.executable, path=folders):
        return Path(downloaded)
    raise Unavailable(f"{prefix} holds no {program.executable}: delete that folder and try again")


def _download(program: Program, prefix: Path) -> None:
    announce(f"{program.executable} is not installed. Downloading it once from conda-forge into {prefix}")
    try:
        asyncio.run(_from_conda_forge(program.conda, prefix))
    except Exception as error:  # rattler's errors share no base class.
        if not (program.debian and shutil.which("apt-get")):
            raise _cannot_download(program.executable, str(error)) from error
        announce(f"conda-forge could not supply {program.executable}. Taking this system's own package.")
        unpack_debian_package(program.debian, prefix)


async def _from_conda_forge(spec: str, prefix: Path) -> None:
    import rattler

    cache = cache_dir() / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    announce(f"  {len(records)} packages, {sum(record.size or 0 for record in records) / 1e6:.0f} MB")
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=True)


def unpack_debian_package(package: str, prefix: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # With package lists of its own, apt needs no root and changes nothing on the system.
        Path(scratch, "partial").mkdir()
        apt = ["apt-get", "-o", f"Dir::State::Lists={scratch}", "-o", f"Dir::Cache={scratch}"]
        # One dead source fails the update, though another may have the package.
        subprocess.run([*apt, "-qq", "update"], capture_output=True, check=False)
        try:
            subprocess.run(
                [*apt, "download", package], cwd=scratch, stdout=2, stderr=subprocess.PIPE, check=True
            )
            for archive in Path(scratch).glob("*.deb"):
                subprocess.run(["dpkg", "-x", archive, prefix], capture_output=True, check=True)
        except subprocess.CalledProcessError as error:
            raise _cannot_download(package, error.stderr.decode(errors="replace")) from error


def _cannot_download(name: str, reason: str) -> Unavailable:
    reason = " ".join(reason.split())
    return Unavailable(f"cannot download {name} ({reason}): check the network, or install it")
