"""A transcript: Letta's messages in the order that a person reads them, with what is shown between them."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from souveraine.domain.messages import exchange_starts, text_of
from souveraine.domain.recalled import recollections
from souveraine.domain.schedules import DUE_HEADING
from souveraine.store.conversation.runs import Run
from souveraine.store.conversation.unprompted import OWN_TEXT_OTID
from souveraine.store.transcripts import Stretch
from souveraine.v1.messages_pb2 import NOT_RUN_DENIED, ROLE_APPROVAL, Message
from souveraine_gateway.schemas.common import Body, Json, Name, date
from souveraine_gateway.schemas.messages import message_json
from souveraine_gateway.schemas.notices import notice_json

MOST_AROUND = 200
_UNREMARKABLE = (None, "end_turn", "requires_approval", "tool_rule")


class TranscriptQuery(Body):
    agent_id: str | None = None
    at: str | None = None
    """The id of the message to read around. Without it, the transcript is of the last messages."""
    older: Annotated[int, Field(ge=1, le=MOST_AROUND)] = 60
    newer: Annotated[int, Field(ge=0, le=MOST_AROUND)] = 60


class MessageEdit(Body):
    text: str
    otid: Name | None = None


def items_json(agent_id: str, stretch: Stretch, *, whispering: bool) -> list[Json]:
    """Each item is placed by a number of the agent's sequence, and then by its kind."""
    placed: list[tuple[int, int, Json]] = []
    starts, end_of_exchange, end = set(exchange_starts(stretch.messages)), dict[str, int](), 0
    for index, message in reversed([*enumerate(stretch.messages)]):
        end_of_exchange[message.id] = end = end or message.number
        end = 0 if index in starts else end
        placed += ((message.number, 0, item) for item in _items(message, stretch.runs.get(message.run_id)))
    placed += ((number, 1, item) for number, item in _endings(stretch))
    for position, whisper in enumerate(stretch.whispers if whispering else ()):
        item = {
            "id": f"whisper-{position}-{whisper.message_id}",
            "message_type": "souveraine_surfacing",
            "source": "n1",
            "content": whisper.text,
            "priority": whisper.priority,
            "message_id": whisper.message_id,
        }
        placed.append((end_of_exchange[whisper.message_id], 2, item))
    own_texts = {text_of(m.content) for m in stretch.messages if m.otid.startswith(OWN_TEXT_OTID)}
    for notice in stretch.notices:
        if notice.surfacing.content not in own_texts and (shown := notice_json(agent_id, notice, "high")):
            placed.append((notice.number, 0, shown))
    syntheses = [text for notice in stretch.notices if (text := notice.synthesis.synthesis)]
    items = (item for *_, item in sorted(placed, key=lambda each: each[:2]))
    return [item for item in items if not any(text in item.get("summary", "") for text in syntheses)]


def _items(message: Message, run: Run | None) -> Iterator[Json]:
    head, text = {"id": message.id, "date": date(message.created_at)}, text_of(message.content)
    is_input = run is not None and message.number < run.first_output and not message.step_id
    if message.otid.startswith(OWN_TEXT_OTID):
        yield head | {"message_type": "reminder", "content": text.partition(": ")[2] or text}
    elif run and run.request.scheduled and is_input and message.role != ROLE_APPROVAL:
        prompt = text.partition(DUE_HEADING)[2] or text
        reminder = run.request.reminder
        yield head | {
            "message_type": "reminder" if run.request.at_set_time or reminder else "check_in",
            "content": reminder if reminder and reminder in prompt else prompt,
        }
    else:
        yield from (_without_images(piece) | _marks(message) for piece in message_json(message))
    if recalled := [each for each in recollections(message) if not each.is_neighbour]:
        yield head | {"message_type": "recalled", "count": len(recalled)}


def _marks(message: Message) -> Json:
    return {"denied": True} if message.not_run == NOT_RUN_DENIED else {}


def _without_images(piece: Json) -> Json:
    """A transcript is read often, so the data of images is left to the route of their message."""
    for parts in (piece.get("content"), *(each["tool_return"] for each in piece.get("tool_returns", ()))):
        for part in parts if isinstance(parts, list) else ():
            part.get("source", {}).pop("data", None)
    return piece


def _endings(stretch: Stretch) -> Iterator[tuple[int, Json]]:
    """How runs ended that failed or were stopped, unless they have been tried again."""
    for run in stretch.runs.values():
        last = run.last_number or 0
        retried = any(
            (other.request.retries_from or last + 1) <= last < other.first_number
            for other in stretch.runs.values()
        )
        is_beyond = stretch.has_newer and last > stretch.messages[-1].number + 1
        if run.stop_reason not in _UNREMARKABLE and not (retried or is_beyond):
            ending = {"stop_reason": run.stop_reason, "error": run.error, "date": date(run.completed_at)}
            yield last, {"id": run.id, "message_type": "stop_reason", **ending}
