"""The git status of an agent's memory, and the body of a pull."""

from typing import Literal

from souveraine.settings import Settings
from souveraine.store.agent.agents import Agent
from souveraine.v1 import git_pb2 as pb
from souveraine_gateway.schemas.common import Body, Json


class PullBody(Body):
    prefer: Literal["ours", "theirs"] | None = None


def git_status_json(settings: Settings, agent: Agent, status: pb.GitStatus) -> Json:
    conflict = {"ours": status.conflict.ours, "theirs": status.conflict.theirs}
    return {
        **agent.git_flags(settings).model_dump(exclude={"remote_template"}),
        "branch": "main",
        "head": status.head,
        "main": status.main,
        "clean": status.head == status.main,
        "uncommitted": list(status.uncommitted),
        "remote": status.remote or None,
        "pushed": status.pushed or None,
        "push_error": status.push_error or None,
        "ssh_public_key": status.ssh_public_key,
        "conflict": conflict | {"paths": list(status.conflict.paths)}
        if status.HasField("conflict")
        else None,
    }
