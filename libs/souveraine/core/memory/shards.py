"""The calls to a memfs shard that need no stored agent: creating and deleting one, and asking about all."""

from souveraine.runtime.rpc import Peer
from souveraine.v1.memfs_pb2 import AgentIdentity, CreateAgentRequest, DeleteAgentRequest
from souveraine.v1.memfs_pb2_grpc import MemfsStub
from souveraine.v1.schedules_pb2 import FeedPosition, ScheduleChanges
from souveraine.v1.schedules_pb2_grpc import ScheduleFeedStub
from souveraine.v1.volumes_pb2 import SurveyRequest, VolumeState
from souveraine.v1.volumes_pb2_grpc import VolumesStub


async def create_agent(shard: Peer, request: CreateAgentRequest) -> AgentIdentity:
    """Makes the key and both repositories. Safe to repeat."""
    return await shard.stub(MemfsStub).CreateAgent(request)


async def delete_agent(shard: Peer, agent_id: str) -> None:
    await shard.stub(MemfsStub).DeleteAgent(DeleteAgentRequest(agent_id=agent_id))


async def schedule_changes(shard: Peer, since: FeedPosition) -> ScheduleChanges:
    return await shard.stub(ScheduleFeedStub).Changes(since)


async def survey(shard: Peer) -> VolumeState:
    return await shard.stub(VolumesStub).Survey(SurveyRequest())
