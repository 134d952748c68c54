"""The `Identity` gRPC service: signs messages with an agent's key."""

from souveraine.v1.identity_pb2 import MessageSignature, SignMessageRequest
from souveraine.v1.identity_pb2_grpc import IdentityServicer
from souveraine_memfs.storage.repository import Address
from souveraine_memfs.volume.volume import Volume


class IdentityService(IdentityServicer):
    def __init__(self, volume: Volume) -> None:
        self._volume = volume

    async def SignMessage(self, request: SignMessageRequest, context: object) -> MessageSignature:
        repo = await self._volume.open(Address(request.agent_id))
        return MessageSignature(signature=repo.key.sign_message(request.message.encode()))
