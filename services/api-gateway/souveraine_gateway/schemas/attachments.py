"""A file inside a message, in the shape of OpenAI's `file` part, which Letta's routes take too."""

import base64
import hashlib
from functools import cached_property

from pydantic import model_validator

from souveraine.domain.documents.paths import checked_name
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import Part
from souveraine_gateway.schemas.common import Body

MAX_PER_MESSAGE = 20
MISPLACED = "a file can be attached only to a user's message that is sent for a reply; upload it to a folder"
_MARKER = "[attached file: "


def is_marker(part: Part) -> bool:
    return part.text.startswith(_MARKER) and part.text.endswith("]")


class InlineFile(Body):
    filename: str | None = None
    file_data: str | None = None
    """Base64, by itself or in a `data:` URL."""

    @model_validator(mode="after")
    def _has_data(self) -> "InlineFile":
        if self.file_data is None:
            raise ValueError("a file part needs `file_data`; `file_id` is not supported")
        return self

    @property
    def name(self) -> str:
        return checked_name(self.filename or "attachment")

    @property
    def media_type(self) -> str:
        return self._split()[0]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.name}\0{self._split()[1]}".encode()).hexdigest()[:32]

    def content(self) -> bytes:
        try:
            return base64.b64decode("".join(self._split()[1].split()), validate=True)
        except ValueError:
            raise Invalid(f"file_data of {self.name} is not base64") from None

    def marker(self) -> Part:
        """What the message's text holds in its place, so that none of its words pass for the user's."""
        return Part(text=f"{_MARKER}{self.name}]")

    def _split(self) -> tuple[str, str]:
        head, _, data = (self.file_data or "").rpartition(";base64,")
        return head.removeprefix("data:"), data
