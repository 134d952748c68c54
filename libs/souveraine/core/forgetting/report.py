"""`Report`: what a forgetting touched, or would touch."""

from dataclasses import dataclass, field

from souveraine.core.memory.forgotten import ForgottenFile


@dataclass
class Report:
    message_ids: list[str] = field(default_factory=list)
    fact_ids: list[str] = field(default_factory=list)
    files: list[ForgottenFile] = field(default_factory=list)
    """Besides memfs's repositories, `workspace`, `documents` and the agent's `settings` count as one each."""
    records: dict[str, int] = field(default_factory=dict)
    """How many other rows of the store, by table."""
    commits: dict[str, str] = field(default_factory=dict)
    rewritten_commits: int = 0
    remaining_copies: list[str] = field(default_factory=list)
    """Where the text may still be, in words for a person."""

    @property
    def left(self) -> list[ForgottenFile]:
        """The files that still hold the text."""
        return [file for file in self.files if file.outcome == "left"]

    @property
    def found_anything(self) -> bool:
        return bool(self.message_ids or self.fact_ids or self.files or self.records or self.rewritten_commits)
