"""Opens a folder, a zip or one JSON file as an export, within the limits. Nothing is unpacked by name."""

import io
import os
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from souveraine.domain.credentials import mask, mask_labelled
from souveraine.domain.imports.items import Skip
from souveraine.domain.imports.layout import CONVERSATIONS, UNKNOWN, Layout, is_zip, layout_of
from souveraine.domain.text import clean
from souveraine.errors import Invalid, TooLarge

MAX_BYTES = 4 << 30
"""Of an upload, and of the files that are read from it."""
MAX_UNPACKED_BYTES = 32 << 30
MAX_FILES = 200_000
MAX_TEXT_BYTES = 2 << 20
MAX_WORKSPACE_BYTES = 64 << 20
_BOMB_BYTES, _BOMB_RATIO = 64 << 20, 1000
_UNWALKED = {".git", ".venv", "venv", "node_modules", "__pycache__"}
_OUTSIDE = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)")
_CODE = (".py", ".js", ".mjs", ".ts")
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")

LEFT_BEHIND = "souveraine-left-behind.json"
"""In a zip that the command line has packed: a `Report` of what it did not send."""


@dataclass(frozen=True)
class File:
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass
class Export:
    layout: Layout
    files: dict[str, File]
    """Those that may be read."""
    left_behind: File | None = None

    def texts(self) -> dict[str, str]:
        """A workspace's files by their paths, with credentials masked. It adds to the layout's skips."""
        found = {}
        for name, file in self.files.items():
            try:
                with file.open() as stream:
                    text = clean(re.sub(r"\r\n?", "\n", stream.read(MAX_TEXT_BYTES).decode("utf-8-sig")))
            except UnicodeDecodeError:
                self.layout.skips.append(Skip(reason="files that are not UTF-8 text", example=name))
                continue
            found[clean(name[len(self.layout.root) :])] = masked = mask_labelled(
                mask(text), is_code=name.lower().endswith(_CODE)
            )
            if masked != text:
                self.layout.skips.append(Skip(reason="credentials within a text", example=name))
        return found


@contextmanager
def open_export(source: Path | IO[bytes]) -> Iterator[Export]:
    """Raises `Invalid` or `TooLarge` for what is no export, also while the block reads a damaged one."""
    try:
        with ExitStack() as held:
            links: list[Skip] = []
            if isinstance(source, Path) and source.is_dir():
                files = _in_folder(source, links)
            else:
                files = _in_file(
                    held.enter_context(source.open("rb")) if isinstance(source, Path) else source
                )
            export = _chosen(files, held)
            export.layout.skips += links
            yield export
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise Invalid(f"the archive is damaged: {error}") from error


def _chosen(files: dict[str, File], held: ExitStack) -> Export:
    left_behind, layout = files.pop(LEFT_BEHIND, None), layout_of(files)
    if layout.kind == "history":
        if inner := [name for name in layout.wanted if is_zip(name)]:
            layout = _with_inner_zips(files, inner, held)
        if not any(map(CONVERSATIONS.fullmatch, layout.wanted)):
            raise Invalid(UNKNOWN)
    wanted, most = {}, MAX_BYTES if layout.kind == "history" else MAX_WORKSPACE_BYTES
    for name in layout.wanted:
        if layout.kind != "history" and files[name].size > MAX_TEXT_BYTES:
            layout.skips.append(Skip(reason=f"files of over {MAX_TEXT_BYTES >> 20} MiB", example=name))
        elif is_zip(name):
            layout.skips.append(Skip(reason="files that hold no conversation", example=name))
        else:
            wanted[name] = files[name]
    if sum(file.size for file in wanted.values()) > most:
        raise TooLarge(f"the text of such an export may have {most >> 20:,} MiB")
    return Export(layout, wanted, left_behind)


def _with_inner_zips(files: dict[str, File], names: list[str], held: ExitStack) -> Layout:
    """Opens the zips that are parts of the export. Others beside the conversations are attachments."""
    folders = tuple(name[: name.rfind("/") + 1] for name in files if CONVERSATIONS.fullmatch(name))
    names = [
        name for name in names if not name.startswith(folders) or re.search("(?i)batch-|conversations", name)
    ]
    if sum(files[name].size for name in names) > MAX_UNPACKED_BYTES:
        raise TooLarge(f"an archive may unpack to {MAX_UNPACKED_BYTES >> 30} GiB")
    for name in names:
        stream = held.enter_context(files[name].open())
        if isinstance(stream, zipfile.ZipExtFile):  # It would be unpacked again for every seek.
            if (copied := sum(files[each].size for each in names if each in files)) > MAX_BYTES:
                raise TooLarge(
                    f"the zips within a zip have {copied >> 20:,} MiB: unpack it, and import the folder"
                )
            shutil.copyfileobj(stream, copy := held.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
            stream = copy
        del files[name]
        files |= {f"{name}/{inner}": file for inner, file in _in_zip(stream).items()}
        _check_count(len(files))
    if (layout := layout_of(files)).kind != "history":
        raise Invalid("its workspace is in a zip of its own: import that zip")
    return layout


def _in_file(file: IO[bytes]) -> dict[str, File]:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    start = file.read(4096)
    file.seek(0)
    if start.startswith(b"PK"):
        return _in_zip(file)
    if not _JSON_START.match(start):
        raise Invalid("it is neither a zip nor a JSON file" if start else "the file is empty")
    return {"conversations.json": File(size, lambda: nullcontext(file))}


def _in_zip(file: IO[bytes]) -> dict[str, File]:
    archive, files = zipfile.ZipFile(file), {}
    members = archive.infolist()
    _check_count(len(members))
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise TooLarge(f"an archive may unpack to {MAX_UNPACKED_BYTES >> 30} GiB")
    for member in members:
        name = member.filename.replace("\\", "/").removeprefix("./")
        if fault := _fault(name, member):
            raise Invalid(f"the archive is refused: {name[:200]!r} {fault}")
        if name in files:
            raise Invalid(f"the archive is refused: it has {name[:200]!r} twice")
        if name and not name.endswith("/"):
            files[name] = File(member.file_size, partial(archive.open, member))
    return files


def _fault(name: str, member: zipfile.ZipInfo) -> str:
    if _OUTSIDE.search(name):
        return "leads outside it"
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "is a link, or some other special file"
    if not 0 <= member.header_offset < 1 << 62:
        return "has a damaged entry"
    if member.flag_bits & 1:
        return "is encrypted"
    # Python unpacks the other methods without a bound on memory.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is compressed by another method than deflate"
    if member.file_size > max(_BOMB_BYTES, member.compress_size * _BOMB_RATIO):
        return f"unpacks to over {_BOMB_RATIO:,} times its size"
    return ""


def _in_folder(root: Path, links: list[Skip]) -> dict[str, File]:
    files, folders = {}, [root]
    while folders:
        for path in folders.pop().iterdir():
            name, found = clean(path.relative_to(root).as_posix()), path.lstat()
            if stat.S_ISREG(found.st_mode):
                files[name] = File(found.st_size, partial(io.FileIO, path))
            elif not stat.S_ISDIR(found.st_mode):
                links.append(Skip(reason="links and special files, which are never followed", example=name))
            elif path.name not in _UNWALKED:
                folders.append(path)
        _check_count(len(files) + len(folders) + len(links))
    return files


def _check_count(count: int) -> None:
    if count > MAX_FILES:
        raise TooLarge(f"an export may have {MAX_FILES:,} files")
