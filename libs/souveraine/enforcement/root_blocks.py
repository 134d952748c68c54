"""In the root layout a block lies at the root, and a rule against its path under `system/` still binds it."""

import re

from souveraine.backend import Backend
from souveraine.blocks import ROOT_INDEX, at_root
from souveraine.enforcement.standing import Standing
from souveraine.store.agents import Agent
from souveraine.v1.memfs_pb2 import ReadRequest

_AT_ROOT = re.compile(r"((?:read|write):memory/)([^/]+)")


def forbidden_twin(standing: Standing, scope: str) -> str | None:
    """The same action under `system/`, if the file would be a block and a rule is against that."""
    if (named := _AT_ROOT.fullmatch(scope)) and at_root(f"system/{named[2]}") == named[2]:
        twin = f"{named[1]}system/{named[2]}"
        return twin if standing.hides(twin) else None
    return None


async def has_root_layout(backend: Backend, agent: Agent) -> bool:
    return bool(
        (await backend.memfs(agent).Read(ReadRequest(repository=agent.memory, paths=[ROOT_INDEX]))).files
    )
