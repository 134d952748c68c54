"""Letta Code, unchanged. Its defaults point at Letta's cloud, so it runs only where there is no network."""

import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from souveraine.local.programs import cache_dir
from tests.support.paths import ROOT

VERSION = "0.32.18"
NODE = f"node-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"
UNSHARE = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]


def downloaded():
    """`npm install` would also build image and terminal libraries that a headless run never loads."""
    folder = cache_dir() / f"letta-code-{VERSION}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=folder.parent))
        install = [
            "install",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--prefix",
            ".",
            "ws@8",
            f"{NODE}@22",
        ]
        for arguments in (["pack", f"@letta-ai/letta-code@{VERSION}"], install):
            subprocess.run(["npm", "--silent", *arguments], cwd=staging, check=True, capture_output=True)
        with tarfile.open(next(staging.glob("*.tgz"))) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python 3.11.4 and later.
            archive.extractall(staging)
        staging.rename(folder)
    return folder


@pytest.mark.timeout(900)
def test_letta_code_works_unchanged(tmp_path):
    if not shutil.which("npm"):
        pytest.skip("needs Node.js and npm")
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace: `unshare --net` does not work here")
    folder = downloaded()
    env = os.environ | {
        "LETTA_CODE_PROGRAM": str(folder / "package/letta.js"),
        "LETTA_CODE_NODE": str(folder / "node_modules" / NODE / "bin"),
    }
    inside = [sys.executable, "-m", "tests.e2e.clients.without_network", f"--basetemp={tmp_path}/inside"]
    ran = subprocess.run([*UNSHARE, *inside], cwd=ROOT, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
