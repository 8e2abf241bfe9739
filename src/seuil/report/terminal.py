"""Results as text for a terminal. Users' text is printed as it is: no markup or control code in it has any effect."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from seuil.messages import Message, number, printable, say
from seuil.report import sentences
from seuil.report.sentences import Json

_AVERAGES = ("macro", "weighted", "micro", "samples", "ovo")
_REPEATS = ("error_rate", "hamming_loss", "fpr", "fnr", "gain")  # each is another figure's complement
_BY_CLASS = ("precision", "recall", "f1")
_MATRIX_CLASSES = 10
_LISTED_CLASSES = 15


class Page:
    """Writes to a console in one language."""

    def __init__(self, console: Console, lang: str = "en", *, command_line: bool = True) -> None:
        self.console, self.lang, self.command_line = console, lang, command_line

    def words(self, content: Message | str) -> str:
        """A message in the page's language, or a user's text made safe."""
        return (
            content.text(self.lang, command_line=self.command_line)
            if isinstance(content, Message)
            else printable(content)
        )

    def line(self, content: Message | str, style: str = "") -> None:
        """One paragraph."""
        self.console.print(Text(self.words(content), style), soft_wrap=True)

    def section(self, title: Message, lines: Iterable[Message | str] = ()) -> None:
        """A heading, and sentences under it."""
        self.console.print()
        self.line(title, "bold")
        for content in lines:
            self.line(f"  {self.words(content)}")

    def table(self, header: Sequence[Message | str], rows: Iterable[Sequence[Message | str]], left: int = 1) -> None:
        """Columns after the first `left` are aligned to the right."""
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(header), padding=(0, 1, 0, 0)
        )
        for position, title in enumerate(header):
            table.add_column(Text(self.words(title)), justify="left" if position < left else "right", overflow="fold")
        for row in rows:
            table.add_row(*(Text(self.words(cell)) for cell in row))
        self.console.print(Padding(table, (0, 0, 0, 2), expand=False))

    def number(self, value: float | None, spec: str = "") -> str:
        """A figure to three decimals, or to three digits if it is tiny; a dash if it has no value."""
        if value is None:
            return "–"
        spec = spec or (",.0f" if abs(value) >= 1e4 else ".3g" if 0 < abs(value) < 0.01 else ",.3f")
        return number(value, spec, self.lang)

    def interval(self, figure: Json) -> str:
        """An estimate's interval, or what stands in for it."""
        if "calibrated_range" in figure:
            low, high = map(self.number, figure["calibrated_range"])
            return self.words(say("if_calibrated", low=low, high=high))
        if figure.get("low") is None:
            return printable(figure.get("reason", ""))
        return self.words(say("range", low=self.number(figure["low"]), high=self.number(figure["high"])))

    def estimate(self, figure: Json | None) -> str:
        """A value with its interval, in one cell."""
        if figure is None or figure.get("low") is None:
            return "" if figure is None else self.number(figure["value"])
        return f"{self.number(figure['value'])} ({self.number(figure['low'])}–{self.number(figure['high'])})"


def as_text(result: Json) -> str:
    """A result as plain text, with its warnings."""
    page = Page(Console(file=(text := io.StringIO()), width=110), command_line=False)
    show(page, result)
    if result["warnings"]:
        page.section(say("title_warnings"), [warning["message"] for warning in result["warnings"]])
    return "\n".join(line.rstrip() for line in text.getvalue().strip().splitlines())


def show(page: Page, result: Json) -> None:
    """An evaluation or a comparison."""
    (_show_comparison if "differences" in result else _show_evaluation)(page, result)


def _show_evaluation(page: Page, result: Json) -> None:
    """All of a result but its warnings, save those that must come first."""
    for warning in result["warnings"]:
        if warning["code"] in sentences.HEADLINE_WARNINGS:
            page.line(warning["message"], "bold red")
    if "split" in result:
        _show_understanding(page, result)
    if costs := sentences.costs(result):
        page.section(say("title_costs"), costs)
    page.section(sentences.sample(result), [] if "split" in result else [sentences.task(result)])
    _show_figures(page, result)
    if result["task"] != "binary":
        _show_classes(page, result)
    if result["confusion"] is not None and result["task"] != "multilabel":
        _show_confusion(page, result)
    if result.get("slices"):
        _show_slices(page, result)
    if rule := sentences.rule(result):
        calibration = sentences.calibration(result) if "split" not in result else []
        page.section(say("title_rule"), [*calibration, *rule, *sentences.savings(result), *sentences.promises(result)])


def _show_comparison(page: Page, result: Json) -> None:
    """The verdicts, then each later model beside the first."""
    for verdict in result["verdicts"].values():
        page.line(verdict, "bold")
    first = result["models"][result["baseline"]]
    page.section(sentences.sample(first), [sentences.task(first)])
    for name, differences in result["differences"].items():
        rows = []
        for metric, gap in differences.items():
            base, average = _split_name(metric)
            minor = base in _REPEATS or (average and (average != "macro" or result["task"] == "binary"))
            asked = len(differences) < 8 and not (minor and base in differences)
            if asked or metric == result["decisive"] or (gap["p_value"] is not None and not minor):
                values = (page.number(model["metrics"][metric]["value"]) for model in (first, result["models"][name]))
                verdict = say(f"mark_{gap['verdict']}") if gap["verdict"] else ""
                rows.append(
                    [
                        metric,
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
    groups: dict[str, list[str]] = {}
    for name, role in result["columns"].items():
        groups.setdefault(f"role_{role}", []).append(name)
    for name, why in result["left_out"].items():
        groups.setdefault(f"left_out_{why}", []).append(name)
    listed = (", ".join(names[:60]) + " …" * (len(names) > 60) for names in groups.values())
    page.table(["", ""], zip(map(say, groups), listed, strict=True), left=2)
    counts, split = sorted(result["class_counts"].items(), key=lambda item: -item[1]), result["split"]
    shown = [say("class_count", name=name, count=count) for name, count in counts]
    classes = (
        say("class_counts", counts=shown)
        if len(shown) <= 8
        else say("class_counts_ends", most=shown[:3], least=shown[-3:])
    )
    how = say("split_" + split["method"].replace(" ", "_"), rows=split["validation"])
    lines = [sentences.task(result), classes, say("split_sizes", **split), how]
    page.section(say("title_rows"), lines + [say("split_promise", rows=split["promise"])] * bool(split["promise"]))
    model = result["model"]
    rivals = [
        say("rival_loss", name=name, loss=loss) for name, loss in model["validation_loss"].items() if loss is not None
    ]
    lines = [say(f"model_{model['algorithm']}", features=model["features"], hidden=model["settings"].get("hidden"))]
    lines += [say("model_rivals", rivals=rivals)] * (len(rivals) > 1)
    page.section(
        say("title_model"),
        [*lines, *sentences.calibration(result)],
    )


def _split_name(name: str) -> tuple[str, str | None]:
    metric, _, average = name.rpartition("_")
    return (metric, average) if average in _AVERAGES else (name, None)


def _show_figures(page: Page, result: Json) -> None:
    hidden = set(_REPEATS) - ({"hamming_loss"} if result["task"] == "multilabel" else set())
    hidden ^= {"gain", "cost"} if result.get("costs", {}).get("kind") == "gains" else set()
    # A short list was asked for by name, and is shown whole.
    metrics = {
        n: f for n, f in result["metrics"].items() if len(result["metrics"]) < 8 or _split_name(n)[0] not in hidden
    }
    labels = {"fbeta": f"fbeta (β={result['beta']:g})", "top_k_accuracy": f"top_k_accuracy (k={result['k']})"}
    plain = [name for name in metrics if _split_name(name)[1] is None]
    if plain:
        rows = [
            (labels.get(name, name), page.number(metrics[name]["value"]), page.interval(metrics[name]))
            for name in plain
        ]
        page.table(
            ["", say("column_value"), say("column_interval", confidence=100 * result["confidence"])], rows, left=3
        )
    averaged = list(dict.fromkeys(_split_name(name)[0] for name in metrics if name not in plain))
    if averaged and (result["task"] != "binary" or not plain):
        averages = [a for a in _AVERAGES[:3] if any(f"{name}_{a}" in metrics for name in averaged)]
        page.section(say("title_averages"))
        cells = ([labels.get(n, n), *(page.estimate(metrics.get(f"{n}_{a}")) for a in averages)] for n in averaged)
        page.table(["", *averages], cells, left=4)
        others = [name for name in metrics if _split_name(name)[1] in _AVERAGES[3:]]
        if others:
            page.table(["", ""], [(name, page.estimate(metrics[name])) for name in others], left=2)


def _show_classes(page: Page, result: Json) -> None:
    classes = list(result["per_class"].items())
    metrics = [name for name in _BY_CLASS if name in classes[0][1]] or [n for n in classes[0][1] if n != "support"][:3]
    if not metrics:
        return
    if len(classes) > 2 * _LISTED_CLASSES:
        ranked = sorted(classes, key=lambda item: 2 if (value := item[1][metrics[-1]]["value"]) is None else value)
        page.section(say("title_worst_classes", shown=_LISTED_CLASSES, count=len(classes), metric=metrics[-1]))
        classes = ranked[:_LISTED_CLASSES]
    else:
        page.section(say("title_classes"))
    rows = [[name, page.number(c["support"], ",.0f"), *(page.estimate(c[m]) for m in metrics)] for name, c in classes]
    page.table(["", say("column_rows"), *metrics], rows)


def _show_confusion(page: Page, result: Json) -> None:
    names, matrix = [str(name) for name in result["classes"]], result["confusion"]

    def count(value: Any) -> str:
        return number(value, lang=page.lang)

    if len(names) <= _MATRIX_CLASSES:
        page.section(say("title_confusion"))
        page.table(["", *names], ([name, *map(count, row)] for name, row in zip(names, matrix, strict=True)))
        return
    triples = len(matrix[0]) == 3
    cells = matrix if triples else [(i, j, n) for i, row in enumerate(matrix) for j, n in enumerate(row) if n]
    if worst := sorted((cell for cell in cells if cell[0] != cell[1]), key=lambda cell: -cell[2])[:8]:
        page.section(say("title_confused"))
        header = [say("column_truth"), say("column_decision"), say("column_rows")]
        page.table(header, ((names[i], names[j], count(n)) for i, j, n in worst), left=2)


def _show_slices(page: Page, result: Json) -> None:
    wanted = ("cost", "roc_auc", "recall", "precision", "accuracy", "f1_macro", "roc_auc_macro", "average_precision")
    parts = result["slices"]
    held = next(iter(parts.values()))["metrics"]
    metrics = [name for name in wanted if name in held][:3] or list(held)[:3]
    page.section(say("title_slices", name=result.get("by", "")))
    rows = (
        [
            name or say("no_value"),
            number(p["rows"], lang=page.lang),
            *(page.estimate(p["metrics"].get(m)) for m in metrics),
        ]
        for name, p in parts.items()
    )
    page.table(["", say("column_rows"), *metrics], rows)
