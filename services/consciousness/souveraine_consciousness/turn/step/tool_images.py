"""Bounds the images of tools' results in a prompt. They cost few tokens, but providers limit bytes too."""

from collections import deque
from collections.abc import Sequence

from souveraine.domain.messages import has_images
from souveraine.v1.messages_pb2 import ROLE_TOOL, Message

MOST_IMAGES = 20
MOST_BYTES = 20_000_000
_LEFT_OUT = "[an older image, which is no longer shown]"


def without_old_tool_images(messages: Sequence[Message]) -> list[Message]:
    """Past a limit, half of them go at once, so that the provider's prompt cache holds in between."""
    shown = list(messages)
    held: deque[tuple[int, int]] = deque()
    for index, message in enumerate(messages):
        if message.role != ROLE_TOOL or not has_images(message) or message.images_left_out:
            continue
        held.extend((index, len(part.image_url)) for part in message.content if part.HasField("image_url"))
        if _exceeds(held, 1):
            while held[0][0] != index and _exceeds(held, 2):
                oldest, _ = held.popleft()
                shown[oldest] = _without_images(shown[oldest])
    return shown


def _exceeds(held: deque[tuple[int, int]], divisor: int) -> bool:
    return len(held) > MOST_IMAGES // divisor or sum(size for _, size in held) > MOST_BYTES // divisor


def _without_images(message: Message) -> Message:
    changed = Message()
    changed.CopyFrom(message)
    for part in changed.content:
        if part.HasField("image_url"):
            part.text = _LEFT_OUT
    return changed
