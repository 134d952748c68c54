"""Model providers: the bodies that add and check one, and its JSON, which never holds a key."""

import json

from pydantic import ConfigDict

from souveraine.v1 import bifrost_pb2 as pb
from souveraine_gateway.schemas.common import Body, GivenName, Json, Name


class NewProvider(Body):
    """With the settings of `[bifrost.providers.NAME]`, which bifrost checks."""

    model_config = ConfigDict(extra="allow")
    name: GivenName


class ProviderTrial(NewProvider):
    """For a provider that exists, only the settings that would change."""

    model: Name | None = None


class ModelRoles(Body):
    model_config = ConfigDict(extra="forbid")
    default: Name | None = None
    fast: Name | None = None
    structured: Name | None = None
    reasoning: Name | None = None


class Check(Body):
    model: Name
    relearn: bool = False


def provider_json(provider: pb.Provider) -> Json:
    return {
        "id": provider.name,
        "name": provider.name,
        **json.loads(provider.settings),
        "has_api_key": provider.has_key,
        "source": "api" if provider.stored else "starter" if provider.starter else "settings",
        "overrides_settings": provider.stored and provider.configured,
        "problem": provider.problem or None,
    }


def proof_json(proof: pb.Proof) -> Json:
    return {
        "ok": all(step.status == "ok" for step in proof.steps),
        "handle": proof.model.handle,
        "context_window": proof.model.context_window,
        "window_assumed": proof.model.window_assumed,
        "steps": [{"name": step.name, "status": step.status, "detail": step.detail} for step in proof.steps],
    }


def roles_json(roles: pb.ModelRoles) -> Json:
    starter = roles.starter
    progress = {"model": starter.model, "stage": starter.stage, "problem": starter.problem or None}
    return {role.name: _role_json(role) for role in roles.roles} | {
        "starter": progress if starter.stage else None
    }


def _role_json(role: pb.ModelRole) -> Json:
    return {
        "handle": role.model.handle or None,
        "saved": role.saved or None,
        "configured": role.configured or None,
        "problem": role.model.gone or None,
    }
