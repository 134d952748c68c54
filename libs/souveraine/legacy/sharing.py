"""Shows an agent's shared blocks among its own files, to everything that reads or writes its memory."""

import asyncio
import re
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from souveraine.domain.blocks import ROOT_INDEX, at_root, path_of
from souveraine.errors import Damaged, Invalid, SouveraineError
from souveraine.runtime.peers import Peers
from souveraine.store.agent.agents import Agent
from souveraine.v1 import memfs_pb2 as pb

if TYPE_CHECKING:
    from souveraine.v1.memfs_pb2_grpc import MemfsAsyncStub

SHARED_SHARD = 0
"""The first shard exists in every deployment, and stays first when others are added."""
SHARED_BLOCKS = "blocks/**"
_GLOB_PARTS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*"}


def shared_repository(user_id: str) -> pb.Repository:
    return pb.Repository(owner_id=user_id, kind=pb.REPOSITORY_KIND_SHARED)


def shared_path(block_id: str) -> str:
    return f"blocks/{block_id[-2:]}/{block_id}.md"


class MemoryWithSharedBlocks:
    """Stands in for memfs's stub. `system/LABEL.md` goes to the user's repository if LABEL is shared."""

    def __init__(self, peers: Peers, agent: Agent) -> None:
        self._own = peers.memfs(agent.shard)
        self._shared = peers.memfs(SHARED_SHARD)
        self._memory = agent.memory
        self._repository = shared_repository(agent.user_id)
        self._places = {path_of(label): shared_path(id_) for label, id_ in agent.config.shared_blocks.items()}

    def __getattr__(self, call: str) -> Any:
        return getattr(self._own, call)

    async def Read(self, request: pb.ReadRequest, **options: Any) -> pb.Snapshot:
        wanted = {path: place for path, place in self._places.items() if _asks_for(request, path)}
        if request.repository != self._memory or not wanted:
            return await self._own.Read(request, **options)
        own, shared = pb.ReadRequest(), pb.ReadRequest(repository=self._repository, paths=wanted.values())
        own.CopyFrom(request)
        own.known_version, _, rest = request.known_version.partition("|")
        shared.known_version = rest.partition("|")[0]
        parts = await asyncio.gather(self._own.Read(own, **options), self._shared.Read(shared, **options))
        if parts[1].version == "empty":
            folder = f"users/{self._repository.owner_id}"
            raise Damaged(f"{folder}, which holds shared blocks, is missing: run `souveraine doctor`")
        labels = zlib.crc32(repr(sorted(wanted.items())).encode())
        if f"{parts[0].version}|{parts[1].version}|{labels}" == request.known_version:
            return pb.Snapshot(version=request.known_version, unchanged=True)
        mine, theirs = await _whole(self._own, own, parts[0]), await _whole(self._shared, shared, parts[1])
        # In the root layout, a block of the agent's own with the same label is at the root.
        hidden = {*wanted, *(set(map(at_root, wanted)) - {ROOT_INDEX, *request.paths})}
        files = [file for file in mine.files if file.path not in hidden] + self._as_held(theirs.files)
        return pb.Snapshot(
            version=f"{mine.version}|{theirs.version}|{labels}",
            files=sorted(files, key=lambda file: file.path),
            outline=mine.outline,
            has_notes=mine.has_notes,
        )

    async def List(self, request: pb.ListRequest, **options: Any) -> pb.Listing:
        listing = await self._own.List(request, **options)
        inside = re.escape(f"{request.folder}/".lstrip("/")) + (".+" if request.recursive else "[^/]+")
        if request.repository != self._memory or not (
            paths := [p for p in self._places if re.fullmatch(inside, p)]
        ):
            return listing
        entries = {entry.path: entry for entry in listing.entries}
        for file in (await self.Read(pb.ReadRequest(repository=self._memory, paths=paths))).files:
            entries[file.path] = pb.Entry(path=file.path, size=len(file.body.encode()))
        return pb.Listing(entries=[entries[path] for path in sorted(entries)], truncated=listing.truncated)

    async def Write(self, request: pb.WriteRequest, **options: Any) -> pb.WriteResponse:
        """A write to both repositories is two commits. Repeating it completes whichever is missing."""
        if request.repository != self._memory:
            return await self._own.Write(request, **options)
        own, shared = (
            pb.WriteRequest(
                repository=repository,
                actor=request.actor,
                summary=request.summary,
                block_room=request.block_room,
            )
            for repository in (self._memory, self._repository)
        )
        own.operation_id = request.operation_id
        # Operation ids are unique only within an agent.
        shared.operation_id = f"{self._memory.owner_id}/{request.operation_id}"
        for change in request.changes:
            place = self._places.get(change.path)
            if change.move_to in self._places or (place and (change.delete or change.move_to)):
                raise Invalid("a shared block can be edited here, but not deleted, moved or replaced")
            (shared if place else own).changes.append(change)
            if place:
                shared.changes[-1].path = place
        if not shared.changes:
            return await self._own.Write(own, **options)
        written = await self._write_shared(shared)
        response = (
            await self._own.Write(own, **options) if own.changes else pb.WriteResponse(commit=written.commit)
        )
        response.files.extend(self._as_held(written.files))
        return response

    async def _write_shared(self, request: pb.WriteRequest) -> pb.WriteResponse:
        try:
            return await self._shared.Write(request)
        except SouveraineError as error:
            reason = str(error)
            for path, place in self._places.items():
                reason = reason.replace(place, path)
            raise type(error)(reason) from error

    def _as_held(self, files: Iterable[pb.File]) -> list[pb.File]:
        paths = {place: path for path, place in self._places.items()}
        held = list(files)
        for file in held:
            file.path = paths[file.path]
        return held


async def _whole(memfs: "MemfsAsyncStub", request: pb.ReadRequest, answer: pb.Snapshot) -> pb.Snapshot:
    request.known_version = ""
    return await memfs.Read(request) if answer.unchanged else answer


def _asks_for(request: pb.ReadRequest, path: str) -> bool:
    def expression(glob: str) -> str:
        return "".join(_GLOB_PARTS.get(part) or re.escape(part) for part in re.split(r"(\*\*/?|\*)", glob))

    return path in request.paths or any(re.fullmatch(expression(glob), path) for glob in request.patterns)
