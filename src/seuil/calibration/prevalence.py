"""Correct for a mix of classes in use that is not the sample's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from seuil.arrays import Floats
from seuil.calibration.calibrator import Calibrator
from seuil.errors import SeuilError
from seuil.inputs.options import named_values, number_in
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.metrics.tally import class_weights

# The positive class's share, as `0.02` or `"2%"`; or the classes' shares, as a mapping or as `"a=0.7,b=0.2"`.
Prevalence: TypeAlias = float | str | Mapping[Any, float | str]

_SUM_TOLERANCE = 0.011  # lets three shares of 0.33 pass


def class_shares(prevalence: Prevalence, space: LabelSpace) -> Floats:
    """Each class's share of the rows in use. One class may be left out, and then has what the others leave."""
    if space.task == "multilabel":
        raise SeuilError("prevalence_multilabel")
    shares = np.full(space.size, np.nan)
    for name, share in _shares_by_name(prevalence, space).items():
        shares[space.find(name, "prevalence")] = number_in(share, "prevalence")
    out_of_range = (shares <= 0) | (shares >= 1)
    if out_of_range.any():
        raise SeuilError("must_be_share", option="prevalence", value=shares[out_of_range][0])
    missing = np.isnan(shares)
    if missing.sum() == 1 and np.nansum(shares) < 1:
        shares[missing] = 1 - np.nansum(shares)
    if np.isnan(shares).any() or abs(shares.sum() - 1) >= _SUM_TOLERANCE:
        raise SeuilError("prevalence_by_class", classes=space.classes)
    return np.asarray(shares / shares.sum())


def corrected(calibrator: Calibrator, sample: Predictions, shares: Floats, support: Floats | None = None) -> Calibrator:
    """The calibrator under Bayes' rule: each class's odds are multiplied by how much commoner it is in use.

    `support` is the weight of each class over all the rows, if the sample is only some of them.
    """
    space = sample.space
    shifts = np.log(_prior_ratios(sample, shares, support))
    if space.task == "binary":
        shifts = shifts[space.positive] - shifts[1 - space.positive]
    return replace(calibrator, offsets=calibrator.offsets + shifts)


def reweighted(predictions: Predictions, shares: Floats | None, support: Floats | None = None) -> Predictions:
    """The rows, weighted to have the mix of classes in use.

    `support` is the weight of each class over all the rows, if these are only some of them.
    """
    if shares is None:
        return predictions
    weights = 1.0 if predictions.weights is None else predictions.weights
    return replace(predictions, weights=_prior_ratios(predictions, shares, support)[predictions.truth] * weights)


def _shares_by_name(prevalence: Prevalence, space: LabelSpace) -> Mapping[Any, float | str]:
    if isinstance(prevalence, Mapping):
        return prevalence
    if isinstance(prevalence, str) and "=" in prevalence:
        return named_values(prevalence, "prevalence")
    if space.task != "binary":
        raise SeuilError("prevalence_by_class", classes=space.classes)
    return {space.positive_class: prevalence}


def _prior_ratios(predictions: Predictions, shares: Floats, support: Floats | None) -> Floats:
    """Each class's share in use over its share of the rows; 1 for a class that the model does not know."""
    if support is None:
        support = class_weights(predictions)
    known = support[: len(shares)]
    if not known.all():
        raise SeuilError("prevalence_absent", value=predictions.space.classes[int(support.argmin())])
    ratios = np.ones(len(support))
    ratios[: len(shares)] = shares * known.sum() / known
    return ratios
