"""The files that a running `up` keeps in the data folder: its lock, its settings and its process ids."""

import fcntl
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from souveraine.errors import Conflict, Unavailable
from souveraine.settings import RUNTIME_FILE
from souveraine_cli.common.files import write_private

_LOCK = Path("server/up.lock")
_PROCESSES = Path("server/processes.json")
_LOCK_WAIT_SECONDS = 2
"""Long enough for the children of a killed run to go."""


def run_files(data_dir: Path) -> list[Path]:
    """The files that are valid only while the `up` that wrote them runs."""
    return [data_dir / RUNTIME_FILE, data_dir / _PROCESSES]


@contextmanager
def claim(data_dir: Path) -> Iterator[int]:
    """Locks the folder and gives the lock's descriptor. The lock lasts while any copy of it is open."""
    try:
        for folder in (data_dir, data_dir / "server"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_dir / _LOCK).open("a")
    except OSError as error:
        raise Unavailable(f"cannot use the data folder {data_dir}: {error.strerror}") from error
    with lock:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while not _try_lock(lock, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise Conflict(f"the data folder {data_dir} is locked: `souveraine up` already runs there")
            time.sleep(0.05)
        for stale in run_files(data_dir):
            stale.unlink(missing_ok=True)
        yield lock.fileno()


def is_running(data_dir: Path) -> bool:
    try:
        with (data_dir / _LOCK).open() as lock:
            return not _try_lock(lock, fcntl.LOCK_SH)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_runtime(data_dir: Path, sections: Mapping[str, Mapping[str, Any]]) -> None:
    # JSON's strings and lists are TOML's too.
    lines = (
        f"{section}.{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for section, values in sections.items()
        for key, value in values.items()
    )
    write_private(data_dir / RUNTIME_FILE, "".join(lines))


def write_processes(data_dir: Path, pids: Mapping[str, int]) -> None:
    write_private(data_dir / _PROCESSES, json.dumps(pids))


def read_processes(data_dir: Path) -> dict[str, int]:
    try:
        return dict(json.loads((data_dir / _PROCESSES).read_bytes()))
    except FileNotFoundError:
        return {}
