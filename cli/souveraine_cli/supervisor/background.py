"""Runs `up` in the background for `chat --start`, with its log in a file."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from signal import SIGTERM

from souveraine.errors import Unavailable
from souveraine.local.programs import announce
from souveraine.settings import load_settings
from souveraine_cli.common.addresses import healthy, require_free
from souveraine_cli.installation import run_state
from souveraine_cli.supervisor import services
from souveraine_cli.supervisor.child import ProgramChild
from souveraine_cli.supervisor.process_group import ProcessGroup
from souveraine_cli.supervisor.starter_keeper import starter_applies
from souveraine_cli.supervisor.up import download_missing, require_enabled


@contextlib.contextmanager
def server_running(data_dir: Path | None) -> Iterator[None]:
    """Waits until the folder's server is ready, starting one if needed. One started here stops at the end."""
    home = load_settings(data_dir).data_dir
    if run_state.is_running(home):
        while not _ready(data_dir, home):
            if not run_state.is_running(home):
                raise Unavailable(f"the server in {home} stopped before it was ready")
            time.sleep(0.1)
        yield
        return

    with run_state.claim(home):  # Clears what a killed run left, so that the settings are the user's own.
        settings = load_settings(data_dir)
    require_enabled(settings)
    require_free(settings.server.host, settings.server.port)
    download_missing(settings)  # Here, where the progress can be seen.
    log = home / "server/up.log"
    announce(f"Starting Souveraine. Its log is {log}")
    if starter_applies(settings):
        announce("Unless a model has been chosen, it first gets the starter model, as the log shows.")
    command = services.launch_command("up", data_dir, None, None)
    server = ProgramChild("up", command, log, services.launch_environment())
    with contextlib.closing(ProcessGroup()) as group:
        server.start(group)
        try:
            while not _ready(data_dir, home):
                if server.reap() is not None:
                    raise Unavailable(server.last_output_line().removeprefix("souveraine: "))
                time.sleep(0.05)
            yield
        finally:
            server.send(SIGTERM)
            server.wait()


def _ready(data_dir: Path | None, home: Path) -> bool:
    return "gateway" in run_state.read_processes(home) and healthy(load_settings(data_dir).server)
