"""Sentences and tables on a terminal. Users' text is printed as it is: no markup or control code has any effect."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from seuil.messages import Message, say
from seuil.report.sentences import Json
from seuil.report.tables import Grid
from seuil.report.words import Words


class Page(Words):
    """Writes to a console. Unless it is `verbose`, a result is told in brief."""

    def __init__(self, console: Console, words: Words, *, verbose: bool = False) -> None:
        super().__init__(words.lang, command_line=words.command_line, documents=words.documents)
        self.console, self.verbose, self._is_blank = console, verbose, True

    def name(self, figure: str) -> str:
        """In English, the name that options and JSON use."""
        return figure if self.lang == "en" else super().name(figure)

    def under_value(self, figure: Json) -> str:
        """With a dash, since a terminal is narrow, unless that would stand beside a minus."""
        if figure["low"] < 0:
            return self.interval(figure)
        return f"{self.number(figure['low'])}–{self.number(figure['high'])}"

    def line(self, content: Message | str, style: str = "") -> None:
        """One sentence, or a few."""
        self.console.print(Text(self.words(content), style), soft_wrap=True)
        self._is_blank = False

    def paragraph(self, lines: Iterable[Message | str], style: str = "") -> None:
        """Sentences, each on its line, apart from what came before."""
        if not self._is_blank:
            self.console.print()
        for content in lines:
            self.line(content, style)

    def offer_more(self) -> None:
        """Say how to see the rest."""
        if not self.verbose:
            self.paragraph([say("more_on_request" if self.command_line else "more_in_python")], "dim")

    def section(self, title: Message, lines: Iterable[Message | str] = ()) -> None:
        """A heading, and sentences under it."""
        self.paragraph([title], "bold")
        for content in lines:
            self.line(f"  {self.words(content)}")

    def table(self, header: Sequence[Message | str], rows: Iterable[Sequence[Message | str]], left: int = 1) -> None:
        """Columns after the first `left` are aligned to the right."""
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(header), padding=(0, 1, 0, 0)
        )
        for position, title in enumerate(header):
            table.add_column(Text(self.words(title)), justify="left" if position < left else "right", overflow="fold")
        for row in rows:
            table.add_row(*(Text(self.words(cell)) for cell in row))
        self.console.print(Padding(table, (0, 0, 0, 2), expand=False))

    def grid(self, grid: Grid | None, left: int = 1, most: int | None = None) -> None:
        """The first rows of a report's table. The notes of a row's cells, such as intervals, go on a line under it."""
        if grid is None:
            return
        rows = []
        for cells in grid.rows[:most]:
            rows.append([cell.text for cell in cells])
            if any(cell.note for cell in cells):
                rows.append([cell.note for cell in cells])
        self.table(grid.header, rows, left)
        if unlisted := len(grid.rows) - len(grid.rows[:most]):
            self.line(f"  {self('and_so_many_more', count=unlisted)}")
