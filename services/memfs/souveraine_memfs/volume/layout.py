"""The folders on a volume. Creation and deletion are atomic. All methods but `scratch` block."""

import asyncio
import logging
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from souveraine.errors import Damaged, Invalid, NotFound, Unavailable
from souveraine.runtime.data_format import FORMAT, FORMAT_FILE
from souveraine.settings.git import GitSettings
from souveraine.v1.memfs_pb2 import REPOSITORY_KIND_SHARED, REPOSITORY_KIND_SUBCONSCIOUS, GitChoices
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.trees import UNREADABLE
from souveraine_memfs.damage import faults
from souveraine_memfs.damage.repair import repair
from souveraine_memfs.storage import git_choices
from souveraine_memfs.storage.disk import create_file, fsync, move_into_place, replace_file
from souveraine_memfs.storage.keys import Key
from souveraine_memfs.storage.repository import Address, Repo

log = logging.getLogger(__name__)

TOMBSTONES = "memfs/deleted"
DATA_FOLDERS = ("agents", "subconscious-agents", "users", TOMBSTONES)
"""The folders with all that a volume holds and cannot rebuild."""
_REWRITTEN = "rewritten.git"
"""A whole repository that is about to replace the `memory.git` beside it."""
_COPIES = ("memory.git", "damaged-*.git", "index.sqlite3*", "conflict.*")
"""What holds a repository's text, in its folder."""


class VolumeInUse(Unavailable):
    """Another process has the volume's lock."""


def addresses_of(agent_id: str) -> tuple[Address, Address]:
    return Address(agent_id), Address(agent_id, REPOSITORY_KIND_SUBCONSCIOUS)


class Layout:
    def __init__(self, data_dir: Path, git: GitSettings) -> None:
        self.data_dir, self._git = data_dir, git
        self.own_folder = data_dir / "memfs"
        self._scratch = self.own_folder / "scratch"
        self._tombstones = data_dir / TOMBSTONES
        self.operations_file = self.own_folder / "operations.sqlite3"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Locks the volume against other processes, and finishes what a crash interrupted."""
        with ExitStack() as held:
            try:
                for name in ("memfs", *DATA_FOLDERS):
                    (self.data_dir / name).mkdir(mode=0o700, parents=True, exist_ok=True)
                held.enter_context(FileLock(self.own_folder / "lock", timeout=0))
                self._recover()
            except Timeout as error:
                raise VolumeInUse(f"another memfs is using the data folder {self.data_dir}") from error
            except OSError as error:
                raise Unavailable(f"cannot use the data folder {self.data_dir}: {error.strerror}") from error
            yield

    def note_format(self) -> None:
        try:
            if not (self.data_dir / FORMAT_FILE).exists():
                replace_file(self.data_dir / FORMAT_FILE, f"{FORMAT}\n".encode())
        except OSError as error:
            raise Unavailable(f"cannot use the data folder {self.data_dir}: {error.strerror}") from error

    def owners(self) -> dict[str, Sequence[Address]]:
        """The repositories of each agent and user. The one whose folder holds the key comes first."""
        found: dict[str, Sequence[Address]] = {}
        for name in ("agents", "users"):
            for folder in filter(Path.is_dir, (self.data_dir / name).iterdir()):
                with suppress(Invalid):  # A stray folder.
                    shared = [Address(folder.name, REPOSITORY_KIND_SHARED)]
                    found[folder.name] = addresses_of(folder.name) if name == "agents" else shared
        return found

    def deleted_agents(self) -> set[str]:
        return {file.name for file in self._tombstones.iterdir()}

    def replace_all(self, staging: Path) -> None:
        """Puts the folders under `staging` in the place of all that the volume holds."""
        for repository in staging.glob("*/*/memory.git"):
            (repository / "refs").mkdir(exist_ok=True)  # Empty if all are packed, but git wants it.
        for name in DATA_FOLDERS:
            (staging / name).mkdir(parents=True, exist_ok=True)
            (staging / name).chmod(0o700)
            self._discard(self.data_dir / name)
            move_into_place(staging / name, self.data_dir / name)
        self._remove_deleted()

    def is_deleted(self, agent_id: str) -> bool:
        return (self._tombstones / agent_id).exists()

    def exists(self, address: Address) -> bool:
        """Whether the owner exists. The key's folder is created last, so Aster's is there if it is."""
        if not address.shared and self.is_deleted(address.owner_id):
            return False
        return (self.data_dir / address.seed_folder).parent.is_dir()

    def open(self, address: Address) -> Repo:
        if not self.exists(address):
            raise NotFound(f"{address.owner_id} has no memory here")
        self._finish_replacement(self.data_dir / address.folder)
        try:
            key = Key.load(self.data_dir / address.seed_folder)
            repo = Repo(address, self.data_dir / address.git_dir, key, self._git)
            if not repo.signed(repo.head.commit) and faults.other_signer(repo.head.commit, key):
                raise Damaged("the key has changed")
        except (Damaged, *UNREADABLE) as error:
            found = faults.faults_of(self.data_dir, address, every_object=False)
            if fault := "; ".join(found) or faults.head_fault(self.data_dir / address.git_dir):
                raise faults.damage_error(address, fault) from error
            raise
        return repo

    def faults_of(self, addresses: Sequence[Address], *, every_object: bool) -> list[str]:
        """The faults in the repositories of one owner, each listed once."""
        found = (faults.faults_of(self.data_dir, each, every_object=every_object) for each in addresses)
        return list(dict.fromkeys(fault for some in found for fault in some))

    def repair(self, addresses: Sequence[Address], git: GitChoices) -> list[str]:
        if not self.exists(addresses[0]):
            raise NotFound(f"{addresses[0].owner_id} has no memory here")
        try:
            return repair(self.data_dir, self._scratch, addresses, git)
        except OSError as error:
            raise Unavailable(f"cannot repair {addresses[0].folder}: {error}") from error

    def create(self, drafts: dict[Address, Draft]) -> None:
        """Makes one owner's key and repositories. The first address is the one that holds the key."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            staging = Path(name)
            key = Key.create(staging / next(iter(drafts)).seed_folder)
            for address, draft in drafts.items():
                Repo.create(staging / address.git_dir, key, draft, "Create memory")
            self.install(staging, list(drafts))

    def install(self, staging: Path, addresses: Sequence[Address]) -> None:
        for address in reversed(addresses):
            # A creation that crashed may have left Aster's, signed with a key that is gone.
            if address.kind == REPOSITORY_KIND_SUBCONSCIOUS:
                self._remove(address)
            move_into_place(staging / address.folder, self.data_dir / address.folder)

    def replace_repository(self, address: Address, staged: Path) -> None:
        """Replaces a repository, and removes every copy of its text. A crash leaves the old or the new."""
        folder = self.data_dir / address.folder
        move_into_place(staged, folder / _REWRITTEN)
        self._finish_replacement(folder)

    def _finish_replacement(self, folder: Path) -> None:
        if not (folder / _REWRITTEN).exists():
            return
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as trash:
            for path in [path for pattern in _COPIES for path in folder.glob(pattern)]:
                with suppress(FileNotFoundError):  # The index's journal comes and goes.
                    path.rename(Path(trash) / path.name)
            fsync(folder)
            (folder / _REWRITTEN).rename(folder / "memory.git")
            fsync(folder)
        if Path(trash).exists():
            log.error("erased files could not be deleted; the next start tries again", extra={"path": trash})

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """A folder on the repositories' file system, gone after the block or at the next start."""
        folder = tempfile.mkdtemp(dir=self._scratch)
        try:
            yield Path(folder)
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    def scratch_file(self) -> IO[bytes]:
        """A temporary file, unbuffered so that a child process can read on from where we stopped."""
        return tempfile.TemporaryFile(dir=self._scratch, buffering=0)

    def auto_pushing(self) -> list[Address]:
        found = []
        for file in self.data_dir.glob(f"agents/*/{git_choices.FILE_NAME}"):
            with suppress(Damaged):
                if git_choices.switches(self._git, git_choices.load(file.parent)).auto_push:
                    found.append(Address(file.parent.name))
        return found

    def mark_deleted(self, agent_id: str) -> None:
        if not self.is_deleted(agent_id):
            create_file(self._tombstones / agent_id, b"")
        fsync(self._tombstones)

    def remove_agent(self, agent_id: str) -> None:
        # The agent's own folder goes last, since recovery looks for it.
        for address in reversed(addresses_of(agent_id)):
            self._remove(address)

    def _remove(self, address: Address) -> None:
        self._discard(self.data_dir / address.folder)

    def _discard(self, folder: Path) -> None:
        if folder.exists():
            with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as trash:
                folder.rename(Path(trash) / "removed")
                fsync(folder.parent)

    def _recover(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(exist_ok=True)
        fsync(self.own_folder)
        fsync(self.data_dir)
        self._remove_deleted()
        for name in DATA_FOLDERS:
            for rewritten in list((self.data_dir / name).glob(f"*/{_REWRITTEN}")):
                self._finish_replacement(rewritten.parent)

    def _remove_deleted(self) -> None:
        present = {folder.name for folder in (self.data_dir / "agents").iterdir()}
        for agent_id in present & self.deleted_agents():
            self.remove_agent(agent_id)
