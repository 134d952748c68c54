"""`Section`, one part of the system message, and the inputs that it is rendered from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from souveraine.core.documents.shelf import Shelf
from souveraine.core.prompt.truncation import Truncation
from souveraine.domain.skills import Skill
from souveraine.settings import Settings
from souveraine.soul import Constraint
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation.runs import RunRequest
from souveraine.v1.memfs_pb2 import Snapshot


@dataclass(frozen=True)
class PromptInputs:
    settings: Settings
    agent: Agent
    request: RunRequest
    memory: Snapshot
    """The files that match any section's patterns."""
    window: int
    skills: Sequence[Skill] = ()
    rules: Sequence[Constraint] = ()
    """The constitutions' bootstrapped rules."""
    truncation: Truncation | None = None
    """Set when the window cannot hold the blocks whole."""
    shelf: Shelf = field(default_factory=Shelf)
    document_tokens: int = 0
    """The room for the shelf, which is known only once all else is."""

    @property
    def given_instructions(self) -> str:
        """The request's, or else the agent's. Empty if the built-in ones apply."""
        return self.request.instructions or self.agent.config.instructions or ""


@dataclass(frozen=True)
class Section:
    render: Callable[[PromptInputs], str]
    """Makes its text, which may be empty. Keep it pure and stable, so that providers' prompt caches hold."""
    patterns: tuple[str, ...] = ()
    """The memory files that it reads."""


def tagged(tag: str, text: str) -> str:
    return f"<{tag}>\n{text.strip()}\n</{tag}>" if text.strip() else ""
