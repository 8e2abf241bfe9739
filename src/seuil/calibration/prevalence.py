"""Correct for a mix of classes in use that is not the sample's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.calibration.calibrator import Calibrator
from seuil.errors import SeuilError
from seuil.inputs.options import named_values, number_in
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.metrics.tally import class_weights


def class_shares(prevalence: Any, space: LabelSpace) -> Floats:
    """Each class's share, from the positive class's, or from `class=share` pairs."""
    if space.task == "multilabel":
        raise SeuilError("prevalence_multilabel")
    if isinstance(prevalence, str) and "=" in prevalence:
        prevalence = named_values(prevalence, "prevalence")
    if not isinstance(prevalence, Mapping):
        if space.task != "binary":
            raise SeuilError("prevalence_by_class", classes=space.classes)
        prevalence = {space.positive_class: prevalence}
    shares = np.full(space.size, np.nan)
    for name, share in prevalence.items():
        shares[space.find(name, "prevalence")] = number_in(share, "prevalence")
    if ((shares <= 0) | (shares >= 1)).any():
        raise SeuilError("must_be_share", option="prevalence", value=shares[(shares <= 0) | (shares >= 1)][0])
    if np.isnan(shares).sum() == 1 and np.nansum(shares) < 1:
        shares[np.isnan(shares)] = 1 - np.nansum(shares)
    if not abs(shares.sum() - 1) < 0.011:
        raise SeuilError("prevalence_by_class", classes=space.classes)
    return np.asarray(shares / shares.sum())


def corrected(calibrator: Calibrator, sample: Predictions, shares: Floats, found: Floats | None = None) -> Calibrator:
    """Bayes' rule: each class's odds are multiplied by how much commoner it is in use."""
    shifts, space = np.log(_factors(sample, shares, found)), sample.space
    shift = shifts[space.positive] - shifts[1 - space.positive] if space.task == "binary" else shifts
    return replace(calibrator, offsets=calibrator.offsets + shift)


def reweighted(p: Predictions, shares: Floats | None, found: Floats | None = None) -> Predictions:
    """The rows, weighted to have the mix of classes in use. `found` weighs the classes, if these are only some rows."""
    if shares is None:
        return p
    return replace(p, weights=_factors(p, shares, found)[p.truth] * (1.0 if p.weights is None else p.weights))


def _factors(p: Predictions, shares: Floats, found: Floats | None) -> Floats:
    found = class_weights(p) if found is None else found
    if not found[: len(shares)].all():
        raise SeuilError("prevalence_absent", value=p.space.classes[int(found.argmin())])
    factors = np.ones(len(found))  # for classes that the model does not know
    factors[: len(shares)] = shares * found[: len(shares)].sum() / found[: len(shares)]
    return factors
