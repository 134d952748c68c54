from pathlib import Path

from pydantic import Field

from souveraine.settings.section import Section


class StarterSettings(Section):
    """The model that `up` and `serve bifrost` run when no provider is configured."""

    enabled: bool = True
    model: str = Field("HuggingFaceTB/SmolLM2-1.7B-Instruct", pattern=r"^\w[\w.-]*/\w[\w.-]*$")
    """A repository on huggingface.co with safetensors weights that speaks ChatML, as all of SmolLM2 does."""
    context_window: int = Field(8192, ge=2048)
    link_folder: Path | None = None
