"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import os
import sys
from typing import Annotated

import typer

from seuil.cli import define, demo, label_commands, model_commands, score_commands, ship_commands
from seuil.cli.application import app
from seuil.cli.options import Command
from seuil.cli.process import standard_streams, unwind_on_termination
from seuil.cli.repeats import RepeatCheckedCommand
from seuil.cli.session import Output, guarded, reporting_errors
from seuil.version import __version__

__all__ = ["app", "main"]

_COMMANDS: dict[str, list[Command]] = {
    "Start here": [demo.demo, model_commands.train, model_commands.test, model_commands.predict],
    "Get and check labels": [label_commands.label, label_commands.audit],
    "Understand and watch a model": [model_commands.info, model_commands.explain, model_commands.monitor],
    "Run it elsewhere": [ship_commands.export, ship_commands.serve],
    "Any model's scores": [score_commands.evaluate, score_commands.compare, model_commands.tune],
    "Learn": [define.define],
}
for _title, _commands in _COMMANDS.items():
    for _command in _commands:
        _needs_arguments = _command not in (demo.demo, define.define)
        app.command(cls=RepeatCheckedCommand, no_args_is_help=_needs_arguments, rich_help_panel=_title)(
            guarded(_command)
        )


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"seuil {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """From a labelled file to a calibrated, cost-aware classifier, judged with honest error bars."""


def main() -> None:
    """Run the command that the process was given."""
    gc.set_threshold(200_000)  # loading the libraries makes many objects and no garbage
    unwind_on_termination()
    arguments = _arguments()
    # Typer reads the options of every command before it runs one.
    commands = app.registered_commands
    named = [own for own in commands if [getattr(own.callback, "__name__", "")] == arguments[:1]]
    if named and arguments[0] != "demo":  # which runs others
        app.registered_commands = named
    try:
        with standard_streams(), reporting_errors(Output()):  # `--help` and `--version` print outside any command
            app(arguments, prog_name="seuil", windows_expand_args=False)
    except typer.Exit as stop:
        sys.exit(stop.exit_code)
    finally:
        app.registered_commands = commands
        gc.freeze()  # or Python, as it exits, would search them all again


def _arguments() -> list[str]:
    """The process's arguments, with `~` expanded on Windows, whose shells leave it. A glob stays one argument."""
    if os.name != "nt":
        return sys.argv[1:]
    return [os.path.expanduser(text) if text.startswith(("~/", "~\\")) else text for text in sys.argv[1:]]  # noqa: PTH111
