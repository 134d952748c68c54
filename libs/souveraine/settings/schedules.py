from pydantic import Field

from souveraine.settings.section import Section


class ScheduleSettings(Section):
    max_per_agent: int = Field(100, ge=0, le=1000)
    shortest_interval_seconds: float = Field(60, ge=1)
    """The least time between two firings that a schedule may ask for."""
    patience_seconds: float = Field(60, ge=1, le=3600)
    """How long a firing's turn is tried, before the person is given the schedule's own text."""
