"""Runs the reading process for one file, within the limits."""

import asyncio
import json
import math
from typing import IO

from souveraine.domain.documents.kinds import Kind
from souveraine.domain.text import clean
from souveraine.errors import Invalid
from souveraine.runtime.reader_process import reader_process
from souveraine.settings.documents import DocumentSettings
from souveraine_consciousness.documents.reading import Progress, Reading

_MAX_LINE_BYTES = 16 << 20


class ReaderDied(Exception):
    """The process ended without an outcome. The file may be to blame, or the machine."""


async def read_file(limits: DocumentSettings, kind: Kind, file: IO[bytes], progress: Progress) -> Reading:
    """Raises `Invalid` with the reason if the file cannot be read."""
    seconds = limits.reading_seconds
    command = f"{__package__}.reader_main", kind, str(math.ceil(seconds) + 1), str(limits.reading_memory_mb)
    parts = []
    try:
        async with (
            reader_process(*command, file=file, max_line_bytes=_MAX_LINE_BYTES) as process,
            asyncio.timeout(seconds),
        ):
            assert process.stdout
            while (line := await process.stdout.readline()).endswith(b"\n"):
                match json.loads(line):
                    case {"done": done, "total": total}:
                        progress(done, total)
                    case {"part": part}:
                        parts.append(clean(part))
                    case {"error": reason}:
                        raise Invalid(reason)
                    case {"remark": remark}:
                        return Reading(parts, remark)
            raise ReaderDied(f"exit status {await process.wait()}")
    except TimeoutError:
        raise Invalid(f"reading it takes more than {seconds:g} seconds (documents.reading_seconds)") from None
