"""Assembles the system message. A new section is a module in `sections/` and a line in `SECTIONS`."""

from souveraine.core.prompt.section import PromptInputs
from souveraine.core.prompt.sections import (
    beliefs,
    client,
    cloister,
    constitution,
    documents,
    inbox,
    reflection,
    skills,
    tool_rules,
)

SECTIONS = [
    cloister.INSTRUCTIONS,
    cloister.IDENTITY,
    constitution.RULES,
    cloister.OTHER_BLOCKS,
    beliefs.BELIEFS,
    reflection.REFLECTION,
    cloister.MAP,
    inbox.INBOX,
    skills.SKILLS,
    tool_rules.TOOL_RULES,
    documents.DOCUMENTS,
    client.INSTRUCTIONS,
]
PATTERNS = sorted({pattern for section in SECTIONS for pattern in section.patterns})


def system_message(sources: PromptInputs) -> str:
    return "\n\n".join(text for section in SECTIONS if (text := section.render(sources)))
