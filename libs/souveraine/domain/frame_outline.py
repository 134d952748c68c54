"""The outline of a run's frames: their numbers and sizes, without their words. Pure.

A client that resumes names only a position in the stream. Each stored message keeps the outline of the frames
that led up to it, so that the position still says how much was seen once the frames themselves are gone.
"""

from collections.abc import Iterator, Sequence

from souveraine.v1.events_pb2 import Delta, Frame, Notice
from souveraine.v1.messages_pb2 import FrameOutline, Message


class Outliner:
    """Takes frames as they are sent, and gives their outline to the next message that is stored."""

    def __init__(self) -> None:
        self._outline = FrameOutline()

    def add(self, frame: Frame) -> None:
        spans = self._outline.before
        if frame.HasField("delta"):
            if not (spans and spans[-1].sizes and spans[-1].message_id == frame.delta.message_id):
                spans.add(first=frame.number, message_id=frame.delta.message_id)
            spans[-1].sizes.extend((len(frame.delta.reasoning), len(frame.delta.text)))
        elif frame.HasField("stored") and frame.stored.outline.number == frame.number:
            del spans[:]
        elif frame.HasField("stored") or frame.HasField("notice"):
            spans.add(first=frame.number, message_id=frame.stored.id)

    def stamp(self, messages: Sequence[Message], number: int) -> None:
        """Gives the outline to messages that will be stored, and then sent as the frames from `number` on."""
        for index, message in enumerate(messages):
            message.outline.CopyFrom(FrameOutline() if index else self._outline)
            message.outline.number = number + index


def blur_outline(message: Message) -> None:
    """Keeps only how many deltas there were. The lengths of its tokens would hint at a forgotten text."""
    for span in message.outline.before:
        span.sizes[:] = [min(size, 1) for size in span.sizes]


def outlined_frames(output: Sequence[Message]) -> Iterator[Frame]:
    """The frames that a run's stored output outlines. Deltas have filler for words, and one kind each."""
    by_id = {message.id: message for message in output}
    for message in output:
        for span in message.outline.before:
            if span.sizes:
                yield from _deltas(span.first, span.message_id, span.sizes)
            elif span.message_id:
                yield Frame(number=span.first, outlined=True, stored=by_id.get(span.message_id, Message()))
            else:
                yield Frame(number=span.first, outlined=True, notice=Notice())
        if message.outline.number:
            yield Frame(number=message.outline.number, outlined=True, stored=message)


def _deltas(first: int, message_id: str, sizes: Sequence[int]) -> Iterator[Frame]:
    for index, size in enumerate(sizes):
        if size:
            delta = Delta(message_id=message_id)
            setattr(delta, "text" if index % 2 else "reasoning", "." * size)
            yield Frame(number=first + index // 2, outlined=True, delta=delta)
