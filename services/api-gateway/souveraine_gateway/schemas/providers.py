"""Model providers: the bodies that add and check one, and its JSON, which never holds a key."""

import json

from pydantic import ConfigDict

from souveraine.v1 import bifrost_pb2 as pb
from souveraine_gateway.schemas.common import Body, Json, Name


class NewProvider(Body):
    """With the settings of `[bifrost.providers.NAME]`, which bifrost checks."""

    model_config = ConfigDict(extra="allow")
    name: Name


class Check(Body):
    model: Name
    relearn: bool = False


def provider_json(provider: pb.Provider) -> Json:
    return {
        "id": provider.name,
        "name": provider.name,
        **json.loads(provider.settings),
        "has_api_key": provider.has_key,
        "source": "api" if provider.stored else "settings",
        "problem": provider.problem or None,
    }
