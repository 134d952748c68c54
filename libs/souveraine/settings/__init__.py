"""Settings, from flags, then `SOUVERAINE_SECTION__KEY` variables, then the data folder's config file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from souveraine.errors import Invalid, describe_problems
from souveraine.settings.bifrost import BifrostSettings
from souveraine.settings.cluster import ClusterSettings
from souveraine.settings.consciousness import ConsciousnessSettings
from souveraine.settings.documents import DocumentSettings
from souveraine.settings.git import GitSettings
from souveraine.settings.limits import LimitSettings
from souveraine.settings.memfs import MemfsSettings
from souveraine.settings.multi_agent import MultiAgentSettings
from souveraine.settings.network import NetworkSettings
from souveraine.settings.schedules import ScheduleSettings
from souveraine.settings.server import ServerSettings
from souveraine.settings.soul import SoulSettings
from souveraine.settings.starter import StarterSettings
from souveraine.settings.store import StoreSettings
from souveraine.settings.telemetry import TelemetrySettings
from souveraine.settings.tools import ToolSettings

RUNTIME_FILE = Path("server/runtime.toml")
"""In the data folder: what a running `souveraine up` chose, so that other commands can join it."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SOUVERAINE_", env_nested_delimiter="__", frozen=True)

    server: ServerSettings = Field(default_factory=ServerSettings)
    cluster: ClusterSettings = ClusterSettings()
    store: StoreSettings = StoreSettings()
    consciousness: ConsciousnessSettings = ConsciousnessSettings()
    git: GitSettings = GitSettings()
    bifrost: BifrostSettings = BifrostSettings()
    memfs: MemfsSettings = MemfsSettings()
    multi_agent: MultiAgentSettings = MultiAgentSettings()
    schedules: ScheduleSettings = ScheduleSettings()
    limits: LimitSettings = LimitSettings()
    network: NetworkSettings = NetworkSettings()
    tools: ToolSettings = ToolSettings()
    documents: DocumentSettings = DocumentSettings()
    soul: SoulSettings = SoulSettings()
    starter: StarterSettings = StarterSettings()
    telemetry: TelemetrySettings = TelemetrySettings()

    @property
    def data_dir(self) -> Path:
        return self.server.data_dir


def config_file(data_dir: Path | None) -> Path:
    """The config file in use, or where a new one belongs."""
    named = data_dir or os.environ.get("SOUVERAINE_SERVER__DATA_DIR")
    home = (ServerSettings(data_dir=Path(named)) if named else ServerSettings()).data_dir
    names = ("config.toml", "souveraine.toml", "server/config.toml", "server/souveraine.toml")
    return next((home / name for name in names if (home / name).exists()), home / names[0])


def load_settings(data_dir: Path | None = None, **flags: dict[str, Any]) -> Settings:
    """`flags` are sections' values from the command line, such as `server={"bind": ...}`."""
    if data_dir is not None:
        flags["server"] = {**flags.get("server", {}), "data_dir": data_dir}
    config = _read_toml(config_file(data_dir))
    # The config file may move the data folder, and the runtime file lives there.
    settings = _layered(flags, config)
    runtime = _read_toml(settings.data_dir / RUNTIME_FILE)
    return _layered(flags, runtime, config) if runtime else settings


def _layered(flags: dict[str, Any], *files: dict[str, Any]) -> Settings:
    class Layered(Settings):
        @classmethod
        def settings_customise_sources(
            cls,
            settings_cls: type[BaseSettings],
            init_settings: PydanticBaseSettingsSource,
            env_settings: PydanticBaseSettingsSource,
            dotenv_settings: PydanticBaseSettingsSource,
            file_secret_settings: PydanticBaseSettingsSource,
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return (init_settings, env_settings, *(InitSettingsSource(settings_cls, file) for file in files))

    try:
        loaded = Layered(**flags)
    except ValidationError as error:
        raise Invalid(f"bad setting {describe_problems(error.errors())}") from error
    except SettingsError as error:
        raise Invalid(f"bad setting: {error}") from error
    # Of the plain class, which can be pickled for a child that is not forked.
    sections: dict[str, Any] = dict(loaded) | {"cluster": loaded.cluster.with_folder(loaded.data_dir)}
    return Settings.model_construct(loaded.model_fields_set, **sections)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise Invalid(f"cannot read {path}: {error}") from error
