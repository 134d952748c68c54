"""Checks and repairs agents' repositories and keys, and users' shared blocks, against the store."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.core.memory.repository import SHARED_SHARD
from souveraine.core.memory.volumes import VolumeClient
from souveraine.errors import Invalid, SouveraineError
from souveraine.settings import Settings
from souveraine.store import Store, open_store
from souveraine.store.admin.owners import (
    every_id,
    ready_agents,
    set_public_key,
    user_names,
    users_with_shared_blocks,
)
from souveraine.store.agent import git_choices
from souveraine.store.agent.agents import get_agent
from souveraine.store.db.engine import create_store_engine
from souveraine.v1.memfs_pb2 import REPOSITORY_KIND_SHARED, GitChoices, Repository
from souveraine.v1.volumes_pb2 import OwnerState
from souveraine_cli.common.output import print_remark
from souveraine_cli.doctor.data_keys import check_data_keys
from souveraine_cli.doctor.finding import Finding
from souveraine_cli.installation.secret_files import with_own_secret
from souveraine_cli.installation.volumes import is_volume_here, open_volumes
from souveraine_memfs.storage.repository import configure_libgit2

_REPAIR = (
    "Put the files back from a backup, or run `souveraine doctor --repair`, which keeps all that is left."
)
_PUT_BACK = "Mount its volume or restore a backup. Failing that, make the empty folder and add --repair."
_STRAY = (
    "If the store is older than the folders, put the newer one back. Otherwise move the folder elsewhere."
)


@dataclass(frozen=True)
class Owner:
    """An agent or a user, as the store has it."""

    title: str
    shard: int
    repository: Repository
    public_key: str = ""
    needs_folder: bool = True
    needs_git_choices: bool = False


@dataclass(frozen=True)
class DamagedOwner:
    owner: Owner
    detail: str
    has_folder: bool


async def check_memory(settings: Settings, *, shards_answer: bool) -> list[Finding]:
    if not (shards_answer or is_volume_here(settings)):
        return []
    try:
        async with AsyncExitStack() as stack:
            store = stack.enter_context(closing(Store(create_store_engine(settings))))
            count, damaged, strays = await _survey(store, await open_volumes(settings, stack))
            locked = await store.read(check_data_keys, with_own_secret(settings))
    except SouveraineError as error:
        return [Finding("memory", "warning", f"cannot be checked: {error}", "Mend that first.")]
    found = [
        Finding("memory", "failed", each.detail, _REPAIR if each.has_folder else _PUT_BACK)
        for each in damaged
    ]
    found += [Finding("memory", "warning", f"the store does not know {stray}", _STRAY) for stray in strays]
    return (found or [Finding("memory", "ok", f"{count:,} checked, and whole")]) + locked


async def repair_memory(settings: Settings) -> None:
    """Repairs each damaged owner. A missing folder is left alone, since its volume may only be unmounted."""
    configure_libgit2()
    async with AsyncExitStack() as stack:
        store = stack.enter_context(open_store(settings))
        shards = await open_volumes(settings, stack)
        for owner in [each.owner for each in (await _survey(store, shards))[1] if each.has_folder]:
            owner_id = owner.repository.owner_id
            git = await store.read(_git_choices, owner_id) if owner.public_key else GitChoices()
            try:
                repairs = await shards[owner.shard].repair(owner.repository, git)
            except SouveraineError as error:
                print_remark(f"{owner.title}: not repaired: {error}")
                continue
            for step in repairs.done:
                print_remark(f"{owner.title}: {step}")
            if owner.public_key not in ("", key := repairs.state.public_key.hex()):
                await store.write(set_public_key, owner_id, key)
                print_remark(f"{owner.title}: its public key is now {key}")


async def _survey(store: Store, shards: Sequence[VolumeClient]) -> tuple[int, list[DamagedOwner], list[str]]:
    """Returns the number of owners with files, the damaged ones, and the folders that belong to nobody."""
    before = await store.read(_owners)
    states = {
        (number, state.owner_id): state
        for number, shard in enumerate(shards)
        async for state in shard.examine()
    }
    damaged = []
    # An owner that was created, deleted or changed meanwhile is skipped.
    for owner_id, owner in (await store.read(_owners)).items():
        if owner.shard >= len(shards):
            raise Invalid(f"{owner_id} lives on memfs shard {owner.shard}; add it to cluster.memfs_addresses")
        state = states.get((owner.shard, owner_id))
        if before.get(owner_id) == owner and (faults := _faults(owner, state)):
            detail = f"{owner.title}: {'; '.join(faults)}"
            damaged.append(DamagedOwner(owner, detail, has_folder=state is not None))
    known = await store.read(every_id)
    return len(states), damaged, [owner_id for _, owner_id in states if owner_id not in known]


def _faults(owner: Owner, state: OwnerState | None) -> list[str]:
    folder = f"{'agents' if owner.public_key else 'users'}/{owner.repository.owner_id}"
    if state is None:
        return [f"the folder {folder} is missing"] * owner.needs_folder
    faults = list(state.faults)
    if owner.needs_git_choices and not state.has_git_choices:
        faults.append(f"{folder}/git.json is missing")
    if not faults and owner.public_key not in ("", state.public_key.hex()):
        faults.append("its key is not the one that the store names")
    return faults


def _owners(connection: Connection) -> dict[str, Owner]:
    sharing = set(users_with_shared_blocks(connection))
    owners = {}
    for id_, name in user_names(connection).items():
        shared = Repository(owner_id=id_, kind=REPOSITORY_KIND_SHARED)
        owners[id_] = Owner(f"what {name} shares", SHARED_SHARD, shared, needs_folder=id_ in sharing)
    for id_, name, shard, key, has_choices in ready_agents(connection):
        memory = Repository(owner_id=id_)
        owners[id_] = Owner(f"{name} ({id_})", shard, memory, key, needs_git_choices=bool(has_choices))
    return owners


def _git_choices(connection: Connection, agent_id: str) -> GitChoices:
    return git_choices.choices_of(connection, get_agent(connection, agent_id))
