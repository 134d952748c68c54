"""CONTRIBUTING.md names files and functions, which must exist."""

import re

from tests.support.paths import ROOT

PACKAGES = {
    "gateway": "services/api-gateway/souveraine_gateway",
    "library": "libs/souveraine",
    "consciousness": "services/consciousness/souveraine_consciousness",
    "bifrost": "services/bifrost/souveraine_bifrost",
    "memfs": "services/memfs/souveraine_memfs",
}


def test_every_step_of_the_trace_leads_to_a_definition():
    steps = re.findall(r"^\| (\w+) \| `(\S+\.py)`, `(\w+)` \|", (ROOT / "CONTRIBUTING.md").read_text(), re.M)
    assert {package for package, _, _ in steps} == set(PACKAGES)
    for package, path, name in steps:
        assert re.search(rf"(def|class) {name}\b", (ROOT / PACKAGES[package] / path).read_text())
