"""What an installation may lack."""

import subprocess
import sys

import pytest

from souveraine_cli.common.addresses import free_port
from tests.support import disk
from tests.support.commands import refusal
from tests.support.stack import STORE_URL


@pytest.mark.parametrize("service", ["gateway", "n1", "memfs", "bifrost"])
def test_a_missing_secret_is_one_line(new_stack, service):
    stack = new_stack(start=False, SOUVERAINE_SERVER__BIND=f"127.0.0.1:{free_port()}")
    assert "set cluster.secret" in refusal(stack.cli("serve", service))


def test_up_does_not_wait_for_a_postgresql_that_is_away(new_stack):
    stack = new_stack(start=False, **{STORE_URL: f"postgresql://user:hidden@127.0.0.1:{free_port()}/store"})
    line = refusal(stack.cli("up", "--port", stack.port))
    assert "Connection refused" in line and "hidden" not in line


def test_a_full_disk_or_a_closed_folder_is_one_line_and_corrupts_nothing(tmp_path):
    if reason := disk.why_no_small_disk():
        pytest.skip(f"needs a mount namespace: {reason}")
    (folder := tmp_path / "disk").mkdir()
    scenario = [sys.executable, "-m", "tests.e2e.operations.bad_disk", folder, tmp_path / "log"]
    result = subprocess.run(disk.with_small_disk(folder, 64, *scenario), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr + (tmp_path / "log").read_text()[-5000:]
