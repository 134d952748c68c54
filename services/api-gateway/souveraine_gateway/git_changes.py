"""The git switches in a request to create or update an agent."""

import json

from sqlalchemy import Connection

from souveraine.runtime.secrets import seal
from souveraine.settings.flags import GitFlags
from souveraine.settings.remotes import split_credentials
from souveraine.store.agent import git_choices
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import GitChoices
from souveraine_gateway.context import Visit
from souveraine_gateway.wire.agent_bodies import AgentUpdate


def changes_git(body: AgentUpdate) -> bool:
    return bool(body.memory and body.memory.model_fields_set & set(GitFlags.model_fields))


def next_choices(visit: Visit, agent: Agent, body: AgentUpdate, previous: GitChoices) -> GitChoices:
    """Credentials and an operator's trust belong to one URL: a new URL brings its own, or has none."""
    choices = GitChoices(revision=previous.revision + 1, switches=json.dumps(agent.config.git))
    if body.memory and "remote_template" in body.memory.model_fields_set:
        if credentials := split_credentials(body.memory.remote_template or "").credentials:
            choices.sealed_credentials = seal(visit.gateway.settings, credentials, "git")
        choices.remote_by_operator = visit.caller.operator
    else:
        choices.sealed_credentials = previous.sealed_credentials
        choices.remote_by_operator = previous.remote_by_operator
    return choices


def note_change(connection: Connection, visit: Visit, agent: Agent, body: AgentUpdate) -> None:
    if changes_git(body):
        choices = next_choices(visit, agent, body, git_choices.choices_of(connection, agent))
        git_choices.save_choices(connection, agent.id, choices, delivered=False)
