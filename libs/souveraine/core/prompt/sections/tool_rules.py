"""The section with the agent's tool rules. Code enforces them; this spares the model failed attempts."""

from souveraine.core.prompt.section import PromptInputs, Section, tagged


def _rules(sources: PromptInputs) -> str:
    sentences = dict.fromkeys(rule.sentence() for rule in sources.agent.config.tool_rules)
    return tagged("tool_rules", "\n".join(filter(None, sentences)))


TOOL_RULES = Section(_rules)
