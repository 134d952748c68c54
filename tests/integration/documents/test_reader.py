import pytest

from souveraine.errors import Invalid
from souveraine.settings.documents import DocumentSettings
from souveraine_consciousness.documents.reader import read_file


@pytest.mark.parametrize(
    ("limits", "cause"),
    [({"reading_seconds": 0.001}, "reading_seconds"), ({"reading_memory_mb": 128}, "reading_memory_mb")],
)
async def test_the_reading_process_keeps_to_its_limits(tmp_path, limits, cause):
    with (tmp_path / "large.txt").open("w+b") as file:
        file.truncate(200 << 20)
        with pytest.raises(Invalid, match=cause):
            await read_file(DocumentSettings(**limits), "text", file, lambda *_: None)
