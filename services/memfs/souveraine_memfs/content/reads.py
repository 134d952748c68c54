"""Answers requests to read files and list folders, from one head."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain, islice

import pygit2

from souveraine.domain.blocks import BLOCK_PATTERNS, ROOT_INDEX
from souveraine.errors import Invalid, NotFound, TooLarge
from souveraine.v1 import memfs_pb2 as pb
from souveraine_memfs.content.draft import lookup, subtree
from souveraine_memfs.content.files import to_file
from souveraine_memfs.content.globs import Globs, compile_globs
from souveraine_memfs.content.outline import BUSY_FOLDERS, outline
from souveraine_memfs.content.paths import check_path
from souveraine_memfs.content.root_layout import LIMITS_FILE, is_blank_index
from souveraine_memfs.content.trees import Head

MAX_ENTRIES = 10_000
MAX_PATTERNS = 100
MAX_READ_BYTES = 100 * 2**20
_NOT_NOTES = {"system", "subconscious", "journal", "skills", "schedules", "beliefs"}


def snapshot_version(head: Head, request: pb.ReadRequest) -> str:
    """A digest of the top-level entries that the request can reach. It reads nothing from git."""
    if len(request.paths) > MAX_ENTRIES or len(request.patterns) > MAX_PATTERNS:
        raise TooLarge(f"one read may name {MAX_ENTRIES:,} paths and {MAX_PATTERNS} patterns")
    globs = _globs(head, request)
    named = {path.partition("/")[0] for path in request.paths}
    digest = hashlib.sha256(repr((*request.paths, None, *request.patterns, request.with_outline)).encode())
    digest.update(b"%d" % (request.with_outline and _has_notes(head)))
    for name, is_folder, object_id in head.root:
        outlined = request.with_outline and name not in BUSY_FOLDERS
        if outlined or name in named or (globs.inside(name) if is_folder else globs.matches(name)):
            digest.update(b"%b\0%b" % (name.encode(errors="replace"), object_id))
    return digest.hexdigest()[:32]


def snapshot(head: Head, request: pb.ReadRequest) -> pb.Snapshot:
    version = snapshot_version(head, request)
    for path in request.paths:
        check_path(path)
    matched = (each for each in _globs(head, request).find(head.tree) if not is_blank_index(*each))
    answer = pb.Snapshot(version=version, files=as_files(chain(blobs_at(head.tree, request.paths), matched)))
    if request.with_outline:
        answer.has_notes = _has_notes(head)
        answer.outline = outline(head.tree, cloister=request.repository.kind == pb.REPOSITORY_KIND_MEMORY)
    return answer


def _globs(head: Head, request: pb.ReadRequest) -> Globs:
    with_root = BLOCK_PATTERNS[0] in request.patterns and _has_root_layout(head)
    return compile_globs((*request.patterns, *["*.md"] * with_root))


def _has_root_layout(head: Head) -> bool:
    return any(name == ROOT_INDEX and not is_folder for name, is_folder, _ in head.root)


def _has_notes(head: Head) -> bool:
    others = [name for name, _, _ in head.root if name not in _NOT_NOTES]
    if _has_root_layout(head):
        return any(not name.endswith(".md") and name != LIMITS_FILE for name in others)
    return bool(others)


def blobs_at(tree: pygit2.Tree, paths: Iterable[str]) -> Iterator[tuple[str, pygit2.Blob]]:
    # libgit2 would parse a large folder again for each file in it.
    opened = cache(partial(subtree, tree))
    for path in paths:
        folder, _, name = path.rpartition("/")
        if isinstance(found := lookup(opened(folder), name), pygit2.Blob):
            yield path, found


def as_files(blobs: Iterable[tuple[str, pygit2.Blob]]) -> list[pb.File]:
    files: dict[str, pb.File] = {}
    size = 0
    for path, blob in blobs:
        if path not in files:
            size += blob.size
            if len(files) == MAX_ENTRIES or size > MAX_READ_BYTES:
                raise TooLarge(f"one read may return {MAX_ENTRIES:,} files and {MAX_READ_BYTES:,} bytes")
            files[path] = to_file(path, blob.data)
    return [files[path] for path in sorted(files)]


def listing(head: Head, request: pb.ListRequest) -> pb.Listing:
    folder = request.folder.removesuffix("/")
    if folder:
        check_path(folder)
    if request.limit < 0:
        raise Invalid("limit cannot be negative")
    tree = lookup(head.tree, folder)
    # Git keeps no empty folders, but the Cloister's are always there to be listed.
    if tree is None and folder in {*BUSY_FOLDERS, "system", "skills", "schedules"}:
        return pb.Listing()
    if not isinstance(tree, pygit2.Tree):
        raise NotFound(f"there is no memory folder {folder}")
    limit = request.limit or MAX_ENTRIES
    prefix = folder and f"{folder}/"
    walk = (
        _by_path(tree, prefix, request.recursive, request.stretch)
        if request.HasField("stretch")
        else _shallowest_first(tree, prefix, request.recursive)
    )
    found = list(islice(walk, limit + 1))
    entries = sorted(found[:limit], key=lambda entry: entry.path)
    return pb.Listing(entries=entries, truncated=len(found) > limit)


def _by_path(tree: pygit2.Tree, prefix: str, recursive: bool, stretch: pb.Stretch) -> Iterator[pb.Entry]:
    """It opens no file or folder that lies before the start, or that nobody goes on to."""
    start, descending = stretch.start, stretch.descending
    entries = {f"{prefix}{e.name}{'/' * (recursive and isinstance(e, pygit2.Tree))}": e for e in tree}
    for path in sorted(entries, reverse=descending):
        entry, is_passed = entries[path], bool(start) and (path > start if descending else path < start)
        if recursive and isinstance(entry, pygit2.Tree):
            if not is_passed or start.startswith(path):
                yield from _by_path(entry, path, recursive, stretch)
        elif not is_passed and isinstance(entry, pygit2.Blob):
            yield pb.Entry(path=path, size=entry.size)
        elif not is_passed and isinstance(entry, pygit2.Tree):
            yield pb.Entry(path=path, is_folder=True)


def _shallowest_first(tree: pygit2.Tree, prefix: str, recursive: bool) -> Iterator[pb.Entry]:
    waiting = deque([(prefix, tree)])
    while waiting:
        prefix, tree = waiting.popleft()
        for entry in tree:
            path = f"{prefix}{entry.name}"
            if isinstance(entry, pygit2.Blob):
                yield pb.Entry(path=path, size=entry.size)
            elif isinstance(entry, pygit2.Tree):
                yield pb.Entry(path=path, is_folder=True)
                if recursive:
                    waiting.append((f"{path}/", entry))
