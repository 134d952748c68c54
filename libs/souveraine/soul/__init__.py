"""SOUL constitutions: signed rules for what an agent may do. Pure: no file, socket or database."""

from souveraine.soul._audit import audit, verify_audit
from souveraine.soul._policy import Policy, merge
from souveraine.soul._records import (
    AuditEntry,
    Constitution,
    Constraint,
    EvaluationResult,
    KillSwitch,
    Trip,
    Unverified,
)
from souveraine.soul._signing import sign, verify

__all__ = [
    "AuditEntry",
    "Constitution",
    "Constraint",
    "EvaluationResult",
    "KillSwitch",
    "Policy",
    "Trip",
    "Unverified",
    "audit",
    "merge",
    "sign",
    "verify",
    "verify_audit",
]
