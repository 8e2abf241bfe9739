"""The HTML report: the answer, the warnings, then the evidence."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from seuil.messages import Message, catalog, say, split_figure
from seuil.metrics.catalog import CATALOG
from seuil.report import charts, model_tables, monitoring_tables, sentences, slice_sentences, tables
from seuil.report.glossary import Entry, entry, worked
from seuil.report.sentences import Json
from seuil.report.specs import HEIGHT, WIDTH, as_svg
from seuil.report.words import Words
from seuil.version import __version__

_EXPLORED = ("recall", "precision", "specificity", "f1", "accuracy", "mcc", "flagged", "lift")
_PLOTTED = ("threshold", "tp", "fp", "fn", "tn", "recall", "precision", "fpr", "flagged")
_TERMS = ("threshold", "confusion_matrix", "interval", "calibration", "cost_based_choice", "macro", "weighted", "micro")
_TERMS_OF = {"explanation": ("logit", "contribution", "importance"), "monitoring": ("psi", "calibration")}
_COLUMN_CHARTS, _FEW_COLUMN_CHARTS = 24, 6


@dataclass(frozen=True)
class Explained:
    """A figure with its term, and its formula in the reader's own counts."""

    name: str
    figure: Json
    term: Entry
    worked: str | None
    bar: tuple[float, float, float] | None  # the low end, the value and the high end, in percent


def render(result: Json, evidence: Json, words: Words) -> str:
    """The whole page."""
    drawn = {name: Markup(as_svg(spec)) for name, build in _shown_charts(result, evidence) if (spec := build(words))}
    shared: Json = {"charts": drawn, "warnings": _warnings(result, words), "version": __version__}
    shared["terms"] = [entry(key, words.lang) for key in _term_keys(result)]
    if "result" in result:
        return _template(f"{result['result']}.html", result, words, **shared, evidence=evidence)
    if "differences" in result:
        return _template("comparison.html", result, words, **shared)
    main = tables.main_figures(result, result["metrics"])
    others = tables.other_figures(result)
    return _template(
        "evaluation.html",
        result,
        words,
        **shared,
        evidence=evidence,
        lead=_lead(result, evidence.get("thousand")),
        main=[_explained(name, result, evidence, words) for name in main],
        others=[_explained(name, result, evidence, words) for name in others],
        explorer=_explorer(result, evidence, words),
    )


def render_tables(result: Json) -> str:
    """What a notebook shows."""
    words = Words(command_line=False)
    return _template("notebook.html", result, words, warnings=_warnings(result, words))


def _shown_charts(result: Json, evidence: Json) -> Iterator[tuple[str, Callable[[Words], Json | None]]]:
    """Of the charts that go by column, only the first few; more where those are what the page is about."""
    shown: Counter[str] = Counter()
    for name, build in charts.builders(result, evidence).items():
        shown[kind := name.partition(":")[0]] += 1
        if name != "confusion" and shown[kind] <= (_COLUMN_CHARTS if "result" in result else _FEW_COLUMN_CHARTS):
            yield name, build


def _term_keys(result: Json) -> list[str]:
    """The glossary entries that the page ends with."""
    if "result" in result:
        return [*_TERMS_OF[result["result"]], "interval"]
    if "differences" not in result:
        of_slices = ["overprediction"] if result.get("slices") and result["task"] == "binary" else []
        of_columns = _TERMS_OF["explanation"] if result.get("explained") else ()
        return [result["task"], *_TERMS, *of_slices, *of_columns, "validation", "test"]
    figures = [name for gaps in result["differences"].values() for name in tables.main_differences(result, gaps)]
    metrics = dict.fromkeys(split_figure(name)[0] for name in figures)
    return [*metrics, "interval"]


def _template(name: str, result: Json, words: Words, **values: Any) -> str:
    return _environment().get_template(name).render(result=result, say=words, **values)


@cache
def _environment() -> Environment:
    loader = PackageLoader("seuil.report")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["words"] = lambda content, words: words.words(content)
    environment.tests["prefixed"] = str.startswith
    environment.globals.update(tables=tables, model_tables=model_tables, monitoring_tables=monitoring_tables)
    environment.globals.update(sentences=sentences, slice_sentences=slice_sentences)
    return environment


def _warnings(result: Json, words: Words) -> list[tuple[str, str]]:
    """Each warning with advice on what to do, where it does not give that itself."""
    advice = {code.removeprefix("advice_"): words(code) for code in catalog(words.lang) if code.startswith("advice_")}
    return [(warning["message"], advice.get(warning["code"], "")) for warning in sentences.other_warnings(result)]


def _lead(result: Json, thousand: Json | None) -> list[list[Message]]:
    """Paragraphs: the rule; what it does to 1,000 rows; what that costs; how sure it is."""
    metrics = result["metrics"]
    happens = []
    worth = sentences.savings(result)
    roc_auc = metrics.get("roc_auc", metrics.get("roc_auc_macro", {})).get("value")
    if thousand:
        if thousand.get("review"):
            happens.append(say("lead_review", **thousand | {"wrong": thousand["wrongly_decided"]}))
        happens.append(say(f"lead_{result['task']}", positive=result["positive"], **thousand))
        if "baselines" not in result and result["task"] != "multilabel":
            worth.append(say("lead_no_model", **thousand))
    elif roc_auc is not None:
        happens.append(say("lead_ranking", share=roc_auc))
    main = tables.main_figures(result, metrics)
    if main and main[0] in ("cost", "gain"):
        money = main[0]
        interval = say("from_to", **metrics[money]) if "low" in metrics[money] else ""
        worth.insert(0, say(f"lead_{money}", value=metrics[money]["value"], interval=interval))
    ranges = [
        say("lead_range", metric=n, **metrics[n]) for n in main if "low" in metrics[n] and n not in ("cost", "gain")
    ]
    sure = [say("lead_sure", confidence=result["confidence"], ranges=ranges[:2])] if ranges else []
    rule = [line for line in sentences.rule(result) if line.code not in ("rule_range", "rule_bayes")]
    return [lines for lines in (rule, happens, worth, sure + sentences.promises(result)) if lines]


def _explained(name: str, result: Json, evidence: Json, words: Words) -> Explained:
    metric, average = split_figure(name)
    figure = result["metrics"][name]
    term = entry(metric, words.lang)
    bar = None
    if figure.get("low") is not None and CATALOG[metric].bounds == (0, 1) and figure["high"] <= 1:
        bar = (100 * figure["low"], 100 * figure["value"], 100 * figure["high"])
    formula = None
    if not average and evidence.get("counts"):
        counts = {cell: int(count) if count.is_integer() else count for cell, count in evidence["counts"].items()}
        formula = worked(term.formula, counts | {"beta": result["beta"]}, words.lang)
    settings = {"fbeta": f", β = {words.count(result['beta'])}", "top_k_accuracy": f", k = {result['k']}"}
    return Explained(words.name(name) + settings.get(metric, ""), figure, term, formula, bar)


def _explorer(result: Json, evidence: Json, words: Words) -> Json | None:
    """What the page's script needs. It looks figures up, and computes only the cost, from the counts."""
    if not (sweep := charts.own_sweep(result, evidence)):
        return None
    costs = charts.outcome_costs(result)
    shown = {name: [words.number(value) for value in sweep[name]] for name in _EXPLORED}
    shown |= {name: [words.count(value) for value in sweep[name]] for name in ("tp", "fp", "fn", "tn")}
    shown["threshold"] = [_written_threshold(threshold, words) for threshold in sweep["threshold"]]
    return {
        "sweep": {name: sweep[name] for name in _PLOTTED},
        "shown": shown,
        "figures": _EXPLORED,
        "start": sweep["start"],
        "prices": costs or {"tp": 0, "fp": 1, "fn": 1, "tn": 0},
        "plain": ("costs" in result and costs is None) or "coverage" in result["metrics"],
        "domain": charts.threshold_domain(result, sweep),
        "size": [WIDTH, HEIGHT],
    }


def _written_threshold(threshold: float | None, words: Words) -> str:
    """A threshold to six digits, marked as approximate if that rounds it."""
    if threshold is None:
        return words("page_no_row")
    written = words.number(threshold, ".6g")
    return written if float(f"{threshold:.6g}") == threshold else f"≈ {written}"
