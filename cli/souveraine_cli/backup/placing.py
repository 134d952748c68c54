"""The backup's settings and secrets in a place that may differ from the one they came from."""

from collections.abc import Callable
from pathlib import Path

import tomlkit

from souveraine.errors import Invalid
from souveraine.settings import Settings
from souveraine_cli.backup import contents
from souveraine_cli.backup.reading import Damaged
from souveraine_cli.files import write_private

_SET_ASIDE = "config.restored.toml"
_PORTABLE_IN_CLUSTER = ("sealing_secret", "drain_seconds")


def _portable_config(staging: Path) -> tomlkit.TOMLDocument | None:
    """Without what says where things are, which would point a restored copy at the original's data."""
    try:
        config = tomlkit.parse((staging / contents.CONFIG).read_text("utf-8-sig"))
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise Damaged(f"its config: {error}") from error
    config.get("store", {}).pop("url", None)
    config.get("server", {}).pop("data_dir", None)
    for key in set(config.get("cluster", {})) - set(_PORTABLE_IN_CLUSTER):
        del config["cluster"][key]
    return config


def require_same_seal(settings: Settings, staging: Path, config: Path) -> None:
    """Stored credentials and signed constitutions can be read only with the secret that sealed them."""
    cluster, secret = settings.cluster, (staging / contents.SECRET).read_text().strip()
    separate = staging / contents.SEALING_SECRET
    sealed_with = separate.read_text() if separate.exists() else secret
    saved = _portable_config(staging) or tomlkit.document()
    if cluster.sealing_secret:
        in_force = cluster.sealing_secret.get_secret_value()
    elif not config.exists() and (configured := saved.get("cluster", {}).get("sealing_secret")):
        in_force = configured
    elif cluster.secret or cluster.secret_file not in (None, settings.data_dir / contents.SECRET):
        in_force = cluster.read_secret()
    else:
        in_force = secret
    if in_force != sealed_with:
        member = contents.SEALING_SECRET if separate.exists() else contents.SECRET
        raise Invalid(
            "the backup was sealed with another secret than this installation's, so nothing was changed: "
            f"set cluster.sealing_secret, for every service, to what `tar -xzOf FILE {member}` prints"
        )


def install_config(home: Path, staging: Path, config: Path, warn: Callable[[str], None]) -> None:
    """A config that is there already said where to restore to, so it stays."""
    if (saved := _portable_config(staging)) is None:
        return
    if not config.exists():
        write_private(config, saved.as_string())
    elif config.read_bytes() != (staging / contents.CONFIG).read_bytes():
        write_private(home / _SET_ASIDE, saved.as_string())
        warn(f"kept {config}; the backup's settings are in {home / _SET_ASIDE}")
