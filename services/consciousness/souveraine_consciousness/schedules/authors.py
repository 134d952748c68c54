"""Finds out whether a person wrote a schedule. The commit decides, as the model can write any frontmatter."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from souveraine.core.backend import Backend
from souveraine.domain.schedules import PEOPLE, parse_schedule
from souveraine.errors import Invalid, Unavailable
from souveraine.store.agent.agents import Agent
from souveraine.store.background.schedule_states import ScheduleState
from souveraine.v1.memfs_pb2 import File


async def written_by_person(
    backend: Backend, agent: Agent, files: Sequence[File], known: Mapping[str, ScheduleState]
) -> dict[str, bool]:
    """The answer by path, for each schedule that has changed since it was last checked."""
    found = {}
    asked = {(name, state.file_version) for name, state in known.items()}
    for file in files:
        # A history too long to search must not stop the schedule, which then counts as the model's.
        with suppress(Invalid, Unavailable):
            if (parse_schedule(file).name, file.version) not in asked:
                commits = await backend.memory(agent).commits(file.path, limit=1)
                found[file.path] = any(commit.author in PEOPLE for commit in commits)
    return found
