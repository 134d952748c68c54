"""Letta Code, unchanged. Its defaults point at Letta's cloud, so it runs only where there is no network."""

import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from tests.support.no_network import UNSHARE
from tests.support.paths import ROOT
from tests.support.typescript import cached_folder, install_bare, recent_node

PACKAGE = "@letta-ai/letta-code@0.34.98"


def download(folder):
    """`npm install` would also build image and terminal libraries that a headless run never loads."""
    subprocess.run(["npm", "--silent", "pack", PACKAGE], cwd=folder, check=True, capture_output=True)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python 3.11.4 and later.
        archive.extractall(folder)
    install_bare(folder, "ws@8", "@shikijs/langs@4.0.2")


@pytest.mark.timeout(900)
def test_letta_code_works_unchanged(tmp_path):
    if not shutil.which("npm"):
        pytest.skip("needs Node.js and npm")
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace: `unshare --net` does not work here")
    folder = cached_folder(PACKAGE, download)
    env = os.environ | {
        "LETTA_CODE_PROGRAM": str(folder / "package/letta.js"),
        "LETTA_CODE_NODE": str(recent_node()),
    }
    inside = [sys.executable, "-m", "tests.e2e.clients.without_network", f"--basetemp={tmp_path}/inside"]
    ran = subprocess.run([*UNSHARE, *inside], cwd=ROOT, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
