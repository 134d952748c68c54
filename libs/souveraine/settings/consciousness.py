from pydantic import Field

from souveraine.settings.flags import Flags


class ConsciousnessSettings(Flags):
    """Every agent's default switches, and the workers' own settings."""

    max_turns: int = Field(256, ge=1)
    """Turns that one worker runs at once. Further ones wait in the store."""
    lease_seconds: float = Field(10, ge=1)
    """How long a silent worker keeps its work before another takes over."""
    approval_expiry_seconds: float = Field(24 * 3600, gt=0)
    """After this, calls that still wait for a client are denied."""
    pass_timeout_seconds: float = Field(1800, gt=0)
    """A background pass that takes longer fails and is tried again."""
    compact_wait_seconds: float = Field(300, gt=0)
    """How long a request to compact waits for N+100."""
    pass_retry_seconds: float = Field(2, gt=0)
    """The rest after a pass's first failure. It doubles with each further one, up to ten minutes."""
