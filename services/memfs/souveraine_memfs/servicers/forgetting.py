"""The `Forgetting` gRPC service: takes a selection out of a repository's head, its index and its history."""

import asyncio
from weakref import WeakValueDictionary

from souveraine.errors import NotFound, Unavailable
from souveraine.v1 import forgetting_pb2 as pb
from souveraine.v1.forgetting_pb2_grpc import ForgettingServicer
from souveraine.v1.memfs_pb2 import REPOSITORY_KIND_SUBCONSCIOUS
from souveraine_memfs.content.trees import changed_files
from souveraine_memfs.forgetting.cleaner import Cleaner
from souveraine_memfs.forgetting.erasure import Erasure
from souveraine_memfs.forgetting.head import HeadEdit
from souveraine_memfs.forgetting.selection import Selection
from souveraine_memfs.search.indexer import Indexer
from souveraine_memfs.storage.commit_message import check_operation_id
from souveraine_memfs.storage.history import resolve
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.sync.remote_sync import known_remotes
from souveraine_memfs.volume.volume import Volume

_ERASURES_AT_ONCE = 2


class ForgettingService(ForgettingServicer):
    def __init__(self, volume: Volume, indexer: Indexer) -> None:
        self._volume, self._indexer = volume, indexer
        self._locks: WeakValueDictionary[Address, asyncio.Lock] = WeakValueDictionary()
        self._slots = asyncio.Semaphore(_ERASURES_AT_ONCE)
        self._running: set[asyncio.Task[pb.ForgetResponse]] = set()

    async def Forget(self, request: pb.ForgetRequest, context: object) -> pb.ForgetResponse:
        address = Address.of(request.repository)
        check_operation_id(f"{request.operation_id}/erase" if request.operation_id else "")
        cleaner = Cleaner(await asyncio.to_thread(Selection, request))

        async def run() -> pb.ForgetResponse:
            async with self._locks.setdefault(address, asyncio.Lock()):
                try:
                    return await self._forget(await self._volume.open(address), cleaner, request)
                except NotFound:
                    if address.shared:  # It has had no write yet.
                        return pb.ForgetResponse()
                    raise
                except OSError as error:
                    raise Unavailable(f"cannot change {address.folder}: {error.strerror}") from error

        # A caller that gives up must not waste a long erasure.
        task = asyncio.create_task(run())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return await asyncio.shield(task)

    async def _forget(self, repo: Repo, cleaner: Cleaner, request: pb.ForgetRequest) -> pb.ForgetResponse:
        edit = HeadEdit(cleaner, request.actor)
        await self._volume.read(repo, lambda: edit.survey(repo.head.tree))
        if request.dry_run:
            answer = pb.ForgetResponse(files=edit.files)
        else:
            answer = await self._volume.write(repo.address, lambda repo: self._commit(repo, edit, request))
            for file in answer.files:
                file.path = cleaner.selection.new_path(file.path)
            await self._update_index(repo, rebuild=False)
        if request.erase:
            erasure = Erasure(self._volume, repo, cleaner, request)
            async with self._slots:
                await erasure.run()
            answer.commit, answer.rewritten_commits = erasure.commit, erasure.rewritten
            if not request.dry_run:
                await self._update_index(repo, rebuild=True)
        answer.remotes.extend(await asyncio.to_thread(known_remotes, repo))
        return answer

    def _commit(self, repo: Repo, edit: HeadEdit, request: pb.ForgetRequest) -> pb.ForgetResponse:
        earlier = self._volume.operations.commit_of(repo, request.operation_id)
        if not earlier:
            commit = edit.commit(repo, request.operation_id, request.client)
            return pb.ForgetResponse(commit=commit, files=edit.files)
        # The first answer may have been lost.
        made = resolve(repo, earlier)
        files = {file.path: file for file in edit.files if file.outcome == "left" or request.erase}
        for change in changed_files(made.parents[0].tree, made.tree):
            if change.old is not None:
                outcome = "removed" if change.new is None else "changed"
                files[change.path] = pb.ForgottenFile(path=change.path, outcome=outcome)
        return pb.ForgetResponse(commit=earlier, files=[files[path] for path in sorted(files)])

    async def _update_index(self, repo: Repo, *, rebuild: bool) -> None:
        """Waits until the index has the head's keywords. Vectors follow in the background."""
        index, address = self._indexer.index(repo), repo.address
        if rebuild:
            await self._indexer.in_thread(address, index.database.discard)
        # Aster's memory has an index only if someone has searched it.
        if address.kind != REPOSITORY_KIND_SUBCONSCIOUS or any(repo.path.parent.glob("index.sqlite3")):
            while not await self._indexer.in_thread(address, lambda: index.read_some(repo)):
                pass
            self._indexer.head_moved(repo)
