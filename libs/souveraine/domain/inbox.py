"""The inbox: the format of its files, and which thought surfaces next.

An item is a Markdown bullet with the lines indented under it. What the server knows about it goes in a
trailing comment. Every other line is its owner's, and is kept as it is.
"""

import contextlib
import html
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from souveraine.domain.ids import derived_id
from souveraine.domain.text import clean, one_line, shorten
from souveraine.v1.memfs_pb2 import File

PENDING, INTRUSIVE, SENT = BOXES = (
    "subconscious/pending.md",
    "subconscious/intrusive.md",
    "subconscious/sent.md",
)
OVERFLOW = "subconscious/overflow.md"
"""The file of thoughts that wait for room in a box. Turns read only the boxes, which stay small."""
FILES = (*BOXES, OVERFLOW)
PRIORITIES = ("low", "medium", "high")
SOURCES = ("n1", "n25", "n100")
MAX_CHARACTERS = 1000
MAX_WAITING = 200
MAX_SENT = 50
MAX_STREAK = 8
"""After this many surfacings in a row have skipped less urgent thoughts, the oldest of those is next."""

_HEADINGS = {PENDING: "# Pending", INTRUSIVE: "# Intrusive", SENT: "# Sent", OVERFLOW: "# Overflow"}
_BULLET = re.compile(r"\ufeff?( {0,3})(?:[-*+]|\d{1,9}[.)])(?:[ \t]+(?:\[([ xX]?)\](?!\S))?(.*))?")
_RULE = re.compile(r"[-*\s]*")
_DELIVERED = re.compile(r" - delivered [-\d: ]+(?:UTC)?$", re.IGNORECASE)


@dataclass(frozen=True)
class InboxItem:
    """One thought in an inbox file."""

    content: str
    source: str = "n1"
    priority: str = "low"
    date: float | None = None
    """When it was posted; in sent.md, when it surfaced."""
    done: bool = False
    lines: range = range(0)

    @property
    def id(self) -> str:
        """An id derived from the words, so that a thought is recognised in any file."""
        return derived_id("thought", " ".join(self.content.casefold().split()).rstrip(".!"))


@dataclass(frozen=True)
class InboxFile:
    """One parsed inbox file."""

    file: File
    items: Sequence[InboxItem]
    problem: str = ""
    """Why the server must leave the file alone, if it must."""

    def rewritten(self, without: Collection[InboxItem], added: Iterable[InboxItem]) -> str:
        """The file's body with some items removed and others added. All other lines stay."""
        path, body = self.file.path, self.file.body
        dropped = {index for item in without for index in item.lines}
        kept = "".join(line for index, line in enumerate(_lines(body)) if index not in dropped)
        ending = "\r\n" if "\r\n" in body else "\n"
        new = "".join(_render_item(path, item) + ending for item in added)
        if new and not kept.endswith("\n"):
            kept = (kept or _HEADINGS[path]) + ending
        return kept + new


def thought_text(text: str) -> str:
    """A thought's text as it is stored: one clean line of bounded length."""
    return shorten(one_line(clean(text)), MAX_CHARACTERS)


def parse_inbox(files: Iterable[File]) -> dict[str, InboxFile]:
    found = {file.path: file for file in files if file.path in FILES}
    return {path: _parse_box(found.get(path, File(path=path))) for path in FILES}


def waiting_items(boxes: dict[str, InboxFile]) -> list[InboxItem]:
    """The thoughts that wait, oldest first and each once. One with no date is as old as the one above it."""
    aged = []
    for path in (INTRUSIVE, PENDING, OVERFLOW):
        date = 0.0
        for item in boxes[path].items:
            date = item.date or date
            if not item.done:
                aged.append((date, item))
    unique: dict[str, InboxItem] = {}
    for _, item in sorted(aged, key=lambda pair: pair[0]):
        unique.setdefault(item.id, item)
    return list(unique.values())


def box_for(item: InboxItem) -> str:
    return PENDING if item.priority == "low" else INTRUSIVE


def place_items(
    boxes: dict[str, InboxFile], new: Sequence[InboxItem], gone: Collection[str]
) -> dict[str, list[InboxItem]]:
    """Decides which file each new thought goes to, and which thoughts of the overflow move to a box.

    `gone` are the ids that are about to leave. A thought is left out only if no file can be written to.
    """
    staying = {
        path: [item for item in boxes[path].items if not item.done and item.id not in gone]
        for path in (PENDING, INTRUSIVE, OVERFLOW)
        if not boxes[path].problem
    }
    added: dict[str, list[InboxItem]] = {path: [] for path in staying}
    queue = [*((item, False) for item in staying.get(OVERFLOW, ())), *((item, True) for item in new)]
    for item, is_new in queue:
        # The other box stands in for one that cannot be written to.
        path = next((path for path in (box_for(item), PENDING, INTRUSIVE) if path in added), None)
        always = item.priority == "high" or OVERFLOW not in added
        if path and (always or len(staying[path]) + len(added[path]) < MAX_WAITING):
            added[path].append(item)
        elif is_new and OVERFLOW in added:
            added[OVERFLOW].append(item)
    return added


def next_to_surface(waiting: Sequence[InboxItem], streak: int) -> tuple[InboxItem, int]:
    """Picks the next thought from a list that is oldest first. Returns it and the new streak."""
    first = max(waiting, key=lambda item: PRIORITIES.index(item.priority))
    passed_over = [item for item in waiting if item.priority != first.priority]
    if not passed_over:
        return first, 0
    return (passed_over[0], 0) if streak >= MAX_STREAK else (first, streak + 1)


def _parse_box(file: File) -> InboxFile:
    if problem := file.problem or ("it is read-only" if file.protected else ""):
        return InboxFile(file, [], f"{file.path}: {problem}")
    lines, items, start = _lines(file.body), [], 0
    while start < len(lines):
        end = start + 1
        if (bullet := _BULLET.fullmatch(lines[start].rstrip())) and not _RULE.fullmatch(lines[start]):
            while end < len(lines) and _continues(lines[end], len(bullet[1])):
                end += 1
            text = " ".join([bullet[3] or "", *lines[start + 1 : end]])
            items.append(_parse_item(file.path, text, bool((bullet[2] or "").strip()), range(start, end)))
        start = end
    return InboxFile(file, [item for item in items if item.content])


def _lines(body: str) -> list[str]:
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", body)


def _continues(line: str, indent: int) -> bool:
    return bool(line.strip()) and line.expandtabs(4).startswith(" " * (indent + 2))


def _parse_item(path: str, text: str, done: bool, lines: range) -> InboxItem:
    before, _, rest = text.partition("<!--")
    comment, closed, after = rest.partition("-->")
    words = comment.lower().split() if closed else []
    content = " ".join((f"{before} {after}" if closed else text).split())
    return InboxItem(
        thought_text(html.unescape(_DELIVERED.sub("", content) if path == SENT else content)),
        next((word for word in words if word in SOURCES), "n1"),
        next((word for word in words if word in PRIORITIES), "high" if path == INTRUSIVE else "low"),
        _date_among(words),
        done,
        lines,
    )


def _date_among(words: Iterable[str]) -> float | None:
    for word in words:
        with contextlib.suppress(ValueError, OverflowError):
            date = datetime.fromisoformat(word.upper())
            return date.replace(tzinfo=date.tzinfo or UTC).astimezone(UTC).timestamp()
    return None


def _render_item(path: str, item: InboxItem) -> str:
    date = datetime.fromtimestamp(item.date or 0, UTC)
    # Entities keep a thought from opening a comment or a tag, or ticking its own box.
    text = re.sub(r"&(?=[#\w])|<|^\[", lambda found: f"&#{ord(found[0])};", item.content)
    comment = f"<!-- {item.source} {item.priority} {date:%Y-%m-%dT%H:%M:%SZ} -->"
    if path == SENT:
        return f"- [x] {text} - delivered {date:%Y-%m-%d %H:%M} UTC {comment}"
    return f"- {'[ ] ' if path == PENDING else ''}{text} {comment}"
