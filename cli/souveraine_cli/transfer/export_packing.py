"""Packs what the server needs of another assistant's export. All else stays on this machine."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from souveraine.domain.imports.items import Report
from souveraine.domain.imports.layout import layout_of
from souveraine.errors import Invalid
from souveraine.runtime.imports.files import LEFT_BEHIND, open_export

_CHUNK_BYTES = 1 << 20


def pack(path: Path, target: IO[bytes], progress: Callable[[float], None]) -> None:
    """The same export gives the same bytes, by which an import that is under way is known."""
    packed = zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with open_export(path) as export, packed:

        def member(name: str) -> IO[bytes]:
            return packed.open(name, "w", force_zip64=True)

        if export.layout.kind == "history":
            done, total = 0, sum(file.size for file in export.files.values())
            for name, file in export.files.items():
                with file.open() as stream, member(name) as copy:
                    while chunk := stream.read(_CHUNK_BYTES):
                        done += copy.write(chunk)
                        progress(done / total)
        else:
            if not (texts := export.texts()):
                raise Invalid("the workspace has no file that can be imported")
            # It may be known as Hermes's only by its settings, which stay behind.
            if export.layout.kind == "hermes" and layout_of(texts).kind != "hermes":
                texts["config.yaml"] = ""
            for name, text in texts.items():
                with member(name) as copy:
                    copy.write(text.encode())
        report = Report()
        for skip in sorted(export.layout.skips, key=lambda each: each.example):
            report.skip(skip)
        with member(LEFT_BEHIND) as copy:
            copy.write(report.model_dump_json().encode())
