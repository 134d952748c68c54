from pydantic import Field

from souveraine.switches import Switches


class ConsciousnessSettings(Switches):
    """Every agent's default switches, and the workers' own settings."""

    max_turns: int = Field(256, ge=1)
    """Turns that one worker runs at once. Further ones wait in the store."""
    lease_seconds: float = Field(10, ge=1)
    """How long a silent worker keeps its work before another takes over."""
    approval_expiry_seconds: float = Field(24 * 3600, gt=0)
    """After this, calls that still wait for a client are denied."""
