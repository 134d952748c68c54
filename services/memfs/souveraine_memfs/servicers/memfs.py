"""The `Memfs` gRPC service: creates and deletes agents, and reads and writes their memory."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial

from souveraine.domain.blocks import ROOT_INDEX
from souveraine.errors import Invalid, NotFound, SouveraineError
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.memfs_pb2_grpc import MemfsServicer
from souveraine_memfs.content import cloister, edits, journal, passages, reads
from souveraine_memfs.content.block_limits import check_growth
from souveraine_memfs.content.conversations import forget_conversation
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.file_checks import check_files
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.volume.volume import Volume

_MAX_PAGERS = 64
_MAX_ANSWERS_BYTES = 8 * 2**20


class MemfsService(MemfsServicer):
    def __init__(self, volume: Volume) -> None:
        self._volume = volume
        self._pager = lru_cache(_MAX_PAGERS)(lambda _address, archive_id: passages.PassagePager(archive_id))

    async def CreateAgent(self, request: pb.CreateAgentRequest, context: object) -> pb.AgentIdentity:
        drafts = await asyncio.to_thread(cloister.first_drafts, request.name, request.files)
        repo = await self._volume.create_agent(request.agent_id, *drafts)
        await self._volume.set_git_choices(repo, request.git)
        return pb.AgentIdentity(public_key=repo.key.public)

    async def DeleteAgent(self, request: pb.DeleteAgentRequest, context: object) -> pb.DeleteAgentResponse:
        await self._volume.delete_agent(request.agent_id)
        return pb.DeleteAgentResponse()

    async def Read(self, request: pb.ReadRequest, context: object) -> pb.Snapshot:
        repo = await self._for_reading(request.repository)
        if repo is None:
            return pb.Snapshot(version="empty", unchanged=request.known_version == "empty")
        if reads.snapshot_version(repo.head, request) == request.known_version:
            return pb.Snapshot(version=request.known_version, unchanged=True)
        return await self._volume.read(repo, lambda: reads.snapshot(repo.head, request))

    async def List(self, request: pb.ListRequest, context: object) -> pb.Listing:
        repo = await self._for_reading(request.repository)
        if repo is None:
            return pb.Listing()
        return await self._volume.read(repo, lambda: reads.listing(repo.head, request))

    async def ReadMany(self, request: pb.Questions, context: object) -> pb.Answers:
        reply, room = pb.Answers(), _MAX_ANSWERS_BYTES
        for question in request.questions:
            answer = await self._answer(question, context) if room > 0 else pb.Answer()
            room -= answer.ByteSize()
            reply.answers.append(answer if room > 0 else pb.Answer())
        return reply

    async def Status(self, request: pb.Repository, context: object) -> pb.RepositoryStatus:
        repo = await self._for_reading(request)
        if repo is None:
            return pb.RepositoryStatus()
        commit = repo.head.commit
        summary = commit.message.partition("\n")[0]
        return pb.RepositoryStatus(head=str(commit.id), summary=summary, committed_at=commit.commit_time)

    async def Write(self, request: pb.WriteRequest, context: object) -> pb.WriteResponse:
        def write(repo: Repo) -> pb.WriteResponse:
            changes = request.changes
            restoring = any(change.restore_defaults for change in changes)
            before = repo.head.tree
            defaults = cloister.defaults(repo.address.kind, root=ROOT_INDEX in before) if restoring else []

            def edit(draft: Draft) -> None:
                edits.apply_changes(draft, request.actor, changes, defaults)
                # The server's own writes are not checked: a refusal would stop their pass for good.
                if request.actor not in (pb.ACTOR_SERVER, pb.ACTOR_BELIEF_ENGINE):
                    written = [path for path, _ in draft.written()]
                    check_files(Draft(before), draft, written, self._volume.schedule_limits)
                    touched = [*written, *(change.path for change in changes if change.path)]
                    check_growth(before, draft, touched, request.block_room, shared=repo.address.shared)

            commit = self._once(
                repo, request.operation_id, request.actor, request.summary, edit, request.client
            )
            paths = {change.move_to or change.path for change in changes if not change.restore_defaults}
            paths.update(default.path for default in defaults if default.path not in before)
            return pb.WriteResponse(
                commit=commit, files=reads.as_files(reads.blobs_at(repo.head.tree, paths))
            )

        return await self._volume.write(Address.of(request.repository), write)

    async def AppendJournal(self, request: pb.AppendJournalRequest, context: object) -> pb.WriteResponse:
        def write(repo: Repo) -> pb.WriteResponse:
            new: dict[str, pb.JournalBatch] = {}
            for batch in request.batches:
                if not self._volume.operations.commit_of(repo, batch.operation_id):
                    new.setdefault(batch.operation_id, batch)
            if new:
                count = sum(len(batch.messages) for batch in new.values())
                draft = Draft(repo.head.tree)
                journal.append(draft, new.values())
                repo.commit(draft, pb.ACTOR_SERVER, f"Record {_count(count, 'message')}", list(new))
            return pb.WriteResponse(commit=str(repo.head.commit.id))

        return await self._volume.write(Address(request.agent_id), write)

    async def ForgetConversation(
        self, request: pb.ForgetConversationRequest, context: object
    ) -> pb.WriteResponse:
        def write(repo: Repo) -> str:
            edit = partial(forget_conversation, conversation_id=request.conversation_id)
            summary = f"Forget {request.conversation_id}"
            return self._once(repo, request.operation_id, pb.ACTOR_SERVER, summary, edit)

        if not request.conversation_id:
            raise Invalid("name the conversation to forget")
        return pb.WriteResponse(commit=await self._volume.write(Address(request.agent_id), write))

    async def AddPassages(self, request: pb.AddPassagesRequest, context: object) -> pb.PassageList:
        def add(draft: Draft) -> None:
            edits.apply_changes(draft, request.actor, [passages.to_change(each) for each in request.passages])

        def write(repo: Repo) -> pb.PassageList:
            summary = f"Archive {_count(len(request.passages), 'passage')}"
            self._once(repo, request.operation_id, request.actor, summary, add)
            files = Draft(repo.head.tree)
            # A repeat is answered in full even if the passage has been deleted since.
            return pb.PassageList(
                passages=[passages.find(files, p.id, p.archive_id) or p for p in request.passages]
            )

        return await self._volume.write(Address.of(request.repository), write)

    async def ListPassages(self, request: pb.ListPassagesRequest, context: object) -> pb.PassageList:
        repo = await self._for_reading(request.repository)
        if repo is None:
            if (request.after or request.before) and not request.cursor_times:
                raise NotFound("there is no passage to page from")
            return pb.PassageList()
        pager = self._pager(repo.address, request.archive_id)
        return await self._volume.read(repo, lambda: pager.page(repo.head.tree, request))

    async def DeletePassage(self, request: pb.DeletePassageRequest, context: object) -> pb.WriteResponse:
        def delete(draft: Draft) -> None:
            path = passages.path_of(request.passage_id, request.archive_id)
            if draft.get(path) is None:
                raise NotFound(f"there is no passage {request.passage_id}")
            edits.apply_changes(draft, request.actor, [pb.Change(path=path, delete=True)])

        def write(repo: Repo) -> str:
            summary = f"Delete {request.passage_id}"
            return self._once(repo, request.operation_id, request.actor, summary, delete)

        return pb.WriteResponse(commit=await self._volume.write(Address.of(request.repository), write))

    async def _answer(self, question: pb.Question, context: object) -> pb.Answer:
        with suppress(SouveraineError):
            if question.HasField("read"):
                return pb.Answer(snapshot=await self.Read(question.read, context))
            return pb.Answer(listing=await self.List(question.list, context))
        return pb.Answer()

    def _once(
        self,
        repo: Repo,
        operation_id: str,
        actor: pb.Actor.ValueType,
        summary: str,
        edit: Callable[[Draft], None],
        client: str = "",
    ) -> str:
        """Commits the edit unless the operation was carried out before. Returns the commit either way."""
        if earlier := self._volume.operations.commit_of(repo, operation_id):
            return earlier
        draft = Draft(repo.head.tree)
        edit(draft)
        repo.commit(draft, actor, summary, [operation_id], client)
        return str(repo.head.commit.id)

    async def _for_reading(self, repository: pb.Repository) -> Repo | None:
        """Opens a repository. None is a shared one that has had no write yet, which reads as empty."""
        address = Address.of(repository)
        try:
            return await self._volume.open(address)
        except NotFound:
            if address.shared:
                return None
            raise


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
