"""Applies a write's changes to a draft, checking paths, permissions, versions and limits."""

from collections.abc import Sequence
from typing import Any

from souveraine.domain.blocks import ROOT_INDEX
from souveraine.domain.credentials import mask
from souveraine.domain.frontmatter import Document
from souveraine.domain.text import clean
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from souveraine.v1.memfs_pb2 import (
    ACTOR_AGENT,
    ACTOR_ASTER,
    ACTOR_OPERATOR,
    ACTOR_USER,
    Actor,
    Change,
    Replace,
)
from souveraine_memfs.content import files
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.paths import check_file_path, has_frontmatter, may_write

MAX_CHANGES = 10_000


def apply_changes(
    draft: Draft, actor: Actor.ValueType, changes: Sequence[Change], defaults: Sequence[Change] = ()
) -> None:
    if len(changes) > MAX_CHANGES:
        raise TooLarge(f"one write may hold {MAX_CHANGES:,} changes")
    for change in changes:
        if change.path == ROOT_INDEX and (change.delete or change.move_to):
            raise Invalid(f"{ROOT_INDEX} makes the files beside it blocks, so only a push can take it away")
        if not change.restore_defaults:
            _apply(draft, actor, change)
            continue
        for default in defaults:
            # An operator may have taken a protected file away on purpose.
            missing = all(draft.get(path) is None for path in (default.path, f"system/{default.path}"))
            if missing and may_write(actor, default.path, read_only=False):
                _apply(draft, actor, default)


def _apply(draft: Draft, actor: Actor.ValueType, change: Change) -> None:
    path, edit = change.path, change.WhichOneof("edit")
    check_file_path(path)
    content = draft.get(path)
    old = Document("") if content is None else files.decode(path, content)
    check_permission(actor, path, read_only=files.is_read_only(old))
    if change.HasField("if_version"):
        _check_version(path, content, change.if_version)
    if content is None and (change.if_exists or edit not in ("write", "append", "content")):
        if draft.is_folder(path):
            raise Invalid(f"{path} is a folder; name a file inside it")
        raise NotFound(f"there is no memory file {path}")
    if change.delete:
        draft.put(path, None)
    elif edit == "move_to":
        _move(draft, actor, change, old)
    elif edit == "content":
        draft.put(path, _saved(actor, change, old))
    else:
        draft.put(path, _edited(path, actor, change, old))


def _move(draft: Draft, actor: Actor.ValueType, change: Change, old: Document) -> None:
    target = change.move_to
    check_file_path(target)
    check_permission(actor, target, read_only=False)
    if draft.get(target) is not None:
        raise Conflict(f"{target} already exists")
    as_it_is = not has_frontmatter(change.path) and not has_frontmatter(target)
    content = draft.get(change.path) if as_it_is else _edited(target, actor, change, old)
    draft.put(change.path, None)
    draft.put(target, content)


def _saved(actor: Actor.ValueType, change: Change, old: Document) -> bytes:
    new = files.decode(change.path, clean(change.content).encode())
    if new.fault:
        raise Invalid(f"{change.path}: {new.fault}")
    if files.is_read_only(new) and actor in (ACTOR_AGENT, ACTOR_ASTER):
        raise Forbidden(f"only a person can mark {change.path} read_only")
    base = Document(old.body, new.fields, header=new.header) if new.fields else old
    return _edited(change.path, actor, Change(write=new.body, frontmatter=change.frontmatter), base)


def _edited(path: str, actor: Actor.ValueType, change: Change, old: Document) -> bytes:
    if old.problem == files.NOT_TEXT and not change.HasField("write"):
        raise Invalid(f"{change.path} is not UTF-8 text, so it can only be overwritten or deleted")
    if change.frontmatter.read_only and actor in (ACTOR_AGENT, ACTOR_ASTER):
        raise Forbidden(f"only a person can mark {path} read_only")
    kept = old.fields | {"read_only": True} if files.is_read_only(old) else old.fields
    fields, body = files.merge_frontmatter(kept, change.frontmatter), _new_body(change, old.body)
    if actor not in (ACTOR_USER, ACTOR_OPERATOR):
        body = mask(body, already_in=old.body)  # What a person chose to write stays.
    if has_frontmatter(path):
        _check_limit(path, fields, body, old)
    return files.encode(path, fields, body, old)


def _new_body(change: Change, body: str) -> str:
    match change.WhichOneof("edit"):
        case "write":
            return clean(change.write)
        case "append":
            return body + ("\n" if body and not body.endswith("\n") else "") + clean(change.append)
        case "replace":
            return _replaced(change.path, body, change.replace)
        case _:
            return body


def _replaced(path: str, body: str, replace: Replace) -> str:
    if not replace.old:
        raise Invalid("the text to replace is empty")
    first = body.find(replace.old)
    if first < 0:
        raise Invalid(f"the text to replace is not in {path}")
    if first != body.rfind(replace.old):
        raise Invalid(f"the text to replace occurs more than once in {path}; quote more of it")
    return body.replace(replace.old, clean(replace.new))


def check_permission(actor: Actor.ValueType, path: str, *, read_only: bool) -> None:
    if not may_write(actor, path, read_only=read_only):
        raise Forbidden(
            f"{path} is {'read-only' if read_only else 'protected'}: only an operator can change it"
        )


def _check_version(path: str, content: bytes | None, expected: str) -> None:
    if expected != ("" if content is None else files.version_of(content)):
        raise Conflict(f"{path} has changed since it was read" if expected else f"{path} already exists")


def _check_limit(path: str, fields: dict[str, Any], body: str, old: Document) -> None:
    limit = fields.get("limit")
    # A file that was pushed over its limit can still be cut down step by step.
    no_worse = limit == old.fields.get("limit") and len(body) <= len(old.body)
    if limit and len(body) > limit and not no_worse:
        raise Invalid(f"{path} would have {len(body)} characters, over its limit of {limit}")
