"""How a synthesis's file names its conversation, so that the two can be deleted together."""

PATTERN = "archive/**/synthesis_*.md"


def description(conversation_id: str) -> str:
    return f"A synthesis of {conversation_id}"
