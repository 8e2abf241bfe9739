from contextlib import contextmanager

import pytest
from rich.progress import Progress
from samples import shops

import seuil
from seuil import progress
from seuil.cli.progress_bar import TimeLeftColumn


@pytest.mark.parametrize(
    ("done", "lang", "shown"), [(0, "en", ""), (25, "en", "0:01:31 left"), (25, "fr", "0:01:31"), (100, "en", "")]
)
def test_the_time_left_follows_the_mean_pace(done, lang, shown):
    clock = [0.0]
    bars = Progress(get_time=lambda: clock[0], disable=True)
    task = bars.add_task("fitting", total=100)
    clock[0] = 30.0
    bars.advance(task, done)
    text = TimeLeftColumn(lang).render(bars.tasks[0]).plain
    assert shown in text
    assert bool(text) == bool(shown)


def test_fitting_has_a_known_number_of_steps_and_takes_them_all():
    counts = {}

    class Listener:
        @contextmanager
        def stage(self, title, steps):
            taken = []
            yield lambda: taken.append(1)
            counts[title.code] = (steps, len(taken))

    with progress.listening(Listener()):
        seuil.train(shops(300), "status", effort="quick")
    steps, taken = counts["stage_fitting"]
    assert steps == taken > 20
