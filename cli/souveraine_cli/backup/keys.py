"""The data keys in a backup, and in the installation that it is restored into."""

from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from souveraine.core.key_rotation import change_data_key
from souveraine.errors import SouveraineError
from souveraine.runtime.secrets import unseal
from souveraine.settings import Settings
from souveraine.settings.cluster import (
    DATA_KEYS,
    SECRETS_FOLDER,
    Purpose,
    checked_data_key,
    derived_data_key,
    read_secret_file,
)
from souveraine.store.account.providers import list_providers
from souveraine_cli.backup import contents
from souveraine_cli.backup.contents import Warn
from souveraine_cli.backup.reader import DamagedBackup
from souveraine_cli.backup.writer import BackupWriter
from souveraine_cli.common.files import write_private
from souveraine_cli.installation.secret_files import new_secret, secret_file, source_of, with_own_secret


def add_secrets(connection: Connection, writer: BackupWriter, settings: Settings, warn: Warn) -> None:
    writer.add_bytes(contents.SECRET, f"{settings.cluster.read_secret()}\n".encode())
    for purpose in DATA_KEYS:
        if purpose != "providers" or _holds_providers_secret(connection, settings, warn):
            key = settings.cluster.read_secret(purpose)
            writer.add_bytes(f"{SECRETS_FOLDER}/{purpose}", f"{key}\n".encode())


def _holds_providers_secret(connection: Connection, settings: Settings, warn: Warn) -> bool:
    """Whether the real providers secret is known here. A gateway's container has only a useless fallback."""
    if settings.cluster.own_secret("providers"):
        return True
    sealed = [provider.sealed_key for provider in list_providers(connection) if provider.sealed_key]
    for each in sealed:
        with suppress(SouveraineError):
            unseal(settings, each, "providers")
            return True
    if sealed:
        warn(
            "left out the providers secret, which is not known here, so another installation could not read "
            "the providers' keys: take backups in the `cli` container"
        )
    return False


def saved_keys(staging: Path) -> dict[Purpose, str]:
    folder = staging / SECRETS_FOLDER
    try:
        if folder.is_dir():
            return {
                p: checked_data_key(read_secret_file(folder / p)) for p in DATA_KEYS if (folder / p).exists()
            }
    except ValueError as error:
        raise DamagedBackup(f"a key in {SECRETS_FOLDER} {error}") from None
    # An older backup has only the secret from which they were derived.
    sealing = staging / contents.SEALING_SECRET
    root = sealing.read_text() if sealing.exists() else read_secret_file(staging / contents.SECRET)
    return {purpose: derived_data_key(root, purpose) for purpose in DATA_KEYS}


def move_to_given_keys(connection: Connection, settings: Settings, saved: dict[Purpose, str]) -> None:
    """Re-encrypts the backup's store for each key that is set from outside, since those stay in force."""
    for purpose, key in saved.items():
        if not isinstance(source_of(settings, purpose), Path):
            in_force = with_own_secret(settings).cluster.read_secret(purpose)
            if in_force != key:
                change_data_key(connection, settings, purpose, key, in_force)


def install_secrets(settings: Settings, staging: Path, saved: dict[Purpose, str]) -> None:
    for purpose in DATA_KEYS:
        if isinstance(file := source_of(settings, purpose), Path):
            if purpose in saved or not file.exists():
                write_private(file, f"{saved.get(purpose) or new_secret()}\n")
            file.with_suffix(".next").unlink(missing_ok=True)
    write_private(secret_file(settings.data_dir, "operator"), (staging / contents.SECRET).read_text())
