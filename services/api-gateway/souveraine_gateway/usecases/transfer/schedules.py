"""Keeps a copied agent's schedules with their conversations, when those get new ids."""

import json
from collections.abc import Mapping
from contextlib import suppress

from souveraine.core.agent_schedules import read_files
from souveraine.domain.schedules import conversation_keys
from souveraine.errors import Invalid
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import ACTOR_OPERATOR, Change, Frontmatter
from souveraine_gateway.usecases.context import RequestContext


async def redirect_schedules(context: RequestContext, agent: Agent, new_ids: Mapping[str, str]) -> None:
    if not new_ids:
        return
    for file in (await read_files(context.gateway, agent)).files:
        fields = json.loads(file.frontmatter.other or "{}")
        if moved := {key: new for key in conversation_keys(fields) if (new := new_ids.get(str(fields[key])))}:
            change = Change(path=file.path, frontmatter=Frontmatter(other=json.dumps(moved)))
            summary = f"Point {file.path} at its conversation's new id"
            # A broken file cannot be written. The list of schedules names it.
            with suppress(Invalid):
                # Whoever creates an agent chooses its read-only files too.
                await context.gateway.memory(agent).write([change], actor=ACTOR_OPERATOR, summary=summary)
