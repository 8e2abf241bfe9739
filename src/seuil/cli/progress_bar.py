"""A stage of work on a terminal: its bar, the time spent and the time left."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn, TimeElapsedColumn
from rich.text import Text

from seuil.messages import Message, say

_TELLING_SHARE = 0.03  # of the steps; fewer say little about the pace


class TimeLeftColumn(ProgressColumn):
    """The time left at the mean pace so far. Rich's own column follows the last few seconds, and so leaps about."""

    def __init__(self, lang: str) -> None:
        super().__init__()
        self.lang = lang

    def render(self, task: Task) -> Text:
        """Nothing, until some steps are done."""
        if not task.total or not task.elapsed or not _TELLING_SHARE <= task.completed / task.total < 1:
            return Text()
        left = timedelta(seconds=1 + int(task.elapsed * (task.total / task.completed - 1)))
        return Text(say("time_left", time=str(left)).text(self.lang), style="progress.remaining")


@contextmanager
def progress_bar(title: Message, steps: int | None, lang: str) -> Iterator[Callable[[], None]]:
    """Show a bar while the block lasts, if standard error is a terminal. The callable marks one step done."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn(), TimeLeftColumn(lang))
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        yield partial(bars.advance, bars.add_task(title.text(lang), total=steps))
