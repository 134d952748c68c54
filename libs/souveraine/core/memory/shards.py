"""The calls to a memfs shard that need no stored agent: creating and deleting one, and the schedule feed."""

from souveraine.runtime.rpc import Peer
from souveraine.v1.memfs_pb2 import AgentIdentity, CreateAgentRequest, DeleteAgentRequest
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
