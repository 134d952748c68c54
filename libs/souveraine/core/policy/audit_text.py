"""The wording of audit entries for what a person did: who it was, and which rules they changed."""

from collections import Counter

from sqlalchemy import Connection

from souveraine.soul import Constitution, Constraint, KillSwitch
from souveraine.store.account import users
from souveraine.store.account.users import Caller

_CHANGES_PER_ENTRY = 25


def describe_caller(connection: Connection, caller: Caller) -> str:
    means = caller.key_id or ("no key" if caller.keyless else "the data folder's key")
    return f"{users.name_of(connection, caller.user_id)} ({means})"


def describe_amendment(by: str, old: Constitution | None, new: Constitution) -> list[str]:
    """One reason for each audit entry. `old` is None when it could not be verified."""
    before, after = _clauses(old), _clauses(new)
    changes = [f"removed {clause}" for clause in (before - after).elements()]
    changes += [f"added {clause}" for clause in (after - before).elements()]
    heading = f"Saved by {by}, as {new.operator_id}" + ("" if old else ", over one that failed verification")
    parts = (changes[at : at + _CHANGES_PER_ENTRY] for at in range(0, len(changes), _CHANGES_PER_ENTRY))
    return [f"{heading}: {'; '.join(part)}" for part in parts] or [f"{heading}: no rule changed"]


def _clauses(constitution: Constitution | None) -> Counter[str]:
    """Counts the rules and switches by content, since those without ids get new ones at each save."""
    if constitution is None:
        return Counter()
    return Counter([*map(_rule, constitution.constraints), *map(_switch, constitution.kill_switches)])


def _rule(rule: Constraint) -> str:
    level = "" if rule.enforcement_level == "hard" else f"{rule.enforcement_level} "
    details = [repr(text) for text in (rule.name, rule.description) if text]
    details += ["bootstrapped"] if rule.bootstrapped else []
    return f"{level}{rule.action} {rule.scope} ({', '.join(details)})"


def _switch(switch: KillSwitch) -> str:
    return f"{switch.action} when {switch.trigger_condition} ({switch.name!r})"
