"""`Sandbox` describes what a program may see. The functions turn that into bubblewrap's arguments."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from pathlib import Path

from souveraine.core.workspace.paths import WORKSPACE, walk
from souveraine.errors import Invalid, TooLarge
from souveraine.settings import Settings
from souveraine.settings.tools import ToolSettings

_START_SCRIPT = "/run/souveraine-start"
NOBODY = 65534

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_CONFIGURATION = ("alternatives", "ld.so.cache", "localtime", "passwd", "group", "ssl/certs", "pki/tls/certs")
_NAME_LOOKUP = ("resolv.conf", "hosts", "nsswitch.conf")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Access(IntEnum):
    HIDDEN = 0
    READ = 1
    WRITE = 2


@dataclass(frozen=True)
class Mount:
    path: str
    """Relative to the workspace, whose root is "". What is mounted cannot be renamed or removed."""
    access: Access
    is_folder: bool = True


@dataclass(frozen=True)
class Sandbox:
    workspace: Path | None = None
    """Without one, the program starts in an empty /tmp."""
    mounts: Sequence[Mount] = (Mount("", Access.WRITE),)
    """Parents first."""
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Never on a command line, so it may hold secrets."""
    readable: Sequence[Path] = ()
    """More files and folders, read-only and at their own paths. The data folder stays hidden."""
    network: bool = False
    """The machine's whole network, loopback included. Only an operator may grant it."""
    descriptors: Sequence[int] = ()
    """Open files that the program inherits, under the same numbers."""


@cache
def runs_as_nobody() -> bool:
    """Whether programs must run as `nobody`, because the server runs as root.

    Root is exempt from the limit on processes, and owns the devices even without capabilities.
    """
    if os.geteuid() != 0:
        return False
    ranges = (map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines())
    return any(first <= NOBODY < first + count for first, _, count in ranges)


def chown_for_sandbox(root: Path) -> None:
    """Gives the sandbox's user the files that the server or an operator wrote as root."""
    if not runs_as_nobody():
        return
    os.chown(root, NOBODY, NOBODY)
    with contextlib.suppress(TooLarge):
        for _, entry, folder in walk(root, ""):
            with contextlib.suppress(OSError):
                status = entry.stat(follow_symlinks=False)
                # A file with a second name may have it outside.
                if status.st_uid != NOBODY and (status.st_nlink == 1 or entry.is_dir(follow_symlinks=False)):
                    os.chown(entry.name, NOBODY, NOBODY, dir_fd=folder, follow_symlinks=False)


def map_users(pid: int) -> None:
    """Gives a new user namespace the server's own users. Bubblewrap would leave out all but root."""
    for name in ("uid_map", "gid_map"):
        ranges = (line.split() for line in Path("/proc/self", name).read_text().splitlines())
        Path(f"/proc/{pid}", name).write_text("".join(f"{first} {first} {n}\n" for first, _, n in ranges))


def arguments(settings: Settings, sandbox: Sandbox, *, script: int, rules: int, mapped: int) -> list[str]:
    """The numbers are open files. Under root, bubblewrap waits on `mapped` until `map_users` is done."""
    scratch = ["--perms", "1777", "--size", str(settings.tools.memory_mb << 18), "--tmpfs"]
    found = ["--die-with-parent", "--unshare-ipc", "--unshare-pid", "--unshare-uts", "--unshare-cgroup-try"]
    found += ["--hostname", "sandbox", "--cap-drop", "ALL", *(() if sandbox.network else ["--unshare-net"])]
    found += ["--proc", "/proc", "--dev", "/dev", *scratch, "/dev/shm", *scratch, "/tmp"]
    found += _read_only_folders(settings, sandbox)
    found += _workspace(sandbox.workspace, sandbox.mounts) if sandbox.workspace else ()
    found += ["--dir", "/run", "--perms", "0444", "--file", str(script), _START_SCRIPT]
    found += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]
    # In a user namespace of their own, its processes are counted apart from other sandboxes'.
    found += ["--unshare-user", "--seccomp", str(rules)]
    if not runs_as_nobody():
        return [*found, "--", "bash", _START_SCRIPT]
    found += ["--userns-block-fd", str(mapped), "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--"]
    found += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]
    return [*found, "bash", _START_SCRIPT]


def start_script(limits: ToolSettings, sandbox: Sandbox, command: Sequence[str], *, is_full: bool) -> str:
    """The script that sets the limits inside the sandbox and then runs the command.

    Variables are set here, after privileges are gone, since one such as LD_PRELOAD runs code.
    """
    home = WORKSPACE if sandbox.workspace else "/tmp"
    variables = {"HOME": home, "LANG": "C.UTF-8", **sandbox.environment}
    if not all(map(_VARIABLE.fullmatch, variables)):
        raise Invalid("a variable's name has only letters, digits and _, and does not start with a digit")
    file_mb = min(limits.max_file_mb, limits.workspace_mb) if sandbox.workspace else limits.max_file_mb
    file_kb = 0 if is_full else file_mb << 10
    script = [
        "set -e",
        "echo 1000 > /proc/self/oom_score_adj",
        f"ulimit -c 0 -u {limits.max_processes} -d {limits.memory_mb << 10} -f {file_kb}",
        f"cd {home}",
        shlex.join(["export", *(f"{name}={value}" for name, value in variables.items())]),
        "printf . >&2",
        shlex.join(["exec", "--", *command]),
    ]
    if any("\0" in line for line in script):
        raise Invalid("a command or variable cannot hold a NUL character")
    return "\n".join(script)


def _read_only_folders(settings: Settings, sandbox: Sandbox) -> Iterator[str]:
    names = _CONFIGURATION + (_NAME_LOOKUP if sandbox.network else ())
    shown = [Path("/etc", name) for name in names]
    for folder in map(Path, _SYSTEM):
        if folder.is_symlink():
            yield from ("--symlink", str(folder.readlink()), str(folder))
        else:
            shown.append(folder)
    for extra in (*settings.tools.readable_folders, *sandbox.readable):
        path = extra.expanduser().absolute()
        if not any(path.is_relative_to(folder) for folder in (*map(Path, _SYSTEM), *shown)):
            shown.append(path)
    private = [path.resolve() for path in (settings.data_dir, settings.cluster.secret_file) if path]
    for path in filter(Path.exists, shown):
        source = path.resolve()
        if source.is_relative_to(private[0]) or source in private:
            raise Invalid(f"{path} is part of the server's data, which no sandbox may see")
        # Left to itself, bubblewrap makes parents that only their owner may enter.
        yield from ("--dir", str(path.parent), "--ro-bind", str(source), str(path))
        for secret in private:
            if secret.is_relative_to(source) and not any(other in secret.parents for other in private):
                inside = str(path / secret.relative_to(source))
                yield from _cover(inside, is_folder=secret.is_dir())
                yield from ("--remount-ro", inside)


def _workspace(root: Path, mounts: Sequence[Mount]) -> Iterator[str]:
    for mount in mounts:
        inside = str(Path(WORKSPACE, mount.path))
        if mount.access == Access.HIDDEN:
            yield from _cover(inside, is_folder=mount.is_folder)
        else:
            kind = "--bind" if mount.access == Access.WRITE else "--ro-bind"
            yield from (kind, str(root / mount.path), inside)
    for mount in mounts:
        if mount.access == Access.HIDDEN:
            yield from ("--remount-ro", str(Path(WORKSPACE, mount.path)))


def _cover(path: str, *, is_folder: bool) -> tuple[str, ...]:
    return ("--tmpfs", path) if is_folder else ("--ro-bind", "/dev/null", path)
