"""The HTML report: the answer, the warnings, then the evidence."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from seuil.messages import Message, catalog, say, split_figure
from seuil.metrics.catalog import CATALOG
from seuil.report import charts, sentences, tables
from seuil.report.glossary import Entry, entry, worked
from seuil.report.sentences import Json
from seuil.report.specs import HEIGHT, WIDTH, as_svg
from seuil.report.words import Words
from seuil.version import __version__

_EXPLORED = ("recall", "precision", "specificity", "f1", "accuracy", "mcc")
_TERMS = ("threshold", "confusion_matrix", "interval", "calibration", "cost_based_choice", "macro", "weighted", "micro")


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
    drawn = {
        name: Markup(as_svg(spec))
        for name, build in charts.BUILDERS.items()
        if name != "confusion" and (spec := build(result, evidence, words))
    }
    compared = "differences" in result
    shared: Json = {"charts": drawn, "warnings": _warnings(result, words), "version": __version__}
    terms = [result["task"], *_TERMS, "validation", "test"]
    if compared:
        terms = [
            *dict.fromkeys(
                split_figure(n)[0] for g in result["differences"].values() for n in tables.main_differences(result, g)
            ),
            "interval",
        ]
    shared["terms"] = [entry(key, words.lang) for key in terms]
    if compared:
        return _template("comparison.html", result, words, **shared)
    main, others = tables.main_figures(result, result["metrics"]), tables.other_figures(result)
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


def _template(name: str, result: Json, words: Words, **values: Any) -> str:
    return (
        _environment().get_template(name).render(result=result, say=words, tables=tables, sentences=sentences, **values)
    )


@cache
def _environment() -> Environment:
    loader = PackageLoader("seuil.report")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["words"] = lambda content, words: words.words(content)
    return environment


def _warnings(result: Json, words: Words) -> list[tuple[str, str]]:
    """Each with what to do, where it does not say so itself."""
    advice = {code.removeprefix("advice_"): words(code) for code in catalog(words.lang) if code.startswith("advice_")}
    return [(warning["message"], advice.get(warning["code"], "")) for warning in result["warnings"]]


def _lead(result: Json, thousand: Json | None) -> list[list[Message]]:
    """Paragraphs: the rule; what it does to 1,000 rows; what that costs; how sure it is."""
    metrics, happens, worth = result["metrics"], [], sentences.savings(result)
    if thousand:
        happens = (
            [say("lead_review", **thousand | {"wrong": thousand["wrongly_decided"]})] if thousand.get("review") else []
        )
        happens.append(say(f"lead_{result['task']}", positive=result["positive"], **thousand))
        if "baselines" not in result and result["task"] != "multilabel":
            worth.append(say("lead_no_model", **thousand))
    elif (area := metrics.get("roc_auc", metrics.get("roc_auc_macro", {})).get("value")) is not None:
        happens = [say("lead_ranking", share=area)]
    main = tables.main_figures(result, metrics)
    for money in {"cost", "gain"} & {main[0]} if main else ():
        interval = say("from_to", **metrics[money]) if "low" in metrics[money] else ""
        worth.insert(0, say(f"lead_{money}", value=metrics[money]["value"], interval=interval))
    ranges = [
        say("lead_range", metric=n, **metrics[n]) for n in main if "low" in metrics[n] and n not in ("cost", "gain")
    ]
    sure = [say("lead_sure", confidence=result["confidence"], ranges=ranges[:2])] if ranges else []
    rule = [line for line in sentences.rule(result) if line.code not in ("rule_range", "rule_bayes")]
    return [lines for lines in (rule, happens, worth, sure + sentences.promises(result)) if lines]


def _explained(name: str, result: Json, evidence: Json, words: Words) -> Explained:
    (metric, average), figure = split_figure(name), result["metrics"][name]
    term, counts, bar = entry(metric, words.lang), None if average else evidence.get("counts"), None
    if figure.get("low") is not None and CATALOG[metric].bounds == (0, 1) and figure["high"] <= 1:
        bar = (100 * figure["low"], 100 * figure["value"], 100 * figure["high"])
    own = counts and worked(
        term.formula,
        {n: int(c) if c.is_integer() else c for n, c in counts.items()} | {"beta": result["beta"]},
        words.lang,
    )
    setting = {"fbeta": f", β = {words.count(result['beta'])}", "top_k_accuracy": f", k = {result['k']}"}.get(
        metric, ""
    )
    return Explained(words.name(name) + setting, figure, term, own, bar)


def _explorer(result: Json, evidence: Json, words: Words) -> Json | None:
    """What the page's script needs. It looks figures up, and computes only the cost, from the counts."""
    if not (sweep := charts.own_sweep(result, evidence)):
        return None
    prices = charts.outcome_prices(result)
    shown = {name: [words.number(value) for value in sweep[name]] for name in _EXPLORED}
    shown |= {name: [words.count(value) for value in sweep[name]] for name in ("tp", "fp", "fn", "tn")}
    shown["threshold"] = [
        words("page_no_row") if t is None else "≈ " * (float(f"{t:.6g}") != t) + words.number(t, ".6g")
        for t in sweep["threshold"]
    ]
    return {
        "sweep": {name: sweep[name] for name in ("threshold", "tp", "fp", "fn", "tn", "recall", "precision", "fpr")},
        "shown": shown,
        "figures": _EXPLORED,
        "start": sweep["start"],
        "prices": prices or {"tp": 0, "fp": 1, "fn": 1, "tn": 0},
        "plain": ("costs" in result and prices is None) or "coverage" in result["metrics"],
        "domain": charts.threshold_domain(result, sweep),
        "size": [WIDTH, HEIGHT],
    }
