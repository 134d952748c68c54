"""The commands are consistent with each other."""

import typer

from souveraine_cli.main import app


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
