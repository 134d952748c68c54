"""Letta's file tools, with its names for their arguments. An agent gets them with its first folder."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema
from sqlalchemy import Connection

from souveraine.core import search
from souveraine.core.documents import text
from souveraine.core.memory.search_index import SearchQuery
from souveraine.domain.documents.views import Line, View
from souveraine.errors import Invalid, NotFound
from souveraine.store.documents import open_files
from souveraine.store.documents.documents import READABLE, Document
from souveraine.store.documents.open_files import OpenFile
from souveraine.v1.search_pb2 import SOURCE_DOCUMENT
from souveraine_consciousness.common.workspace.search import compiled
from souveraine_consciousness.tools.definition import Tool, ToolContext
from souveraine_consciousness.tools.document_access import held_documents, permitted_hits

MATCHES_PER_CALL = 20
MAX_MATCHES = 10_000
MAX_CONTEXT_LINES = 10
MAX_RESULTS = 50
_MAX_LINE = 10**9
_NAMED_FILES = 20
_GAP = re.compile(r"(?<=[\w,]) (?=\w)")
_ANY_GAP = r"[\\s\\pZ]+"


class FileRequest(BaseModel):
    file_name: str
    offset: Annotated[int, Field(ge=0, le=_MAX_LINE)] | None = None
    length: Annotated[int, Field(ge=1, le=_MAX_LINE)] | None = None
    page: Annotated[int, Field(ge=1)] | None = None


_NUMBER = {"type": "integer"}
# Written out, since small models and some providers do not follow a reference.
_REQUESTS_SCHEMA = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": {
            "file_name": {"type": "string"},
            "offset": _NUMBER,
            "length": _NUMBER,
            "page": _NUMBER,
        },
        "required": ["file_name"],
    },
}


class OpenFiles(BaseModel):
    file_requests: Annotated[
        list[
            Annotated[FileRequest, BeforeValidator(lambda v: {"file_name": v} if isinstance(v, str) else v)]
        ],
        WithJsonSchema(_REQUESTS_SCHEMA),
    ]
    close_all_others: bool | None = None


class GrepFiles(BaseModel):
    pattern: str
    include: str | None = None
    context_lines: int | None = None
    offset: int | None = None


class SearchFiles(BaseModel):
    query: str
    limit: int | None = None


async def _permitted(context: ToolContext) -> list[Document]:
    held = await held_documents(context)
    return [document for document in held if context.guard.permits(document.read_scope)]


async def _find(context: ToolContext, name: str) -> Document:
    """By FOLDER/FILE, or by a file's name alone if only one has it."""
    held = await held_documents(context)
    found = [each for each in held if each.full_name == name][-1:] or [
        each for each in held if each.name == name
    ]
    if len(found) != 1:
        names = [each.full_name for each in found or held if context.guard.permits(each.read_scope)]
        near = ", ".join(get_close_matches(name, names, _NAMED_FILES, 0)) or "none"
        raise NotFound(f"{'several files are' if found else 'no file is'} named {name!r}; there are: {near}")
    document = found[0]
    await context.guard.authorize_once([document.read_scope])
    if document.status not in READABLE:
        raise Invalid(f"{name} cannot be opened: {document.remark or 'it is still being read'}")
    return document


async def _requested(context: ToolContext, request: FileRequest) -> tuple[Document, OpenFile, View]:
    document = await _find(context, request.file_name)
    if request.page and document.kind != "pdf":
        raise Invalid(f"{document.full_name} has no pages; give an offset in lines")
    start = (request.offset or 0) + 1
    if request.page:
        on_page = await text.read_view(context.backend, document, 0, page=request.page)
        start += on_page.lines[0].number - 1 if on_page.lines else _MAX_LINE
    end = request.length and start + request.length - 1
    view = await text.read_view(
        context.backend, document, context.agent.config.file_view_characters, start, end
    )
    if not view.lines:
        raise Invalid(f"{document.full_name} ends before that")
    return document, OpenFile(document.id, start if start > 1 or end else None, end), view


async def open_(context: ToolContext, arguments: OpenFiles) -> str:
    agent, most = context.agent, context.agent.config.max_files_open
    if not (arguments.file_requests or arguments.close_all_others):
        raise Invalid("file_requests is empty")
    if len(arguments.file_requests) > most:
        raise Invalid(f"at most {most} files can be open at once")
    requested = [await _requested(context, request) for request in arguments.file_requests]
    # The system message is the same in every conversation, so an attachment is shown in the result.
    shown = [view.tagged() for document, _, view in requested if document.attachment]
    opened = {file.document_id: (file, view) for document, file, view in requested if not document.attachment}
    if len(opened) + len(shown) < len(requested):
        raise Invalid("a file can be open at only one place at a time")

    def save(connection: Connection) -> list[str]:
        closed = open_files.close_all(connection, agent.id, opened) if arguments.close_all_others else []
        return closed + open_files.open_(connection, agent, [file for file, _ in opened.values()])

    closed = await context.backend.store.write(save)
    lines = [
        f"Opened {view.name} at line {view.lines[0].number}. It is in <documents> in your system message."
        for _, view in opened.values()
    ]
    return "\n".join([*lines, *[f"Closed {', '.join(closed)}."] * bool(closed), *shown]) or "No file is open."


async def grep(context: ToolContext, arguments: GrepFiles) -> str:
    """Letter case does not count, as in Letta."""
    if not arguments.pattern:
        raise Invalid("pattern is empty")
    # A phrase is found wherever the file's lines happen to break.
    pattern = arguments.pattern if "[" in arguments.pattern else _GAP.sub(_ANY_GAP, arguments.pattern)
    matcher = compiled(f"(?im){pattern}")
    names = compiled(f"(?i){(arguments.include or '').lstrip('*')}")  # Models write *.pdf too.
    around = 1 if arguments.context_lines is None else max(0, min(arguments.context_lines, MAX_CONTEXT_LINES))
    first = max(0, arguments.offset or 0)
    included = [
        each
        for each in await _permitted(context)
        if any(names.search(name.encode()) for name in (each.name, each.full_name))
    ]
    if not included:
        return "No file's name matches `include`." if arguments.include else "There are no files."
    counts, shown = Counter[str](), list[str]()
    for document in included:
        if (total := counts.total()) > MAX_MATCHES:
            break
        parts = [part async for part in text.read_lines(context.backend, document)]
        lines, found = await asyncio.to_thread(_matches, parts, matcher, pattern != arguments.pattern)
        counts[document.full_name] += len(found)
        for index in found[max(0, first - total) : max(0, first + MATCHES_PER_CALL - total)]:
            shown.append(_match_text(document, lines, index, around))
    return "\n".join([_summary(+counts, first, len(shown)), *shown, *_unread(included)])


def _matches(parts: Sequence[Sequence[Line]], matcher: Any, wraps: bool) -> tuple[list[Line], list[int]]:
    """All the lines, and the indexes of those that match. If a match `wraps`, it may end on the next line."""
    lines = [line for part in parts for line in part]

    def match_starts_in(some: Sequence[Line]) -> bool:
        own = "\n".join(line.text for line in some).encode()
        following = lines[some[-1].number : some[-1].number + wraps]
        match = matcher.search(b"\n".join([own, *(line.text.encode() for line in following)]))
        return bool(match) and match.start() <= len(own)

    likely = (part for part in parts if part and match_starts_in(part))  # Rules out most at once.
    return lines, [line.number - 1 for part in likely for line in part if match_starts_in([line])]


def _match_text(document: Document, lines: Sequence[Line], index: int, around: int) -> str:
    match = lines[index]
    near = lines[max(0, index - around) : index + around + 1]
    rows = (f"{'>' if line is match else ' '} {line.number}: {line.text}" for line in near)
    return "\n".join([f"[{document.full_name}{f', page {match.page}' if match.page else ''}]", *rows])


def _summary(counts: Counter[str], first: int, shown: int) -> str:
    if not (total := counts.total()):
        return "No matches."
    files = ", ".join(f"{name} ({count})" for name, count in counts.most_common(_NAMED_FILES))
    more = f" For the next, call again with offset {first + shown}." if first + shown < total else ""
    place = f"These are {first + 1} to {first + shown}." if shown else f"There are none from offset {first}."
    return f"{'At least ' * (total > MAX_MATCHES)}{total} matching lines: {files}. {place}{more}"


def _unread(held: Sequence[Document]) -> list[str]:
    missing = [each for each in held if each.status not in READABLE][-_NAMED_FILES:]
    return [f"Not searched: {each.full_name}: {each.remark or 'it is still being read'}" for each in missing]


async def search_files(context: ToolContext, arguments: SearchFiles) -> str:
    if not arguments.query.strip():
        raise Invalid("query is empty")
    query = SearchQuery(arguments.query, [SOURCE_DOCUMENT], 4 * MAX_RESULTS)
    found = await search.find(context.backend, [context.agent], query)
    hits = await permitted_hits(context, found.hits)
    lines = search.render_hits(hits, context.agent, most=max(1, min(arguments.limit or 5, MAX_RESULTS)))
    unread = _unread(await _permitted(context))
    return "\n".join(filter(None, [found.notice, *(lines or ["Nothing found."]), *unread]))


TOOLS: list[Tool[Any]] = [
    Tool(
        name="open_files",
        description="Open documents by FOLDER/FILE. Optional: a PDF's page, or offset and length in lines.",
        arguments=OpenFiles,
        run=open_,
        repeatable=True,
        ordered=True,
    ),
    Tool(
        name="grep_files",
        description="Find lines in your documents by regex. include is a regex for file names.",
        arguments=GrepFiles,
        run=grep,
        repeatable=True,
    ),
    Tool(
        name="semantic_search_files",
        description="Search your documents by meaning and keywords.",
        arguments=SearchFiles,
        run=search_files,
        repeatable=True,
    ),
]
