from pydantic import Field

from souveraine.settings.section import Section


class MemfsSettings(Section):
    embedding: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A model's name, or `none` for keyword search alone."""
    open_repositories: int = Field(256, ge=1)
    """How many idle repositories stay open."""
    repack_after_objects: int = Field(2000, ge=1)
    """A repository is packed once it has about this many loose objects. A write makes about five."""
