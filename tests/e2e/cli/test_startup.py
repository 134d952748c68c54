"""What the command loads when it starts, and its shell completion."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from souveraine.local.programs import ensure_program
from souveraine_cli.common.addresses import LOOPBACK, free_port, listening
from souveraine_cli.supervisor import brokers
from tests.support.waiting import wait_until


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "souveraine_cli", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"\| +(\w+)$", imports, re.MULTILINE))
    assert "typer" in loaded
    assert not loaded & {"httpx", "rich", "prompt_toolkit", "pydantic", "sqlalchemy", "grpc", "yaml"}


@pytest.mark.parametrize(
    ("typed", "offered"), [("mem", "memory"), ("agents ex", "export"), ("chat --conv", "--conversation")]
)
def test_bash_completes(typed, offered):
    script = f"""
        eval "$(souveraine --show-completion)"
        COMP_WORDS=(souveraine {typed}) COMP_CWORD={len(typed.split())}
        _souveraine_completion souveraine
        echo "${{COMPREPLY[@]}}"
    """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert (
        subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True).stdout
        == f"{offered}\n"
    )


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("souveraine_cli.main", {"pydantic", "httpx", "grpc", "sqlalchemy", "rich"}),
        ("souveraine_cli.supervisor.up", {"typer", "rich", "rattler", "huggingface_hub"}),
        ("souveraine_gateway.main", {"aiohttp", "opentelemetry.sdk"}),
        *((f"souveraine_consciousness.roles.{role}", {"aiohttp"}) for role in ("turn", "n1", "n25", "n100")),
    ],
)
def test_heavy_libraries_are_imported_only_when_used(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_nats_over_a_websocket_loads_the_client_that_was_put_off(tmp_path):
    port, config = free_port(), tmp_path / "nats.conf"
    websocket = f'websocket {{ listen: "{LOOPBACK}:{port}", no_tls: true }}'
    config.write_text(brokers.nats_config(LOOPBACK, free_port(), "word", tmp_path) + websocket)
    code = f"""if True:
        import asyncio
        from souveraine.runtime.bus import Bus
        from souveraine.settings.cluster import ClusterSettings

        async def main():
            async with Bus(ClusterSettings(nats_url="ws://{LOOPBACK}:{port}", nats_secret="word")) as bus:
                await bus.answer_pings("turn")
                print(await bus.ping_worker("turn", 30))

        asyncio.run(main())
    """
    with subprocess.Popen([ensure_program(brokers.PROGRAMS["nats"]), "--config", config]) as server:
        try:
            wait_until(lambda: listening(port))
            assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "True\n"
        finally:
            server.terminate()
