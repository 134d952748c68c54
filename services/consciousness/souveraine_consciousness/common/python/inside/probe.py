"""Says which modules can be imported and which packages are installed, without importing any."""

from importlib import metadata, util
from typing import Any

from souveraine_consciousness.common.python.inside.agent_state import LETTA_MODULES


def main(job: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, str] = {name: "" for name in job["modules"] if _can_import(name)}
    for name in job["packages"]:
        for installed in metadata.distributions(name=name):
            found.setdefault(name, installed.version)
    return {"value": found}


def _can_import(dotted: str) -> bool:
    module, _, name = dotted.rpartition(".")
    if dotted in LETTA_MODULES or name in LETTA_MODULES.get(module, ()):
        return True
    return util.find_spec(dotted.partition(".")[0]) is not None
