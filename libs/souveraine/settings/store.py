from pydantic import SecretStr, field_validator

from souveraine.settings.section import Section


class StoreSettings(Section):
    url: SecretStr | None = None
    """Unset means SQLite in the data folder."""

    @field_validator("url")
    @classmethod
    def _is_supported(cls, url: SecretStr | None) -> SecretStr | None:
        schemes = ("postgresql://", "postgres://", "postgresql+psycopg://", "sqlite:///")
        if url and not url.get_secret_value().startswith(schemes):
            raise ValueError("must start with postgresql:// or sqlite:///")
        return url
