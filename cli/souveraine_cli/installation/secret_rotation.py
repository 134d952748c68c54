"""Replacing secrets while the server is stopped."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from souveraine.core.key_rotation import change_data_key
from souveraine.errors import Conflict, Invalid, NotFound
from souveraine.settings import Settings, load_settings
from souveraine.settings.cluster import (
    DATA_KEYS,
    HOLDERS,
    Purpose,
    checked_data_key,
    read_secret_file,
    setting_of,
)
from souveraine.store import Store, open_store, translate_store_errors
from souveraine.store.admin.copy import require_unused
from souveraine.store.db.engine import create_store_engine, sqlite_file
from souveraine_cli.common.files import write_private
from souveraine_cli.installation.run_state import claim
from souveraine_cli.installation.secret_files import (
    EACH_START,
    ensure_secrets,
    new_secret,
    source_of,
    with_own_secret,
)


def rotate_secrets(data_dir: Path | None, only: Purpose | None, given: str | None) -> Iterator[str]:
    """Rotates one secret or all, and yields a line of output as each is done. `given` is the new value."""
    settings = load_settings(data_dir)
    if (database := sqlite_file(settings)) and not database.exists():
        raise NotFound(f"there is nothing to rotate: {database} does not exist")
    try:
        given = None if given is None else checked_data_key(given)
    except ValueError as error:
        raise Invalid(f"the new secret {error}") from None
    with claim(settings.data_dir):
        settings = with_own_secret(load_settings(data_dir))  # Again, without a killed run's files.
        with closing(Store(create_store_engine(settings))) as unopened, translate_store_errors():
            require_unused(unopened.engine, "the store")
        purposes = [only] if only else [p for p in HOLDERS if isinstance(source_of(settings, p), Path)]
        if not purposes:
            raise Invalid("the data folder keeps none of the secrets: name one, and add --stdin")
        with open_store(settings) as store:
            ensure_secrets(settings)
            for purpose in purposes:
                yield _rotate(store, settings, purpose, given)


def _rotate(store: Store, settings: Settings, purpose: Purpose, given: str | None) -> str:
    source, setting = source_of(settings, purpose), f"cluster.{setting_of(purpose)}"
    if isinstance(source, Path):
        _rotate_file(store, settings, purpose, source, given)
        return f"Rotated the {purpose} secret."
    if source == EACH_START and given is None:
        return f"The {purpose} secret is {EACH_START}."
    derived = [f"cluster.{setting_of(key)}" for key in DATA_KEYS if source_of(settings, key) == setting]
    if purpose == "operator" and derived:
        raise Invalid(
            f"stored data depends on {setting}: before you change it, "
            f"set {', '.join(derived)} to what `souveraine secrets show NAME` prints"
        )
    if purpose not in DATA_KEYS:
        raise Invalid(
            f"nothing stored depends on the {purpose} secret: set {setting} to a new one, and restart"
        )
    if given is None:
        raise Invalid(f"the {purpose} secret comes from {source}: give the new one with --stdin")
    store.write_now(change_data_key, settings, purpose, settings.cluster.read_secret(purpose), given)
    return f"What is stored now needs the new {purpose} secret. Set {setting} to it before you start."


def _rotate_file(store: Store, settings: Settings, purpose: Purpose, file: Path, given: str | None) -> None:
    new, pending = given or new_secret(), file.with_suffix(".next")
    if purpose in DATA_KEYS:
        # Both keys are on the disk until the store has changed, so that a rotation can always be finished.
        if not pending.exists():
            write_private(pending, new + "\n")
        elif given not in (None, read_secret_file(pending)):
            raise Conflict(f"a rotation has not finished: run `souveraine secrets rotate {purpose}` first")
        new = read_secret_file(pending)
        store.write_now(change_data_key, settings, purpose, read_secret_file(file), new)
    write_private(file, new + "\n")
    pending.unlink(missing_ok=True)
