"""The reading process. Its input is the file, and it prints lines of JSON: progress, and then the outcome."""

import json
import sys
from typing import cast

from souveraine.domain.documents.kinds import Kind
from souveraine.errors import Invalid
from souveraine.runtime.reader_limits import limit_reader
from souveraine_consciousness.documents import formats


def _report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def main(kind: str, seconds: int, memory_mb: int) -> None:
    limit_reader(seconds, memory_mb << 20)
    try:
        reading = formats.read(
            cast(Kind, kind), sys.stdin.buffer, lambda done, total: _report(done=done, total=total)
        )
    except Invalid as error:
        _report(error=str(error))
    except MemoryError:
        _report(error=f"reading it takes more than {memory_mb} MiB of memory (documents.reading_memory_mb)")
    else:
        for part in reading.parts:
            _report(part=part)
        _report(remark=reading.remark)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
