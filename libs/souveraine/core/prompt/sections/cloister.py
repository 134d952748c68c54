"""The sections with the agent's instructions, its blocks and the map of its memory."""

from souveraine.core.prompt.section import PromptInputs, Section, tagged
from souveraine.core.prompt.truncation import NOTICE
from souveraine.domain.blocks import BLOCK_PATTERNS, block_text, blocks_in, label_groups

_INSTRUCTIONS = (
    "You are {name}, an assistant with a lasting memory. Your memory follows. "
    "A <context> note before a message comes from the server, not from the user."
)


def _instructions(sources: PromptInputs) -> str:
    given = sources.request.instructions or sources.agent.config.instructions
    return given or _INSTRUCTIONS.format(name=sources.agent.name)


def _identity(sources: PromptInputs) -> str:
    return "\n\n".join(_shown(sources, group=0))


def _other_blocks(sources: PromptInputs) -> str:
    return "\n\n".join(_shown(sources, group=1) + ([NOTICE] if sources.truncation else []))


def _shown(sources: PromptInputs, group: int) -> list[str]:
    blocks = blocks_in(sources.memory.files)
    labels = label_groups(blocks)[group]
    if cut := sources.truncation:
        return [cut.texts[label] for label in labels if label in cut.texts]
    return [block_text(blocks[label]) for label in labels]


INSTRUCTIONS = Section(_instructions)
IDENTITY = Section(_identity, BLOCK_PATTERNS)
OTHER_BLOCKS = Section(_other_blocks, BLOCK_PATTERNS)
MAP = Section(lambda sources: tagged("memory_map", sources.memory.outline))
