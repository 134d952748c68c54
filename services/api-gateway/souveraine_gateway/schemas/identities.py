"""Letta's identities: their bodies, queries and JSON."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from souveraine.domain.ids import new_id
from souveraine.errors import TooLarge
from souveraine.store.agent.identities import Identity, IdentityFilter
from souveraine_gateway.schemas.common import MAX_PAGE, Body, GivenName, Json, Name, Paging

MAX_PROPERTY_CHARACTERS = 65_536

IdentityType = Literal["org", "user", "other"]
Ids = Annotated[list[str], Field(max_length=MAX_PAGE)]


class IdentityProperty(Body):
    key: Name
    value: str | bool | int | Annotated[float, Field(allow_inf_nan=False)] | Json
    type: Literal["string", "number", "boolean", "json"]


class IdentityUpdate(Body):
    identifier_key: Name | None = None
    name: GivenName | None = None
    identity_type: IdentityType | None = None
    agent_ids: Ids | None = None
    block_ids: Ids | None = None
    properties: list[IdentityProperty] | None = None

    def applied_to(self, identity: Identity, *, replacing: bool) -> Identity:
        """Given properties join the old ones by key, unless they are `replacing` them."""
        kept = [] if replacing and self.properties is not None else identity.properties
        by_key = {each["key"]: each for each in [*kept, *(p.model_dump() for p in self.properties or ())]}
        properties = list(by_key.values())
        if len(json.dumps(properties, ensure_ascii=False)) > MAX_PROPERTY_CHARACTERS:
            raise TooLarge(f"properties may have at most {MAX_PROPERTY_CHARACTERS:,} characters as JSON")
        named = self.model_dump(include={"identifier_key", "name", "identity_type"}, exclude_none=True)
        return replace(identity, properties=properties, **named)


class NewIdentity(IdentityUpdate):
    identifier_key: Name
    name: GivenName
    identity_type: IdentityType
    project_id: Name | None = None

    def identity(self, user_id: str) -> Identity:
        about = self.identifier_key, self.name, self.identity_type, self.project_id or ""
        return self.applied_to(Identity(new_id("identity"), user_id, *about), replacing=True)


class IdentityQuery(Paging):
    name: str | None = None
    identifier_key: str | None = None
    identity_type: IdentityType | None = None
    project_id: str | None = None

    def wanted(self) -> dict[str, str]:
        return self.model_dump(exclude=set(Paging.model_fields), exclude_none=True)


class LinkedQuery(Paging):
    """A list of things that identities can be linked to."""

    identity_id: str | None = None
    identifier_keys: tuple[str, ...] = ()

    def identities(self) -> IdentityFilter:
        return IdentityFilter(self.identity_id, self.identifier_keys)


def portable_identity_json(identity: Identity) -> Json:
    """What means the same on another server."""
    return {
        "identifier_key": identity.identifier_key,
        "name": identity.name,
        "identity_type": identity.identity_type,
        "project_id": identity.project_id or None,
        "properties": identity.properties,
    }


def identity_json(identity: Identity, agent_ids: Sequence[str], block_ids: Sequence[str]) -> Json:
    links = {"agent_ids": list(agent_ids), "block_ids": list(block_ids)}
    return {"id": identity.id, **portable_identity_json(identity), **links}
