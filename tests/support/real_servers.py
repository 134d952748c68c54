"""Real model servers on loopback. Programs and weights are downloaded into the cache on first use.

Neither has native tool calls for SmolLM2: Ollama refuses `tools`, and llama-server leaves them out unsaid.
"""

import contextlib
import signal
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx

from souveraine.local.programs import Program, ensure_program
from souveraine.settings.starter import StarterSettings
from souveraine_cli.common.addresses import LOOPBACK, free_port
from souveraine_cli.supervisor.child import ProgramChild
from souveraine_cli.supervisor.process_group import ProcessGroup
from souveraine_cli.supervisor.starter import Ollama, prepare, run_starter
from tests.support.real_models import offered
from tests.support.waiting import wait_until

LLAMA_SERVER = Program("llama-server", conda="llama.cpp[version='>=9222', build='cpu*']")


@dataclass(frozen=True)
class RealServer:
    url: str
    model: str
    window: int


@contextlib.contextmanager
def real_ollama(window=4096, size="135M"):
    with run_starter(StarterSettings(model=offered(size), context_window=window)) as ollama:
        yield RealServer(ollama.base_url, ollama.model, window)


@contextlib.contextmanager
def real_llama_server(window=4096, size="135M"):
    """Serves the file that Ollama converted, since conda-forge's llama.cpp has no converter."""
    settings = StarterSettings(model=offered(size), context_window=window)
    prepare(settings)
    port = free_port()
    ollama = Ollama(settings, port)
    blobs = Path(ollama.environment()["OLLAMA_MODELS"], "blobs")
    weights = max(blobs.iterdir(), key=lambda blob: blob.stat().st_size)
    command = [
        *(ensure_program(LLAMA_SERVER), "--model", weights, "--alias", ollama.model, "--offline"),
        *("--host", LOOPBACK, "--port", port, "--ctx-size", window, "--parallel", 1, "--threads", 1),
    ]
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(ProcessGroup()) as group:
        child = ProgramChild("llama-server", command, Path(scratch, "llama-server.log"))
        child.start(group)
        try:
            wait_until(lambda: _loaded(child, port), timeout=120)
            yield RealServer(f"http://{LOOPBACK}:{port}/v1", ollama.model, window)
        finally:
            child.send(signal.SIGKILL)
            child.wait()


def _loaded(child, port):
    assert child.reap() is None, f"llama-server cannot start: {child.last_output_line()}"
    try:
        return httpx.get(f"http://{LOOPBACK}:{port}/health", trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
