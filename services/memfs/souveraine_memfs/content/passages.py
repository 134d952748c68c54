"""Passages as files, each in one of 256 folders that its id picks, and paging through them."""

import json
import re
import threading
from bisect import bisect_left, bisect_right
from datetime import MAXYEAR, MINYEAR
from itertools import islice

import pygit2

from souveraine.domain.frontmatter import Document
from souveraine.domain.passages import archive_at, folder_of, passage_path
from souveraine.domain.text import clean
from souveraine.domain.times import parse_timestamp
from souveraine.errors import Invalid, NotFound
from souveraine.v1 import memfs_pb2 as pb
from souveraine_memfs.content.draft import Draft, subtree
from souveraine_memfs.content.files import decode
from souveraine_memfs.content.journal_format import utc
from souveraine_memfs.content.reads import MAX_ENTRIES

_ID = re.compile(r"passage-[A-Za-z0-9-]{1,100}")
_AS_WRITTEN = re.compile(
    rb"---\ndescription: .*\n(?:tags: .*\n)?(created_at: '([\d:.+T-]+)'\n)(?:metadata: .*\n)?---\n"
)


def path_of(passage_id: str, archive_id: str = "") -> str:
    if not _ID.fullmatch(passage_id):
        raise Invalid(f"{passage_id[:80]!r} is not a passage's id")
    return passage_path(passage_id, archive_id)


def id_at(path: str) -> str | None:
    """The id of the passage that lives at this path, if one does."""
    stem = path.rpartition("/")[2].removesuffix(".md")
    return stem if _ID.fullmatch(stem) and path_of(stem, archive_at(path)) == path else None


def to_change(passage: pb.Passage) -> pb.Change:
    metadata = {"metadata": json.loads(passage.metadata)} if passage.metadata else {}
    fields = pb.Frontmatter(
        description="An archived passage",
        tags=pb.Tags(values=passage.tags),
        other=json.dumps({"created_at": utc(passage.created_at).isoformat(), **metadata}),
    )
    return pb.Change(path=path_of(passage.id, passage.archive_id), write=passage.text, frontmatter=fields)


def to_passage(passage_id: str, content: bytes, archive_id: str = "") -> pb.Passage:
    document = _decoded(path_of(passage_id), content)
    metadata = document.fields.get("metadata")
    return pb.Passage(
        id=passage_id,
        text=clean(document.body),
        tags=document.fields.get("tags"),
        created_at=_seconds(str(document.fields.get("created_at"))),
        archive_id=archive_id,
        metadata=json.dumps(metadata) if isinstance(metadata, dict) else "",
    )


def _decoded(path: str, content: bytes) -> Document:
    """Reads the time apart. The rest of a header is mostly the same as others, whose parse is remembered."""
    if as_written := _AS_WRITTEN.match(content):
        rest = decode(path, content[: as_written.start(1)] + content[as_written.end(1) :])
        if not rest.problem:
            return Document(rest.body, rest.fields | {"created_at": as_written[2].decode()})
    return decode(path, content)


def _time_of(passage_id: str, content: bytes) -> float:
    """A first page needs every passage's time, and parsing all their YAML would take most of its time."""
    as_written = _AS_WRITTEN.match(content)
    return _seconds(as_written[2].decode()) if as_written else to_passage(passage_id, content).created_at


def _seconds(written: str) -> float:
    try:
        moment = parse_timestamp(written)
    except Invalid:
        return 0
    # At the calendar's ends, a time cannot be shown in every zone.
    return moment.timestamp() if MINYEAR < moment.year < MAXYEAR else 0


def find(files: Draft, passage_id: str, archive_id: str) -> pb.Passage | None:
    """Give the same draft for many passages, since it parses each folder only once."""
    content = files.get(path_of(passage_id, archive_id))
    return None if content is None else to_passage(passage_id, content, archive_id)


class PassagePager:
    """Pages through one archive in order of time. After a write it reads only the files that changed."""

    def __init__(self, archive_id: str) -> None:
        self._archive_id, self._folder = archive_id, folder_of(archive_id)
        self._lock = threading.Lock()
        self._folders: dict[str, tuple[pygit2.Oid, list[str]]] = {}
        # Deleted passages stay here, so that a client can delete as it pages.
        self._seen: dict[str, tuple[pygit2.Oid, float]] = {}
        self._order: list[tuple[float, str]] = []

    def page(self, tree: pygit2.Tree, request: pb.ListPassagesRequest) -> pb.PassageList:
        if request.limit < 0:
            raise Invalid("limit cannot be negative")
        older, newer = (
            (request.before, request.after) if request.descending else (request.after, request.before)
        )

        def place(cursor: str) -> tuple[float, str]:
            times = request.cursor_times
            return (times[cursor], cursor) if cursor in times else self._position(cursor)

        with self._lock:
            self._refresh(subtree(tree, self._folder))
            start = bisect_right(self._order, place(older)) if older else 0
            end = bisect_left(self._order, place(newer)) if newer else len(self._order)
            after_time = place(request.after)[0] if request.after else 0
            window = self._order[start:end]
        # With `before` alone the page is the one that ends at the cursor.
        backwards = bool(request.before and not request.after)
        if request.descending != backwards:
            window.reverse()
        wanted = request.containing.casefold()
        files = Draft(tree)
        found = (find(files, passage_id, self._archive_id) for _, passage_id in window)
        matching = (passage for passage in found if passage and wanted in passage.text.casefold())
        page = list(islice(matching, request.limit or MAX_ENTRIES))
        return pb.PassageList(passages=page[::-1] if backwards else page, after_time=after_time)

    def _position(self, passage_id: str) -> tuple[float, str]:
        if passage_id not in self._seen:
            raise NotFound(f"there is no passage {passage_id[:80]!r} to page from")
        return self._seen[passage_id][1], passage_id

    def _refresh(self, root: pygit2.Tree | None) -> None:
        folders = {}
        for folder in root or ():
            if isinstance(folder, pygit2.Tree) and folder.name:
                known = self._folders.get(folder.name)
                folders[folder.name] = (
                    known if known and known[0] == folder.id else (folder.id, self._scan(folder))
                )
        if folders != self._folders:
            self._folders = folders
            self._order = sorted(self._position(each) for _, ids in folders.values() for each in ids)

    def _scan(self, folder: pygit2.Tree) -> list[str]:
        ids = []
        for blob in folder:
            if isinstance(blob, pygit2.Blob) and (
                passage_id := id_at(f"{self._folder}/{folder.name}/{blob.name}")
            ):
                ids.append(passage_id)
                if passage_id not in self._seen or self._seen[passage_id][0] != blob.id:
                    self._seen[passage_id] = blob.id, _time_of(passage_id, blob.data)
        return ids
