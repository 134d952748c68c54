"""Verifies a stored audit trail, from its first entry to its sealed end."""

from pydantic import ValidationError
from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.policy.authorizer import audit_head_is_valid
from souveraine.core.policy.loader import derive_key
from souveraine.soul import AuditEntry, Unverified, verify_audit
from souveraine.store.policy import constitutions
from souveraine.store.policy.constitutions import StoredAuditEntry

_AT_ONCE = 500


async def verify_trail(backend: Backend, agent_id: str) -> AuditEntry | None:
    """Verifies the trail and returns its last entry, or raises `Unverified`. Newer entries are ignored."""
    stored = await backend.store.read(constitutions.get_stored_policy, agent_id)
    if not audit_head_is_valid(backend.settings, agent_id, stored):
        raise Unverified("the sealed end of the trail is missing or has been changed")
    end = AuditEntry.model_validate_json(stored.head) if stored.head else None
    key, last = derive_key(backend.settings, "audit", agent_id), None
    while end and (done := last.sequence if last else 0) < end.sequence:
        last = await backend.store.read(_verify_next, agent_id, key, last, min(done + _AT_ONCE, end.sequence))
    if last != end:
        raise Unverified("the last entry is not the one that was sealed")
    return last


def entry_in(row: StoredAuditEntry) -> AuditEntry:
    try:
        return AuditEntry.model_validate_json(row.entry)
    except ValidationError as error:
        raise Unverified(f"entry {row.sequence} has been changed") from error


def _verify_next(
    connection: Connection, agent_id: str, key: bytes, previous: AuditEntry | None, through: int
) -> AuditEntry | None:
    first = previous.sequence + 1 if previous else 1
    if not (rows := constitutions.entries_between(connection, agent_id, first, through)):
        raise Unverified(f"entry {first} is missing")
    entries = [entry_in(row) for row in rows]
    for row, entry in zip(rows, entries, strict=True):
        if row != StoredAuditEntry(entry.sequence, entry.id, entry.model_dump_json()):
            raise Unverified(f"entry {row.sequence} has been changed")
    return verify_audit(entries, key, previous)
