import json
import shutil
import subprocess
import sys

import pytest

from tests.support.no_network import UNSHARE
from tests.support.paths import ROOT


@pytest.mark.timeout(600)
def test_generated_requests_get_no_server_error():
    if not shutil.which("unshare"):
        pytest.skip("generated requests need a network namespace, and `unshare` is not installed")
    if (tried := subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)).returncode:
        pytest.skip(f"generated requests need a network namespace: {tried.stderr.strip()}")
    command = [*UNSHARE, sys.executable, "-m", "tests.integration.users.fuzz"]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    statuses = json.loads(ran.stdout.splitlines()[-1])
    assert statuses["2xx"] > 100 and statuses["4xx"] > 100
