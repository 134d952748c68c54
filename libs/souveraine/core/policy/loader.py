"""Loads and verifies the constitutions that bind an agent: the server's, and its own or the default."""

import hmac
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from souveraine import soul
from souveraine.core.policy.kill_switch_metrics import check_metrics_known
from souveraine.errors import Invalid, describe_problems
from souveraine.settings import Settings
from souveraine.settings.cluster import ClusterSettings
from souveraine.soul import Constitution, Constraint, Policy, Unverified

_ALLOWED = {
    "Attached tools": "tool:*",
    "Client tools": "client:*",
    "Read the memory": "read:memory/*",
    "Write the memory": "write:memory/*",
    "Read the workspace": "read:workspace/*",
    "Write the workspace": "write:workspace/*",
    "The shell and schedules": "exec:*",
    "The web": "net:*",
    "Messages to agents": "message:*",
}
_DENIED = {
    "The covenant is protected": "write:memory/system/covenant/*",
    "Beliefs are protected": "write:memory/beliefs/*",
}
_PROTECTED = "only an operator may change these files"
DEFAULT_CONSTITUTION = Constitution(
    operator_id="souveraine",
    issued_at="1970-01-01T00:00:00.000Z",
    constraints=(
        *(Constraint(id=f"default/{s}", name=name, action="allow", scope=s) for name, s in _ALLOWED.items()),
        *(
            Constraint(id=f"default/{s}", name=name, description=_PROTECTED, action="deny", scope=s)
            for name, s in _DENIED.items()
        ),
    ),
)


def derive_key(settings: Settings, use: str, agent_id: str) -> bytes:
    """Derives a signing key for one use and one agent, so that nothing signed for one holds for another."""
    return hmac.digest(_root_key(settings.cluster), f"{use}/{agent_id}".encode(), "sha256")


@lru_cache(4)
def _root_key(cluster: ClusterSettings) -> bytes:
    return bytes.fromhex(cluster.read_secret("signing"))


def agent_policy(settings: Settings, agent_id: str, signature: str | None, document: str | None) -> Policy:
    """Verifies an agent's document against the `signature` in its row. With neither, gives the default."""
    if document is None and signature is None:
        return _default_policy(derive_key(settings, "default", ""))
    if document is None:
        raise Unverified("the stored document is missing")
    policy = stored_policy(document, derive_key(settings, "constitution", agent_id))
    if policy.constitutions[0].signature != signature:
        raise Unverified("the stored document is not the one that was saved last")
    return policy


def file_policy(settings: Settings) -> Policy | None:
    """The constitution in the settings' file, which is checked every time, so that an edit binds at once."""
    if settings.soul.constitution_file is None:
        return None
    path = settings.data_dir / settings.soul.constitution_file.expanduser()
    try:
        status = path.stat()
        return _read_file_policy(
            path, (status.st_ctime_ns, status.st_size), derive_key(settings, "server", "")
        )
    except OSError as error:
        raise Unverified(f"soul.constitution_file cannot be read: {error.strerror}") from error
    except Invalid as error:
        raise Unverified(f"soul.constitution_file is wrong: {error}") from error


def read_constitution(written: bytes) -> Constitution:
    try:
        return Constitution.model_validate_json(written.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise Invalid(describe_problems(error.errors()).removeprefix(": ")) from error


@lru_cache(4)
def _default_policy(key: bytes) -> Policy:
    return soul.verify(soul.sign(DEFAULT_CONSTITUTION, key), key)


@lru_cache(128)
def stored_policy(document: str, key: bytes) -> Policy:
    try:
        constitution = Constitution.model_validate_json(document)
    except ValidationError as error:
        raise Unverified("the stored document is no longer a constitution") from error
    # Reading forgives letter case and spacing, which a check for tampering must not.
    if constitution.model_dump_json() != document:
        raise Unverified("the stored document has been rewritten")
    return soul.verify(constitution, key)


@lru_cache(2)
def _read_file_policy(path: Path, _version: object, key: bytes) -> Policy:
    written = read_constitution(path.read_bytes())
    check_metrics_known(written, ())
    return soul.verify(soul.sign(_with_fixed_defaults(written), key), key)


def _with_fixed_defaults(written: Constitution) -> Constitution:
    """Fills in missing ids and dates with fixed ones, so that every process gets the same signature."""
    fields = written.model_dump(exclude_unset=True)
    for rules in ("constraints", "killSwitches"):
        fields[rules] = [{"id": f"server/{n}"} | rule for n, rule in enumerate(fields.get(rules, ()), 1)]
    return Constitution.model_validate({"issuedAt": DEFAULT_CONSTITUTION.issued_at} | fields)
