"""Makes room in the blocks by moving facts to the archive. Nothing is dropped."""

from collections.abc import Callable
from datetime import date

from souveraine.domain.blocks import DEFAULT_LIMIT, block_tokens
from souveraine.domain.facts import lines
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import Fact, rank
from souveraine.domain.text import estimate_tokens
from souveraine.v1.memfs_pb2 import File

MayChange = Callable[[str], bool]
"""Whether the constitution lets the file at a path be written."""


def dated_tokens(book: FactBook) -> int:
    """What the facts that passes saved take in every prompt."""
    return estimate_tokens("".join(f.line for f in book.facts if f.status == "active" and f.day))


def archive_path(today: date) -> str:
    return f"{lines.ARCHIVE_FOLDER}/{today:%Y-%m}.md"


def archive(book: FactBook, tokens: int, today: date, may_change: MayChange = bool) -> list[Fact]:
    """Moves facts out of the blocks until they take `tokens` fewer, or no more can go."""
    wanted, moved = dated_tokens(book) - tokens, []
    for fact in _movable(book, may_change):
        if dated_tokens(book) <= wanted:
            break
        moved.append(_move(book, fact, today))
    return moved


def fit(book: FactBook, spare_tokens: int | None, today: date, may_change: MayChange = bool) -> list[Fact]:
    """Archives until each changed file is within its limit, and the blocks grow by at most `spare_tokens`.

    If that is not enough, the lines that are new go to the archive too. A core fact that went there earlier
    comes back, if there is room for it now. Returns the facts that were moved to the archive.
    """
    moved = _fit(book, spare_tokens, today, may_change)
    # The spare tokens are known only for a block that is being changed.
    if book.body(book.home) == _as_read(book, book.home).body:
        return moved
    for fact in _stranded(book, may_change):
        _bring_back(trial := book.copy(), fact)
        if all(each.record.importance != "core" for each in _fit(trial, spare_tokens, today, may_change)):
            _bring_back(book, fact)
            moved += _fit(book, spare_tokens, today, may_change)
    return moved


def _stranded(book: FactBook, may_change: MayChange) -> list[Fact]:
    return [
        fact
        for fact in book.facts
        if fact.status == "archived" and fact.path.startswith(lines.ARCHIVE_FOLDER)
        if fact.record.importance == "core" and not book.is_protected(fact.path) and may_change(fact.path)
    ]


def _bring_back(book: FactBook, fact: Fact) -> None:
    book.remove(fact)
    book.put(book.home, fact.line.rstrip() + "\n", fact.record)


def _fit(book: FactBook, spare_tokens: int | None, today: date, may_change: MayChange) -> list[Fact]:
    def is_in_the_way(fact: Fact) -> bool:
        crowded = spare_tokens is not None and fact.status == "active" and _growth(book) > spare_tokens
        return crowded or _is_over_its_limit(book, fact.path)

    def new_lines() -> list[Fact]:
        facts = (fact for fact in book.all_facts if fact.is_current and fact.path != archive_path(today))
        new = [fact for fact in facts if fact.line.rstrip() not in _as_read(book, fact.path).body]
        return sorted(new, key=lambda fact: rank(fact.record.importance))

    if not any(map(is_in_the_way, new_lines())):
        return []
    moved = [_move(book, fact, today) for fact in _movable(book, may_change) if is_in_the_way(fact)]
    return moved + [_move(book, fact, today) for fact in new_lines() if is_in_the_way(fact)]


def _movable(book: FactBook, may_change: MayChange) -> list[Fact]:
    """The least important and oldest first. A core fact, a person's own line and an unrated fact all stay."""
    movable = [
        fact
        for fact in book.facts
        if fact.status == "active" and fact.day and fact.record.importance not in (None, "core")
        if not book.is_protected(fact.path) and may_change(fact.path)
    ]
    return sorted(movable, key=lambda f: (rank(f.record.importance), f.record.stated_at or 0, f.day))


def _move(book: FactBook, fact: Fact, today: date) -> Fact:
    book.remove(fact)
    return book.put(archive_path(today), lines.dated_line(fact.day or today, fact.text), fact.record)


def _as_read(book: FactBook, path: str) -> File:
    return book.files.get(path) or File(path=path)


def _is_over_its_limit(book: FactBook, path: str) -> bool:
    file = _as_read(book, path)
    limit = file.frontmatter.limit or (DEFAULT_LIMIT if path in book.block_paths else 0)
    return bool(limit) and len(book.body(path)) > max(limit, len(file.body))


def _growth(book: FactBook) -> int:
    before = [book.files[path] for path in book.block_paths if path in book.files]
    after = [File(path=path, body=book.body(path)) for path in book.block_paths]
    for file in after:
        file.frontmatter.CopyFrom(_as_read(book, file.path).frontmatter)
        file.protected, file.problem = book.is_protected(file.path), _as_read(book, file.path).problem
    return block_tokens(after) - block_tokens(before)
