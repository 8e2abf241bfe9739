"""The HTML report: the answer, the warnings, then the evidence."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from seuil.messages import catalog, split_figure
from seuil.metrics.catalog import CATALOG
from seuil.report import charts, model_tables, monitoring_tables, sentences, slice_sentences, summary, tables
from seuil.report.explorer import explorer
from seuil.report.glossary import Entry, entry, worked
from seuil.report.markup import as_markup, with_fixed_spaces
from seuil.report.sentences import Json
from seuil.report.specs import as_svg
from seuil.report.words import Words
from seuil.version import __version__

_TERMS = ("threshold", "confusion_matrix", "interval", "calibration", "cost_based_choice", "macro", "weighted", "micro")
_TERMS_OF = {"explanation": ("logit", "contribution", "importance"), "monitoring": ("psi", "calibration")}
_TERMS_OF_RULES = {"review": "review", "promises": "promise", "capacity": "capacity"}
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
        main=[_explained(name, result, evidence, words) for name in main],
        others=[_explained(name, result, evidence, words) for name in others],
        explorer=explorer(result, evidence, words),
    )


def render_tables(result: Json, words: Words) -> str:
    """What a notebook shows."""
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
        rule = result.get("rule") or {}
        of_rule = [term for key, term in _TERMS_OF_RULES.items() if rule.get(key) is not None]
        return [result["task"], *_TERMS, *of_rule, *of_slices, *of_columns, "validation", "test"]
    figures = [name for gaps in result["differences"].values() for name in tables.main_differences(result, gaps)]
    metrics = dict.fromkeys(split_figure(name)[0] for name in figures)
    return [*metrics, "interval", "p_value", "paired_difference"]


def _template(name: str, result: Json, words: Words, **values: Any) -> str:
    return _environment().get_template(name).render(result=result, say=words, contents=[], **values)


@cache
def _environment() -> Environment:
    loader = PackageLoader("seuil.report")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["words"] = lambda content, words: words.words(content)
    environment.filters.update(shown=as_markup, spaced=with_fixed_spaces)
    environment.tests["prefixed"] = str.startswith
    environment.globals.update(tables=tables, model_tables=model_tables, monitoring_tables=monitoring_tables)
    environment.globals.update(sentences=sentences, slice_sentences=slice_sentences, summary=summary)
    return environment


def _warnings(result: Json, words: Words) -> list[tuple[str, str]]:
    """Each warning with advice on what to do, where it does not give that itself."""
    advice = {code.removeprefix("advice_"): words(code) for code in catalog(words.lang) if code.startswith("advice_")}
    return [(warning["message"], advice.get(warning["code"], "")) for warning in sentences.other_warnings(result)]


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
    return Explained(tables.titled(name, result, words), figure, term, formula, bar)
