"""What every command shares: results on stdout; progress, warnings and errors on stderr."""

import functools
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from seuil import progress
from seuil.errors import SeuilError, check_choice
from seuil.messages import LANGUAGES, Message, say

_INPUTS = ("data", "model", "like", "from_", "validation", "costs", "gains")


@dataclass(frozen=True)
class Output:
    """Where and how a command speaks. It also listens to progress."""

    inputs: list[object]
    json: bool = False
    asked_lang: str | None = None
    report: Path | None = None
    examples: bool = True

    @property
    def lang(self) -> str:
        """The language of `--lang`, or else of `SEUIL_LANG`, or else English."""
        lang = self.asked_lang or os.environ.get("SEUIL_LANG")
        return lang if lang in LANGUAGES else "en"

    def reserve(self, path: Path) -> None:
        """Refuse, before long work, a file that cannot be written or that the command reads."""
        from seuil.io.atomic import check_destination

        check_destination(path, self.inputs)

    def tell(self, message: Message, colour: str | None = None) -> None:
        """One line on stderr."""
        typer.secho(message.text(self.lang, command_line=True), err=True, fg=colour)

    def warn(self, warnings: Iterable[Message]) -> None:
        """Each warning on its own line."""
        for warning in warnings:
            self.tell(say("warning", text=warning), "yellow")

    def present(self, result: Any) -> None:
        """Print a result as JSON or as text, then its warnings."""
        from rich.console import Console

        from seuil.report.sentences import HEADLINE_WARNINGS
        from seuil.report.terminal import Page, show

        if self.report is not None:  # first, since the reader of a pipe may not wait for all the text
            result.to_html(self.report, lang=self.lang, examples=self.examples)
        plain = result.to_dict(self.lang, command_line=True)
        if self.json:
            typer.echo(json.dumps(plain, allow_nan=False))
        else:
            show(Page(Console(highlight=False, width=None if sys.stdout.isatty() else 120), self.lang), plain)
            typer.echo()
        self.warn(w for w in result.warnings if self.json or w.code not in HEADLINE_WARNINGS)
        if self.report is not None:
            self.tell(say("report_saved", path=self.report))

    @contextmanager
    def stage(self, title: Message, steps: int | None) -> Iterator[Callable[[], None]]:
        """A progress bar, on a terminal."""
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        console = Console(stderr=True)
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
            yield functools.partial(bars.advance, bars.add_task(title.text(self.lang), total=steps))

    def notice(self, message: Message) -> None:
        """A line of progress."""
        self.tell(message)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """A command that gets an `Output` and the options given, and turns a user's mistake into one message and exit 2."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        named = [given[name] for name in _INPUTS if name in given]
        inputs = [path for value in named for path in (value if isinstance(value, list) else [value])]
        shown = (given.pop("json", False), given.pop("lang", None), given.pop("report", None))
        output = Output(inputs, *shown, examples=not given.pop("no_examples", False))
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            check_choice("lang", output.asked_lang or "en", LANGUAGES)
            if output.report is not None:
                output.reserve(output.report)
                if "out" in given and given["out"].resolve() == output.report.resolve():
                    raise SeuilError("options_clash", one="out", other="report")
            with progress.listening(output):
                command(output, **given)
        except (SeuilError, MemoryError) as error:
            output.tell(
                say("error", text=error.message if isinstance(error, SeuilError) else say("out_of_memory")), "red"
            )
            raise typer.Exit(2) from None

    return run
