"""The starter: a small model in an Ollama of our own, for when no provider is configured."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from souveraine.errors import Unavailable
from souveraine.local.huggingface import download_top_files
from souveraine.local.programs import Program, announce, cache_dir, ensure_program, fill_once
from souveraine.settings.starter import StarterSettings
from souveraine_cli.common.addresses import LOOPBACK, free_port, listening
from souveraine_cli.common.output import plain_line
from souveraine_cli.supervisor.child import ProgramChild
from souveraine_cli.supervisor.process_group import ProcessGroup

OLLAMA = Program("ollama", conda="ollama[version='>=0.24,<0.25', build='cpu*']")

# Ollama does not read the repository's own template, and would pass the last message on bare.
_CHATML = '''
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER stop <|im_start|>
'''


def notice(settings: StarterSettings) -> str:
    return (
        f"No model provider is configured, so answers come from a starter model, {settings.model}. "
        "It is small, often wrong and only meant for a first try: connect a better one in the browser."
    )


@dataclass(frozen=True)
class Ollama:
    settings: StarterSettings
    port: int

    @property
    def model(self) -> str:
        return self.settings.model.partition("/")[2].lower()

    @property
    def base_url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/v1"

    def bifrost_settings(self) -> dict[str, Any]:
        return {
            "base_url": self.base_url,
            "default_model": self.model,
            "slots": 1,
            "context_window": self.settings.context_window,
            "tool_calling": "json",
        }

    def environment(self) -> dict[str, str]:
        """Isolates it from any Ollama of the user's: its own home, models and port, and no cloud."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
        return inherited | {
            "HOME": str(_home(self.settings)),
            "OLLAMA_MODELS": str(_home(self.settings) / "models"),
            "OLLAMA_HOST": f"{LOOPBACK}:{self.port}",
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_CONTEXT_LENGTH": str(self.settings.context_window),
            "OLLAMA_NUM_PARALLEL": "1",
            "OLLAMA_KEEP_ALIVE": "-1",  # Unloading would drop the prompt cache, which a CPU refills slowly.
        }

    def child(self, log: Path) -> ProgramChild:
        return ProgramChild("ollama", [ensure_program(OLLAMA), "serve"], log, self.environment())

    def load(self) -> None:
        """Returns once the model is in memory."""
        # Ollama's default penalty steers away from recent words, such as the choices in a pass's examples.
        if "repeat_penalty" not in json.loads(self._post("show")).get("parameters", ""):
            self._post("create", {"from": self.model, "parameters": {"repeat_penalty": 1}})
        self._post("generate")

    def _post(self, call: str, fields: dict[str, Any] | None = None) -> bytes:
        failure = f"the starter model {self.settings.model} does not load"
        body = json.dumps({"model": self.model, "stream": False, **(fields or {})})
        try:
            with contextlib.closing(http.client.HTTPConnection(LOOPBACK, self.port, timeout=600)) as ollama:
                ollama.request("POST", f"/api/{call}", body)
                response = ollama.getresponse()
                answer = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"{failure}: {error}") from error
        if response.status != 200:
            raise Unavailable(f"{failure}: {answer.decode(errors='replace')}")
        return answer


def prepare(settings: StarterSettings) -> None:
    """Downloads Ollama and the model, unless the cache has them."""
    ensure_program(OLLAMA)
    fill_once(_home(settings), lambda _: _convert(settings, _download(settings.model)))


@contextlib.contextmanager
def run_starter(settings: StarterSettings) -> Iterator[Ollama]:
    """Runs the starter by itself, loaded and ready to answer at `.base_url` as `.model`."""
    prepare(settings)
    with _serving(settings) as ollama:
        ollama.load()
        yield ollama


def _home(settings: StarterSettings) -> Path:
    return cache_dir() / "starter" / settings.model


def _download(model: str) -> Path:
    # Outside the model's home, which a second try empties, so that an interrupted download goes on.
    weights = cache_dir() / "downloads" / model
    announce(f"Downloading {model} once from huggingface.co into {cache_dir()}")
    try:
        download_top_files(model, (".safetensors", ".json", ".txt"), weights)
    except Exception as error:  # It raises its HTTP library's errors as well as its own.
        raise Unavailable(f"cannot download the starter model {model}: {plain_line(error)[:300]}") from error
    return weights


def _convert(settings: StarterSettings, weights: Path) -> None:
    announce(f"Converting {settings.model} for Ollama, which takes up to a few minutes")
    with _serving(settings) as ollama:
        _create(ollama, weights, ".", "--quantize", "q8_0")
        if _splits_like_smollm(weights):
            _create(ollama, weights, f"./{_with_smollm_splitting(settings, weights).name}")
    shutil.rmtree(weights)


def _create(ollama: Ollama, folder: Path, source: str, *flags: str) -> None:
    recipe = folder / "Modelfile"
    recipe.write_text(f"FROM {source}{_CHATML}")
    created = subprocess.run(
        [ensure_program(OLLAMA), "create", ollama.model, *flags, "--file", recipe],
        env=ollama.environment(),
        stdin=subprocess.DEVNULL,
        stderr=None if os.isatty(2) else subprocess.PIPE,  # Its progress is for terminals alone.
        check=False,
    )
    if created.returncode:
        reason = (created.stderr or b"see above").decode(errors="replace").rpartition("Error:")[2]
        raise Unavailable(f"Ollama cannot convert {ollama.settings.model}: {reason[-300:]}")
    _drop_unused_blobs(_home(ollama.settings) / "models")


def _splits_like_smollm(weights: Path) -> bool:
    try:
        steps = json.loads((weights / "tokenizer.json").read_bytes())["pre_tokenizer"]["pretokenizers"]
    except (FileNotFoundError, KeyError, TypeError):
        return False
    return [step["type"] for step in steps] == ["Digits", "ByteLevel"]


def _with_smollm_splitting(settings: StarterSettings, folder: Path) -> Path:
    """Writes a copy of the model that names SmolLM's pre-tokenizer, which Ollama does not recognise.

    Ollama would cut prompts at punctuation (`It`, `'`, `s`), and the model answers those with stray spaces.
    """
    converted = max((_home(settings) / "models/blobs").iterdir(), key=lambda blob: blob.stat().st_size)
    corrected = folder / "corrected.gguf"
    rewrite = [sys.executable, "-P", "-m", "gguf.scripts.gguf_new_metadata", "--pre-tokenizer=smollm"]
    done = subprocess.run([*rewrite, "--force", converted, corrected], capture_output=True, check=False)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Unavailable(f"cannot set the tokenizer of {settings.model}: {reason[-300:]}")
    return corrected


def _drop_unused_blobs(models: Path) -> None:
    """Deletes Ollama's copy of the weights and an unquantised one, four times the size of the result."""
    manifests = "".join(path.read_text() for path in (models / "manifests").rglob("*") if path.is_file())
    for blob in (models / "blobs").iterdir():
        if blob.name.replace("-", ":") not in manifests:
            blob.unlink()


@contextlib.contextmanager
def _serving(settings: StarterSettings) -> Iterator[Ollama]:
    ollama = Ollama(settings, free_port())
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(ProcessGroup()) as group:
        child = ollama.child(Path(scratch, "ollama.log"))
        child.start(group)
        try:
            while not listening(ollama.port):
                if child.reap() is not None:
                    raise Unavailable(f"ollama cannot start: {child.last_output_line()}")
                time.sleep(0.03)
            yield ollama
        finally:
            child.send(signal.SIGKILL)
            child.wait()
