"""Tells an agent's owner that its prompts no longer hold its blocks whole."""

from datetime import UTC, datetime

from souveraine.core import notice_publisher
from souveraine.core.backend import Backend
from souveraine.core.prompt.builder import SystemPrompt
from souveraine.domain.ids import derived_id
from souveraine.store.background.notices import add_notices
from souveraine.v1.events_pb2 import Alert, Notice

_NAMED = 3


async def alert_if_truncated(backend: Backend, system_prompt: SystemPrompt) -> None:
    """Sends the alert, at most once a day for the same blocks."""
    agent, cut = system_prompt.sources.agent, system_prompt.sources.truncation
    if cut is None:
        return
    named = ", ".join(cut.paths[:_NAMED]) + " and others" * (len(cut.paths) > _NAMED)
    content = (
        f"The blocks are too large for the window of {system_prompt.window:,} tokens, so the agent does "
        f"not see all of {named}. Shorten them, detach tools or use a larger window."
    )
    notice = Notice(
        id=derived_id("notice", agent.id, content, f"{datetime.now(UTC):%F}"),
        alert=Alert(name="blocks_too_large", action="truncate", content=content),
    )
    await notice_publisher.publish_notices(
        backend.bus, agent.id, await backend.store.write(add_notices, agent.id, [notice])
    )
