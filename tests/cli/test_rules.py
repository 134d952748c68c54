"""The pure rules, and the cache of downloads."""

import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.programs import Program, ensure_program, fill_once
from souveraine_cli.output import plain
from souveraine_cli.supervisor.child import restart_delay


@given(st.text(st.characters()))
def test_no_text_can_steer_the_terminal(text):
    shown = plain(text + "\x1b]0;title\x07\x9b2J")
    assert {c for c in shown if unicodedata.category(c) in ("Cc", "Cs")} <= {"\n", "\t"}
    assert [c for c in plain(text) if c.isalnum()] == [c for c in text if c.isalnum()]


def test_restarts_slow_down_until_a_child_runs_steadily():
    delays = [restart_delay(None, 0)]
    for _ in range(8):
        delays.append(restart_delay(delays[-1], 0.5))
    assert delays == [0, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5]
    assert restart_delay(5, 60) == 0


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


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("souveraine_cli.main", {"pydantic", "httpx", "grpc", "sqlalchemy", "rich"}),
        ("souveraine_cli.supervisor.up", {"typer", "rich", "rattler", "huggingface_hub"}),
    ],
)
def test_heavy_libraries_are_imported_only_when_used(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
