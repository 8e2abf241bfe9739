"""A result's tables, as cells of text that a template lays out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from seuil.messages import AVERAGES, split_figure
from seuil.report import sentences
from seuil.report.sentences import Json
from seuil.report.slice_sentences import clearest_gaps
from seuil.report.words import Words

_MAIN = {
    "binary": ("recall", "precision", "specificity", "f1", "accuracy", "roc_auc", "average_precision", "log_loss"),
    "multiclass": ("accuracy", "balanced_accuracy", "f1_macro", "top_k_accuracy", "roc_auc_macro", "log_loss"),
    "multilabel": ("f1_macro", "f1_micro", "precision_micro", "recall_micro", "accuracy", "roc_auc_macro", "log_loss"),
}
_KEY = {
    "binary": ("recall", "precision", "accuracy", "roc_auc"),
    "multiclass": ("accuracy", "f1_macro", "log_loss"),
    "multilabel": ("f1_macro", "precision_micro", "recall_micro"),
}
_BY_CLASS = ("precision", "recall", "f1", "roc_auc")
_BY_SLICE = ("flagged", "recall", "fpr", "precision", "overprediction", "roc_auc")
_MATRIX_CLASSES = 10


@dataclass(frozen=True)
class Cell:
    """Text, with a smaller note; `key` sorts it, and `shade` from −1 (wrong) to 1 (right) colours it."""

    text: str
    note: str = ""
    key: float | None = None
    shade: float = 0.0
    prose: bool = False


@dataclass(frozen=True)
class Grid:
    """The first cell of each row is its heading."""

    header: list[str]
    rows: list[list[Cell]]
    footer: list[list[Cell]] = field(default_factory=list)
    sortable: bool = False
    stacks: bool = False  # whether a narrow screen shows each row as a card


def main_figures(result: Json, held: Iterable[str]) -> list[str]:
    """The figures that the report opens with; all of them if the user named them, or if there are only a few."""
    names = list(held)
    if result.get("named_metrics"):
        return names
    main = [name for name in dict.fromkeys([*_aims(result), *_MAIN[result["task"]]]) if name in names]
    distinct = [name for name in names if split_figure(name)[0] == name or split_figure(name)[0] not in names]
    return distinct if len(names) < 8 or not main else main


def key_figures(result: Json, held: Iterable[str]) -> list[str]:
    """Of the main figures, those that bear on the user's aim, and the few that everyone asks for."""
    names = list(held)
    main = main_figures(result, names)
    key = [name for name in dict.fromkeys([*_aims(result), *_KEY[result["task"]]]) if name in names]
    return main if result.get("named_metrics") or len(names) < 8 or len(key) < 3 else key


def _aims(result: Json) -> list[str]:
    """What the rule was chosen for, what it promises, and what a review or a capacity makes worth knowing."""
    rule = result.get("rule") or {}
    promised = [re.split("[<>]", promise)[0] for promise in rule.get("promises", ())]
    limited = ["flagged"] if "capacity" in rule else []
    return ["gain", "cost", rule.get("chosen_for", "cost"), *promised, *limited, "coverage", "accuracy_decided"]


def decisive(result: Json) -> str:
    """The figure that a comparison's verdicts go by, as a gain if the user stated gains."""
    held = next(iter(result["differences"].values()))
    return str(result["decisive"]) if result["decisive"] in held else "gain" if "gain" in held else "cost"


def main_differences(result: Json, gaps: Json) -> Json:
    """The differences in the main figures, and in the one that decides the verdict."""
    return {name: gaps[name] for name in dict.fromkeys([decisive(result), *main_figures(result, gaps)])}


def titled(figure: str, result: Json, words: Words) -> str:
    """A figure's name, with its setting if it has one."""
    settings = {"fbeta": f" (β={words.count(result['beta'])})", "top_k_accuracy": f" (k={result['k']})"}
    return words.name(figure) + settings.get(split_figure(figure)[0], "")


def estimate(figure: Json | None, words: Words) -> Cell:
    """A value over its interval."""
    if figure is None:
        return Cell("")
    return Cell(
        words.number(figure["value"]), "" if figure.get("low") is None else words.under_value(figure), figure["value"]
    )


def figures(result: Json, words: Words, names: Sequence[str]) -> Grid | None:
    """Some figures. What stands in for an interval, such as a calibrated model's range, has a column of its own."""
    rows = []
    for name in names:
        figure = result["metrics"][name]
        told, has_interval = words.interval(figure), figure.get("low") is not None and "calibrated_range" not in figure
        ends = [Cell(told), Cell("", prose=True)] if has_interval else [Cell(""), Cell(told, prose=True)]
        rows.append([Cell(titled(name, result, words)), Cell(words.number(figure["value"])), *ends])
    header = ["", words("column_value"), words("column_interval", confidence=100 * result["confidence"]), ""]
    shown = [0, 1, *(k for k in (2, 3) if any(row[k].text for row in rows))]
    return Grid([header[k] for k in shown], [[row[k] for k in shown] for row in rows]) if rows else None


def shown_confusion(result: Json) -> tuple[list[str], list[list[float]]]:
    """The whole matrix, or its part among the classes that are most confused."""
    codes = list(range(len(result["classes"])))
    if len(codes) > _MATRIX_CLASSES:
        confused = [k for pair in sentences.confused_pairs(result)[: _MATRIX_CLASSES * 4] for k in pair[:2]]
        codes = list(dict.fromkeys([*confused, *codes]))[:_MATRIX_CLASSES]
    elif result["task"] == "binary" and result["positive"] != result["classes"][0]:
        codes.reverse()
    cells = {(i, j): count for i, j, count in sentences.confusion_cells(result)}
    return [str(result["classes"][k]) for k in codes], [[cells.get((i, j), 0) for j in codes] for i in codes]


def confusion(result: Json, words: Words) -> Grid | None:
    """Each cell shaded by its share of the true class."""
    if result["confusion"] is None or result["task"] == "multilabel":
        return None
    names, counts = shown_confusion(result)
    tags = [[words(f"count_{name}") for name in row] for row in (("tp", "fn"), ("fp", "tn"))]
    numbered = len(names) > 4 and max(map(len, names)) > 6
    rows = []
    for i, (name, row) in enumerate(zip(names, counts, strict=True)):
        support = result["per_class"][name]["support"] or 1
        cells = [
            Cell(
                words.count(n),
                tags[i][j] if result["task"] == "binary" else "",
                shade=n / support * (1 if i == j else -1),
            )
            for j, n in enumerate(row)
        ]
        heading = f"{i + 1}. {words.words(name)}" if numbered else words.words(name)
        rows.append([Cell(heading), *cells])
    header = [str(k + 1) if numbered else words.words(name) for k, name in enumerate(names)]
    return Grid([f"{words('column_truth')} ↓ {words('column_decision')} →", *header], rows)


def confused(result: Json, words: Words) -> Grid | None:
    """The commonest mistakes among many classes."""
    if result["confusion"] is None or result["task"] != "multiclass" or len(result["classes"]) <= _MATRIX_CLASSES:
        return None
    names = [words.words(name) for name in result["classes"]]
    rows = [
        [Cell(names[i]), Cell(names[j], prose=True), Cell(words.count(n))]
        for i, j, n in sentences.confused_pairs(result)[:10]
    ]
    return Grid([words(f"column_{name}") for name in ("truth", "decision", "rows")], rows) if rows else None


def worst_first(per_class: Json, metric: str) -> list[tuple[str, Json]]:
    """Each class with its figures, from the lowest value of a metric. Classes that have no value come last."""

    def value(item: tuple[str, Json]) -> float:
        found: float | None = item[1][metric]["value"]
        return 2 if found is None else found

    return sorted(per_class.items(), key=value)


def classes(result: Json, words: Words) -> Grid | None:
    """Each class against the rest, worst first, over the three averages."""
    per_class = result["per_class"]
    metrics = [name for name in _BY_CLASS if name in next(iter(per_class.values()))]
    if not metrics:
        return None
    threshold = (result["rule"] or {}).get("threshold")
    by_label = threshold if isinstance(threshold, dict) else {}
    header = [words("column_class"), words("column_rows"), *map(words.name, metrics)]
    if by_label:
        header.append(words("column_threshold"))
    rows = []
    for name, own in worst_first(per_class, "f1" if "f1" in metrics else metrics[0]):
        row = [Cell(words.words(name)), Cell(words.count(own["support"]), key=own["support"])]
        row += [estimate(own[metric], words) for metric in metrics]
        if by_label:
            row.append(estimate({"value": by_label.get(name)}, words))
        rows.append(row)
    footer = []
    for average in AVERAGES[:3]:
        averaged = [f"{metric}_{average}" for metric in metrics]
        if any(name in result["metrics"] for name in averaged):
            row = [Cell(words.name(average)), Cell("")]
            row += [estimate(result["metrics"].get(name), words) for name in averaged]
            if by_label:
                row.append(Cell(""))
            footer.append(row)
    return Grid(header, rows, footer, sortable=True)


def slices(result: Json, words: Words) -> Grid | None:
    """The main figures for each value of a column."""
    if not (parts := result.get("slices")):
        return None
    figures = {name: part["metrics"] | {"overprediction": part.get("overprediction")} for name, part in parts.items()}
    held = [name for name, figure in next(iter(figures.values())).items() if figure]
    main = main_figures(result, held)
    metrics = [name for name in (*_BY_SLICE, *main[:1]) if name in held] if result["task"] == "binary" else []
    metrics = list(dict.fromkeys(metrics if len(metrics) > 3 else main[:5]))
    rows = [
        [Cell(words.words(name) or words("no_value")), Cell(words.count(part["rows"]), key=part["rows"])]
        + [estimate(figures[name].get(metric), words) for metric in metrics]
        for name, part in parts.items()
    ]
    return Grid([words("column_slice"), words("column_rows"), *map(words.name, metrics)], rows, sortable=True)


def gaps(result: Json, words: Words) -> Grid | None:
    """For each column and figure, the two slices that differ most clearly."""
    rows = [
        [
            Cell(words.name(gap["metric"])),
            *(Cell(words.words(gap[side]) or words("no_value"), prose=True) for side in ("higher", "lower")),
            estimate(gap["difference"], words),
            estimate(gap["ratio"], words),
            Cell(words("mark_real"), shade=-0.4) if gap["real"] else Cell(""),
        ]
        for gap in clearest_gaps(result)
    ]
    header = ["", *(words(f"column_{name}") for name in ("higher", "lower", "difference", "ratio")), ""]
    return Grid(header, rows, stacks=True) if rows else None


def differences(result: Json, model: str, words: Words) -> Grid:
    """One model beside the first."""
    pair = [result["models"][name]["metrics"] for name in (result["baseline"], model)]
    rows = []
    for name, gap in main_differences(result, result["differences"][model]).items():
        shade = {"better": 0.4, "worse": -0.4}.get(gap["verdict"], 0.0)
        values = [Cell(words.number(own[name]["value"])) for own in pair]
        gained = Cell(words.number(gap["value"], "+figure"), estimate(gap, words).note)
        verdict = Cell(words(f"mark_{gap['verdict']}") if gap["verdict"] else "", shade=shade)
        rows.append([Cell(words.name(name)), *values, gained, Cell(words.p_value(gap["p_value"])), verdict])
    difference = words("column_difference_within", confidence=100 * result["confidence"])
    return Grid(["", words.words(result["baseline"]), words.words(model), difference, "p", ""], rows, stacks=True)


def strongest(result: Json, words: Words) -> Grid | None:
    """The words or values that do most for each class, the worst classes first."""

    def standing(name: str) -> float:
        return result.get("per_class", {}).get(name, {}).get("f1", {}).get("value") or 0.0

    rows = [
        [
            Cell(words.words(name)),
            Cell(
                " · ".join(f"{words.words(f['feature'])} ({words.number(f['effect'], '+.2f')})" for f in found[:6]),
                prose=True,
            ),
        ]
        for name, found in sorted(
            result.get("model", {}).get("strongest", {}).items(), key=lambda item: standing(item[0])
        )
        if found
    ]
    return Grid([words("column_class"), ""], rows, stacks=True) if rows else None


def mistakes(result: Json, excerpts: list[str], words: Words) -> Grid | None:
    """The listed mistakes, surest first: each by its row number, with its content if that is at hand."""

    def named(labels: object) -> Cell:
        return Cell(", ".join(map(words.words, labels if isinstance(labels, list) else [labels])) or "–", prose=True)

    if not (listed := result.get("mistakes", [])[:10]):
        return None
    columns = {"row": [Cell(str(found["row"])) for found in listed]}
    columns |= {key: [named(found[key]) for found in listed] for key in ("truth", "guess")}
    if "label" in listed[0]:
        faults = [("label_missed" if own["label"] in own["truth"] else "label_added", own["label"]) for own in listed]
        columns["wrong_label"] = [Cell(words(code, name=label), prose=True) for code, label in faults]
    if "label" in listed[0] or result["task"] != "multilabel":  # older models do not say which label it is of
        columns["its_probability"] = [Cell(words.number(found["probability"])) for found in listed]
    if excerpts:
        columns["content"] = [Cell(words.words(" ".join(text.split())), prose=True) for text in excerpts[: len(listed)]]
    rows = list(map(list, zip(*columns.values(), strict=True)))
    return Grid([words(f"column_{name}") for name in columns], rows, stacks=True)


def other_figures(result: Json) -> list[str]:
    """The figures that are not main ones, less the averages that say little."""
    main = main_figures(result, result["metrics"])
    averages = (None,) if result["task"] == "binary" else (None, "macro", "samples", "ovo")
    return [name for name in result["metrics"] if name not in main and split_figure(name)[1] in averages]
