"""Runs Letta Code's scenarios inside a new network namespace, and refuses to anywhere else."""

import sys
from pathlib import Path

import pytest

from tests.support.no_network import raise_loopback

if __name__ == "__main__":
    raise_loopback()
    scenarios = Path(__file__).with_name("letta_code_scenarios.py")
    sys.exit(
        pytest.main(
            [str(scenarios), "-q", "--tb=short", "-p", "no:cacheprovider", "--timeout=400", *sys.argv[1:]]
        )
    )
