"""Turns a run's frames into the messages that a Letta client reads. Pure."""

from souveraine.domain.messages import reply_so_far, text_of
from souveraine.runtime.bus import FRAMES_PER_ATTEMPT
from souveraine.v1.events_pb2 import Delta, Frame, Notice
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.inputs import StreamOptions
from souveraine_gateway.schemas.messages import end_json, error_json, message_json
from souveraine_gateway.schemas.notices import compaction_json, mirror_json, notice_json
from souveraine_gateway.streams.follower import FROM_STORE, LATE_REASONING, PIECES_PER_FRAME

IDS_PER_NOTICE = 3
"""Reserved whether or not the notice is shown, so that `seq_id`s are the same at any bandwidth."""
_PLACES = {"assistant_message": 2, "tool_call_message": 3, "approval_request_message": 4}
"""Within a message from the store. They do not depend on which of its pieces were streamed before."""


class LettaEncoder:
    """Encodes one run. The same frames always get the same `seq_id`s, so a replay can skip up to `seen`."""

    def __init__(self, agent_id: str, options: StreamOptions, seen: int = 0) -> None:
        self._agent_id = agent_id
        self._options = options
        self._seen = seen
        self._seen_of_frames = seen - LATE_REASONING if seen >= LATE_REASONING else seen
        self._streamed: dict[str, tuple[int, int]] = {}
        """How much of each reply's reasoning and text has been sent."""
        self._encoded_ids: set[str] = set()
        self._seq_id = 0
        """The last that a frame below `FROM_STORE` took."""

    def encode(self, frame: Frame) -> list[Json]:
        shown = self._from_store(frame) if frame.number >= FROM_STORE else self._from_worker(frame)
        return [message for message in shown if message["seq_id"] > self._seen]

    def _from_worker(self, frame: Frame) -> list[Json]:
        last = max(self._seq_id, frame.number - frame.number % FRAMES_PER_ATTEMPT)
        if frame.outlined and last >= self._seen_of_frames:
            return []
        shown = [message | {"seq_id": n} for n, message in enumerate(self._messages(frame), last + 1)]
        if frame.HasField("notice"):
            self._seq_id = last + IDS_PER_NOTICE
        elif frame.HasField("stored") and frame.number > FRAMES_PER_ATTEMPT:
            # After a takeover, one reader may have had it from the worker before, and another not.
            self._seq_id = last + PIECES_PER_FRAME
        else:
            self._seq_id = last + len(shown)
        return shown

    def _from_store(self, frame: Frame) -> list[Json]:
        places = _PLACES if frame.HasField("stored") else {}
        ids = {kind: frame.number + place for kind, place in places.items()}
        if self._has_sent_text(frame.stored.id):
            ids["reasoning_message"] = LATE_REASONING + self._seq_id
        return [
            message | {"seq_id": ids.get(message["message_type"], frame.number + place)}
            for place, message in enumerate(self._messages(frame), 1)
        ]

    def _has_sent_text(self, message_id: str) -> bool:
        types, (_, text) = self._options.include_return_message_types, self._streamed.get(message_id, (0, 0))
        return text > 0 and (not types or "assistant_message" in types)

    def _messages(self, frame: Frame) -> list[Json]:
        types = self._options.include_return_message_types
        if frame.HasField("end"):
            stop, usage = end_json(frame.run_id, frame.end)
            failure = (
                [error_json(frame.run_id, frame.end.stop_reason, frame.end.error)] if frame.end.error else []
            )
            return [stop, usage, *failure]
        if frame.HasField("notice"):
            shown = notice_messages(self._agent_id, frame.notice, self._options)
            return [message | {"run_id": frame.run_id} for message in shown]
        if frame.HasField("delta") and self._options.stream_tokens:
            return message_json(self._chunk(frame.run_id, frame.delta), types)
        if frame.HasField("stored") and frame.stored.id not in self._encoded_ids:
            self._encoded_ids.add(frame.stored.id)
            return message_json(self._unsent_part(frame.stored), types)
        return []

    def _chunk(self, run_id: str, delta: Delta) -> Message:
        reasoning, text = self._streamed.get(delta.message_id, (0, 0))
        self._streamed[delta.message_id] = reasoning + len(delta.reasoning), text + len(delta.text)
        return reply_so_far(run_id, delta, delta.reasoning, delta.text)

    def _unsent_part(self, stored: Message) -> Message:
        if stored.id not in self._streamed:
            return stored
        reasoning, text = self._streamed.pop(stored.id)
        rest = Message()
        rest.CopyFrom(stored)
        rest.reasoning = stored.reasoning[reasoning:]
        del rest.content[:]
        rest.content.add(text=text_of(stored.content)[text:])
        return rest


def notice_messages(agent_id: str, notice: Notice, options: StreamOptions) -> list[Json]:
    shown, types = notice_json(agent_id, notice, options.bandwidth), options.include_return_message_types
    if notice.HasField("synthesis"):
        letta = compaction_json(notice) if options.include_compaction_messages else []
        return [m for m in (shown, *letta) if m and (not types or m["message_type"] in types)]
    if shown is None or (types and shown["message_type"] not in types):
        return []
    mirrored = notice.HasField("surfacing") and (not types or "reasoning_message" in types)
    return [shown, mirror_json(shown)] if mirrored else [shown]
