"""The commands as one product."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from souveraine_cli.main import app

MANUAL = Path(__file__).parents[2] / "docs/cli.md"


def commands(group=None, path=()):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), [option.opts for option in command.params]


def test_listings_take_json_and_a_flag_has_one_spelling():
    spellings = {}
    for path, options in commands():
        if path[-1] in ("list", "ls", "log", "show", "status", "audit", "beliefs"):
            assert ["--json"] in options, path
        assert ["--data-dir"] in options, path
        for names in options:
            assert all(spellings.setdefault(name, names) == names for name in names), (path, names)


def test_the_manual_lists_every_command():
    listed = re.findall(r"`([^`]+)`", MANUAL.read_text().partition("\n## ")[0])
    for path, _ in commands():
        assert any(set(path) <= set(re.findall(r"[\w-]+", entry)) for entry in listed), path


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
