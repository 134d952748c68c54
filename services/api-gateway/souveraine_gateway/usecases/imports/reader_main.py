"""The process that reads an export, so that the gateway's memory and time are never at its mercy.

Its input is the file. It prints a line for each item, `SHARE_READ JSON`, and last `end JSON`.
"""

import json
import sys

from souveraine.errors import Invalid, TooLarge
from souveraine.runtime.imports.files import open_export
from souveraine.runtime.imports.reading import Reading
from souveraine.runtime.reader_limits import limit_reader

_MEMORY_BYTES = 1 << 30
_PROCESSOR_SECONDS = 1800


def _read() -> dict[str, object]:
    try:
        with open_export(sys.stdin.buffer) as export:
            reading = Reading(export)
            for item in reading.items():
                sys.stdout.buffer.write(f"{reading.share_read:.4f} {item.model_dump_json()}\n".encode())
    except (Invalid, TooLarge) as error:
        return {"error": str(error), "too_large": isinstance(error, TooLarge)}
    except MemoryError:
        return {"error": f"reading it takes more than {_MEMORY_BYTES >> 30} GiB of memory", "too_large": True}
    return {"format": reading.format, "report": reading.report.model_dump()}


def main() -> None:
    limit_reader(_PROCESSOR_SECONDS, _MEMORY_BYTES)
    sys.stdout.buffer.write(f"end {json.dumps(_read())}\n".encode())


if __name__ == "__main__":
    main()
