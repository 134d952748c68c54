"""Signs an agent's audit trail again: with its constitution under a new key, or after an erase.

Only what the old key vouches for is signed again, so that whatever failed verification still does.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

from pydantic import ValidationError
from sqlalchemy import Connection

from souveraine import soul
from souveraine.core.policy.authorizer import audit_head_is_valid, audit_head_seal
from souveraine.core.policy.loader import agent_policy, derive_key
from souveraine.domain.scrubber import PLACEHOLDER, Scrubber
from souveraine.settings import Settings
from souveraine.soul import AuditEntry, Unverified
from souveraine.soul._audit import entry_hash
from souveraine.store.policy import constitutions
from souveraine.store.policy.constitutions import StoredAuditEntry, StoredPolicy

_AT_ONCE = 500


def sign_again(connection: Connection, old: Settings, new: Settings, agent_id: str) -> None:
    stored = constitutions.get_stored_policy(connection, agent_id)
    signature = stored.signature
    if stored.document is not None:
        with suppress(Unverified):
            [written] = agent_policy(old, agent_id, signature, stored.document).constitutions
            signed = soul.sign(written, derive_key(new, "constitution", agent_id))
            signature = signed.signature
            document, has_switches = signed.model_dump_json(), bool(signed.kill_switches)
            constitutions.save(connection, agent_id, document, signature, has_switches)

    def name_new_signature(entry: AuditEntry) -> AuditEntry:
        signatures = tuple(signature if each == stored.signature else each for each in entry.constitutions)
        return entry.model_copy(update={"constitutions": signatures})

    _chain_again(connection, old, new, agent_id, stored, signature, name_new_signature)


def erase_from_audit(
    connection: Connection, settings: Settings, agent_id: str, scrubber: Scrubber, *, dry_run: bool
) -> int:
    """Takes a text out of the entries, such as a path or a URL that holds it. Returns how many held it."""

    def cleaned(entry: AuditEntry) -> AuditEntry:
        action = entry.action
        if scrubber.matches(action):
            action = f"{scrubber.clean(action.partition(':')[0])}:{PLACEHOLDER}"
        evaluation = entry.evaluation
        words = scrubber.clean_strings({"reason": evaluation.reason, "warning": evaluation.warning})
        return entry.model_copy(update={"action": action, "evaluation": evaluation.model_copy(update=words)})

    stored, key = (
        constitutions.get_stored_policy(connection, agent_id),
        derive_key(settings, "audit", agent_id),
    )
    rows = (row for row in _rows(connection, agent_id, stored) if scrubber.matches(row.entry))
    count = sum(cleaned(entry) != entry for row in rows if (entry := _genuine(row.entry, key)))
    if count and not dry_run:
        _chain_again(connection, settings, settings, agent_id, stored, stored.signature, cleaned)
    return count


def _chain_again(
    connection: Connection,
    old: Settings,
    new: Settings,
    agent_id: str,
    stored: StoredPolicy,
    signature: str | None,
    edit: Callable[[AuditEntry], AuditEntry],
) -> None:
    old_key, new_key = derive_key(old, "audit", agent_id), derive_key(new, "audit", agent_id)
    head, previous = stored.head, dict[str, str]()
    for row in _rows(connection, agent_id, stored):
        if (entry := _genuine(row.entry, old_key)) is None:
            continue
        link = {"previous_hash": previous.get(entry.previous_hash, entry.previous_hash)}
        linked = edit(entry).model_copy(update=link)
        previous = {entry.hash: entry_hash(linked, new_key)}
        text = linked.model_copy(update={"hash": previous[entry.hash]}).model_dump_json()
        if text != row.entry:
            constitutions.rewrite_entry(connection, agent_id, row.sequence, text)
        head = text if row.entry == stored.head else head

    if head is not None and audit_head_is_valid(old, agent_id, stored):
        constitutions.set_head(connection, agent_id, head, audit_head_seal(new, agent_id, head, signature))


def _rows(connection: Connection, agent_id: str, stored: StoredPolicy) -> Iterator[StoredAuditEntry]:
    for first in range(1, (stored.newest or 0) + 1, _AT_ONCE):
        yield from constitutions.entries_between(connection, agent_id, first, first + _AT_ONCE - 1)


def _genuine(text: str, key: bytes) -> AuditEntry | None:
    try:
        entry = AuditEntry.model_validate_json(text)
    except ValidationError:
        return None
    return entry if entry.model_dump_json() == text and entry.hash == entry_hash(entry, key) else None
