"""Results as text for a terminal."""

import io
from collections.abc import Iterable

from rich.console import Console

from seuil.messages import AVERAGES, say, split_figure
from seuil.report import model_terminal, sentences, slice_sentences, tables
from seuil.report.audit_terminal import show_audit
from seuil.report.console import Page
from seuil.report.sentences import Json

_REPEATS = ("error_rate", "hamming_loss", "fpr", "fnr", "gain")  # each is another figure's complement
_ON_REQUEST = ("lift", "ks", "gini")  # the JSON and the report always have them
_SHORT_LIST = 12  # metrics; decisions alone give more, unless some are asked for by name
_BY_CLASS = ("precision", "recall", "f1")
_MATRIX_CLASSES = 10
_LISTED_CLASSES = 15


def as_text(result: Json) -> str:
    """A result as plain text, with its warnings."""
    text = io.StringIO()
    page = Page(Console(file=text, width=110), command_line=False)
    show(page, result)
    if warnings := sentences.other_warnings(result):
        page.section(say("title_warnings"), [warning["message"] for warning in warnings])
    return "\n".join(line.rstrip() for line in text.getvalue().strip().splitlines())


def show(page: Page, result: Json) -> None:
    """Write any result."""
    if result.get("result") == "explanation":
        model_terminal.show_explanation(page, result)
    elif result.get("result") == "monitoring":
        model_terminal.show_monitoring(page, result)
    elif result.get("result") == "audit":
        show_audit(page, result)
    elif "differences" in result:
        _show_comparison(page, result)
    else:
        _show_evaluation(page, result)


def _show_evaluation(page: Page, result: Json) -> None:
    """All of a result but its warnings, save those that must come first."""
    for warning in result["warnings"]:
        if warning["code"] in sentences.HEADLINE_WARNINGS:
            page.line(warning["message"], "bold red")
    if making := sentences.making(result):
        page.section(say("title_making"), making)
    if "model" in result:
        _show_understanding(page, result)
    if costs := sentences.costs(result):
        page.section(say("title_costs"), costs)
    page.section(sentences.sample(result), [] if "split" in result else [sentences.task(result)])
    if result.get("sample") == "none":
        page.section(say("title_guessed"), [sentences.guessed(result)])
        page.grid(tables.strongest(result, page), left=2)
        return
    _show_figures(page, result)
    if result["task"] != "binary":
        _show_classes(page, result)
    if result["confusion"] is not None and result["task"] != "multilabel":
        _show_confusion(page, result)
    if result.get("slices"):
        _show_slices(page, result)
    if result.get("weak_slices"):
        page.section(say("title_weak_slices"), slice_sentences.weak_slices(result))
    if rule := sentences.rule(result):
        calibration = sentences.calibration(result) if "model" not in result else []
        page.section(say("title_rule"), [*calibration, *rule, *sentences.savings(result), *sentences.promises(result)])


def _show_comparison(page: Page, result: Json) -> None:
    """The verdicts, then each later model beside the first."""
    for verdict in result["verdicts"].values():
        page.line(verdict, "bold")
    first = result["models"][result["baseline"]]
    page.section(sentences.sample(first), [sentences.task(first), *sentences.costs(first)])
    if first["rule"]:
        for name, model in result["models"].items():
            page.section(say("title_rule_of", name=name), [*sentences.rule(model)[:2], *sentences.promises(model)])
    for name, differences in result["differences"].items():
        rows = []
        for metric, gap in differences.items():
            base, average = split_figure(metric)
            minor = base in _REPEATS or (average and (average != "macro" or result["task"] == "binary"))
            asked = len(differences) < 8 and not (minor and base in differences)
            notable = gap["p_value"] is not None and not minor and base not in _on_request(differences)
            if asked or notable or metric == result["decisive"]:
                values = (page.number(model["metrics"][metric]["value"]) for model in (first, result["models"][name]))
                verdict = say(f"mark_{gap['verdict']}") if gap["verdict"] else ""
                rows.append(
                    [
                        page.name(metric),
                        *values,
                        page.number(gap["value"], "+.3f"),
                        page.interval(gap),
                        page.number(gap["p_value"], ".2g"),
                        verdict,
                    ]
                )
        page.console.print()
        interval = say("column_interval", confidence=100 * result["confidence"])
        page.table(["", result["baseline"], name, say("column_difference"), interval, "p", ""], rows)
    if len(result["differences"]) > 1:
        page.line(say("p_values_adjusted", count=len(result["differences"])))
    for name, model in result["models"].items():
        if model.get("slices"):
            _show_slices(page, model | {"by": f"{model.get('by', '')}: {name}"})


def _show_understanding(page: Page, result: Json) -> None:
    page.section(say("title_columns"))
    page.table(["", ""], sentences.columns(result), left=2)
    if corrections := sentences.corrections(result):
        page.section(say("title_corrections"), corrections)
    if "split" in result:
        page.section(say("title_rows"), sentences.rows(result))
    page.section(say("title_model"), [*sentences.model(result), *sentences.calibration(result)])


def _on_request(figures: Iterable[str]) -> tuple[str, ...]:
    """The metrics to leave out of a list of figures, because it is long without them."""
    metrics = {split_figure(name)[0] for name in figures}
    return _ON_REQUEST if len(metrics) > _SHORT_LIST else ()


def _show_figures(page: Page, result: Json) -> None:
    hidden = {*_REPEATS, *_on_request(result["metrics"])}
    if result["task"] == "multilabel":
        hidden.remove("hamming_loss")
    if result.get("costs", {}).get("kind") == "gains":
        hidden.remove("gain")
        hidden.add("cost")
    # A short list was asked for by name, and is shown whole.
    metrics = {
        n: f for n, f in result["metrics"].items() if len(result["metrics"]) < 8 or split_figure(n)[0] not in hidden
    }
    labels = {"fbeta": f" (β={page.count(result['beta'])})", "top_k_accuracy": f" (k={result['k']})"}
    plain = [name for name in metrics if split_figure(name)[1] is None]
    if plain:
        rows = [
            (page.name(name) + labels.get(name, ""), page.number(metrics[name]["value"]), page.interval(metrics[name]))
            for name in plain
        ]
        page.table(
            ["", say("column_value"), say("column_interval", confidence=100 * result["confidence"])], rows, left=3
        )
    averaged = list(dict.fromkeys(split_figure(name)[0] for name in metrics if name not in plain))
    if averaged and (result["task"] != "binary" or not plain):
        averages = [a for a in AVERAGES[:3] if any(f"{name}_{a}" in metrics for name in averaged)]
        page.section(say("title_averages"))
        cells = (
            [page.name(n) + labels.get(n, ""), *(page.estimate(metrics.get(f"{n}_{a}")) for a in averages)]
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
    if len(classes) > 2 * _LISTED_CLASSES:
        page.section(say("title_worst_classes", shown=_LISTED_CLASSES, count=len(classes), metric=metrics[-1]))
        classes = tables.worst_first(result["per_class"], metrics[-1])[:_LISTED_CLASSES]
    else:
        page.section(say("title_classes"))
    rows = [[name, page.number(c["support"], ",.0f"), *(page.estimate(c[m]) for m in metrics)] for name, c in classes]
    page.table(["", say("column_rows"), *map(page.name, metrics)], rows)


def _show_confusion(page: Page, result: Json) -> None:
    names = [str(name) for name in result["classes"]]
    matrix = result["confusion"]
    if len(names) <= _MATRIX_CLASSES:
        page.section(say("title_confusion"), [say("confusion_with_review")] if "coverage" in result["metrics"] else [])
        tags = sentences.outcome_tags(result, page.lang)
        cells = [[f"{tags.get((i, j), '')} {page.count(n)}" for j, n in enumerate(row)] for i, row in enumerate(matrix)]
        page.table(["", *names], ([name, *row] for name, row in zip(names, cells, strict=True)))
        return
    if worst := sentences.confused_pairs(result)[:8]:
        page.section(say("title_confused"))
        header = [say("column_truth"), say("column_decision"), say("column_rows")]
        page.table(header, ((names[i], names[j], page.count(n)) for i, j, n in worst), left=2)


def _show_slices(page: Page, result: Json) -> None:
    page.section(say("title_slices", name=result.get("by", "")))
    page.grid(tables.slices(result, page))
    if gaps := slice_sentences.gaps(result):
        page.section(say("title_gaps"), gaps)
        page.grid(tables.gaps(result | {"gaps": [gap for gap in result["gaps"] if gap["real"]]}, page), left=3)
