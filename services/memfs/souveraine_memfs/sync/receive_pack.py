"""The server side of `git push` (see gitprotocol-pack). Unlike git's own, it can merge."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import IO

import pygit2

from souveraine.domain.text import printable_line
from souveraine.errors import Conflict, Invalid, SouveraineError
from souveraine.v1.memfs_pb2 import Actor, BlockRoom
from souveraine_memfs.storage.erased import OLD_CLONE, refuse_old_history
from souveraine_memfs.storage.history import contains, first_parents
from souveraine_memfs.storage.repository import MAIN, Repo, is_background
from souveraine_memfs.sync.incoming import IncomingCommits, MergeConflict, accept
from souveraine_memfs.sync.quarantine import index_pack, quarantine_for
from souveraine_memfs.volume.volume import Volume

FLUSH = b"0000"
_CAPABILITIES = b"report-status delete-refs side-band-64k ofs-delta atomic object-format=sha1"
_COMMAND = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40}) ([^\0\n ]{1,1000})(?:\0(.*))?\n?")
_MAX_LINES = 1000
_MAX_BEHIND = 10_000
_NOTHING = pygit2.Oid(hex="0" * 40)


@dataclass(frozen=True)
class Command:
    old: pygit2.Oid
    new: pygit2.Oid
    ref: bytes
    capabilities: list[bytes]


def packet(data: bytes) -> bytes:
    return b"%04x%b" % (len(data) + 4, data)


def advertisement(repo: Repo) -> bytes:
    """The refs shown to a pushing client: `main` as it was before the latest background commits.

    Git will not push from a clone that lacks the commit shown, and the journal moves the head after every
    turn. A clone that has missed only such commits can therefore push, and is merged.
    """
    shown, held = repo.main, []
    for behind, commit in enumerate(islice(first_parents(repo.git[shown].peel(pygit2.Commit)), _MAX_BEHIND)):
        shown = commit.parent_ids[1] if len(commit.parent_ids) > 1 else commit.id
        # Some of the commits passed over, so that a clone which has them need not send them back.
        if behind & (behind - 1) == 0:
            held.append(packet(f"{commit.id} .have\n".encode()))
        if not is_background(commit):
            break
    return packet(f"{shown} {MAIN}\0".encode() + _CAPABILITIES + b"\n") + b"".join(held) + FLUSH


def read_commands(body: IO[bytes]) -> list[Command]:
    """Reads a push's ref updates, and leaves the file at the start of the pack."""
    commands: list[Command] = []
    for _ in range(_MAX_LINES):
        length = body.read(4)
        if length == FLUSH:
            return commands
        if not re.fullmatch(rb"[0-9a-f]{4}", length) or int(length, 16) < 4:
            break
        line = body.read(int(length, 16) - 4)
        if match := _COMMAND.fullmatch(line):
            old, new = (pygit2.Oid(hex=match[n].decode()) for n in (1, 2))
            commands.append(Command(old, new, match[3], (match[4] or b"").split()))
        elif not line.startswith(b"shallow "):
            break
    raise Invalid("this is not a git push of main")


async def receive(
    volume: Volume,
    repo: Repo,
    actor: Actor.ValueType,
    room: BlockRoom,
    commands: list[Command],
    pack: IO[bytes],
) -> None:
    command, *others = commands
    if others or command.ref != MAIN.encode():
        raise Invalid("only the branch main can be pushed")
    if command.new == _NOTHING:
        raise Invalid("main cannot be deleted")
    async with quarantine_for(volume.layout, repo) as quarantine:
        await index_pack(quarantine.path, pack)
        await volume.read(repo, lambda: refuse_old_history(repo, quarantine.open(), command.new, OLD_CLONE))
        await volume.read(repo, lambda: _check_builds_on_main(quarantine.open(), repo.main, command))
        try:
            await accept(volume, repo, IncomingCommits(quarantine, command.new, actor, "push", room))
        except MergeConflict as conflict:
            raise Conflict(f"{conflict}; run `git pull --rebase`, settle it and push again") from None


def report(commands: list[Command], refusal: SouveraineError | None) -> bytes:
    reason = printable_line(str(refusal), 800).encode()
    lines = [b"ng %b %b\n" % (each.ref, reason) if refusal else b"ok %b\n" % each.ref for each in commands]
    packets = [packet(b"unpack ok\n"), *map(packet, lines), FLUSH]
    if b"side-band-64k" not in commands[0].capabilities:
        return b"".join(packets)
    return b"".join(packet(b"\1" + each) for each in packets) + FLUSH


def _check_builds_on_main(git: pygit2.Repository, main: pygit2.Oid, command: Command) -> None:
    known = all(isinstance(git.get(each), pygit2.Commit) for each in (command.old, command.new))
    if not (known and contains(git, command.new, command.old) and contains(git, main, command.old)):
        raise Conflict("this would rewrite history; run `git pull --rebase` and push without --force")
