"""Progress events, with which an OpenAI client can show what the agent is doing. Pure."""

from collections.abc import Iterator

from souveraine.v1.events_pb2 import Frame
from souveraine.v1.messages_pb2 import WAIT_CLIENT
from souveraine_gateway.schemas.common import Json


class Progress:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._running: dict[str, tuple[str, float]] = {}
        """By id, the name of each of the server's open calls and when it was seen."""

    def encode(self, frame: Frame, now: float) -> Iterator[Json]:
        message = frame.stored
        step_id = frame.delta.step_id or message.step_id
        if step_id and not message.tool_call_id and self._is_new(step_id):
            yield {"type": "thinking"}
        if not message.id or not self._is_new(message.id):
            return
        for call in message.tool_calls:
            if call.wait != WAIT_CLIENT:
                self._running[call.id] = call.name, now
                yield {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        if self._running.pop(message.tool_call_id, None):
            yield {
                "type": "tool_result",
                "id": message.tool_call_id,
                "name": message.name,
                "failed": message.failed,
            }

    def still_running(self, now: float) -> Iterator[Json]:
        for call_id, (name, since) in self._running.items():
            yield {"type": "tool_progress", "id": call_id, "name": name, "seconds": round(now - since, 1)}

    def _is_new(self, key: str) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new
