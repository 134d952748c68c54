"""Applies a rule on a block's path under `system/` to the same block in the root layout."""

import re

from souveraine.core.backend import Backend
from souveraine.core.policy.authorizer import EffectivePolicy
from souveraine.domain.blocks import ROOT_INDEX, root_layout_path
from souveraine.store.agent.agents import Agent

_AT_ROOT = re.compile(r"((?:read|write):memory/)([^/]+)")


def forbidden_system_scope(policy: EffectivePolicy, scope: str) -> str | None:
    """The same action under `system/`, if the file would be a block and a rule is against that."""
    if (named := _AT_ROOT.fullmatch(scope)) and root_layout_path(f"system/{named[2]}") == named[2]:
        twin = f"{named[1]}system/{named[2]}"
        return twin if policy.hides(twin) else None
    return None


async def has_root_layout(backend: Backend, agent: Agent) -> bool:
    return await backend.memory(agent).file(ROOT_INDEX) is not None
