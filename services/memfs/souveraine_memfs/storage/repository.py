"""One bare repository, whose every write is a signed commit on `main`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pygit2
from pygit2.enums import ConfigLevel, ObjectType, RepositoryOpenFlag
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from souveraine.domain.text import printable_line
from souveraine.errors import Damaged, Invalid
from souveraine.settings.git import GitSettings
from souveraine.v1 import memfs_pb2 as pb
from souveraine_memfs.content import root_layout
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.objects import NewObjects
from souveraine_memfs.content.trees import Head
from souveraine_memfs.storage import git_choices, last_tips
from souveraine_memfs.storage.commit_message import compose
from souveraine_memfs.storage.disk import fsync
from souveraine_memfs.storage.keys import Key
from souveraine_memfs.storage.last_tips import Tips
from souveraine_memfs.storage.pack_writer import write_pack

MAIN = "refs/heads/main"
PENDING = "refs/souveraine/pending"
"""The head, while it runs ahead of `main`."""
COMMITTER = "Souveraine"
OBJECTS_PER_PACK = 100
"""What a pack counts for towards the next repack, which merges small ones."""
_OWNER_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}")
_MOST_LOOSE_OBJECTS = 50
_AUTHORS = {
    pb.ACTOR_AGENT: "Agent",
    pb.ACTOR_USER: "User",
    pb.ACTOR_OPERATOR: "Operator",
    pb.ACTOR_ASTER: "Aster",
    pb.ACTOR_SERVER: "Souveraine",
    pb.ACTOR_BELIEF_ENGINE: "Belief engine",
}


def configure_libgit2() -> None:
    pygit2.settings.enable_fsync_gitdir(True)
    pygit2.settings.cache_max_size(16 * 2**20)
    pygit2.settings.mwindow_size = 8 * 2**20
    pygit2.settings.mwindow_mapped_limit = 64 * 2**20
    pygit2.settings.mwindow_file_limit = 128
    # A mounted volume often belongs to another user id than the process.
    pygit2.settings.owner_validation = False
    for level in (ConfigLevel.SYSTEM, ConfigLevel.XDG, ConfigLevel.GLOBAL):
        pygit2.settings.search_path[level] = ""


def open_git(path: Path) -> pygit2.Repository:
    return pygit2.Repository(path, RepositoryOpenFlag.NO_SEARCH | RepositoryOpenFlag.BARE)


@dataclass(frozen=True)
class Address:
    """Names a repository. The owner's id is safe to use as a folder's name."""

    owner_id: str
    kind: pb.RepositoryKind.ValueType = pb.REPOSITORY_KIND_MEMORY

    def __post_init__(self) -> None:
        if not _OWNER_ID.fullmatch(self.owner_id):
            raise Invalid(f"{self.owner_id[:80]!r} is not an agent's or a user's id")
        if self.kind not in pb.RepositoryKind.values():
            raise Invalid(f"there is no repository kind {self.kind}")

    @classmethod
    def of(cls, repository: pb.Repository) -> "Address":
        return cls(repository.owner_id, repository.kind)

    @property
    def shared(self) -> bool:
        return self.kind == pb.REPOSITORY_KIND_SHARED

    @property
    def folder(self) -> str:
        """The folder that holds `memory.git`, relative to the data folder."""
        if self.kind == pb.REPOSITORY_KIND_SUBCONSCIOUS:
            return f"subconscious-agents/{self.owner_id}-sub"
        return f"{'users' if self.shared else 'agents'}/{self.owner_id}"

    @property
    def git_dir(self) -> str:
        return f"{self.folder}/memory.git"

    @property
    def seed_folder(self) -> str:
        """The folder of the signing key. Aster uses her agent's."""
        return f"{'users' if self.shared else 'agents'}/{self.owner_id}/seed"


class Repo:
    """An open repository. Its methods block: `Volume` runs them in threads, one writer at a time."""

    def __init__(self, address: Address, path: Path, key: Key, server: GitSettings) -> None:
        self.address, self.path, self.key = address, path, key
        self.erasures = 0
        """How often its history has been replaced while it was open."""
        # Only an agent's own memory has git flags.
        self._server = server if address.kind == pb.REPOSITORY_KIND_MEMORY else GitSettings()
        self.choices = git_choices.load(path.parent)
        self.switches = git_choices.switches(self._server, self.choices)
        # Only a dead process can have left these: the volume is ours, and a repository is open only once.
        for lock in (*path.glob("*.lock"), *(path / "refs").rglob("*.lock")):
            lock.unlink()
        self.reopen()
        if self.switches.auto_commit:
            self.publish()
        # Ids are spread evenly over 256 folders, so one folder tells about how many there are.
        self.loose_objects = 256 * len(list(path.glob("objects/17/*")))
        self.loose_objects += OBJECTS_PER_PACK * len(list(path.glob("objects/pack/*.pack")))

    @staticmethod
    def create(path: Path, key: Key, draft: Draft, summary: str) -> None:
        git = pygit2.init_repository(path, bare=True, initial_head="main")
        tree, _ = _store_draft(git, draft)
        git.references.create(MAIN, signed_commit(git, key, tree, [], pb.ACTOR_SERVER, compose(summary, ())))

    def reopen(self) -> None:
        """Picks up what the `git` program changed: a moved branch, or new packs."""
        git = open_git(self.path)
        head_ref = PENDING if PENDING in git.references else MAIN
        found = Tips(*(git.references[ref].peel(pygit2.Commit).id for ref in (MAIN, head_ref)))
        if last_tips.expected_tips(git, found, last_tips.load(self.path)) != found:
            # A write on top of it would part the history for good.
            raise Damaged(f"a ref in {self.address.folder} was set back: run `souveraine doctor`")
        self.git, self.head_ref = git, head_ref
        self._read_refs()
        self._note_tips()

    def commit(
        self,
        draft: Draft,
        actor: pb.Actor.ValueType,
        summary: str,
        operations: Sequence[str],
        client: str = "",
    ) -> None:
        """Commits even if no file changed, so that a late repeat cannot undo a newer write."""
        self.advance(
            self._store(draft, actor, compose(summary, operations), client), publish=self.switches.auto_commit
        )

    def advance(self, commit: pygit2.Oid, *, publish: bool) -> None:
        """Moves the head to a child of it, in one step."""
        ref = self.head_ref if publish else PENDING
        try:
            self.git.references.create(ref, commit, force=True)
            self.head_ref = ref
        finally:
            self._read_refs()
        self._note_tips()
        if publish:
            self.publish()

    def publish(self) -> None:
        """Brings `main` up to the head."""
        if self.head_ref == PENDING:
            self.git.references.create(MAIN, self.head.commit.id, force=True)
            self.git.references.delete(PENDING)
            self.head_ref, self.main = MAIN, self.head.commit.id
            # If a power cut brought the ref back, it would hide the commits made since.
            for folder in (self.path / "refs", *self.path.glob("refs/souveraine")):
                fsync(folder)
            self._note_tips()

    def set_git_choices(self, new: pb.GitChoices) -> None:
        if self.choices is None or new.revision > self.choices.revision:
            switches = git_choices.switches(self._server, new)
            git_choices.save(self.path.parent, new)
            self.choices, self.switches = new, switches
        if self.switches.auto_commit:
            self.publish()

    def signed(self, commit: pygit2.Commit) -> bool:
        """Whether this repository's key signed it, as opposed to someone having pushed it."""
        signature, payload = commit.gpg_signature
        return signature is not None and signature == self.key.sign_commit(payload).encode()

    def _read_refs(self) -> None:
        head = Head.at(self.git.references[self.head_ref].peel(pygit2.Commit))
        main = head.commit if self.head_ref == MAIN else self.git.references[MAIN].peel(pygit2.Commit)
        self.head, self.main = head, main.id

    def _note_tips(self) -> None:
        last_tips.save(self.path, Tips(self.main, self.head.commit.id))

    # A repack removes emptied object folders, at worst between libgit2's making one and using it.
    @retry(retry=retry_if_exception_type((OSError, KeyError)), stop=stop_after_attempt(2), reraise=True)
    def _store(self, draft: Draft, actor: pb.Actor.ValueType, message: str, client: str) -> pygit2.Oid:
        tree, written = _store_draft(self.git, draft)
        self.loose_objects += written + 1
        return signed_commit(self.git, self.key, tree, [self.head.commit.id], actor, message, client)


def _store_draft(git: pygit2.Repository, draft: Draft) -> tuple[pygit2.Oid, int]:
    """Returns the tree's id, and how many objects count towards the next repack."""
    root_layout.conform(draft)
    objects: NewObjects = {}
    tree = draft.build(objects)
    if len(objects) <= _MOST_LOOSE_OBJECTS:
        for kind, data in objects.values():
            git.odb.write(ObjectType[kind.upper()], data)
        return tree, len(objects)
    write_pack(Path(git.path), objects)
    # Its trees count too, since only a repack makes them small.
    return tree, OBJECTS_PER_PACK + sum(kind == "tree" for kind, _ in objects.values())


def is_background(commit: pygit2.Commit) -> bool:
    """Whether a commit of the server's came from neither a person nor the agent's own turn."""
    actors = (pb.ACTOR_SERVER, pb.ACTOR_ASTER, pb.ACTOR_BELIEF_ENGINE)
    return commit.author.name in {_AUTHORS[actor] for actor in actors}


def _client_author(client: str) -> str:
    """A name that git keeps as it is, and that is no actor's, since rights follow from those."""
    name = printable_line(re.sub("[<>]", " ", client), 80).strip(" .,:;\"'\\") or "Client"
    return f"{name} (client)" if name.title() in map(str.title, _AUTHORS.values()) else name


def signed_commit(
    git: pygit2.Repository,
    key: Key,
    tree: pygit2.Oid,
    parents: list[pygit2.Oid],
    actor: pb.Actor.ValueType,
    message: str,
    client: str = "",
) -> pygit2.Oid:
    if actor not in _AUTHORS:
        raise Invalid(f"there is no actor {actor}")
    name = _AUTHORS[actor]
    author = pygit2.Signature(name, f"{name.lower().replace(' ', '-')}@souveraine.invalid")
    if client and actor == pb.ACTOR_AGENT:
        author = pygit2.Signature(_client_author(client), "client@souveraine.invalid")
    committer = pygit2.Signature(COMMITTER, "souveraine@souveraine.invalid")
    # pygit2 returns text here, though its stub says Oid.
    payload = str(git.create_commit_string(author, committer, message, tree, [*parents]))
    return git.create_commit_with_signature(payload, key.sign_commit(payload.encode()))
