"""What every command shares: results on stdout; progress, warnings and errors on stderr."""

import functools
import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from seuil import progress
from seuil.errors import SeuilError
from seuil.messages import Message, say

if TYPE_CHECKING:
    from seuil.report.terminal import Page


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """A command that shows progress, and turns a user's mistake into one message and exit code 2."""

    @functools.wraps(command)
    def run(**kwargs: Any) -> None:
        lang = str(kwargs.get("lang", "en"))
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            with progress.listening(_Bars(lang)):
                command(**kwargs)
        except (SeuilError, MemoryError) as error:
            tell(
                say("error", text=error.message if isinstance(error, SeuilError) else say("out_of_memory")), lang, "red"
            )
            raise typer.Exit(2) from None

    return run


def tell(message: Message, lang: str = "en", colour: str | None = None) -> None:
    """One line on stderr."""
    typer.secho(message.text(lang, command_line=True), err=True, fg=colour)


def tell_warnings(warnings: Iterable[Message], lang: str = "en") -> None:
    """Each warning on its own line."""
    for warning in warnings:
        tell(say("warning", text=warning), lang, "yellow")


def present(result: Any, show: "Callable[[Page, dict[str, Any]], None]", as_json: bool, lang: str = "en") -> None:
    """Print a result as JSON or as text, then its warnings."""
    from rich.console import Console

    from seuil.report.sentences import HEADLINE_WARNINGS
    from seuil.report.terminal import Page

    plain = result.to_dict(lang, command_line=True)
    if as_json:
        typer.echo(json.dumps(plain, allow_nan=False))
    else:
        show(Page(Console(highlight=False, width=None if sys.stdout.isatty() else 120), lang), plain)
        typer.echo()
    tell_warnings((w for w in result.warnings if as_json or w.code not in HEADLINE_WARNINGS), lang)


class _Bars:
    def __init__(self, lang: str) -> None:
        self.lang = lang

    @contextmanager
    def stage(self, title: Message, steps: int | None) -> Iterator[Callable[[], None]]:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        console = Console(stderr=True)
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
            yield functools.partial(bars.advance, bars.add_task(title.text(self.lang), total=steps))

    def notice(self, message: Message) -> None:
        tell(message, self.lang)
