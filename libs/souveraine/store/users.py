"""Users and their keys."""

import hashlib
import secrets
import time
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, insert, select

from souveraine.errors import Invalid
from souveraine.ids import derived_id, new_id
from souveraine.store.engine import upsert
from souveraine.store.schema import api_keys, users

OWNER = "owner"
"""The user of a server that has no keys, and of the CLI."""
MAX_NAME = 100

_BY_DIGEST = select(api_keys.c.user_id, api_keys.c.operator, api_keys.c.id).where(
    api_keys.c.digest == bindparam("digest"), api_keys.c.revoked_at.is_(None)
)
_ANY_KEY = select(api_keys.c.id).limit(1)


@dataclass(frozen=True)
class Caller:
    user_id: str
    operator: bool
    key_id: str | None = None


def user_id_of(name: str) -> str:
    return derived_id("user", name)


def ensure_user(connection: Connection, name: str) -> str:
    if not 0 < len(name.strip()) <= MAX_NAME or not name.isprintable():
        raise Invalid(f"a user's name must be 1 to {MAX_NAME} printable characters")
    row = {"id": user_id_of(name), "name": name, "created_at": time.time()}
    connection.execute(upsert(connection, users).on_conflict_do_nothing(), row)
    return user_id_of(name)


def create_key(connection: Connection, user_name: str, *, operator: bool = False) -> str:
    """Returns the key. Only its digest is kept."""
    key = f"sk-souv-{secrets.token_urlsafe(32)}"
    row = {
        "id": new_id("key"),
        "user_id": ensure_user(connection, user_name),
        "digest": _digest(key),
        "operator": operator,
        "created_at": time.time(),
    }
    connection.execute(insert(api_keys), row)
    return key


def caller_for(connection: Connection, key: str) -> Caller | None:
    row = connection.execute(_BY_DIGEST, {"digest": _digest(key)}).first()
    return Caller(*row) if row else None


def any_key_created(connection: Connection) -> bool:
    """Revoked keys count: revoking the last one must not open the server."""
    return connection.scalar(_ANY_KEY) is not None


def _digest(key: str) -> str:
    # A key is 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()
