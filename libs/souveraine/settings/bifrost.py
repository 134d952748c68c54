from pydantic import SecretStr

from souveraine.settings.section import Section


class BifrostSettings(Section):
    base_url: str | None = None
    api_key: SecretStr | None = None
    default_model: str | None = None

    @property
    def configured(self) -> bool:
        """Whether the operator named a provider. Without one, `souveraine up` runs the starter model."""
        return self.base_url is not None
