"""The `ScheduleFeed` gRPC service: tells the workers which agents' schedules have changed.

It keeps nothing on disk. Each start lists every agent once, and the workers compare that with the store, so
neither a crash just after a commit nor a restore from a backup can hide a change.
"""

from itertools import takewhile

from souveraine.domain.ids import new_id
from souveraine.domain.schedules import FOLDER, PATTERN
from souveraine.v1.memfs_pb2 import REPOSITORY_KIND_MEMORY, ReadRequest
from souveraine.v1.schedules_pb2 import FeedPosition, ScheduleChanges
from souveraine.v1.schedules_pb2_grpc import ScheduleFeedServicer
from souveraine_memfs.content.reads import snapshot_version
from souveraine_memfs.storage.repository import Address, Repo
from souveraine_memfs.volume.volume import Volume

_PAGE = 500


class ScheduleFeedService(ScheduleFeedServicer):
    def __init__(self, volume: Volume) -> None:
        self._volume = volume
        self._feed_id = new_id("feed")
        self._number = 0
        self._latest: dict[str, tuple[int, str]] = {}
        """Each agent's last change and its version, oldest first."""

    def head_moved(self, repo: Repo) -> None:
        if repo.address.kind != REPOSITORY_KIND_MEMORY:
            return
        agent_id, head, version = repo.address.owner_id, repo.head, ""
        if any(name == FOLDER for name, _, _ in head.root):
            version = snapshot_version(head, ReadRequest(patterns=[PATTERN]))
        if agent_id not in self._latest or self._latest[agent_id][1] != version:
            self._number += 1
            self._latest.pop(agent_id, None)
            self._latest[agent_id] = (self._number, version)

    async def deleted(self, address: Address) -> None:
        if address.kind == REPOSITORY_KIND_MEMORY:
            self._latest.pop(address.owner_id, None)

    async def Changes(self, request: FeedPosition, context: object) -> ScheduleChanges:
        seen = request.number if request.life == self._feed_id else 0
        unseen = list(takewhile(lambda item: item[1][0] > seen, reversed(self._latest.items())))
        page = unseen[-_PAGE:]
        return ScheduleChanges(
            versions={agent_id: version for agent_id, (_, version) in page},
            position=FeedPosition(life=self._feed_id, number=page[0][1][0] if page else seen),
            more=len(unseen) > _PAGE,
        )
