"""Runs the starter model for as long as bifrost wants it. The services do not wait for it."""

import signal
import time
from functools import partial
from pathlib import Path
from typing import Any

from souveraine.local.programs import announce
from souveraine.local.starter_link import Stage, StarterLink
from souveraine.settings import Settings
from souveraine.settings.starter import StarterSettings
from souveraine_cli.common.addresses import free_port, listening
from souveraine_cli.supervisor import starter
from souveraine_cli.supervisor.child import Child, PythonChild
from souveraine_cli.supervisor.monitor import ProcessMonitor

_LISTEN_SECONDS = 120


def starter_applies(settings: Settings) -> bool:
    return settings.starter.enabled and not settings.bifrost.configured


class StarterKeeper:
    def __init__(self, monitor: ProcessMonitor, settings: StarterSettings, folder: Path) -> None:
        """`folder` gets Ollama's log, and the folder that is shared with bifrost."""
        self._monitor = monitor
        self._ollama = starter.Ollama(settings, free_port())
        self._log = folder / "ollama.log"
        self._link = StarterLink(folder / "starter")
        self._link.folder.mkdir(exist_ok=True)
        self._link.want(False)
        self._step: Child | None = None
        self._reach("off")
        monitor.chores.append(self._tend)

    def sections(self) -> dict[str, dict[str, Any]]:
        """The settings that make the starter bifrost's provider."""
        return {"bifrost": self._ollama.bifrost_settings(), "starter": {"link_folder": self._link.folder}}

    def _tend(self) -> None:
        if not self._link.wanted:
            if self.stage != "off":
                self._end("off")
        elif self.stage == "off":
            announce(starter.notice(self._ollama.settings))
            self._begin("downloading", partial(starter.prepare, self._ollama.settings))
        elif self._step and (code := self._step.reap()) is not None:
            if code:
                reason = self._step.last_output_line() or f"the starter model ended with code {code}"
                announce(f"{reason}. Connect a provider in the browser, or restart to try again.")
                self._end("failed", reason)
            elif self.stage == "downloading":
                self._monitor.start(self._ollama.child(self._log))
                self._begin("loading", partial(_load, self._ollama))
            else:
                self._reach("ready")

    def _begin(self, stage: Stage, work: partial[None]) -> None:
        # In a child, since the downloaders start threads and are large.
        self._step = PythonChild("starter", work)
        self._monitor.start_once(self._step)
        self._reach(stage)

    def _end(self, stage: Stage, reason: str = "") -> None:
        if self._step:
            self._step.send(signal.SIGKILL)
            self._step.wait()
        self._monitor.dismiss("ollama")
        self._reach(stage, reason)

    def _reach(self, stage: Stage, reason: str = "") -> None:
        self.stage = stage
        self._link.report(stage, reason)


def _load(ollama: starter.Ollama) -> None:
    deadline = time.monotonic() + _LISTEN_SECONDS
    while not listening(ollama.port) and time.monotonic() < deadline:
        time.sleep(0.03)
    ollama.load()
