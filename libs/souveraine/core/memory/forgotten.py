"""What `AgentMemory.forget` reports."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ForgottenFile:
    repository: str
    """`memory`, `subconscious` for Aster's, or `shared` for the user's shared blocks and archives."""
    path: str
    """Except in a dry run, a name that held the selection is given as its replacement."""
    outcome: str
    """`changed`, `removed`, or `left` if it still holds the selection."""
    reason: str = ""
    """Why it was left."""


@dataclass
class Forgotten:
    files: list[ForgottenFile] = field(default_factory=list)
    commits: dict[str, str] = field(default_factory=dict)
    """The commit that was made, by repository. A restore from its parent undoes a forgetting."""
    rewritten_commits: int = 0
    """How many commits an erase replaced."""
    remotes: list[str] = field(default_factory=list)
    """The git remotes that may hold a copy, which the server cannot erase."""
