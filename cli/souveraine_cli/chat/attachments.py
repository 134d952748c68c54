"""Files that go with a message from the terminal."""

import base64
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from souveraine.errors import Invalid, TooLarge
from souveraine_cli.common.files import naming_file_errors

MAX_BYTES = 45 << 20
"""In base64, this fits the body of a request."""


def file_part(path: Path) -> dict[str, Any]:
    with naming_file_errors(path), path.open("rb") as file:
        if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise TooLarge(f"{path} has more than {MAX_BYTES >> 20} MiB; try `souveraine documents add`")
    return {"type": "file", "file": {"filename": path.name, "file_data": base64.b64encode(content).decode()}}


def typed_path(text: str) -> Path:
    """A path as typed, or quoted as a terminal pastes a file that was dragged into it."""
    if not text:
        raise Invalid("Say which file: /attach PATH")
    with suppress(ValueError):
        if len(words := shlex.split(text)) == 1:
            text = words[0]
    return Path.home() / text[2:] if text.startswith("~/") else Path(text)
