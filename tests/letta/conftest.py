import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def letta_routes():
    """The script that sets the SDK's calls beside the gateway's routes."""
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "scripts/letta-routes"))
