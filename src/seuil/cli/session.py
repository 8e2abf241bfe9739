"""What every command shares: results on stdout; progress, warnings and errors on stderr."""

import errno
import functools
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import typer

from seuil import progress
from seuil.errors import SeuilError, check_choice, write_error
from seuil.io.atomic import is_standard_output, reserve_destination
from seuil.messages import LANGUAGES, Message, say
from seuil.persistence.overwrite_guard import guarding

if TYPE_CHECKING:
    from seuil.api.results import Language, Result

_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Output:
    """Where and how a command speaks. It also listens to progress."""

    json: bool = False
    asked_lang: str | None = None
    report: Path | None = None
    examples: bool = True
    verbose: bool = False
    documents: bool = False  # whether to speak of documents, and not of rows

    @property
    def chosen_lang(self) -> "Language | None":
        """The language of `--lang`, or else of `SEUIL_LANG`, if either names one."""
        lang = self.asked_lang or os.environ.get("SEUIL_LANG")
        return cast("Language", lang) if lang in LANGUAGES else None

    @property
    def lang(self) -> "Language":
        """The chosen language, or else English."""
        return self.chosen_lang or "en"

    def reserve(self, path: Path) -> None:
        """Refuse, before long work, a file that cannot be written. The command is stopped if it reads that file."""
        reserve_destination(path)

    def tell(self, message: Message, colour: str | None = None) -> None:
        """One line on stderr."""
        typer.secho(message.text(self.lang, command_line=True, documents=self.documents), err=True, fg=colour)

    def warn(self, warnings: Iterable[Message | str]) -> None:
        """Each warning on its own line."""
        for warning in warnings:
            self.tell(say("warning", text=warning), "yellow")

    def present(self, result: "Result") -> None:
        """Print a result as JSON or as text, then its warnings."""
        from rich.console import Console

        from seuil.report.console import Page
        from seuil.report.terminal import show, untold_warnings

        if self.report is not None:  # first, since the reader of a pipe may not wait for all the text
            result.to_html(self.report, lang=self.lang, examples=self.examples)
        if self.json:
            typer.echo(json.dumps(result.to_dict(self.lang, command_line=True), allow_nan=False))
            self.warn(result.warnings)
        else:
            shown, words = result._shown(self.lang, True)
            console = Console(highlight=False, width=None if sys.stdout.isatty() else 120)
            show(Page(console, words, verbose=self.verbose), shown)
            self.warn(untold_warnings(shown))
        if self.report is not None:
            self.tell(say("report_saved", path=self.report))

    @contextmanager
    def stage(self, title: Message, steps: int | None) -> Iterator[Callable[[], None]]:
        """A progress bar, on a terminal."""
        from seuil.cli.progress_bar import progress_bar

        with progress_bar(title, steps, self.lang) as advance:
            yield advance

    def notice(self, message: Message) -> None:
        """A line of progress."""
        self.tell(message)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """A command that gets an `Output` and the options given, and turns a user's mistake into one message and exit 2."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        shown = (given.pop("json", False), given.pop("lang", None), given.pop("report", None))
        output = Output(*shown, examples=not given.pop("no_examples", False), verbose=given.pop("verbose", False))
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        with reporting_errors(output), guarding(), progress.listening(output), ExitStack() as stack:
            check_choice("lang", output.asked_lang or "en", LANGUAGES)
            out, report = given.get("out"), output.report
            if report is not None:
                output.reserve(report)
                if out is not None and os.path.realpath(out) == os.path.realpath(report) != os.devnull:
                    raise SeuilError("options_clash", one="out", other="report")
            # A file that is sent to standard output has it to itself.
            if any(isinstance(value, Path) and is_standard_output(value) for value in (report, *given.values())):
                stack.enter_context(redirect_stdout(sys.stderr))
            command(output, **given)

    return run


@contextmanager
def reporting_errors(output: Output) -> Iterator[None]:
    """Turn a user's mistake, or a lack of memory or of disk space, into one message and exit 2."""
    try:
        yield
    except BrokenPipeError:  # the reader has had enough, and Typer exits without a word
        raise
    except (SeuilError, MemoryError, OSError) as error:
        with suppress(OSError):  # stderr may be what cannot be written
            output.tell(say("error", text=_explanation(error)), "red")
        raise typer.Exit(2) from None


def _explanation(error: SeuilError | MemoryError | OSError) -> Message:
    if isinstance(error, SeuilError):
        return error.message
    if isinstance(error, MemoryError):
        return say("out_of_memory")
    if error.errno in _WRITE_ERRORS:
        return write_error(error.filename or say("the_output"), error).message
    return say("system_error", why=str(error))
