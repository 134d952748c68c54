"""Shows a person what was really scheduled for them, in the server's words and not a model's."""

from sqlalchemy import Connection

from souveraine.domain.ids import derived_id
from souveraine.domain.schedules import NOTICE_SOURCE
from souveraine.store.channels import outbox
from souveraine.store.conversation import exchanges
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Notice, Surfacing


def schedule_notice(key: str, text: str, conversation_id: str) -> Notice:
    """A notice that is stored only once for each `key`."""
    surfacing = Surfacing(source=NOTICE_SOURCE, content=text, priority="medium")
    return Notice(id=derived_id("notice", key), conversation_id=conversation_id, surfacing=surfacing)


def tell_asker(connection: Connection, run: Run, text: str) -> list[str]:
    """Queues the text for the channel that the run's exchange came from, if any. Returns whom to wake."""
    opening = exchanges.opening_run(connection, run.conversation_id, run.first_number) or run
    channel_id = run.request.channel_id or opening.request.channel_id
    # It answers what the person has just written, so quiet hours do not hold it.
    return outbox.add(connection, channel_id, "confirmation", text, urgent=True) if channel_id else []
