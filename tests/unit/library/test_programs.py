"""The cache of downloaded programs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from souveraine.local.programs import Program, ensure_program, fill_once


def test_rivals_fill_a_folder_once_and_an_interrupted_try_is_redone(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    def fill(folder):
        fills.append(sorted(folder.iterdir()))
        (folder / "whole").write_bytes(bytes(5_000_000))

    def size(_):
        return (fill_once(tmp_path / "tool", fill) / "whole").stat().st_size

    fills = []
    with pytest.raises(KeyboardInterrupt):
        fill_once(tmp_path / "tool", interrupted)
    with ThreadPoolExecutor(8) as rivals:
        assert set(rivals.map(size, range(8))) == {5_000_000}
    assert fills == [[]]


def test_an_installed_program_is_not_downloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert ensure_program(Program("git", conda="git")).name == "git"
    assert not any(tmp_path.iterdir())
