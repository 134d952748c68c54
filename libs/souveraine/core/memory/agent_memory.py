"""`AgentMemory`: how the gateway and the workers reach an agent's memory. Get one from `Backend.memory`."""

import asyncio
import re
import zlib
from collections.abc import AsyncIterator, Container, Iterable, Mapping
from contextlib import suppress

from souveraine.core.memory.forgotten import Forgotten, ForgottenFile
from souveraine.core.memory.git import AgentGit
from souveraine.core.memory.repository import Actor, Repository, shared_repository
from souveraine.domain.blocks import ROOT_INDEX, path_of, root_layout_path, shared_path
from souveraine.domain.ids import new_id
from souveraine.domain.passages import folder_of
from souveraine.errors import Damaged, Invalid, NotFound, SouveraineError, Unavailable
from souveraine.runtime.peers import Peers
from souveraine.store.agent.agents import Agent
from souveraine.store.documents import folders
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.bundles_pb2 import ExportKeyRequest, ImportAgentPiece
from souveraine.v1.bundles_pb2_grpc import BundlesStub
from souveraine.v1.forgetting_pb2 import ForgetRequest
from souveraine.v1.forgetting_pb2_grpc import ForgettingStub
from souveraine.v1.history_pb2 import FileVersion
from souveraine.v1.identity_pb2 import SignMessageRequest
from souveraine.v1.identity_pb2_grpc import IdentityStub
from souveraine.v1.memfs_pb2_grpc import MemfsStub

_GLOB_PARTS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*"}
_FORGET_SECONDS = 600
_ERASE_SECONDS = 3600


class AgentMemory(Repository):
    """An agent's repository as the agent sees it: its shared blocks appear under `system/`, like its own."""

    def __init__(self, peers: Peers, agent: Agent, client: str = "") -> None:
        super().__init__(peers, agent.shard, pb.Repository(owner_id=agent.id), client)
        self._agent = agent
        self._shared_paths = {
            path_of(label): shared_path(block_id) for label, block_id in agent.config.shared_blocks.items()
        }
        """Where each shared block is stored, by the path at which the agent sees it."""

    @property
    def own(self) -> Repository:
        """The same repository without the shared blocks."""
        return Repository(self._peers, self.shard, self.id, self._client)

    @property
    def shared(self) -> Repository:
        return shared_repository(self._peers, self._agent.user_id, self._client)

    @property
    def subconscious(self) -> Repository:
        """Aster's repository, with her mandate and ledgers."""
        id_ = pb.Repository(owner_id=self._agent.id, kind=pb.REPOSITORY_KIND_SUBCONSCIOUS)
        return Repository(self._peers, self.shard, id_, self._client)

    @property
    def git(self) -> AgentGit:
        return AgentGit(self._memfs, self._agent.id)

    # Files, with the shared blocks laid over them

    async def read(
        self,
        paths: Iterable[str] = (),
        patterns: Iterable[str] = (),
        *,
        with_outline: bool = False,
        known_version: str = "",
    ) -> pb.Snapshot:
        paths, patterns = list(paths), list(patterns)
        wanted = {
            path: stored_at
            for path, stored_at in self._shared_paths.items()
            if path in paths or any(matches_glob(glob, path) for glob in patterns)
        }
        if not wanted:
            return await self.own.read(
                paths, patterns, with_outline=with_outline, known_version=known_version
            )
        own_version, _, rest = known_version.partition("|")
        own, shared = await asyncio.gather(
            self.own.read(paths, patterns, with_outline=with_outline, known_version=own_version),
            self.shared.read(wanted.values(), known_version=rest.partition("|")[0]),
        )
        if shared.version == "empty":
            folder = f"users/{self._agent.user_id}"
            raise Damaged(f"{folder}, which holds shared blocks, is missing: run `souveraine doctor`")
        labels = zlib.crc32(repr(sorted(wanted.items())).encode())
        if f"{own.version}|{shared.version}|{labels}" == known_version:
            return pb.Snapshot(version=known_version, unchanged=True)
        if own.unchanged:
            own = await self.own.read(paths, patterns, with_outline=with_outline)
        if shared.unchanged:
            shared = await self.shared.read(wanted.values())
        # In the root layout, a block of the agent's own with the same label is at the root.
        hidden = {*wanted, *(set(map(root_layout_path, wanted)) - {ROOT_INDEX, *paths})}
        files = [file for file in own.files if file.path not in hidden] + self._under_system(shared.files)
        return pb.Snapshot(
            version=f"{own.version}|{shared.version}|{labels}",
            files=sorted(files, key=lambda file: file.path),
            outline=own.outline,
            has_notes=own.has_notes,
        )

    async def read_version(self, path: str, revision: str = "") -> FileVersion:
        """A revision from before a block was shared names the agent's own file."""
        if stored_at := self._shared_paths.get(path):
            with suppress(NotFound):
                version = await self.shared.read_version(stored_at, revision)
                version.file.path = path
                return version
        return await self.own.read_version(path, revision)

    async def list_folder(
        self, folder: str = "", *, recursive: bool = False, limit: int = 0, stretch: pb.Stretch | None = None
    ) -> pb.Listing:
        listing = await self.own.list_folder(folder, recursive=recursive, limit=limit, stretch=stretch)
        inside = re.escape(f"{folder}/".lstrip("/")) + (".+" if recursive else "[^/]+")
        if not (paths := [path for path in self._shared_paths if re.fullmatch(inside, path)]):
            return listing
        entries = {entry.path: entry for entry in listing.entries}
        for file in (await self.read(paths)).files:
            entries[file.path] = pb.Entry(path=file.path, size=len(file.body.encode()))
        return pb.Listing(entries=[entries[path] for path in sorted(entries)], truncated=listing.truncated)

    async def write(
        self,
        changes: Iterable[pb.Change],
        *,
        actor: Actor,
        summary: str,
        operation_id: str = "",
        block_room: pb.BlockRoom | None = None,
    ) -> pb.WriteResponse:
        """Changes to both own and shared files make two commits. A repeat completes whichever is missing.

        For a change that may reach a block, use `block_writes.write_memory`, which works out `block_room`.
        """
        operation_id = operation_id or new_id("edit")
        own, shared = self._split(changes)

        async def commit(to: Repository, some: list[pb.Change], id_: str) -> pb.WriteResponse:
            return await to.write(some, actor=actor, summary=summary, operation_id=id_, block_room=block_room)

        if not shared:
            return await commit(self.own, own, operation_id)
        try:
            # Operation ids are unique only within an agent.
            written = await commit(self.shared, shared, f"{self._agent.id}/{operation_id}")
        except SouveraineError as error:
            reason = str(error)
            for path, stored_at in self._shared_paths.items():
                reason = reason.replace(stored_at, path)
            raise type(error)(reason) from error
        response = (
            await commit(self.own, own, operation_id) if own else pb.WriteResponse(commit=written.commit)
        )
        response.files.extend(self._under_system(written.files))
        return response

    def _split(self, changes: Iterable[pb.Change]) -> tuple[list[pb.Change], list[pb.Change]]:
        own, shared = [], []
        for change in changes:
            stored_at = self._shared_paths.get(change.path)
            if change.move_to in self._shared_paths or (stored_at and (change.delete or change.move_to)):
                raise Invalid("a shared block can be edited here, but not deleted, moved or replaced")
            if stored_at:
                shared.append(pb.Change.FromString(change.SerializeToString()))
                shared[-1].path = stored_at
            else:
                own.append(change)
        return own, shared

    def _under_system(self, shared_files: Iterable[pb.File]) -> list[pb.File]:
        paths = {stored_at: path for path, stored_at in self._shared_paths.items()}
        files = list(shared_files)
        for file in files:
            file.path = paths[file.path]
        return files

    # The journal

    async def append_journal(self, batches: Iterable[pb.JournalBatch]) -> None:
        request = pb.AppendJournalRequest(agent_id=self._agent.id, batches=batches)
        await self._memfs.stub(MemfsStub).AppendJournal(request)

    async def forget_conversation(self, conversation_id: str, *, operation_id: str) -> None:
        """Removes its journal entries and syntheses from the head."""
        request = pb.ForgetConversationRequest(
            agent_id=self._agent.id, operation_id=operation_id, conversation_id=conversation_id
        )
        await self._memfs.stub(MemfsStub).ForgetConversation(request)

    # Forgetting

    async def forget(
        self,
        texts: Iterable[str] = (),
        message_ids: Iterable[str] = (),
        passage_ids: Iterable[str] = (),
        *,
        document_ids: Iterable[str] = (),
        deleted_folder_ids: Iterable[str] = (),
        erase: bool = False,
        dry_run: bool = False,
        actor: Actor,
        operation_id: str = "",
    ) -> Forgotten:
        """Takes the selection out of the agent's files, Aster's, and its shared blocks, archives and folders.

        A message's id selects its journal entries and the beliefs' records of it. To reach the facts that
        came from it, add their texts. A repeat with the same `operation_id` finishes what was cut off and
        makes no second commit, so use a new id to catch what was written since.
        """
        request = ForgetRequest(
            texts=texts,
            message_ids=message_ids,
            passage_ids=passage_ids,
            document_ids=document_ids,
            erase=erase,
            dry_run=dry_run,
            actor=actor,
            client=self._client,
            # Operation ids are unique only within an agent, and the shared repository serves several.
            operation_id=f"{self._agent.id}/{operation_id or new_id('forget')}",
        )
        repositories = {"memory": self.own, "subconscious": self.subconscious}
        documents = map(folders.path_of, [*self._agent.config.folders, *deleted_folder_ids])
        if held := [*self._shared_paths.values(), *map(folder_of, self._agent.config.archives), *documents]:
            repositories["shared"] = self.shared
        seen_at = {stored_at: path for path, stored_at in self._shared_paths.items()}
        report = Forgotten()
        for name, repository in repositories.items():
            request.repository.CopyFrom(repository.id)
            request.under[:] = held if name == "shared" else []
            stub = self._peers.shard(repository.shard).stub(ForgettingStub)
            answer = await stub.Forget(request, timeout=_ERASE_SECONDS if erase else _FORGET_SECONDS)
            report.files += [
                ForgottenFile(name, seen_at.get(file.path, file.path), file.outcome, file.reason)
                for file in answer.files
            ]
            report.commits |= {name: answer.commit} if answer.commit else {}
            report.rewritten_commits += answer.rewritten_commits
            report.remotes += answer.remotes
        return report

    async def files_before(self, commits: Mapping[str, str], paths: Container[str]) -> list[pb.File]:
        """Those of `paths` that a forgetting changed, as they were. `commits` are its report's."""
        seen_at = {stored_at: path for path, stored_at in self._shared_paths.items()}
        found = []
        for name, repository in (("memory", self.own), ("shared", self.shared)):
            if name not in commits:
                continue
            difference = await repository.diff("", commits[name])
            for change in difference.changes:
                path = change.path if name == "memory" else seen_at.get(change.path, "")
                if change.kind != "added" and path in paths:
                    found.append((await repository.read_version(change.path, difference.from_commit)).file)
                    found[-1].path = path
        return found

    # The agent's key

    async def sign(self, message: str) -> bytes:
        request = SignMessageRequest(agent_id=self._agent.id, message=message)
        return (await self._memfs.stub(IdentityStub).SignMessage(request)).signature

    async def export_key(self) -> bytes:
        request = ExportKeyRequest(agent_id=self._agent.id)
        return (await self._memfs.stub(BundlesStub).ExportKey(request)).private_key

    # Creation

    def creation_request(self, files: Iterable[pb.File], git: pb.GitChoices) -> pb.CreateAgentRequest:
        """For `shards.create_agent`. The store keeps it until then, so that any process can finish."""
        return pb.CreateAgentRequest(agent_id=self._agent.id, name=self._agent.name, files=files, git=git)

    async def import_bundles(
        self, private_key: bytes, bundles: AsyncIterator[tuple[pb.RepositoryKind.ValueType, bytes]]
    ) -> pb.AgentIdentity:
        """Creates the agent's repositories from git bundles. With an empty key, the agent gets a new one."""

        async def pieces() -> AsyncIterator[ImportAgentPiece]:
            yield ImportAgentPiece(agent_id=self._agent.id, private_key=private_key)
            async for kind, data in bundles:
                yield ImportAgentPiece(kind=kind, data=data)

        if not (answers := [each async for each in self._memfs.stub(BundlesStub).ImportAgent(pieces())]):
            raise Unavailable("memfs ended the import without an answer")
        return answers[0]


def matches_glob(glob: str, path: str) -> bool:
    parts = re.split(r"(\*\*/?|\*)", glob)
    return bool(re.fullmatch("".join(_GLOB_PARTS.get(part) or re.escape(part) for part in parts), path))
