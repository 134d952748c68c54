"""Where a fact goes, and the operations that put it there."""

import re
from collections.abc import Collection
from datetime import date

from souveraine.domain.blocks import DEFAULT_LIMIT, LATEST_REFLECTION, ROOT_INDEX, locate_block, path_of
from souveraine.domain.text import estimate_tokens
from souveraine.errors import Invalid
from souveraine.v1.memfs_pb2 import Change, File, Replace
from souveraine_consciousness.passes.aster.answer import Fact
from souveraine_consciousness.passes.aster.words import plain, words

HUMAN = path_of("human")

_PATH = re.compile(r"\w[\w-]{0,60}(/\w[\w-]{0,60}){0,4}")
_KEPT_BY_THE_SERVER = ("journal/", "schedules/", "skills/", "subconscious/", "archive/passages/", "ledger/")
_HER_MARK = re.compile(r"- \[\d{4}-\d\d-\d\d\] ")


def destination(named: str, blocks: Collection[str]) -> str:
    """The human block, unless `named` is plainly another file. She never starts a new block."""
    stem = named.strip("/ ").removesuffix(".md")
    human = locate_block(HUMAN, blocks)
    if not _PATH.fullmatch(stem):
        return human
    for block in blocks:
        if path_of(block.lower()[: -len(".md")]) == path_of(stem.lower()) and block != LATEST_REFLECTION:
            return locate_block(block, blocks)
    path = f"{stem}.md"
    if path.lower().startswith("system/covenant/"):
        return path  # To be refused, so that the user hears of the attempt.
    is_path = "/" in stem or (named.endswith(".md") and ROOT_INDEX not in blocks)
    return path if is_path and not path.lower().startswith(("system/", *_KEPT_BY_THE_SERVER)) else human


def holds(body: str, fact: str) -> bool:
    """Whether a whole line or sentence says the same. A part will not do: it may follow a "not"."""
    lines = [_HER_MARK.sub("", line) for line in body.splitlines()]
    sentences = [sentence for line in lines for sentence in re.split(r"(?<=[.!?]) ", line)]
    return _gist(fact) in map(_gist, lines + sentences)


def _gist(text: str) -> str:
    return plain(text).removeprefix("the ").removeprefix("user ")


def outdated_text(fact: Fact, body: str) -> str:
    """What the fact takes the place of, if that is still there and on the same subject."""
    old = _HER_MARK.sub("", fact.replaces)
    return old if old and body.count(old) == 1 and words(old) & words(fact.fact) else ""


def fact_changes(
    fact: Fact,
    file: File,
    today: date,
    share_tokens: int,
    *,
    at_root: bool = False,
    room_tokens: int | None = None,
) -> list[Change]:
    """Empty if the file has the fact. The changes hold only for this version of the file.

    Her lines in a block may take `share_tokens`, and the block may grow by `room_tokens`. Past that, or its
    limit, her oldest go to the archive. `at_root` says that the file is a block of the root layout.
    """
    if holds(file.body, fact.fact):
        return []
    line, body, path = f"- [{today}] {fact.fact}\n", file.body, file.path
    if old := outdated_text(fact, body):
        old_line = next(each for each in body.splitlines(keepends=True) if old in each)
        whole = _HER_MARK.match(old_line) and holds(old_line, old)
        old, new = (old_line, line) if whole else (old, fact.fact)
        changes, body = [Change(path=path, replace=Replace(old=old, new=new))], body.replace(old, new)
    else:
        changes = [Change(path=path, append=line)]
        body += "\n" * bool(body and not body.endswith("\n")) + line
    is_block = at_root or path.startswith("system/")
    if is_block and (moved := _overflow(body, line, file, share_tokens, room_tokens)):
        # Room is made first, since a limit is checked after each change.
        changes[:0] = [Change(path=path, replace=Replace(old=each, new="")) for each in moved]
        changes.append(Change(path=f"archive/facts-{today:%Y-%m}.md", append="".join(moved)))
    changes[0].if_version = file.version
    return changes


def _overflow(body: str, newest: str, file: File, share_tokens: int, room_tokens: int | None) -> list[str]:
    hers = [line for line in file.body.splitlines(keepends=True) if _HER_MARK.match(line)]
    movable = [line for line in hers if body.count(line) == 1 == file.body.count(line)]
    tokens, characters = estimate_tokens("".join([*movable, newest])), len(body)
    if room_tokens is not None:
        share_tokens = min(share_tokens, estimate_tokens("".join(movable)) + room_tokens - 1)
    limit, moved = file.frontmatter.limit or max(DEFAULT_LIMIT, len(file.body)), []
    for line in movable:
        if tokens <= share_tokens and characters <= limit:
            break
        moved.append(line)
        tokens, characters = tokens - estimate_tokens(line) + 1, characters - len(line)
    if characters > limit:
        raise Invalid(f"{file.path} is full: its limit is {limit} characters")
    return moved
