"""Tells the user what a step left out of its prompt, and keeps it out of later ones."""

from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.domain.ids import derived_id
from souveraine.domain.messages import has_images, new_message
from souveraine.store import turns
from souveraine.store.background.notices import add_notices
from souveraine.store.conversation import history
from souveraine.store.conversation.conversations import update_conversation
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Notice, Surfacing
from souveraine.v1.messages_pb2 import (
    LEFT_OUT_NOTE,
    LEFT_OUT_REFUSED,
    ROLE_ASSISTANT,
    ROLE_SYSTEM,
    ROLE_TOOL,
    Message,
)
from souveraine_consciousness.turn.step.model_call import Step


def note_for(step: Step, context: Sequence[Message]) -> Message | None:
    """A message for the history that says what was left out, or None. No model reads it."""
    sentences = []
    if step.omission:
        sentences.append(
            f"The provider refused the prompt ({step.refusal}), so this was left out of it: "
            f"{step.omission.described(context)}. The history still holds it."
        )
    replied = next((at for at in reversed(range(len(context))) if context[at].role == ROLE_ASSISTANT), -1)
    if step.completion.images_left_out and (unseen := [m for m in context[replied + 1 :] if has_images(m)]):
        whose = "the tool's" if unseen[-1].role == ROLE_TOOL else "yours"
        sentences.append(
            f"The model {step.completion.reply.model} takes no images, so it did not see {whose}."
        )
    if not sentences:
        return None
    note = new_message(ROLE_SYSTEM, " ".join(sentences))
    note.left_out = LEFT_OUT_NOTE
    return note


def settings_notices(step: Step, agent_id: str) -> list[Notice]:
    """Notices of settings that the model does not take. Ids are stable, so each is sent once."""
    model = step.completion.reply.model
    return [
        notice_of(
            derived_id("notice", agent_id, model, name),
            f"The model {model} does not take the agent's {name} setting, so it is not sent.",
        )
        for name in step.completion.settings_left_out
    ]


def notice_of(notice_id: str, text: str, conversation_id: str = "") -> Notice:
    surfacing = Surfacing(source="server", content=text, priority="high")
    return Notice(id=notice_id, conversation_id=conversation_id, surfacing=surfacing)


def store_report(
    connection: Connection,
    run: Run,
    step: Step,
    context: Sequence[Message],
    note: Message | None,
    notices: Sequence[Notice],
    revised: Sequence[Message],
) -> list[Notice]:
    """Stores the note, the omission and the notices.

    Returns the notices that are new. `revised` goes first, or it would later undo the omission.
    """
    omission = step.omission
    turns.record_step(connection, run, [note] if note else [], revised)
    thinned = omission.applied(filter(omission.changes, context)) if omission else []
    for message in thinned:
        history.update_message(connection, message)
    if omission:
        history.leave_out(connection, [m for m in context if m.id in omission.messages], LEFT_OUT_REFUSED)
        history.empty_context(connection, run.conversation_id, omission.before)
        if omission.summary:
            update_conversation(connection, run.conversation_id, summary_message_id=None)
    return add_notices(connection, run.agent_id, notices)
