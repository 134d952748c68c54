from souveraine.settings.section import Section


class MemfsSettings(Section):
    embedding: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A model's name, or `none` for keyword search alone."""
