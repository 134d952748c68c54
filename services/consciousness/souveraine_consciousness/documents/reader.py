"""Runs the reading process for one file, within the limits."""

import asyncio
import contextlib
import json
import math
import sys
from typing import IO

from souveraine.domain.documents.kinds import Kind
from souveraine.domain.text import clean
from souveraine.errors import Invalid
from souveraine.settings.documents import DocumentSettings
from souveraine_consciousness.documents.reading import Progress, Reading

_MAX_LINE_BYTES = 16 << 20


class ReaderDied(Exception):
    """The process ended without an outcome. The file may be to blame, or the machine."""


async def read_file(limits: DocumentSettings, kind: Kind, file: IO[bytes], progress: Progress) -> Reading:
    """Raises `Invalid` with the reason if the file cannot be read."""
    seconds = limits.reading_seconds
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-m", f"{__package__}.reader_main"),
        *(kind, str(math.ceil(seconds) + 1), str(limits.reading_memory_mb)),
        stdin=file,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,  # A library's complaint may quote the file.
        env={"MALLOC_ARENA_MAX": "1"},
        limit=_MAX_LINE_BYTES,
    )
    assert process.stdout
    parts = []
    try:
        async with asyncio.timeout(seconds):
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
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
