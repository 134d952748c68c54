from pathlib import Path

from pydantic import field_validator

from souveraine.settings.flags import GitFlags
from souveraine.settings.remotes import split_credentials


class GitSettings(GitFlags):
    ssh_key_file: Path | None = None
    """For remotes that an operator chose. Any other remote is offered the agent's own SSH key."""
    known_hosts_file: Path | None = None
    """The SSH hosts that are trusted. The default is `known_hosts` in the data folder."""
    ca_file: Path | None = None
    """The certificate authorities for HTTPS remotes, in place of the system's."""

    @field_validator("remote_template")
    @classmethod
    def _credentials_can_be_told(cls, template: str | None) -> str | None:
        split_credentials(template or "")
        return template

    def for_agent(self, overrides: dict[str, object]) -> GitFlags:
        """Holds no credentials, so it can be shown."""
        shared = self.model_dump(include=set(GitFlags.model_fields))
        shared["remote_template"] = split_credentials(self.remote_template or "").url or None
        return GitFlags.model_validate(shared | overrides)
