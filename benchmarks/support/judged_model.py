"""A stack whose passes use the model under test, while a script plays the agent's own model."""

import contextlib
import os
import tempfile
from pathlib import Path

from souveraine.settings import load_settings
from souveraine.settings.bifrost import Tiers
from souveraine_cli.supervisor.starter import run_starter
from tests.support.model import ModelServer
from tests.support.stack import Stack

BIFROST = "SOUVERAINE_BIFROST__"
SCRIPT_PROVIDER = "script"
_DAY = 86_400
_PATIENT = {
    f"{BIFROST}FIRST_TOKEN_SECONDS": _DAY,
    f"{BIFROST}IDLE_SECONDS": _DAY,
    "SOUVERAINE_CONSCIOUSNESS__PASS_TIMEOUT_SECONDS": _DAY,
    "SOUVERAINE_CONSCIOUSNESS__COMPACT_WAIT_SECONDS": _DAY,
    "SOUVERAINE_CONSCIOUSNESS__LEASE_SECONDS": 120,
}


def add_arguments(parser):
    parser.add_argument("--jobs", type=int, default=1, help="agents at a time")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the server's data and log")


@contextlib.contextmanager
def judged_stack(keep=None, **defaults):
    """Gives the stack, and a function that makes a script with a given window.

    The SOUVERAINE_BIFROST__* variables name the model under test. Without a provider it is the starter.
    """
    wanted = (BIFROST, "SOUVERAINE_STARTER__", "SOUVERAINE_MEMFS__EMBEDDING")
    env = {name: value for name, value in os.environ.items() if name.startswith(wanted)}
    with contextlib.ExitStack() as running:
        data_dir = Path(keep or running.enter_context(tempfile.TemporaryDirectory()), "data")
        settings = load_settings(data_dir)
        if not settings.bifrost.configured:
            starter = running.enter_context(run_starter(settings.starter))
            env |= {BIFROST + name.upper(): value for name, value in starter.bifrost_settings().items()}
        if not (model := env.get(f"{BIFROST}DEFAULT_MODEL")):
            raise SystemExit(f"Name the model in {BIFROST}DEFAULT_MODEL.")
        server = running.enter_context(ModelServer())
        routing = {f"{BIFROST}TIERS__{tier.upper()}": model for tier in Tiers.model_fields}
        routing[f"{BIFROST}PROVIDERS__{SCRIPT_PROVIDER.upper()}__BASE_URL"] = server.url

        def new_script(window=32_768):
            script = server.script(window)
            script.handle = f"{SCRIPT_PROVIDER}/{script.name}"
            return script

        yield running.enter_context(Stack(data_dir, _PATIENT | routing | defaults | env)), new_script
