"""Programs that use an SDK from npm, by default Letta's."""

import json
import shutil
import subprocess

import pytest

needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js and npm")


def install(package, folder):
    command = ["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, package]
    subprocess.run(command, check=True, capture_output=True)


def run_with_sdk(program, folder, *arguments, sdk="@letta-ai/letta-client@1.12.1"):
    """Installs the SDK in `folder`, and gives the JSON that the program prints."""
    install(sdk, folder)
    ran = subprocess.run(["node", shutil.copy(program, folder), *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)
