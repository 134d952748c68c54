"""The constitution that operators save for the whole server. It binds beside the file's."""

from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy import Connection

from souveraine import soul
from souveraine.core.policy.loader import DEFAULT_CONSTITUTION, derive_key, file_policy, stored_policy
from souveraine.settings import Settings
from souveraine.soul import Constitution, Constraint, Policy, Unverified
from souveraine.store.account import server_choices

NO_SERVER_RULES = Constitution(
    operator_id="souveraine",
    issued_at=DEFAULT_CONSTITUTION.issued_at,
    constraints=(
        Constraint(id="server/all", name="Whatever an agent's own rules allow", action="allow", scope="*"),
    ),
)


def server_policy(settings: Settings, saved: Mapping[str, str] | None) -> Policy | None:
    """The file's and the saved constitution together, if there is either. `saved` is the store's record."""
    policies = [policy for policy in (file_policy(settings), saved_policy(settings, saved)) if policy]
    return soul.merge(*policies) if policies else None


def saved_policy(settings: Settings, saved: Mapping[str, str] | None) -> Policy | None:
    return stored_policy(saved["document"], _key(settings)) if saved else None


def read_saved(connection: Connection) -> dict[str, str]:
    return server_choices.get_choices(connection, "constitution")


def signed(settings: Settings, constitution: Constitution) -> Constitution:
    return soul.sign(constitution, _key(settings))


def save(connection: Connection, constitution: Constitution) -> None:
    server_choices.save_choices(connection, "constitution", {"document": constitution.model_dump_json()})


def sign_saved_again(connection: Connection, old: Settings, new: Settings) -> None:
    with suppress(Unverified):
        if policy := saved_policy(old, read_saved(connection)):
            save(connection, signed(new, policy.constitutions[0]))


def _key(settings: Settings) -> bytes:
    return derive_key(settings, "server", "saved")
