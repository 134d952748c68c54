from pathlib import Path

from pydantic import Field, SecretStr

from souveraine.errors import Invalid
from souveraine.settings.section import Section


class ClusterSettings(Section):
    """How the services find each other. `souveraine up` fills this in by itself."""

    nats_url: str = "nats://127.0.0.1:4222"
    redis_url: str = "redis://127.0.0.1:6379"
    bifrost_address: str = "127.0.0.1:8284"
    bifrost_listen: str = "127.0.0.1:8284"
    memfs_addresses: tuple[str, ...] = Field(("127.0.0.1:8285",), min_length=1)
    """One per shard. An agent's row holds its position here, so only ever add to the end."""
    memfs_listen: str = "127.0.0.1:8285"
    secret: SecretStr | None = None
    """NATS's token, Redis's password and gRPC's secret."""
    secret_file: Path | None = None
    sealing_secret: SecretStr | None = None
    """Encrypts stored credentials in place of `secret`, which can then be changed freely."""
    drain_seconds: float = Field(5, ge=0)
    """How long a stopping service lets its work finish."""

    def read_secret(self) -> str:
        if self.secret:
            return self.secret.get_secret_value()
        if self.secret_file is None:
            raise Invalid("set cluster.secret or cluster.secret_file, or start with `souveraine up`")
        try:
            secret = self.secret_file.read_text("utf-8-sig").strip()
        except OSError as error:
            raise Invalid(f"cluster.secret_file: cannot read {self.secret_file}: {error.strerror}") from error
        if not secret:
            raise Invalid(f"cluster.secret_file: {self.secret_file} is empty")
        return secret
