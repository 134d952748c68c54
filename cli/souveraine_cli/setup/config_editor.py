"""Editing the `[bifrost]` table of a config file."""

from pathlib import Path

import tomlkit
from pydantic import ValidationError

from souveraine.errors import Invalid, describe_problems
from souveraine.settings.bifrost import BifrostSettings, ProviderSettings
from souveraine_cli.common.files import write_private


class ConfigEditor:
    """Changes the provider in a config file, and keeps the rest of the file, comments included."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
        except (OSError, ValueError) as error:
            raise Invalid(f"cannot read {path}: {error}") from error
        self._bifrost = self._document.setdefault("bifrost", tomlkit.table())
        if not isinstance(self._bifrost, dict):
            raise Invalid(f"{path}: bifrost must be a table")

    def set_provider(self, base_url: str, **values: str | None) -> None:
        if self._bifrost.get("base_url", base_url) != base_url:
            # One provider's key must never be sent to another, and its other settings would not apply.
            for name in ("default_model", *ProviderSettings.model_fields):
                self._bifrost.pop(name, None)
        self._bifrost.update({key: value for key, value in {"base_url": base_url, **values}.items() if value})

    def bifrost(self) -> BifrostSettings:
        try:
            return BifrostSettings.model_validate(self._document.unwrap()["bifrost"])
        except ValidationError as error:
            raise Invalid(f"bad setting in [bifrost]: {describe_problems(error.errors())}") from error

    def save(self) -> None:
        write_private(self.path.resolve(), self._document.as_string())
