"""Restoring the backup's config file, possibly on another machine."""

from pathlib import Path

import tomlkit

from souveraine_cli.backup import contents
from souveraine_cli.backup.contents import Warn
from souveraine_cli.backup.reader import DamagedBackup
from souveraine_cli.common.files import write_private

_SET_ASIDE = "config.restored.toml"
_PORTABLE_IN_CLUSTER = ("drain_seconds",)


def _portable_config(staging: Path) -> tomlkit.TOMLDocument | None:
    """The backup's config without its locations, which would point a restored copy at the original's data."""
    try:
        config = tomlkit.parse((staging / contents.CONFIG).read_text("utf-8-sig"))
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise DamagedBackup(f"its config: {error}") from error
    config.get("store", {}).pop("url", None)
    config.get("server", {}).pop("data_dir", None)
    for key in set(config.get("cluster", {})) - set(_PORTABLE_IN_CLUSTER):
        del config["cluster"][key]
    return config


def install_config(home: Path, staging: Path, config: Path, warn: Warn) -> None:
    """Writes the backup's config. An existing one said where to restore to, so it is kept."""
    if (saved := _portable_config(staging)) is None:
        return
    if not config.exists():
        write_private(config, saved.as_string())
    elif config.read_bytes() != (staging / contents.CONFIG).read_bytes():
        write_private(home / _SET_ASIDE, saved.as_string())
        warn(f"kept {config}; the backup's settings are in {home / _SET_ASIDE}")
