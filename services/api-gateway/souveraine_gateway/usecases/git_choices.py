"""The git flags and credentials in a request to create or update an agent."""

import json

from sqlalchemy import Connection

from souveraine.runtime.secrets import seal
from souveraine.settings.flags import GitFlags
from souveraine.settings.remotes import split_credentials
from souveraine.store.agent import git_choices
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import GitChoices
from souveraine_gateway.schemas.agents import AgentUpdate
from souveraine_gateway.usecases.context import RequestContext


def changes_git(body: AgentUpdate) -> bool:
    return bool(body.memory and body.memory.model_fields_set & set(GitFlags.model_fields))


def next_choices(
    context: RequestContext, agent: Agent, body: AgentUpdate, previous: GitChoices
) -> GitChoices:
    """The choices after this request. A new URL drops the old one's credentials and an operator's trust."""
    choices = GitChoices(revision=previous.revision + 1, switches=json.dumps(agent.config.git))
    if body.memory and "remote_template" in body.memory.model_fields_set:
        if credentials := split_credentials(body.memory.remote_template or "").credentials:
            choices.sealed_credentials = seal(context.settings, credentials, "git")
        choices.remote_by_operator = context.caller.operator
    else:
        choices.sealed_credentials = previous.sealed_credentials
        choices.remote_by_operator = previous.remote_by_operator
    return choices


def save_git_change(connection: Connection, context: RequestContext, agent: Agent, body: AgentUpdate) -> None:
    if changes_git(body):
        choices = next_choices(context, agent, body, git_choices.choices_of(connection, agent))
        git_choices.save_choices(connection, agent.id, choices, delivered=False)
