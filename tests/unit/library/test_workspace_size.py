import pytest

from souveraine.core.workspace.size import MAX_NESTING, used_bytes
from souveraine.errors import TooLarge


def test_each_file_counts_once_and_no_link_is_followed(tmp_path):
    (root := tmp_path / "workspace").mkdir()
    (tmp_path / "outside").write_bytes(bytes(50_000))
    (root / "link").symlink_to(tmp_path)
    (root / "file").write_bytes(bytes(10_000))
    (root / "second name").hardlink_to(root / "file")
    assert used_bytes(root) == 4096 + 10_000


def test_a_closed_folder_hides_nothing(tmp_path):
    (tmp_path / "closed").mkdir()
    (tmp_path / "closed/file").write_bytes(bytes(100_000))
    (tmp_path / "closed").chmod(0o300)
    assert used_bytes(tmp_path) > 100_000


def test_folders_too_deep_to_measure_are_refused(tmp_path):
    tmp_path.joinpath(*"a" * (MAX_NESTING + 1)).mkdir(parents=True)
    with pytest.raises(TooLarge, match="deep"):
        used_bytes(tmp_path)
