"""The page of commands, from the command line's own help texts."""

import typer

from scripts.reference.markdown import code_list, table
from souveraine_cli.main import app

INTRODUCTION = """\
# Commands

`souveraine COMMAND --help` shows the same text. A command that fails prints one line on standard error and
exits with code 1. `souveraine server` is another name for `souveraine up`.

`serve` takes `gateway`, `turn`, `n1`, `n25`, `n100`, `memfs` or `bifrost`. Its `--host` and `--port` apply to
gateway, memfs and bifrost. `status --json` prints `running`, `healthy`, `url` and `processes`, each with a
`name` and a `pid`.

Many commands share these options. [Run the server](../guide/running.md#point-a-command-at-a-server) explains
how they choose a server and a user.
"""
SHARED_OPTIONS_OF = "agents list"
"""The command whose options are exactly the shared ones."""


def page():
    root = typer.main.get_command(app)
    commands = dict(_commands(root))
    shared = [_described(option) for option in commands[SHARED_OPTIONS_OF].params]
    yield INTRODUCTION
    yield table(("Option", "Meaning"), shared)
    yield "`souveraine` by itself takes these, for bash, zsh and fish:"
    yield table(("Option", "Meaning"), map(_described, root.params))
    for name, command in sorted(commands.items()):
        arguments = [_usage(one) for one in command.params if _is_argument(one)]
        own = [one for one in command.params if _described(one) not in shared]
        yield f"## {name}"
        yield f"`{' '.join(['souveraine', name, *arguments])}`"
        yield command.help
        if rows := [_described(one) for one in own if one.help or not _is_argument(one)]:
            yield table(("Argument or option", "Meaning"), rows)
        yield f"Shared options: {code_list(one.opts[0] for one in command.params if one not in own)}"


def _commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix}{name} ")
        elif not command.hidden:
            yield prefix + name, command


def _is_argument(parameter):
    return parameter.param_type_name == "argument"


def _placeholder(parameter):
    return (parameter.metavar or parameter.name.upper()).strip("[]")


def _usage(argument):
    return _placeholder(argument) if argument.required else f"[{_placeholder(argument)}]"


def _described(parameter):
    """A table's row: how the parameter is written, and what it means."""
    notes = [parameter.help]
    if _is_argument(parameter):
        written = _placeholder(parameter)
    else:
        written = ", ".join(parameter.opts) + ("" if parameter.is_flag else f" {_placeholder(parameter)}")
        notes.append(parameter.required and "Required.")
    notes.append(parameter.default and f"Default: `{parameter.default}`.")
    notes.append(parameter.envvar and f"Also read from `{parameter.envvar}`.")
    return f"`{written}`", " ".join(filter(None, notes))
