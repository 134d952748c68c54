"""The calls to a memfs shard that create or delete an agent, or concern many."""

from collections.abc import Iterable, Mapping

from souveraine.runtime.rpc import Peer
from souveraine.v1.block_headers_pb2 import BlockHeadersRequest
from souveraine.v1.block_headers_pb2_grpc import BlockHeadersStub
from souveraine.v1.memfs_pb2 import AgentIdentity, CreateAgentRequest, DeleteAgentRequest, Snapshot
from souveraine.v1.memfs_pb2_grpc import MemfsStub
from souveraine.v1.schedules_pb2 import FeedPosition, ScheduleChanges
from souveraine.v1.schedules_pb2_grpc import ScheduleFeedStub


async def create_agent(shard: Peer, request: CreateAgentRequest) -> AgentIdentity:
    """Makes the key and both repositories. Safe to repeat."""
    return await shard.stub(MemfsStub).CreateAgent(request)


async def delete_agent(shard: Peer, agent_id: str) -> None:
    await shard.stub(MemfsStub).DeleteAgent(DeleteAgentRequest(agent_id=agent_id))


async def schedule_changes(shard: Peer, since: FeedPosition) -> ScheduleChanges:
    return await shard.stub(ScheduleFeedStub).Changes(since)


async def block_headers(shard: Peer, agent_ids: Iterable[str]) -> Mapping[str, Snapshot]:
    """By agent, the files of its own blocks without their text."""
    return (await shard.stub(BlockHeadersStub).Of(BlockHeadersRequest(agent_ids=agent_ids))).agents
