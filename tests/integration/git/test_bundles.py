"""An agent's repositories as bundles, over gRPC."""

import pytest

from souveraine.domain.ids import new_id
from souveraine.errors import Conflict, Invalid
from souveraine.runtime.peers import Peers
from souveraine.settings import load_settings
from souveraine.v1.bundles_pb2 import ExportKeyRequest, ImportAgentPiece
from souveraine.v1.bundles_pb2_grpc import BundlesStub
from souveraine.v1.history_pb2_grpc import HistoryStub
from souveraine.v1.memfs_pb2 import REPOSITORY_KIND_MEMORY, REPOSITORY_KIND_SUBCONSCIOUS, Repository
from tests.support.git import Clone

KINDS = (REPOSITORY_KIND_MEMORY, REPOSITORY_KIND_SUBCONSCIOUS)


class Shard:
    def __init__(self, channel):
        self.bundles, self.history = BundlesStub(channel), HistoryStub(channel)

    async def export(self, agent_id, kind=REPOSITORY_KIND_MEMORY):
        pieces = self.bundles.ExportRepository(Repository(owner_id=agent_id, kind=kind))
        return b"".join([piece.data async for piece in pieces])

    async def restore(self, agent_id, *bundles, key=b""):
        pieces = [ImportAgentPiece(agent_id=agent_id, private_key=key)]
        pieces += [ImportAgentPiece(kind=kind, data=data) for kind, data in zip(KINDS, bundles, strict=False)]
        [identity] = [answer async for answer in self.bundles.ImportAgent(iter(pieces))]
        return identity.public_key, await self.history.VerifyHistory(Repository(owner_id=agent_id))


@pytest.fixture
async def shard(stack):
    async with Peers(load_settings(stack.data_dir).cluster) as peers:
        yield Shard(peers.shard(0).channel)


async def test_an_agent_is_restored_with_its_key_or_under_a_new_one(shard, agent):
    bundles = [await shard.export(agent.id, kind) for kind in KINDS]
    key = (await shard.bundles.ExportKey(ExportKeyRequest(agent_id=agent.id))).private_key
    old, verdict = await shard.restore(new_id("agent"), *bundles, key=key)
    assert (verdict.bad_commit, verdict.signed, list(verdict.earlier_keys)) == ("", 1, [])

    second, _ = await shard.restore(moved := new_id("agent"), bundles[0])
    _, verdict = await shard.restore(new_id("agent"), await shard.export(moved))
    assert (verdict.bad_commit, verdict.signed, list(verdict.earlier_keys)) == ("", 3, [second, old])
    with pytest.raises(Conflict):
        await shard.restore(agent.id, *bundles)


async def test_a_bad_bundle_creates_nothing(stack, shard, agent, tmp_path):
    bundle = await shard.export(agent.id)
    (tmp_path / "good").write_bytes(bundle)
    clone = Clone.of(tmp_path / "good", tmp_path / "clone")
    unsigned = clone.commit({"a.md": "x"})
    clone.git("bundle", "create", "../edited", "main")
    agent_id = new_id("agent")
    for data, key, said in [
        (bundle[:-30], b"", "cannot accept"),
        (b"", b"", "git bundle"),
        (bundle, bytes(32), "not the one"),
        ((tmp_path / "edited").read_bytes(), b"", unsigned),
    ]:
        with pytest.raises(Invalid, match=said):
            await shard.restore(agent_id, data, key=key)
    assert not list(stack.data_dir.glob(f"*agents/{agent_id}*"))
