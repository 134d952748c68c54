"""Signs an agent's constitution and audit trail again under a new signing key.

Only what the old key vouches for is signed again, so that whatever failed verification still does.
"""

from contextlib import suppress

from pydantic import ValidationError
from sqlalchemy import Connection, update

from souveraine import soul
from souveraine.core.policy.authorizer import audit_head_is_valid, audit_head_seal
from souveraine.core.policy.loader import agent_policy, derive_key
from souveraine.settings import Settings
from souveraine.soul import AuditEntry, Unverified
from souveraine.soul._audit import entry_hash
from souveraine.store.policy import constitutions
from souveraine.store.policy.constitutions import audit_entries, audit_heads

_AT_ONCE = 500


def sign_again(connection: Connection, old: Settings, new: Settings, agent_id: str) -> None:
    stored = constitutions.get_stored_policy(connection, agent_id)
    signature, head = stored.signature, stored.head
    if stored.document is not None:
        with suppress(Unverified):
            [written] = agent_policy(old, agent_id, signature, stored.document).constitutions
            signed = soul.sign(written, derive_key(new, "constitution", agent_id))
            signature = signed.signature
            document, has_switches = signed.model_dump_json(), bool(signed.kill_switches)
            constitutions.save(connection, agent_id, document, signature, has_switches)

    old_key, new_key = derive_key(old, "audit", agent_id), derive_key(new, "audit", agent_id)
    previous: dict[str, str] = {}
    for first in range(1, (stored.newest or 0) + 1, _AT_ONCE):
        for row in constitutions.entries_between(connection, agent_id, first, first + _AT_ONCE - 1):
            if (entry := _genuine(row.entry, old_key)) is None:
                continue
            links = {
                "previous_hash": previous.get(entry.previous_hash, entry.previous_hash),
                "constitutions": tuple(
                    signature if s == stored.signature else s for s in entry.constitutions
                ),
            }
            linked = entry.model_copy(update=links)
            previous = {entry.hash: entry_hash(linked, new_key)}
            text = linked.model_copy(update={"hash": previous[entry.hash]}).model_dump_json()
            this = (audit_entries.c.agent_id == agent_id, audit_entries.c.sequence == row.sequence)
            connection.execute(update(audit_entries).where(*this).values(entry=text))
            head = text if row.entry == stored.head else head

    if head is not None and audit_head_is_valid(old, agent_id, stored):
        sealed = {"entry": head, "seal": audit_head_seal(new, agent_id, head, signature)}
        connection.execute(update(audit_heads).where(audit_heads.c.agent_id == agent_id).values(sealed))


def _genuine(text: str, key: bytes) -> AuditEntry | None:
    try:
        entry = AuditEntry.model_validate_json(text)
    except ValidationError:
        return None
    return entry if entry.model_dump_json() == text and entry.hash == entry_hash(entry, key) else None
