"""What import-linter cannot see: a route could reach the store, the bus or memfs through its context."""

import re
from pathlib import Path

from souveraine_gateway import api


def test_no_route_goes_around_the_use_cases():
    modules = list(Path(api.__file__).parent.rglob("*.py"))
    assert len(modules) > len(api.ROUTERS)
    direct = re.compile(r"context\.(gateway|shared_memory)\b|\bgateway\.\w+")
    assert [module.name for module in modules if direct.search(module.read_text())] == []
