"""Saves the constitution that an imported agent brings."""

import json
from collections.abc import Callable

from sqlalchemy import Connection

from souveraine import soul
from souveraine.core.policy.audit_text import describe_caller
from souveraine.core.policy.authorizer import Authorizer
from souveraine.core.policy.loader import derive_key, read_constitution
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.context import RequestContext


def constitution_saver(
    context: RequestContext, agent_id: str, document: Json
) -> Callable[[Connection], None]:
    """Checks the document now. The result saves it, under this server's signature."""
    settings = context.settings
    signed = soul.sign(
        read_constitution(json.dumps(document).encode()), derive_key(settings, "constitution", agent_id)
    )

    def save(connection: Connection) -> None:
        authorizer = Authorizer(connection, settings, agent_id, "operator")
        authorizer.amend(signed, f"{describe_caller(connection, context.caller)} in an import")
        authorizer.close()

    return save
