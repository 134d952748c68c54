"""The section with the latest reflection. That has its own file, so no turn has to search `archive/`."""

from souveraine.core.prompt.section import PromptInputs, Section, tagged
from souveraine.domain.blocks import LATEST_REFLECTION
from souveraine.domain.text import clip

_MAX_TOKENS = 2000


def reflection_room(window: int) -> int:
    """The tokens of a prompt that the reflection may take."""
    return min(window // 28, _MAX_TOKENS)


def _reflection(sources: PromptInputs) -> str:
    text = next((file.body for file in sources.memory.files if file.path == LATEST_REFLECTION), "")
    if not text or not sources.agent.flags(sources.settings).reflection_enabled:
        return ""
    return tagged("reflection", clip(text, reflection_room(sources.window)))


REFLECTION = Section(_reflection, (LATEST_REFLECTION,))
