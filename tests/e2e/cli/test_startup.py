"""What the command loads when it starts, and its shell completion."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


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
    ],
)
def test_heavy_libraries_are_imported_only_when_used(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
