"""Bifrost's tables: the providers that operators added, and the dialects learned from models' refusals."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import JSON, Column, Connection, Double, Table, Text, delete, select

from souveraine.store.db.engine import put_row
from souveraine.store.db.schema import metadata, required

providers = Table(
    "providers",
    metadata,
    Column("name", Text, primary_key=True),
    # As in `[bifrost.providers.NAME]`, without the key. Empty once it has been removed.
    required("settings", JSON),
    Column("sealed_key", Text),
)

model_dialects = Table(
    "model_dialects",
    metadata,
    # A digest of the provider's address and the model's name.
    Column("model", Text, primary_key=True),
    required("dialect", JSON),
    required("learned_at", Double),
)


@dataclass(frozen=True)
class StoredProvider:
    name: str
    settings: dict[str, Any]
    sealed_key: str | None


def list_providers(connection: Connection) -> list[StoredProvider]:
    return [StoredProvider(*row) for row in connection.execute(select(providers).order_by(providers.c.name))]


def save_provider(connection: Connection, provider: StoredProvider) -> None:
    put_row(connection, providers, vars(provider))


def delete_provider(connection: Connection, name: str) -> None:
    connection.execute(delete(providers).where(providers.c.name == name))


def find_dialect(connection: Connection, model: str) -> tuple[dict[str, Any], float] | None:
    """A model's stored dialect, and the time at which it last changed."""
    query = select(model_dialects.c.dialect, model_dialects.c.learned_at)
    row = connection.execute(query.where(model_dialects.c.model == model)).first()
    return (row.dialect, row.learned_at) if row else None


def save_dialect(connection: Connection, model: str, dialect: dict[str, Any]) -> None:
    put_row(connection, model_dialects, {"model": model, "dialect": dialect, "learned_at": time.time()})
