"""The workflow of `monitor`: sample the rows, and check them as a whole, by period and by slice."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from seuil.arrays import Bools, ColumnNames, Ints
from seuil.errors import SeuilError, WarningLog, check_choice
from seuil.evaluation.binning import PERIODS, DateBins, Histogram, NumberBins, Period
from seuil.evaluation.evaluation_result import JSON_FORMAT
from seuil.evaluation.gaps import slice_gaps
from seuil.execution.tables import Cluster
from seuil.features.roles import infer_column
from seuil.inputs.labels import Labels
from seuil.inspection.explaining.bin_names import described_bins
from seuil.inspection.explaining.column_summaries import ExplainedRows, explain_columns
from seuil.inspection.monitoring.assumptions import validation_shares
from seuil.inspection.monitoring.check import Check, Labelled, figures_of
from seuil.inspection.monitoring.column_drift import follows_time
from seuil.inspection.monitoring.new_kinds import new_kinds
from seuil.inspection.monitoring.shares import LEAST_ROWS
from seuil.inspection.monitoring.watched_rows import WatchedRows
from seuil.inspection.row_sample import RowSample
from seuil.inspection.table_slices import Slicing
from seuil.inspection.unseen_rows import unseen_labelled_rows
from seuil.io.frames import Data
from seuil.io.table import ReadOptions, Table, as_text, name_key
from seuil.kernels.threads import serial_blas
from seuil.messages import Message, say
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.scorers import ModelScorer

_FALSE_ALARMS = 0.01  # of each of a check's five parts. With periods, the whole has half of it and they share the rest
_PERIODS = (4, 36)  # the fewest and the most to aim for
_PERIOD_ROWS = 150
_MOST_PERIODS = 400
_CLEAR_LEAN = 0.5
_FAULTS = ("drift_stuck", "drift_empty", "drift_category", "drift_beyond")


@dataclass(frozen=True)
class MonitorOptions:
    """The options of `monitor`."""

    reading: ReadOptions
    intervals: IntervalOptions
    time: str | None = None
    period: Period | None = None
    by: ColumnNames | None = None
    cluster: Cluster | None = None

    def __post_init__(self) -> None:
        if self.period is not None:
            check_choice("period", self.period, PERIODS)
            if self.time is None:
                raise SeuilError("period_needs_time")


def monitor_rows(model: FittedModel, data: Data, options: MonitorOptions) -> dict[str, Any]:
    """The result in the shape of its JSON, with its messages not yet put in a language."""
    warnings = WarningLog()
    if options.cluster is None:
        sample = RowSample.of(model, data, options.reading, options.intervals.seed, warnings)
    else:
        sample = RowSample.on_cluster(model, data, options.reading, options.intervals.seed, options.cluster, warnings)
    periods = None if options.time is None else _periods(model, sample.table, options.time, options.period, warnings)
    slicing = Slicing.of(sample.table, options.by)
    rows = _Rows(model, sample, options.intervals, warnings)
    if (drawn := int(sample.drawn.sum())) < LEAST_ROWS:
        warnings.add("too_few_to_monitor", rows=drawn, least=LEAST_ROWS)
    if model.pipeline.scorer.features and model.reference is None:
        warnings.add("no_distributions")
    if not model.has_seen_rows:
        warnings.add("nothing_to_monitor_against")

    with serial_blas():
        whole = rows.check(np.ones(len(sample.table), np.bool_), _FALSE_ALARMS / (1 if periods is None else 2))
        assert whole is not None, "the sample has rows that count"
        columns = _columns(model, whole, rows.watched)
        findings = [*whole.findings, *(cause for column in columns.values() for cause in column["causes"])]
        result = {
            "format": JSON_FORMAT,
            "result": "monitoring",
            "ok": True,
            "task": model.space.task,
            "rows": sample.total,
            "sampled": drawn,
            "classes": model.space.classes,
            "positive": model.space.positive_class,
            "confidence": options.intervals.confidence,
            "digest": model.pipeline.digest(),
            "findings": findings,
            "columns": columns,
            **whole.figures,
            "assumes": _assumes(whole),
            "validation": _validation(model, whole),
        }
        watched = rows.watched
        if (kinds := new_kinds(model, sample.table, watched.outcome.cells, watched.far, rows.counted)) is not None:
            result["new_kinds"] = kinds
        if periods is not None:
            by_period = dict(_by_period(rows, periods))
            result |= {"time": sample.table.find(options.time), "periods": by_period}
            findings += _of_periods(by_period, findings)
        if (slices := slicing.slices(sample.table)) is not None:
            result |= _by_slice(rows, slices.by_prefix, slicing.names, whole)
    return result | {"ok": not findings, "warnings": [*findings, *warnings]}


class _Rows:
    """The sample, decided, with the labels that it has."""

    def __init__(self, model: FittedModel, sample: RowSample, options: IntervalOptions, warnings: WarningLog) -> None:
        self.model, self.options = model, options
        self.watched = WatchedRows.of(sample.model, sample.table, warnings)
        self.counted = sample.drawn if self.watched.weights is None else sample.drawn & (self.watched.weights > 0)
        if not self.counted.any():
            raise SeuilError("no_rows", place=sample.table.source)
        self.with_labels, self.truth = unseen_labelled_rows(sample.model, sample.table, warnings, new_groups=False)
        self.scale = sample.total / sample.drawn.sum()

    def part(self, among: Bools) -> tuple[WatchedRows, Labelled | None] | None:
        """Some rows of the sample, and the labelled rows among them; None if there is no row."""
        rows: Ints = np.flatnonzero(among & self.counted)
        own = among[self.with_labels]
        labelled = Labelled(self.watched.take(self.with_labels[own]), self.truth[own]) if own.any() else None
        return (self.watched.take(rows), labelled) if len(rows) else None

    def check(self, among: Bools, level: float) -> Check | None:
        """The check of some rows."""
        part = self.part(among)
        return None if part is None else Check.of(self.model, *part, self.options, level)

    def size(self, among: Bools) -> int:
        """How many of all the rows these stand for."""
        return round(float(self.scale * (among & self.counted).sum()))


def _columns(model: FittedModel, check: Check, rows: WatchedRows) -> dict[str, Any]:
    """The column that the model leans on most comes first."""
    scorer = model.pipeline.scorer
    if not isinstance(scorer, ModelScorer) or not model.has_seen_rows:
        return {}
    explained = model.validation.explained
    explained = explained or explain_columns(model.pipeline, ExplainedRows(rows.outcome.cells, None, None, None), 0.95)
    columns: dict[str, Any] = {}
    for k, (column, part, own) in enumerate(zip(scorer.features, scorer.encoder.parts, check.columns, strict=True)):
        bins = []
        if model.reference is not None and own.now is not None and own.before is not None:
            described = described_bins(part, model.reference.distributions[k])
            if follows_time(part):
                described = [{"kind": "filled"}, described[-1]]
            shares = zip(described, own.now / own.now.sum(), own.before / own.before.sum(), strict=True)
            bins = [about | {"share": now, "before": before} for about, now, before in shares if now or before]
        columns[column.name] = {
            "drifted": bool(own.causes),
            "psi": own.psi,
            "p_value": own.p_value,
            "mean_effect": explained["columns"][column.name]["mean_effect"]["value"],
            "causes": own.causes,
            "role": column.role,
            "bins": bins,
        }
    return dict(sorted(columns.items(), key=lambda item: -item[1]["mean_effect"]))


def _assumes(check: Check) -> Message:
    if check.assumed is None:
        return say("assumes_nothing")
    codes = [own.code for own in (*check.findings, *(cause for column in check.columns for cause in column.causes))]
    if "drift_new_kinds" in codes or "drift_text" in codes:
        return say("assumes_known_kinds")
    if any(cause.code in _FAULTS or cause.values.get("why") for column in check.columns for cause in column.causes):
        return say("assumes_sound_cells")
    shift = check.assumed.shift
    if shift is None:
        return say("assumes_inputs")
    return say("assumes_shares") if shift.lean >= _CLEAR_LEAN else say("assumes_either")


def _validation(model: FittedModel, check: Check) -> dict[str, Any]:
    """What the same figures were in validation."""
    metrics, names = model.validation.metrics, [*check.figures["decisions"], *check.figures["estimated"]]
    before = validation_shares(model).tolist() if model.is_measured else []
    shares = dict(zip(map(str, model.space.classes), before, strict=False))
    return {"metrics": {name: metrics[name] for name in names if name in metrics}, "shares": shares}


def _periods(model: FittedModel, table: Table, time: str, period: Period | None, warnings: WarningLog) -> Labels:
    """Each row's period: one of the calendar, each value of a counter that has few, or else bins of its values."""
    as_learnt = (own for own in model.pipeline.scorer.features if name_key(own.name) == name_key(table.find(time)))
    column = next(as_learnt, None) or infer_column(table, table.find(time))[0]
    if not column.is_quantity or (period is not None and column.role != "date"):
        code = "not_a_time" if period is None else "period_needs_dates"
        raise SeuilError(code, place=table.place(time).at(0), value=as_text(table[time][:1]).item() or "")
    times = column.read_checked(table, warnings)
    if undated := int(np.isnan(times).sum()):
        warnings.add("undated_rows", name=column.name, count=undated)
    histogram = Histogram.of(times, column.role == "date")
    aim = int(np.clip(len(table) // _PERIOD_ROWS, *_PERIODS))
    if column.role == "date":
        periods = (DateBins.fit(histogram, aim) if period is None else DateBins(period)).labels(times)
    elif len(values := np.unique(times[~np.isnan(times)])) <= _PERIODS[1] or len(histogram.values) < 2:
        periods = Labels(
            [f"{value:.12g}" for value in values], np.where(np.isnan(times), -1, values.searchsorted(times))
        )
    else:
        periods = NumberBins.fit(histogram, aim).labels(times)
    if len(periods.names) > _MOST_PERIODS:
        raise SeuilError("too_many_periods", count=len(periods.names), most=_MOST_PERIODS)
    return periods


def _by_period(rows: _Rows, periods: Labels) -> Iterator[tuple[str, dict[str, Any]]]:
    features = rows.model.pipeline.scorer.features if rows.model.has_seen_rows else ()
    names = [column.name for column in features]
    for code, period in enumerate(periods.names):
        among = periods.codes == code
        if (check := rows.check(among, _FALSE_ALARMS / 2 / len(periods.names))) is not None:
            findings = [*check.findings, *(cause for column in check.columns for cause in column.causes)]
            columns = {
                name: {"drifted": bool(own.causes), "psi": own.psi, "p_value": own.p_value}
                for name, own in zip(names, check.columns, strict=True)
            }
            about = {"ok": not findings, "rows": rows.size(among), "findings": findings, "columns": columns}
            yield str(period), about | check.figures | {"assumes": _assumes(check)}


def _of_periods(periods: Mapping[str, dict[str, Any]], told: list[Message]) -> list[Message]:
    """Each kind of finding once, with the periods that have it and its figures in the latest of them.

    One that was `told` of the whole, and holds in every period, is not repeated.
    """
    of_the_whole = {(finding.code, finding.values.get("name")) for finding in told}
    by_kind: dict[tuple[str, object], list[tuple[str, Message]]] = {}
    for name, period in periods.items():
        for finding in period["findings"]:
            by_kind.setdefault((finding.code, finding.values.get("name")), []).append((name, finding))
    found = []
    for kind, cases in by_kind.items():
        if kind in of_the_whole and len(cases) == len(periods):
            continue
        (first, _), (latest, finding) = cases[0], cases[-1]
        if len(cases) > 1:
            found.append(say("in_periods", count=len(cases), first=first, latest=latest, text=finding))
        elif len(periods) > 1 or not told:
            found.append(say("in_period", period=latest, text=finding))
    return found


def _by_slice(rows: _Rows, by_prefix: Mapping[str, Labels], names: list[str], whole: Check) -> dict[str, Any]:
    """A slice differs from training by its very definition, so it gets figures and no verdict."""
    slices, compared = {}, {}
    for prefix, labels in by_prefix.items():
        for code in np.unique(labels.codes).tolist():
            name, among = prefix + (str(labels.names[code]) if code >= 0 else ""), labels.codes == code
            if (part := rows.part(among)) is not None:
                figures = figures_of(*part, whole.assumed, rows.options)
                slices[name] = {"rows": rows.size(among)} | figures
                real = {} if figures["actual"] is None else figures["actual"]["metrics"]
                compared[name] = figures["decisions"] | {n: f for n, f in real.items() if not n.endswith("_macro")}
    return {"by": ", ".join(names), "slices": slices, "gaps": slice_gaps(compared, names, rows.options.confidence)}
