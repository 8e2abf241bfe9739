"""A whole model as blocks: its scores, their calibration, its rule, and the rows that it will not decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from seuil.calibration.calibrator import LARGEST_PROBABILITY, Bend, Calibrator
from seuil.decisions.costs import OUTCOMES, Costs
from seuil.decisions.rules import TIE_TOLERANCE, ActionRule, ThresholdRule
from seuil.export.blocks import LOWEST_EXPONENT, Block, Operand, as_block, join
from seuil.export.inputs import BLANK, UNSEEN, Inputs, Kind
from seuil.export.predictor_blocks import Reading, logits_of
from seuil.features.categories import CategoryEncoder
from seuil.features.level import LevelEncoder
from seuil.inputs.scores import CLAMP_TOLERANCE, loosest_sum_tolerance
from seuil.inputs.space import LabelSpace
from seuil.io.statuses import DECIDED, REVIEW, UNREADABLE
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.scorers import ColumnScorer, ModelScorer

_TINY, _HUGE = 1e-300, 1e300


@dataclass(frozen=True)
class Program:
    """What a back end writes. A decision is the `words` that its columns of codes choose, one after the other."""

    inputs: Inputs
    classes: list[str]
    probabilities: Block  # of each class
    decision: Block
    words: list[list[str]]  # for each column of `decision`
    status: Block  # a position in `STATUSES`; a constant if every row is decided

    @property
    def outputs(self) -> list[Block]:
        """Its three blocks."""
        return [self.probabilities, self.decision, self.status]


def program_of(model: FittedModel, inputs: Inputs, as_text: Sequence[Kind]) -> Program:
    """A row is `unreadable` where `predict` would refuse it, or where a cell that may come `as_text` is misspelt."""
    pipeline, space, scorer = model.pipeline, model.space, model.pipeline.scorer
    classes, unreadable = list(map(str, space.classes)), [inputs.malformed(as_text)]
    titles = [""] if space.task == "binary" else [f" {name}" for name in classes]
    if isinstance(scorer, ModelScorer):
        scores = logits_of(scorer.predictor, Reading(scorer.encoder, inputs, [f"points{own}:" for own in titles]))
    else:
        assert isinstance(scorer, ColumnScorer)
        scores, refused = _given_scores(scorer, space, inputs)
        unreadable.append(refused)
    scores = scores.named([f"score{own}" for own in titles])
    logits = _calibrated(pipeline.calibrator, scores).named([f"calibrated logit{own}" for own in titles])
    if space.task == "multiclass":
        probabilities = _softmax(logits)
    else:
        probabilities = _sigmoid(
            logits if space.task == "multilabel" else logits * ([-1, 1] if space.positive else [1, -1])
        )

    rule = pipeline.rule
    assert rule.scale == "logit", "a pipeline's rule decides on calibrated logits"
    if isinstance(rule, ThresholdRule):
        if model.row_costs is not None:
            unreadable.append(inputs.missing(model.row_costs.columns).across("any"))
        decision, words, review = _by_threshold(rule, logits, model.row_costs, inputs)
    else:
        assert isinstance(rule, ActionRule)
        decision, review = _by_action(rule, logits)
        words = [list(map(str, rule.actions))]
    if review is not None and isinstance(scorer, ModelScorer):
        review = review | _outliers(scorer, inputs)
    status: Operand = DECIDED if review is None else review.where(REVIEW, DECIDED)
    if refusals := [own for own in unreadable if own is not None]:
        status = reduce(or_, refusals).where(UNREADABLE, status)
    return Program(inputs, classes, probabilities.at_most(LARGEST_PROBABILITY), decision, words, as_block(status))


def _given_scores(scorer: ColumnScorer, space: LabelSpace, inputs: Inputs) -> tuple[Block, Block]:
    values, missing = inputs.unbounded(scorer.columns)
    refused, values = missing.across("any"), values.at_least(-_HUGE).at_most(_HUGE)
    if scorer.scale == "probability":
        refused |= ((values < -CLAMP_TOLERANCE) | (values > 1 + CLAMP_TOLERANCE)).across("any")
        values = values.at_least(0).at_most(1)
        if values.width > 1 and space.task != "multilabel":
            refused |= (values.across("sum") - 1).each("abs") > loosest_sum_tolerance(values.width)
    if space.task == "binary" and values.width > 1:
        own = values[space.positive]
        values = own - values[1 - space.positive] if scorer.scale == "logit" else own
    return values, refused


def _log(values: Block) -> Block:
    """That of 0 is lower than any limit of a calibrator."""
    return (values > 0).where(values.at_least(5e-324).each("log"), -_HUGE)


def _sigmoid(logits: Block) -> Block:
    return 1 / (1 + (0 - logits).at_most(-LOWEST_EXPONENT).exp())


def _softmax(logits: Block) -> Block:
    powers = (logits - logits.across("largest")).exp()
    return powers / powers.across("sum")


def _log_odds(logits: Block) -> Block:
    """Each class against all the others, which are summed apart so that nothing cancels."""
    z = logits - logits.across("largest")
    return z - (z.exp() @ (1 - np.eye(z.width))).each("log")


def _calibrated(calibrator: Calibrator, scores: Block) -> Block:
    is_probability, z = calibrator.scale == "probability", scores
    if calibrator.space.task == "multiclass":
        z = _log(z) if is_probability else z
        z = z - z.across("largest")
    elif is_probability:
        z = _log(z) - _log(1 - z)
    z = z.at_least(calibrator.limits[0]).at_most(calibrator.limits[1])
    if calibrator.one_against_rest:
        z = _log_odds(z)
    if calibrator.bends:
        z = _bent(z, calibrator.bends * (z.width // len(calibrator.bends)))
    if calibrator.one_against_rest:
        z = z.at_most(0) - (1 + (0 - z.each("abs")).exp()).each("log")
    if calibrator.mixing is not None:
        z = z * calibrator.mixing if calibrator.mixing.ndim == 1 else z @ calibrator.mixing
    return z + calibrator.offsets


def _bent(z: Block, bends: Sequence[Bend]) -> Block:
    before, after = (as_block([np.diff(bend.y)[end] / np.diff(bend.x)[end] for bend in bends]) for end in (0, -1))
    first, last = (as_block([bend.x[end] for bend in bends]) for end in (0, -1))
    if all(len(bend.x) == 2 for bend in bends):
        return (z - first) * before + [bend.y[0] for bend in bends]
    inside = z.interpolate([bend.x for bend in bends], [bend.y for bend in bends])
    return inside + before * (z - first).at_most(0) + after * (z - last).at_least(0)


def _by_threshold(
    rule: ThresholdRule, logits: Block, row_costs: Costs | None, inputs: Inputs
) -> tuple[Block, list[list[str]], Block | None]:
    cuts, low, high = (rule.cuts, rule.low, rule.high) if row_costs is None else _cuts_by_row(row_costs, inputs)
    review = None if low is None or high is None else ((logits >= low) & (logits < high)).across("any")
    flagged, names = (logits >= cuts).where(1, 0), list(map(str, rule.space.classes))
    if rule.space.task == "binary":
        return flagged, [names if rule.space.positive else names[::-1]], review
    has_earlier = (flagged @ np.triu(np.ones((len(names), len(names))), 1)).at_most(1)
    return flagged * (1 + has_earlier), [["", name, f"|{name}"] for name in names], review


def _cuts_by_row(costs: Costs, inputs: Inputs) -> tuple[Block, Block | None, Block | None]:
    """As `bayes_cuts` gives them, on the scale of logits."""

    def amount(outcome: str) -> Block:
        stated, sign = getattr(costs, outcome), -1 if costs.negated else 1
        if not isinstance(stated, str):
            return as_block(sign * stated)
        return inputs.values([stated.removeprefix("-")]) * (-sign if stated.startswith("-") else sign)

    def break_even(loss: Block, gain: Block) -> Block:
        cut = loss.at_least(_TINY).each("log") - gain.at_least(_TINY).each("log")
        return (gain <= 0).where(np.inf, (loss <= 0).where(-np.inf, cut))

    tp, fp, fn, tn = map(amount, OUTCOMES)
    cuts = break_even(fp - tn, fn - tp)
    if costs.review is None:
        return cuts, None, None
    fee = as_block(costs.review)
    low, high = break_even(fee, fn - tp - fee), break_even(fp - tn - fee, fee)
    return cuts, low.at_most(cuts), high.at_least(cuts)


def _by_action(rule: ActionRule, logits: Block) -> tuple[Block, Block | None]:
    """Each row's position among the rule's actions, and whether it goes to review."""
    space, costs, reviews = rule.space, rule.cost_matrix, []
    z = logits * ([0, 1] if space.positive else [1, 0]) if space.task == "binary" else logits
    action = guess = (z if rule.offsets is None else z + rule.offsets).across("argmax")
    if costs is not None:
        chances = _softmax(z)
        expected = 1 - chances if costs.amounts is None else chances @ costs.amounts
        if costs.amounts is not None:
            action = (0 - expected).across("argmax")
            classes = action.look_up(
                [np.array([space.classes.index(own) if own in space.classes else -1 for own in rule.actions])]
            )
            guess = (classes >= 0).where(classes, guess)
        if costs.review is not None:
            least, tolerance = (
                0 - (0 - expected).across("largest"),
                TIE_TOLERANCE * expected.each("abs").across("largest"),
            )
            reviews.append(chances @ costs.review[:, None] < least - tolerance)
    if rule.least_odds is not None:
        reviews.append(guess.equals(np.arange(space.size)).where(_log_odds(z), 0).across("sum") < rule.least_odds)
    if rule.review_class is not None:
        reviews.append(guess.equals(rule.review_class))
    return action, reduce(or_, reviews) if reviews else None


def _outliers(scorer: ModelScorer, inputs: Inputs) -> Block:
    """As `outlier_codes` finds them: one number out of range, or mostly unusual cells."""
    count = len(scorer.column_names)
    columns = list(zip(scorer.column_names, scorer.encoder.parts, scorer.profiles, strict=False))
    quantities = [own for own in columns if not isinstance(own[1], CategoryEncoder)]
    categories = [own for own in columns if isinstance(own[1], CategoryEncoder)]
    empty, unusual, found = [], [], []
    if quantities:
        names = [name for name, _, _ in quantities]
        clocks = [isinstance(part, LevelEncoder) and part.is_clock for _, part, _ in quantities]
        low, high = np.where(clocks, [[-np.inf], [np.inf]], np.array([(own.low, own.high) for *_, own in quantities]).T)
        empty.append(inputs.missing(names))
        found.append((~empty[0] & ((inputs.values(names) < low) | (inputs.values(names) > high))).across("any"))
    if categories:
        codes = inputs.codes([name for name, _, _ in categories])
        empty.append(codes.equals(BLANK))
        unusual.append(codes.equals(UNSEEN).where([profile.low > 0 for *_, profile in categories], 0))
    is_empty = join(empty)
    unusual.append(is_empty.where([not (own.gaps and count > 1) for *_, own in quantities + categories], 0))
    found += [2 * join(unusual).across("sum") > count, ~(~is_empty).across("any")]
    outliers: Block = reduce(or_, found)
    return outliers
