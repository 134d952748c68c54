"""Memory files and their history: the bodies that change them, and their JSON."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from souveraine.v1.history_pb2 import FileChange, FileVersion, MemoryCommit
from souveraine.v1.memfs_pb2 import Change, Frontmatter
from souveraine_gateway.schemas.common import Body, Json, Name, OrderedPaging, date


class FileUpdate(Body):
    content: str | None = None
    """The whole file. If it has no frontmatter, the present one is kept."""
    body: str | None = None
    """Only the text after the frontmatter."""
    description: str | None = None
    expected_version: str | None = None
    """The version that was edited. Empty means that the file must not exist yet."""
    summary: Annotated[str, Field(max_length=200)] | None = None

    @model_validator(mode="after")
    def _has_one_text(self) -> Self:
        if (self.content is None) == (self.body is None):
            raise ValueError("give either content or body")
        return self

    def change(self, path: str) -> Change:
        change = Change(path=path, content=self.content or "", if_version=self.expected_version)
        change.frontmatter.CopyFrom(Frontmatter(description=self.description))
        if self.body is not None:
            change.write = self.body
        return change


def file_json(version: FileVersion) -> Json:
    file, frontmatter = version.file, version.file.frontmatter
    return {
        "path": file.path,
        "content": version.content.decode(errors="replace"),
        "body": file.body,
        "description": frontmatter.description or None,
        "tags": list(frontmatter.tags.values),
        "limit": frontmatter.limit or None,
        "protected": file.protected,
        "problem": file.problem or None,
        "version": file.version,
        "commit": version.commit,
    }


def change_json(change: FileChange) -> Json:
    return {"path": change.path, "change": change.kind} | ({"patch": change.patch} if change.patch else {})


def commit_json(commit: MemoryCommit) -> Json:
    changes = list(map(change_json, commit.changes))
    return _heading(commit) | {"changes": changes, "accepted": list(map(_heading, commit.accepted))}


def _heading(commit: MemoryCommit) -> Json:
    moment = date(commit.committed_at)
    return {"id": commit.id, "author": commit.author, "summary": commit.summary, "date": moment}


class FileQuery(OrderedPaging):
    folder: str = ""
    recursive: bool = True
    """When false, the folder's own files and folders."""


class RestoreBody(Body):
    commit: Name
    path: str = ""
