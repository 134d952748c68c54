"""A pass's writes to memory, checked against the constitution, and the naming of files in `archive/`."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

from souveraine.core.policy.authorizer import Stopped
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound
from souveraine.v1.memfs_pb2 import ACTOR_SERVER, Change
from souveraine_consciousness.common.guard import Guard, scopes_of
from souveraine_consciousness.common.job import Job

log = logging.getLogger(__name__)

MAX_FILES_PER_KIND = 100
"""The most files of one kind directly in `archive/`. Commits slow down as a folder grows."""


def archive_path(kind: str, moment: float, number: int) -> str:
    """The path for a new file. `number` counts per agent, so files of one second differ and sort in order."""
    return f"archive/{kind}_{datetime.fromtimestamp(moment, UTC):%Y%m%d_%H%M%S}_{number:08}.md"


async def is_allowed(job: Job, *changes: Change) -> bool:
    """Whether the constitution allows the changes. Audited. Raises `Stopped` to keep the job for later."""
    try:
        await Guard(job.backend, job.agent.id, job.lease.name).authorize(scopes_of(changes))
    except Stopped:
        raise
    except Forbidden:
        return False
    return True


async def write(job: Job, operation_id: str, summary: str, *changes: Change) -> list[str]:
    """Commits the changes that the constitution allows, skips the others, and returns the paths written."""
    if allowed := [change for change in changes if await is_allowed(job, change)]:
        await _commit(job, operation_id, summary, allowed)
    return [change.path for change in allowed]


async def _commit(job: Job, operation_id: str, summary: str, changes: Sequence[Change]) -> None:
    await job.memory.write(changes, actor=ACTOR_SERVER, summary=summary, operation_id=operation_id)


async def make_room(job: Job, kind: str, operation_id: str) -> None:
    """Moves the older half of a kind's files into a folder of their own once there are too many."""
    entries = (await job.memory.list_folder("archive")).entries
    paths = [e.path for e in entries if e.path.startswith(f"archive/{kind}_") and not e.is_folder]
    if len(paths) < MAX_FILES_PER_KIND:
        return
    names = [path.removeprefix("archive/") for path in paths[: MAX_FILES_PER_KIND // 2]]
    folder = f"archive/older/{datetime.now(UTC):%Y}/{names[0].removesuffix('.md')}"
    moves = [Change(path=f"archive/{name}", move_to=f"{folder}/{name}") for name in names]
    if not await is_allowed(job, *moves):
        return
    try:
        await _commit(job, f"{operation_id}/room", f"File older {kind} notes away", moves)
    except (Conflict, Forbidden, Invalid, NotFound) as error:
        log.warning("the archive was not tidied", extra={"reason": str(error)})
