"""One-time links, each of which a browser can exchange for an operator's key of the first user."""

import hashlib
import secrets

from sqlalchemy import Column, Connection, Double, Table, Text, delete, insert, select

from souveraine.errors import Forbidden
from souveraine.store.account import users
from souveraine.store.db.engine import Now
from souveraine.store.db.schema import metadata, required

LIFE_SECONDS = 3600
_CLOCK_SLACK_SECONDS = 60
_REFUSAL = "This link has been used, has expired or was replaced. Get a new one with `souveraine link`."

sign_in_links = Table(
    "sign_in_links",
    metadata,
    Column("digest", Text, primary_key=True),
    required("expires_at", Double),
)


def create_link(connection: Connection) -> str:
    """Makes a link's token, and stores only its digest. Earlier links stop working."""
    token = secrets.token_urlsafe(32)
    connection.execute(delete(sign_in_links))
    connection.execute(insert(sign_in_links).values(digest=_digest(token), expires_at=Now() + LIFE_SECONDS))
    return token


def require_link(connection: Connection, token: str) -> None:
    # The upper end keeps a clock that was set back from giving a link a long life.
    in_time = sign_in_links.c.expires_at.between(Now(), Now() + (LIFE_SECONDS + _CLOCK_SLACK_SECONDS))
    live = select(1).where(sign_in_links.c.digest == _digest(token), in_time)
    if not connection.scalar(live):
        raise Forbidden(_REFUSAL)


def redeem_link(connection: Connection, token: str) -> tuple[str, str]:
    """Uses the link up, and gives the first user's name and a new key."""
    require_link(connection, token)
    # Of two that come at once, only one deletes the row.
    if not connection.execute(delete(sign_in_links).where(sign_in_links.c.digest == _digest(token))).rowcount:
        raise Forbidden(_REFUSAL)
    users.ensure_owner(connection)
    name = users.name_of(connection, users.OWNER_ID)
    return name, users.create_key(connection, name, operator=True, label="Browser, by a link")


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
