"""Why a figure has no value, and what a reader should know of those that have one."""

from collections.abc import Sequence

import numpy as np

from seuil.messages import Message, say
from seuil.metrics.figures import Figure, Sums


def reason(figure: Figure, value: float) -> Message | None:
    """Why a value is undefined or infinite."""
    if np.isinf(value):
        return say("infinite_loss")
    if not np.isnan(value):
        return None
    if figure.average in (None, "micro"):
        return say(figure.metric.undefined)
    return say("nothing_to_average")


def average_caveats(figures: Sequence[Figure], sums: Sums) -> list[Message]:
    """The classes that an average counts as 0 or leaves out, by name."""
    # Figures with the same caveat, for the same reason and the same classes, share one message.
    affected: dict[tuple[str, str, tuple[int, ...]], list[str]] = {}
    for figure in figures:
        if figure.average not in ("macro", "weighted"):
            continue
        values = sums.by_class(figure.metric)
        if figure.metric.reads == "sweep":
            code = "left_out_of_average"
            undefined = np.isnan(values)
        else:
            code = "zero_in_average"
            undefined = np.isnan(values) & (sums.shares(figure, values) > 0)
        classes = tuple(np.flatnonzero(undefined).tolist())
        if classes:
            affected.setdefault((code, figure.metric.undefined, classes), []).append(figure.name)
    return [
        say(code, classes=[sums.space.classes[k] for k in classes], figures=names, why=say(why))
        for (code, why, classes), names in affected.items()
    ]
