"""A summary of decisions, under the classes that later rows have revealed."""

from dataclasses import replace

import numpy as np

from seuil.arrays import Floats
from seuil.evaluation.summary import Summary
from seuil.inputs.space import LabelSpace
from seuil.metrics.tallies.confusion import Confusion, Counts


def relabelled(summary: Summary, space: LabelSpace) -> Summary:
    """A summary under other classes. Those that are added, or left out, have had no row and no decision so far."""
    old, position = summary.tally, {name: k for k, name in enumerate(space.classes)}
    places = np.array([position.get(name, -1) for name in summary.like.space.classes])

    def moved(values: Floats, absent: Floats | float = 0.0) -> Floats:
        wider = np.zeros((*values.shape[:-1], space.size)) + absent
        wider[..., places[places >= 0]] = values[..., places >= 0]
        return wider

    def counts(c: Counts | None) -> Counts | None:
        return None if c is None else Counts(moved(c.tp), moved(c.fp), moved(c.fn), moved(c.tn, c.total[..., :1]))

    moments, cells = dict(old.moments), old.confusion
    if space.task == "multilabel" and "hamming_loss" in moments:
        moments["hamming_loss"] = moments["hamming_loss"].scaled(len(places) / space.size)
    if cells is not None:
        cells = Confusion(space.size, places[cells.truth], places[cells.decided], cells.weights, cells.squares)
    means = {name: np.asarray(own.mean) for name, own in moments.items()}
    tally = replace(
        old,
        sums=replace(
            old.sums, space=space, support=moved(old.sums.support), counts=counts(old.sums.counts), means=means
        ),
        class_rows=moved(old.class_rows),
        confusion=cells,
        squares=counts(old.squares),
        moments=moments,
        resampled=counts(old.resampled),
    )
    return Summary(replace(summary.like, space=space), tally, ())
