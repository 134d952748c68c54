"""The section that lists the skills."""

from collections.abc import Sequence
from itertools import accumulate

from souveraine.core.prompt.section import PromptInputs, Section, tagged
from souveraine.core.skills.tiers import PATTERNS
from souveraine.domain.skills import Skill
from souveraine.domain.text import escape_closing_tags, estimate_tokens, shorten

WINDOW_SHARE = 10
_TEXT_LENGTHS = (1024, 240, 80, 0)
_LAST_LINE_TOKENS = 10


def listing(skills: Sequence[Skill], tokens: int) -> str:
    """Lists skills within `tokens`. It shortens their descriptions before it leaves any out."""
    for length in _TEXT_LENGTHS:
        lines = [_line(skill, length) for skill in skills]
        if estimate_tokens(text := "\n".join(lines)) <= tokens:
            return text
    totals = accumulate(estimate_tokens(f"{line}\n") for line in lines)
    shown = sum(total <= tokens - _LAST_LINE_TOKENS for total in totals)
    return "\n".join([*lines[:shown], f"({len(lines) - shown} more not shown)"])


def _line(skill: Skill, length: int) -> str:
    # The model opens a client's skill with the client's own tools.
    place = f"client, {skill.path}" if skill.tier == "client" and skill.path else skill.tier
    line = f"- {skill.name} ({place})"
    if length:
        line += f": {shorten(skill.description, length)}"
        line += skill.when_to_use and f" When: {shorten(skill.when_to_use, length)}"
    return escape_closing_tags(line)


def _skills(sources: PromptInputs) -> str:
    return tagged("skills", listing(sources.skills, sources.window // WINDOW_SHARE))


SKILLS = Section(_skills, PATTERNS)
