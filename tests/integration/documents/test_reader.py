import io
import sys
from zipfile import ZipFile

import pytest

from souveraine.errors import Invalid
from souveraine.settings.documents import DocumentSettings
from souveraine_consciousness.documents.reader import read_file
from tests.support.documents import word_file


@pytest.mark.parametrize(
    ("limits", "cause"),
    [({"reading_seconds": 0.001}, "reading_seconds"), ({"reading_memory_mb": 128}, "reading_memory_mb")],
)
async def test_the_reading_process_keeps_to_its_limits(tmp_path, limits, cause):
    with (tmp_path / "large.txt").open("w+b") as file:
        file.truncate(200 << 20)
        with pytest.raises(Invalid, match=cause):
            await read_file(DocumentSettings(**limits), "text", file, lambda *_: None)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
@pytest.mark.parametrize("kind", ["docx", "html"])
async def test_markup_that_outgrows_the_memory_is_not_called_damaged_or_empty(tmp_path, kind):
    path = tmp_path / "large"
    if kind == "html":
        path.write_bytes(b"<p>a</p>" * 2_000_000)
    else:
        with ZipFile(io.BytesIO(word_file(lambda _: None))) as empty, ZipFile(path, "w") as large:
            for name in empty.namelist():
                large.writestr(
                    name, empty.read(name).replace(b"<w:body>", b"<w:body>" + b"<w:p/>" * 3_000_000)
                )
    with path.open("rb") as file, pytest.raises(Invalid, match="reading_memory_mb"):
        await read_file(DocumentSettings(reading_memory_mb=256), kind, file, lambda *_: None)
