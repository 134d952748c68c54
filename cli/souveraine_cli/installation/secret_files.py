"""The secrets that the data folder keeps."""

import secrets
from collections.abc import Iterable
from pathlib import Path

from souveraine.errors import Invalid
from souveraine.settings import RUNTIME_FILE, Settings
from souveraine.settings.cluster import (
    DATA_KEYS,
    HOLDERS,
    PASSWORDS,
    SECRETS_FOLDER,
    ClusterSettings,
    Purpose,
    derived_data_key,
    read_secret_file,
    setting_of,
)
from souveraine_cli.common.files import write_private

EACH_START = "made anew by each `souveraine up`"


def new_secret() -> str:
    return secrets.token_hex(32)


def purpose_named(name: str) -> Purpose:
    for purpose in HOLDERS:
        if purpose == name:
            return purpose
    raise Invalid(f"there is no secret called {name!r}; there are {', '.join(HOLDERS)}")


def secret_file(data_dir: Path, purpose: Purpose) -> Path:
    """The path of a secret. Compose moves the operator's to `secrets/`, since every service sees the rest."""
    file = data_dir / SECRETS_FOLDER / purpose
    return data_dir / "server/secret" if purpose == "operator" and not file.exists() else file


def unconfigured_passwords(cluster: ClusterSettings) -> list[Purpose]:
    """The passwords that `up` makes itself: those of the parts whose address it also chooses."""
    named = {name.partition("_")[0] for name in cluster.model_fields_set}
    return [purpose for purpose in PASSWORDS if purpose not in named]


def source_of(settings: Settings, purpose: Purpose) -> Path | str:
    """Where a secret comes from: a file in the data folder, which may not exist yet, or a description."""
    cluster, home = settings.cluster, settings.data_dir
    runtime = (home / RUNTIME_FILE).read_text() if (home / RUNTIME_FILE).exists() else ""
    if purpose in PASSWORDS and (
        purpose in unconfigured_passwords(cluster) or setting_of(purpose) in runtime
    ):
        return EACH_START
    if cluster.given_secret(purpose):
        return f"cluster.{setting_of(purpose)}"
    file = secret_file(home, purpose)
    if purpose != "operator" and file.exists():
        return file
    if purpose in DATA_KEYS and cluster.sealing_secret:
        return "cluster.sealing_secret"
    operator = secret_file(home, "operator").resolve()
    is_outside = cluster.secret or (cluster.secret_file and cluster.secret_file.resolve() != operator)
    return "cluster.secret" if is_outside or purpose in PASSWORDS else file


def ensure_secrets(settings: Settings, passwords: Iterable[Purpose] = ()) -> None:
    """Creates the missing `passwords`, data keys and operator's secret, except those set from outside."""
    operator = secret_file(settings.data_dir, "operator")
    for purpose in DATA_KEYS:
        if isinstance(file := source_of(settings, purpose), Path) and not file.exists():
            # Existing data may be encrypted with a key derived from the operator's secret.
            key = derived_data_key(read_secret_file(operator), purpose) if operator.exists() else new_secret()
            write_private(file, key + "\n")
    for file in (source_of(settings, "operator"), *(secret_file(settings.data_dir, p) for p in passwords)):
        if isinstance(file, Path) and not file.exists():
            write_private(file, new_secret() + "\n")


def with_own_secret(settings: Settings) -> Settings:
    """The settings with the data folder's operator secret, for commands that work while `up` is stopped."""
    if settings.cluster.secret or settings.cluster.secret_file:
        return settings
    cluster = settings.cluster.model_copy(update={"secret_file": secret_file(settings.data_dir, "operator")})
    return settings.model_copy(update={"cluster": cluster})
