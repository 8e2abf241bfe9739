"""Evaluations and comparisons as text for a terminal."""

from collections.abc import Iterable

from seuil.messages import AVERAGES, say, split_figure
from seuil.report import sentences, slice_sentences, summary, tables
from seuil.report.console import Page
from seuil.report.sentences import Json

_REPEATS = ("error_rate", "hamming_loss", "fpr", "fnr")  # each is another figure's complement
_ON_REQUEST = ("lift", "ks", "gini")  # the JSON and the report always have them
_SHORT_LIST = 12  # metrics
_BY_CLASS = ("precision", "recall", "f1")
_LISTED_CLASSES = 15
_BRIEF_CLASSES = 5


def show_evaluation(page: Page, result: Json) -> None:
    """The summary and the key figures; or, if the page is verbose, the summary and all the rest."""
    if result.get("sample") != "none":
        for lines in summary.paragraphs(result):
            page.paragraph(lines)
    if making := sentences.making(result):
        page.section(say("title_making"), making)
    if page.verbose:
        _show_grounds(page, result)
    elif "model" in result:
        page.paragraph(summary.training(result))
    page.section(sentences.sample(result))
    if result.get("sample") == "none":
        page.section(say("title_guessed"), [sentences.guessed(result)])
        page.grid(tables.strongest(result, page), left=2, most=None if page.verbose else _LISTED_CLASSES)
        return
    if page.verbose:
        _show_figures(page, result)
    else:
        page.grid(tables.figures(result, page, tables.key_figures(result, result["metrics"])), left=4)
    if result["task"] != "binary":
        _show_classes(page, result)
    if page.verbose and result["confusion"] is not None and result["task"] != "multilabel":
        _show_confusion(page, result)
    if result.get("slices"):
        _show_slices(page, result)
    if result.get("weak_slices"):
        page.section(say("title_weak_slices"), slice_sentences.weak_slices(result))
    page.offer_more()


def show_comparison(page: Page, result: Json) -> None:
    """The verdicts, then each later model beside the first."""
    first = result["models"][result["baseline"]]
    for verdict in [*summary.best_model(result), *result["verdicts"].values()]:
        page.line(verdict, "bold")
    page.line(summary.brackets(result))
    stakes = sentences.costs(first) if page.verbose else summary.stakes(first)
    page.section(sentences.compared_sample(result), [sentences.task(first), *stakes, *summary.weighting(result)])
    for name, model in result["models"].items():
        rule = sentences.rule(model) if page.verbose else []
        if lines := [*rule, *sentences.promises(model)]:
            page.section(say("title_rule_of", name=name), lines)
    interval = say("column_interval", confidence=100 * result["confidence"])
    for name, gaps in result["differences"].items():
        rows = []
        for metric in dict.fromkeys([tables.decisive(result), *_compared_figures(result, gaps, page.verbose)]):
            gap = gaps[metric]
            values = (page.number(model["metrics"][metric]["value"]) for model in (first, result["models"][name]))
            tested = (page.number(gap["value"], "+figure"), page.interval(gap), page.p_value(gap["p_value"]))
            rows.append([page.name(metric), *values, *tested, say(f"mark_{gap['verdict']}") if gap["verdict"] else ""])
        page.console.print()
        page.table(["", result["baseline"], name, say("column_difference"), interval, "p", ""], rows)
    if len(result["differences"]) > 1:
        page.line(say("p_values_adjusted", count=len(result["differences"])))
    for name, model in result["models"].items():
        if model.get("slices"):
            _show_slices(page, model | {"by": f"{model.get('by', '')}: {name}"})
    page.offer_more()


def _compared_figures(result: Json, gaps: Json, verbose: bool) -> list[str]:
    """The key figures; or every one that was tested, less those that repeat another."""
    if not verbose or result["named_metrics"]:
        return tables.key_figures(result, gaps)
    names = []
    for metric, gap in gaps.items():
        base, average = split_figure(metric)
        minor = base in _REPEATS or (average and (average != "macro" or result["task"] == "binary"))
        if gap["p_value"] is not None and not minor and base not in _on_request(gaps):
            names.append(metric)
    return names


def _show_grounds(page: Page, result: Json) -> None:
    """What a model was made from, and how its rule was chosen."""
    if "model" in result:
        page.section(say("title_columns"))
        page.table(["", ""], sentences.columns(result), left=2)
    if corrections := sentences.corrections(result):
        page.section(say("title_corrections"), corrections)
    page.section(say("title_rows"), sentences.rows(result) if "split" in result else [sentences.task(result)])
    if fitted := [*(sentences.model(result) if "model" in result else ()), *sentences.calibration(result)]:
        page.section(say("title_model"), fitted)
    if costs := sentences.costs(result):
        page.section(say(f"title_{result['costs']['kind']}"), costs)
    if grounds := sentences.rule_grounds(result):
        page.section(say("title_rule"), grounds)


def _on_request(figures: Iterable[str]) -> tuple[str, ...]:
    """The metrics to leave out of a list of figures, because it is long without them."""
    metrics = {split_figure(name)[0] for name in figures}
    return _ON_REQUEST if len(metrics) > _SHORT_LIST else ()


def _show_figures(page: Page, result: Json) -> None:
    if result["named_metrics"]:
        page.grid(tables.figures(result, page, list(result["metrics"])), left=4)
        return
    hidden = {*_REPEATS, *_on_request(result["metrics"])}
    if result["task"] == "multilabel":
        hidden.remove("hamming_loss")
    metrics = {name: figure for name, figure in result["metrics"].items() if split_figure(name)[0] not in hidden}
    plain = [name for name in metrics if split_figure(name)[1] is None]
    page.grid(tables.figures(result, page, plain), left=4)
    averaged = list(dict.fromkeys(split_figure(name)[0] for name in metrics if name not in plain))
    if averaged and (result["task"] != "binary" or not plain):
        averages = [a for a in AVERAGES[:3] if any(f"{name}_{a}" in metrics for name in averaged)]
        page.section(say("title_averages"))
        cells = (
            [tables.titled(n, result, page), *(page.estimate(metrics.get(f"{n}_{a}")) for a in averages)]
            for n in averaged
        )
        page.table(["", *(say(f"average_{a}") for a in averages)], cells, left=4)
        others = [name for name in metrics if split_figure(name)[1] in AVERAGES[3:]]
        if others:
            page.table(["", ""], [(page.name(name), page.estimate(metrics[name])) for name in others], left=2)


def _show_classes(page: Page, result: Json) -> None:
    classes = list(result["per_class"].items())
    metrics = [name for name in _BY_CLASS if name in classes[0][1]] or [n for n in classes[0][1] if n != "support"][:3]
    if not metrics:
        return
    shown, most = (_LISTED_CLASSES, 2 * _LISTED_CLASSES) if page.verbose else (_BRIEF_CLASSES, _BRIEF_CLASSES + 1)
    if len(classes) > most:
        page.section(say("title_worst_classes", shown=shown, count=len(classes), metric=metrics[-1]))
        classes = tables.worst_first(result["per_class"], metrics[-1])[:shown]
    else:
        page.section(say("title_classes"))
    rows = [[name, page.count(c["support"]), *(page.estimate(c[m]) for m in metrics)] for name, c in classes]
    page.table(["", say("column_rows"), *map(page.name, metrics)], rows)


def _show_confusion(page: Page, result: Json) -> None:
    if pairs := tables.confused(result, page):
        page.section(say("title_confused"))
        page.grid(pairs, left=2)
    elif matrix := tables.confusion(result, page):
        page.section(say("title_confusion"), sentences.confusion_notes(result))
        cells = ([f"{cell.note} {cell.text}".strip() for cell in row] for row in matrix.rows)
        page.table(["", *matrix.header[1:]], cells)


def _show_slices(page: Page, result: Json) -> None:
    page.section(say("title_slices", name=result.get("by", "")))
    page.grid(tables.slices(result, page))
    if gaps := slice_sentences.gaps(result):
        page.section(say("title_gaps"), gaps)
        page.grid(tables.gaps(result | {"gaps": [gap for gap in result["gaps"] if gap["real"]]}, page), left=3)
