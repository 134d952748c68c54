from pydantic import Field

from souveraine.settings.section import Section


class DocumentSettings(Section):
    max_file_mb: int = Field(50, ge=1, le=1024)
    """Of one document."""
    reading_seconds: float = Field(120, gt=0, le=3600)
    """How long reading one document may take."""
    reading_memory_mb: int = Field(1024, ge=128)
    """For the process that reads one document. Only Linux enforces it."""
