"""A small disk that can be filled without harm: a tmpfs in a mount namespace of our own."""

import contextlib
import errno
import os
import subprocess
import tempfile

# Only a namespace's root can mount, and PostgreSQL refuses to run as root.
_AS_NOBODY = 'exec unshare --map-user=65534 --map-group=65534 "$@"'


def with_small_disk(folder, megabytes, *command):
    """A command line that runs `command`, which alone sees the disk at `folder`."""
    script = f'mount -t tmpfs -o size={megabytes}m small "$0" && {_AS_NOBODY}'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder, *command]


def why_no_small_disk():
    with tempfile.TemporaryDirectory() as folder:
        try:
            tried = subprocess.run(with_small_disk(folder, 1, "true"), capture_output=True, text=True)
        except FileNotFoundError:
            return "there is no `unshare` program"
    return (tried.stderr.strip() or "`unshare` failed") if tried.returncode else None


@contextlib.contextmanager
def filled(folder, spare_bytes):
    """With a little to spare, a write fails part of the way through."""
    if not folder.is_mount():
        raise RuntimeError(f"{folder} is not the small disk, and must not be filled")
    with tempfile.TemporaryFile(dir=folder) as filler:
        size = 0
        while (free := (usage := os.statvfs(folder)).f_bavail * usage.f_frsize) > spare_bytes:
            try:
                os.posix_fallocate(filler.fileno(), size, piece := min(free - spare_bytes, 16 << 20))
                size += piece
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        yield
