import hmac
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PrivateAttr, SecretStr

from souveraine.errors import Invalid, Unavailable
from souveraine.settings.section import Section

Purpose = Literal["operator", "nats", "redis", "memfs", "bifrost", "signing", "tools", "git", "providers"]
_CALLERS = ("gateway", "turn", "n1", "n25", "n100")
HOLDERS: dict[Purpose, tuple[str, ...]] = {
    "operator": ("gateway",),
    "nats": _CALLERS,
    "redis": ("gateway",),
    "memfs": (*_CALLERS, "memfs"),
    "bifrost": (*_CALLERS, "bifrost"),
    "signing": _CALLERS,
    "tools": ("gateway", "turn"),
    "git": ("gateway", "memfs"),
    "providers": ("bifrost",),
}
"""The services that need each secret. Compose and Kubernetes give it to no other."""
PASSWORDS: tuple[Purpose, ...] = ("nats", "redis", "memfs", "bifrost")
DATA_KEYS: dict[Purpose, str] = {
    "signing": "soul",
    "tools": "sealing",
    "git": "sealing",
    "providers": "providers",
}
"""Those that stored data depends on, each with the label that derives it where it has no value of its own."""
SECRETS_FOLDER = "secrets"
"""In the data folder. A file is named for its purpose."""


def checked_data_key(text: str) -> str:
    if len(text) != 64 or set(text.lower()) - set("0123456789abcdef"):
        raise ValueError("must be 64 hexadecimal digits, as `openssl rand -hex 32` prints")
    return text


def derived_data_key(root: str, purpose: Purpose) -> str:
    return hmac.digest(root.encode(), f"souveraine {DATA_KEYS[purpose]}".encode(), "sha256").hex()


def setting_of(purpose: Purpose) -> str:
    return "secret" if purpose == "operator" else f"{purpose}_secret"


def read_secret_file(path: Path) -> str:
    try:
        secret = path.read_text("utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise Invalid(f"cannot read the secret in {path}: {getattr(error, 'strerror', error)}") from error
    if not secret:
        raise Invalid(f"{path} is empty, and should hold a secret")
    return secret


_DataKey = Annotated[
    SecretStr, AfterValidator(lambda key: SecretStr(checked_data_key(key.get_secret_value())))
]


class ClusterSettings(Section):
    """How the services find and trust each other. `souveraine up` fills this in by itself."""

    nats_url: str = "nats://127.0.0.1:4222"
    redis_url: str = "redis://127.0.0.1:6379"
    bifrost_address: str = "127.0.0.1:8284"
    bifrost_listen: str = "127.0.0.1:8284"
    memfs_addresses: tuple[str, ...] = Field(("127.0.0.1:8285",), min_length=1)
    """One per shard. An agent's row holds its position here, so only ever add to the end."""
    memfs_listen: str = "127.0.0.1:8285"
    secret: SecretStr | None = None
    """The operator's. It also stands in for any other that has neither a setting nor a file."""
    secret_file: Path | None = None
    nats_secret: SecretStr | None = None
    redis_secret: SecretStr | None = None
    memfs_secret: SecretStr | None = None
    bifrost_secret: SecretStr | None = None
    signing_secret: _DataKey | None = None
    tools_secret: _DataKey | None = None
    git_secret: _DataKey | None = None
    providers_secret: _DataKey | None = None
    sealing_secret: SecretStr | None = None
    """Stands in for the data keys in place of `secret`."""
    drain_seconds: float = Field(5, ge=0)
    """How long a stopping service lets its work finish."""

    _folder: Path | None = PrivateAttr(None)
    _service: str | None = PrivateAttr(None)

    def with_folder(self, data_dir: Path) -> Self:
        copy = self.model_copy()
        copy._folder = data_dir / SECRETS_FOLDER
        return copy

    def for_service(self, name: str) -> Self:
        """Refuses the secrets that it would lack in a container, so that a wrong use fails everywhere."""
        copy = self.model_copy()
        copy._service = name
        for purpose in (purpose for purpose, holders in HOLDERS.items() if name in holders):
            copy.read_secret(purpose)
        return copy

    def read_secret(self, purpose: Purpose = "operator") -> str:
        if self._service and self._service not in HOLDERS[purpose]:
            raise Unavailable(f"{self._service} does not hold the {purpose} secret")
        if own := self.own_secret(purpose):
            return own
        root = self.sealing_secret if purpose in DATA_KEYS else None
        if not (shared := root.get_secret_value() if root else self.own_secret("operator")):
            other = "secret_file" if purpose == "operator" else setting_of(purpose)
            raise Invalid(f"set cluster.secret or cluster.{other}, or start with `souveraine up`")
        return derived_data_key(shared, purpose) if purpose in DATA_KEYS else shared

    def callers_secret(self) -> str:
        """What memfs or bifrost asks of its callers."""
        return self.read_secret("memfs" if self._service == "memfs" else "bifrost")

    def given_secret(self, purpose: Purpose) -> str | None:
        given: SecretStr | None = getattr(self, setting_of(purpose))
        return given.get_secret_value() if given else None

    def own_secret(self, purpose: Purpose) -> str | None:
        """From its setting, or else its file."""
        if given := self.given_secret(purpose):
            return given
        if purpose == "operator":
            return read_secret_file(self.secret_file) if self.secret_file else None
        if self._folder is None or not (file := self._folder / purpose).exists():
            return None
        if file.with_suffix(".next").exists():
            raise Unavailable(f"a rotation has not finished: repeat `souveraine secrets rotate {purpose}`")
        try:
            secret = read_secret_file(file)
            return checked_data_key(secret) if purpose in DATA_KEYS else secret
        except ValueError as error:
            raise Invalid(f"the secret in {file} {error}") from None
