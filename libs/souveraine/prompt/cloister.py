"""The sections that show the memory itself."""

from collections.abc import Iterable, Mapping

from souveraine.blocks import BLOCK_PATTERNS, blocks_in, label_groups
from souveraine.prompt.section import Section, Sources, tagged
from souveraine.v1.memfs_pb2 import File

_INSTRUCTIONS = (
    "You are {name}, an assistant with a lasting memory. Your memory follows. "
    "A <context> note before a message comes from the server, not from the user."
)


def _instructions(sources: Sources) -> str:
    given = sources.request.instructions or sources.agent.config.instructions
    return given or _INSTRUCTIONS.format(name=sources.agent.name)


def _identity(sources: Sources) -> str:
    blocks = blocks_in(sources.memory.files)
    return _shown(blocks, label_groups(blocks)[0])


def _other_blocks(sources: Sources) -> str:
    blocks = blocks_in(sources.memory.files)
    return _shown(blocks, label_groups(blocks)[1])


def _shown(blocks: Mapping[str, File], labels: Iterable[str]) -> str:
    return "\n\n".join(_block(blocks[label]) for label in labels)


def _block(file: File) -> str:
    heading = f"## {file.path}{' (read-only)' if file.protected else ''}"
    if description := " ".join(file.frontmatter.description.split()):
        heading += f": {description}"
    return f"{heading}\n{file.body.strip()}".rstrip()


INSTRUCTIONS = Section(_instructions)
IDENTITY = Section(_identity, BLOCK_PATTERNS)
OTHER_BLOCKS = Section(_other_blocks, BLOCK_PATTERNS)
MAP = Section(lambda sources: tagged("memory_map", sources.memory.outline))
