"""The audit trail: a chain of entries, each with an HMAC that covers the one before."""

import hmac
from collections.abc import Iterable

from souveraine.soul._policy import Policy
from souveraine.soul._records import AuditEntry, EvaluationResult, Unverified
from souveraine.soul._signing import digest


def audit(
    agent_id: str,
    action: str,
    evaluation: EvaluationResult,
    *,
    policy: Policy | None,
    previous: AuditEntry | None,
    secret: str | bytes,
    actor: str = "agent",
) -> AuditEntry:
    """The entry that follows `previous`. `policy` is None when no constitution could be verified."""
    entry = AuditEntry(
        agent_id=agent_id,
        action=action,
        evaluation=evaluation,
        timestamp=evaluation.evaluated_at,
        actor=actor,
        constitutions=tuple(one.signature for one in policy.constitutions) if policy else (),
        sequence=previous.sequence + 1 if previous else 1,
        previous_hash=previous.hash if previous else "",
    )
    return entry.model_copy(update={"hash": entry_hash(entry, secret)})


def verify_audit(
    entries: Iterable[AuditEntry], secret: str | bytes, previous: AuditEntry | None = None
) -> AuditEntry | None:
    """Checks the chain and returns its last entry. To detect a cut-off end, compare that with a copy."""
    for entry in entries:
        sequence, previous_hash = (previous.sequence + 1, previous.hash) if previous else (1, "")
        if not hmac.compare_digest(entry_hash(entry, secret).encode(), entry.hash.encode()):
            raise Unverified(f"entry {sequence} has been changed")
        if (entry.sequence, entry.previous_hash) != (sequence, previous_hash):
            raise Unverified(f"entry {sequence} is missing or out of place")
        previous = entry
    return previous


def entry_hash(entry: AuditEntry, secret: str | bytes) -> str:
    return digest(entry.model_dump(exclude={"hash"}), secret)
