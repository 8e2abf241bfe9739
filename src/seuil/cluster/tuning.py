"""`tune` on a cluster."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from seuil.calibration.calibrator import Calibrator
from seuil.calibration.fit import calibrate
from seuil.calibration.prevalence import class_shares, corrected
from seuil.classifier.memory import KnownRows
from seuil.classifier.model import Classifier
from seuil.classifier.scorers import ColumnScorer
from seuil.classifier.sitting import Answers
from seuil.cluster.assessing import Chunk, Reader, assess_pieces
from seuil.cluster.columns import Columns
from seuil.cluster.connection import connected
from seuil.cluster.rows import best_rule, pricing, sample_of
from seuil.decisions.objective import Objective
from seuil.decisions.rules import Rule, decided
from seuil.evaluation.judge import Judge
from seuil.inputs.options import listed
from seuil.messages import merged, say
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.training.crossing import fit_apart
from seuil.training.deciding import Decider


def tune_parts(objective: Objective, given: Mapping[str, Any]) -> Classifier | None:
    """None if the rows are so few that the calibrator's sample would be all of them: one process then does better."""
    answers = Answers(listed(given["score"]), given["score_prefix"])
    columns = Columns.find(answers, given, pricing(objective))
    with connected(given["cluster"]):
        rows, target = columns.survey()
        if not rows.many:
            return None
        shares = None if given["prevalence"] is None else class_shares(given["prevalence"], rows.space)
        objective.check(
            rows.space, weighted=target.weights is not None, grouped=rows.grouped, reweighted=shares is not None
        )
        decider = Decider(
            objective, given["calibration"], shares, IntervalOptions(given["confidence"], seed=given["seed"])
        )
        sample = sample_of(rows, given["seed"], bool(objective.promises))
        if objective.promises:
            calibrator, rule = fit_apart(decider, sample, None)
            rule = rule.with_warnings(say("cluster_sampled_rule", sample=len(sample[0]), rows=sum(rows.sizes)))
        else:
            calibrator = calibrate(sample[0], decider.method, given["seed"], sampled=True)
            calibrator = calibrator if shares is None else corrected(calibrator, sample[0], shares, rows.support)
            rule = best_rule(rows, sample, objective, shares, calibrator)
        read = partial(_decided, rows.read, decider, calibrator, rule, rows.support)
        rivals = objective.figure(rows.space), rows.support / rows.vocabulary.total[2] if shares is None else shares
        found = assess_pieces(read, rows.pieces, Judge(Settings(objective.beta), decider.options), rows.grouped, rivals)
    result = decider.described(found.result, calibrator, rule)
    warnings = tuple(merged([*result.warnings, *rows.warnings, *found.warnings, say("cluster_not_crossed")]))
    result = replace(result, context={"sample": "tuning"} | result.context, warnings=warnings)
    scores = columns.sitting.columns(answers)
    assert scores is not None
    scorer, reading = ColumnScorer(scores.names, given["scale"]), columns.parts.blank.options
    return Classifier(
        scorer, calibrator, rule, objective, target, reading, KnownRows.blank(), shares, result, found.sums["usual"]
    )


def _decided(
    read: Reader, decider: Decider, calibrator: Calibrator, rule: Rule, support: Any, piece: Any
) -> Iterator[Chunk]:
    for chunk in read(piece):
        if (case := chunk.case) is not None:
            p = decider.calibrated(case.p, calibrator, support)
            decisions = rule.decide(p.given_scores, case.cost_matrix)
            sums = {"usual": decider.usual(p, decisions, rule, support)}
            chunk = replace(chunk, case=replace(case, p=decided(p, decisions, case.cost_matrix)), sums=sums)
        yield chunk
