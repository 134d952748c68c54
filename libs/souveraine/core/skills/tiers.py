"""Finds an agent's skills in all tiers: bundled, user, agent, project and client."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from souveraine.core.skills.folders import skills_in
from souveraine.domain.skills import (
    FILE_NAME,
    MAX_PER_TIER,
    MISFILED,
    Skill,
    Tier,
    is_misplaced_skill,
    mark_duplicates,
    skill_in_memory,
    too_many,
)
from souveraine.domain.text import one_line
from souveraine.store.conversation.runs import ClientSkill
from souveraine.v1.memfs_pb2 import File

PATTERNS = (f"skills/*/{FILE_NAME}", "skills/*.md")
"""The globs for skills in a memory. The second finds files that lack a folder, to report them."""

_BUNDLED = Path(__file__).with_name("bundled")


async def find_skills(
    data_dir: Path, agent_id: str, memory: Iterable[File], client: Sequence[ClientSkill] = ()
) -> list[Skill]:
    """All of an agent's skills, lowest tier first, including the broken and the replaced ones."""
    found = [
        *await _on_disk(_BUNDLED, "bundled"),
        *await _on_disk(data_dir / "skills", "user"),
        *_in_memory(memory),
        *await _on_disk(data_dir / "workspaces" / agent_id / ".skills", "project"),
        *(Skill("client", one_line(s.location), one_line(s.name), one_line(s.description)) for s in client),
    ]
    return mark_duplicates(found)


async def _on_disk(folder: Path, tier: Tier) -> list[Skill]:
    # Usually there is no folder, and checking that costs far less than using a thread.
    if not os.access(folder, os.F_OK, follow_symlinks=False):
        return []
    return await asyncio.to_thread(skills_in, folder, tier)


def _in_memory(memory: Iterable[File]) -> list[Skill]:
    inside = {file.path.removeprefix("skills/"): file for file in memory if file.path.startswith("skills/")}
    files = [file for name, file in inside.items() if "/" in name]
    return [
        *map(skill_in_memory, files[:MAX_PER_TIER]),
        *(
            Skill("agent", f"skills/{name}", problem=MISFILED)
            for name in inside
            if "/" not in name and is_misplaced_skill(name)
        ),
        *[too_many("agent", "skills")] * (len(files) > MAX_PER_TIER),
    ]
