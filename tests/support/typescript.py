"""Programs that use an SDK from npm, by default Letta's."""

import json
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from souveraine.local.programs import cache_dir

needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js and npm")


def install(package, folder):
    command = ["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, package]
    subprocess.run(command, check=True, capture_output=True)


def cached(package):
    """A folder in which the package is installed without its peers. It is kept for later runs."""
    return cached_folder(package, lambda folder: install_bare(folder, package))


def cached_folder(package, fill):
    folder = cache_dir() / package.rpartition("/")[2].replace("@", "-")
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=folder.parent))
        fill(staging)
        try:
            staging.rename(folder)
        except OSError:  # Another test process was quicker.
            shutil.rmtree(staging)
    return folder


def install_bare(folder, *packages):
    flags = ["--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *flags, "--prefix", folder, *packages], check=True, capture_output=True)


def recent_node():
    """The folder of a `node` that Letta's apps accept. Debian's is too old for them."""
    name = f"node-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"
    return cached(f"{name}@22.24.0") / "node_modules" / name / "bin"


def run_with_sdk(program, folder, *arguments, sdk="@letta-ai/letta-client@1.12.1"):
    """Installs the SDK in `folder`, and gives the JSON that the program prints."""
    install(sdk, folder)
    ran = subprocess.run(["node", shutil.copy(program, folder), *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)
