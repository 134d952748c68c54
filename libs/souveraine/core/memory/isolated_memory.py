"""`IsolatedMemory`: an agent's memory as a conversation with isolated blocks sees it."""

import posixpath
from collections.abc import Iterable

from souveraine.core.memory.agent_memory import AgentMemory, matches_glob
from souveraine.core.memory.repository import Actor
from souveraine.domain.blocks import path_of, root_layout_path
from souveraine.errors import Invalid, SouveraineError
from souveraine.runtime.peers import Peers
from souveraine.store.agent.agents import Agent
from souveraine.v1 import memfs_pb2 as pb


class IsolatedMemory(AgentMemory):
    """Each copy is read and written in the place of the agent's block, whether that is its own or shared."""

    def __init__(self, peers: Peers, agent: Agent, client: str = "") -> None:
        super().__init__(peers, agent, client)
        self._copies = {path_of(label): copy for label, copy in agent.config.isolated_blocks.items()}
        """Where each copy is stored, by the block's path under `system/`."""

    async def read(
        self,
        paths: Iterable[str] = (),
        patterns: Iterable[str] = (),
        *,
        with_outline: bool = False,
        known_version: str = "",
    ) -> pb.Snapshot:
        paths, patterns = list(paths), list(patterns)
        stored_at = [*self._copies.values()]
        snapshot = await super().read(
            [*paths, *stored_at], patterns, with_outline=with_outline, known_version=known_version
        )
        found = {file.path: file for file in snapshot.files}
        files = [
            file for file in snapshot.files if file.path not in stored_at and not self._copy_for(file.path)
        ]
        for path, copy in self._copies.items():
            places = [each for each in found if self._copy_for(each) == copy]
            if not places and (path in paths or any(matches_glob(glob, path) for glob in patterns)):
                places = [path]
            for place in places if copy in found else ():
                files.append(pb.File.FromString(found[copy].SerializeToString()))
                files[-1].path = place
        return pb.Snapshot(
            version=snapshot.version,
            unchanged=snapshot.unchanged,
            files=sorted(files, key=lambda file: file.path),
            outline=snapshot.outline,
            has_notes=snapshot.has_notes,
        )

    async def write(
        self,
        changes: Iterable[pb.Change],
        *,
        actor: Actor,
        summary: str,
        operation_id: str = "",
        block_room: pb.BlockRoom | None = None,
    ) -> pb.WriteResponse:
        redirected, named = [], {}
        for change in changes:
            copy = self._copy_for(change.path)
            if self._copy_for(change.move_to) or (copy and (change.delete or change.move_to)):
                raise Invalid("an isolated block can be edited here, but not deleted, moved or replaced")
            redirected.append(pb.Change.FromString(change.SerializeToString()))
            if copy:
                redirected[-1].path, named[copy] = copy, change.path
        try:
            written = await super().write(
                redirected, actor=actor, summary=summary, operation_id=operation_id, block_room=block_room
            )
        except SouveraineError as error:
            reason = str(error)
            for copy, path in named.items():
                reason = reason.replace(copy, path)
            raise type(error)(reason) from error
        for file in written.files:
            file.path = named.get(file.path, file.path)
        return written

    def _copy_for(self, path: str) -> str | None:
        """In either layout and any spelling, so that no path leads past the copy."""
        wanted = posixpath.normpath(path).lower()
        for block, copy in self._copies.items():
            if wanted in (block.lower(), root_layout_path(block).lower()):
                return copy
        return None
