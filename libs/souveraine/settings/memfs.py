from typing import Annotated

from pydantic import BeforeValidator, Field

from souveraine.settings.bifrost import OptionalKey, OptionalUrl
from souveraine.settings.section import Section

DEFAULT_EMBEDDING = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def _named(value: object) -> object:
    return (value.strip() or DEFAULT_EMBEDDING) if isinstance(value, str) else value


class MemfsSettings(Section):
    embedding: Annotated[str, BeforeValidator(_named)] = DEFAULT_EMBEDDING
    """A model's name, or `none` for keyword search alone."""
    embedding_url: OptionalUrl = None
    """An OpenAI-compatible server that has that model. Unset: memfs runs the model itself."""
    embedding_api_key: OptionalKey = None
    open_repositories: int = Field(256, ge=1)
    """How many idle repositories stay open."""
    repack_after_objects: int = Field(2000, ge=1)
    """A repository is packed once it has about this many loose objects. A write makes about five."""
