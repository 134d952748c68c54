"""`backup` and `restore`."""

import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Annotated

import typer

from souveraine.errors import Conflict, Invalid, Unavailable
from souveraine_cli.commands.options import DataDir
from souveraine_cli.common.output import plain_line, print_remark

app = typer.Typer()

_PIPE = Path("-")
_EXIT_DAMAGED = 3
"""The file was written, but something was damaged or left out."""


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="Such as home.tar.gz, or - for standard output.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Copy the whole installation into one file, whether or not it is running."""
    import asyncio

    from souveraine.settings import config_file, load_settings
    from souveraine_cli.backup.create import create_backup

    settings = load_settings(data_dir)
    piped = file == _PIPE
    if piped and sys.stdout.isatty():
        raise Invalid("standard output is a terminal: redirect it, or name a file")
    scratch = settings.data_dir if piped else file.absolute().parent
    if piped and stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
        with suppress(OSError):  # The shell made the file, usually readable by everyone.
            os.fchmod(sys.stdout.fileno(), 0o600)
    with (
        _translating_errors(f"cannot back up to {file}"),
        open(sys.stdout.fileno(), "wb", closefd=False) if piped else _new_file(file, overwrite) as output,
    ):
        manifest = asyncio.run(create_backup(settings, config_file(data_dir), output, scratch))
    place = "standard output" if piped else file
    holds = "secrets" if manifest.faults else "every secret"
    print(
        plain_line(f"Backed up {_count_agents(manifest.agents)} to {place}. It holds {holds}."),
        file=sys.stderr,
    )
    if manifest.faults:
        _print_faults(manifest.faults, "The backup has the rest. Keep your earlier ones, and run")
        raise typer.Exit(_EXIT_DAMAGED)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup, or - for standard input.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Delete the data that is there.")] = False,
    remote_memfs: Annotated[
        bool,
        typer.Option(
            "--remote-memfs", help="Send the repositories to the running shards at cluster.memfs_addresses."
        ),
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Check a backup, and put it in place. The server must be stopped."""
    import asyncio

    from souveraine.settings import config_file, load_settings
    from souveraine_cli.backup.restore import restore_backup

    settings, config = load_settings(data_dir), config_file(data_dir)
    with (
        _translating_errors(f"cannot restore {file} into {settings.data_dir}"),
        nullcontext(sys.stdin.buffer) if file == _PIPE else file.open("rb") as source,
    ):
        manifest = asyncio.run(
            restore_backup(
                settings, config, source, print_remark, overwrite=overwrite, remote_memfs=remote_memfs
            )
        )
    moment = f"{manifest.created_at:%Y-%m-%d %H:%M} UTC"
    print(plain_line(f"Restored {_count_agents(manifest.agents)}, as of {moment}, into {settings.data_dir}."))
    if manifest.faults:
        _print_faults(manifest.faults, "That was so when the backup was taken. Run")


def _print_faults(faults: list[str], advice: str) -> None:
    for fault in faults:
        print(plain_line(f"Fault: {fault}"), file=sys.stderr)
    print(f"{advice} `souveraine doctor`.", file=sys.stderr)


@contextmanager
def _new_file(path: Path, overwrite: bool) -> Iterator[IO[bytes]]:
    """Opens a private file that gets its name only once it is complete and synced."""
    from souveraine_memfs.storage.disk import fsync

    if path.exists() and not (overwrite and path.is_file()):
        remedy = "choose another name, or add --overwrite" if path.is_file() else "name a file, or -"
        raise Conflict(f"{path} exists: {remedy}")
    with tempfile.TemporaryDirectory(dir=path.absolute().parent, prefix=".backup-") as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with draft.open("wb") as output:
            yield output
            output.flush()
            os.fsync(output.fileno())
        draft.replace(path)
    fsync(path.absolute().parent)


@contextmanager
def _translating_errors(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise Unavailable(f"{what}: {error.strerror or error}{where}") from error


def _count_agents(count: int) -> str:
    return f"{count} agent{'' if count == 1 else 's'}"
