"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
from typing import Annotated

import typer

from seuil.cli import define, demo, model_commands, score_commands
from seuil.cli.application import app
from seuil.cli.session import guarded
from seuil.version import __version__

__all__ = ["app", "main"]

app.command()(guarded(demo.demo))
for _command in (
    model_commands.train,
    model_commands.test,
    model_commands.predict,
    model_commands.info,
    score_commands.evaluate,
    score_commands.compare,
    model_commands.tune,
):
    app.command(no_args_is_help=True)(guarded(_command))
app.command()(guarded(define.define))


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
    app(prog_name="seuil")
