"""Users and their keys."""

import hashlib
import secrets
import time
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update

from souveraine.domain.ids import derived_id, new_id
from souveraine.errors import Invalid, NotFound
from souveraine.store.db.engine import upsert
from souveraine.store.db.prepared import Prepared
from souveraine.store.db.schema import agents, api_keys, users
from souveraine.store.db.tables import all_tables

OWNER = "owner"
"""The first user's name, until the first key gives it another."""
OWNER_ID = derived_id("user", OWNER)
"""The first user's id. A server with no keys, and the CLI, act as this user."""
MAX_NAME = 100

_BY_DIGEST = Prepared(
    select(*api_keys.c["user_id", "operator", "id", "agent_id", "read_only"]).where(
        api_keys.c.digest == bindparam("digest"), api_keys.c.revoked_at.is_(None)
    )
)
_ANY_KEY = Prepared(select(api_keys.c.id).limit(1))
_KEYS = select(
    api_keys.c.id,
    users.c.name.label("user"),
    *api_keys.c["operator", "created_at", "revoked_at", "agent_id", "read_only", "label"],
    agents.c.name.label("agent_name"),
).select_from(
    api_keys.join(users).outerjoin(
        agents, (agents.c.id == api_keys.c.agent_id) & (agents.c.user_id == users.c.id)
    )
)


@dataclass(frozen=True)
class Caller:
    """Who sent a request."""

    user_id: str
    operator: bool
    key_id: str | None = None
    agent_id: str | None = None
    """The only agent that its key reaches."""
    read_only: bool = False

    @property
    def limited(self) -> bool:
        return self.read_only or self.agent_id is not None

    @property
    def limit(self) -> str:
        """What a limited key is for, in words."""
        return " ".join(["reading"] * self.read_only + ["one agent"] * (self.agent_id is not None))

    def reaches(self, agent_id: str) -> bool:
        return self.agent_id in (None, agent_id)

    @property
    def keyless(self) -> bool:
        """Whether it got in only because the server has no key yet. The server's secret is an operator's."""
        return self.key_id is None and not self.operator


@dataclass(frozen=True)
class ApiKey:
    id: str
    user: str
    operator: bool
    created_at: float
    revoked_at: float | None
    agent_id: str | None
    read_only: bool
    label: str | None
    agent_name: str | None


def ensure_owner(connection: Connection) -> None:
    _add_user(connection, OWNER_ID, OWNER)


def ensure_user(connection: Connection, name: str) -> str:
    if not 0 < len(name.strip()) <= MAX_NAME or not name.isprintable():
        raise Invalid(f"a user's name must be 1 to {MAX_NAME} printable characters")
    ensure_owner(connection)
    _add_user(connection, new_id("user"), name)
    return str(connection.execute(select(users.c.id).where(users.c.name == name)).scalar_one())


def find_user(connection: Connection, name: str, *, may_be_new: bool) -> str:
    """A user's id by name. A new name must differ from others in more than case, spaces or Unicode form."""
    if user_id := connection.scalar(select(users.c.id).where(users.c.name == name)):
        return str(user_id)
    known = {_folded(each): each for each in connection.scalars(select(users.c.name))}
    if may_be_new and _folded(name) not in known:
        return ensure_user(connection, name)
    nearest = get_close_matches(_folded(name), known, n=1)
    hint = (
        f"did you mean {known[nearest[0]]!r}?"
        if nearest
        else "`souveraine keys create --user NAME` makes one"
    )
    raise NotFound(f"no such user: {name[:MAX_NAME]!r}; {hint}")


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def _add_user(connection: Connection, user_id: str, name: str) -> None:
    row = {"id": user_id, "name": name, "created_at": time.time()}
    connection.execute(upsert(connection, users).on_conflict_do_nothing(), row)


def lock_user(connection: Connection, user_id: str) -> None:
    """Locks the user's row until the transaction ends. Rows that refer to it can still be added."""
    connection.execute(select(users.c.id).where(users.c.id == user_id).with_for_update(key_share=True))


def name_of(connection: Connection, user_id: str) -> str:
    return str(connection.execute(select(users.c.name).where(users.c.id == user_id)).scalar_one())


def known_names(connection: Connection, names: Collection[str], user_id: str | None) -> list[str]:
    """Those of the names that a user has. With a user, only that one's."""
    query = select(users.c.name).where(users.c.name.in_(names))
    return list(connection.scalars(query if user_id is None else query.where(users.c.id == user_id)))


def create_key(
    connection: Connection,
    user_name: str,
    *,
    operator: bool = False,
    agent: str | None = None,
    read_only: bool = False,
    label: str | None = None,
) -> str:
    """Makes a key and stores only its digest. If the first key is an operator's, that user is the owner.

    `agent` is the id or name of the only agent that the key may reach.
    """
    if operator and (read_only or agent is not None):
        raise Invalid("an operator's key cannot be limited to one agent or to reading")
    user_id = ensure_user(connection, user_name)
    agent_id = None if agent is None else _agent_of(connection, user_id, agent)
    # Locks the owner, so that only one of two keys made at once is the first.
    lock_user(connection, OWNER_ID)
    is_first = not any_key_created(connection)
    if operator and is_first and user_id != OWNER_ID and not owns_anything(connection, user_id):
        # The owner is renamed, since its id also names the repository of its shared blocks.
        connection.execute(delete(users).where(users.c.id == user_id))
        connection.execute(update(users).where(users.c.id == OWNER_ID).values(name=user_name))
        user_id = OWNER_ID
    key = f"sk-souv-{secrets.token_urlsafe(32)}"
    row = {
        "id": new_id("key"),
        "user_id": user_id,
        "digest": _digest(key),
        "operator": operator,
        "agent_id": agent_id,
        "read_only": read_only,
        "label": label,
        "created_at": time.time(),
    }
    connection.execute(insert(api_keys), row)
    return key


def _agent_of(connection: Connection, user_id: str, id_or_name: str) -> str:
    named = or_(agents.c.id == id_or_name, agents.c.name == id_or_name)
    query = select(agents.c.id).where(agents.c.user_id == user_id, agents.c.transition.is_(None), named)
    found: list[str] = list(connection.scalars(query))
    if id_or_name in found:
        return id_or_name
    if not found:
        whose = name_of(connection, user_id)
        raise NotFound(f"the user {whose!r} has no agent with the name or id {id_or_name[:MAX_NAME]!r}")
    if len(found) > 1:
        raise Invalid(f"{len(found)} agents are named {id_or_name!r}; give an id: {', '.join(found[:5])}")
    return found[0]


def owns_anything(connection: Connection, user_id: str) -> bool:
    """Whether any row but a key belongs to the user."""
    columns = (
        link.parent
        for table in all_tables()
        for link in table.foreign_keys
        if table is not api_keys and link.references(users)
    )
    return any(connection.scalar(select(1).where(column == user_id).limit(1)) for column in columns)


def list_keys(connection: Connection, user_id: str | None = None) -> list[ApiKey]:
    query = _KEYS.where(users.c.id == user_id) if user_id else _KEYS
    return [
        ApiKey(**row._asdict())
        for row in connection.execute(query.order_by(api_keys.c.created_at, api_keys.c.id))
    ]


def find_key(connection: Connection, id_or_key: str) -> ApiKey:
    named = or_(api_keys.c.id == id_or_key, api_keys.c.digest == _digest(id_or_key))
    if (row := connection.execute(_KEYS.where(named)).first()) is None:
        # The input is not quoted, since it may be a mistyped key.
        raise NotFound("there is no such key; `souveraine keys list` shows their ids")
    return ApiKey(**row._asdict())


def revoke_key(connection: Connection, id_or_key: str) -> ApiKey:
    key_id = find_key(connection, id_or_key).id
    live = api_keys.update().where(api_keys.c.id == key_id, api_keys.c.revoked_at.is_(None))
    connection.execute(live.values(revoked_at=time.time()))
    return find_key(connection, key_id)


def revoked_among(connection: Connection, key_ids: Sequence[str]) -> set[str]:
    query = select(api_keys.c.id).where(api_keys.c.id.in_(key_ids), api_keys.c.revoked_at.is_not(None))
    return set(connection.scalars(query))


def caller_for(connection: Connection, key: str) -> Caller | None:
    row = _BY_DIGEST.first(connection, {"digest": _digest(key)})
    return Caller(*row) if row else None


def any_key_created(connection: Connection) -> bool:
    """Whether there has ever been a key. Revoking the last one must not open the server."""
    return _ANY_KEY.scalar(connection, {}) is not None


def _digest(key: str) -> str:
    # A key is 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()
