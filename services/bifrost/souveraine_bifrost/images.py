"""Asking again without images. One that a model refuses would otherwise fail every later turn too."""

import re

from souveraine.v1.bifrost_pb2 import ChatRequest
from souveraine_bifrost.failures import ModelError

_REFUSED = re.compile(
    r"image.{0,80}support|(support|invalid|unknown variant).{0,80}image|not.{0,20}multi-?modal", re.IGNORECASE
)
_STAND_IN = "[an image that you cannot see]"


def blames_images(request: ChatRequest, error: ModelError) -> bool:
    has_images = any(part.image_url for message in request.messages for part in message.content)
    return has_images and bool(_REFUSED.search(str(error)))


def without_images(request: ChatRequest) -> ChatRequest:
    plain = ChatRequest()
    plain.CopyFrom(request)
    for message in plain.messages:
        for part in message.content:
            if part.image_url:
                part.text = _STAND_IN
    return plain
