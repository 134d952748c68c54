"""How a synthesis's file names its conversation, so that it can be deleted with it."""

PATTERN = "archive/**/synthesis_*.md"


def description(conversation_id: str) -> str:
    return f"A synthesis of {conversation_id}"
