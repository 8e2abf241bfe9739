"""Each chart, from a result's JSON form and its evidence. A builder gives None where the result lacks its data."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any

from seuil.errors import SeuilError
from seuil.messages import printable
from seuil.report import model_charts, sentences, tables
from seuil.report.sentences import Json
from seuil.report.specs import COLOURS, GREY, INK, axis, figure, layer, points, series
from seuil.report.words import Words

_DIAGONAL = [{"x": 0, "y": 0}, {"x": 1, "y": 1}]
_DOT: Json = {"filled": True, "size": 90, "color": INK, "opacity": 1}


def chart(name: str, result: Json, evidence: Json, words: Words) -> Json:
    """A chart by name."""
    own = builders(result, evidence)
    if not (spec := own[name](words) if name in own else None):
        raise SeuilError("no_such_chart", name=name, names=[other for other, build in own.items() if build(words)])
    return spec


def builders(result: Json, evidence: Json) -> dict[str, Callable[[Words], Json | None]]:
    """By name, each chart that a result may have."""
    of_figures = {} if "result" in result else {name: partial(b, result, evidence) for name, b in _BUILDERS.items()}
    return {**of_figures, **model_charts.builders(result)}


def own_sweep(result: Json, evidence: Json) -> Json | None:
    """A binary result's figures at each threshold."""
    return next(iter(evidence.get("sweeps", {}).values()), None) if result["task"] == "binary" else None


def threshold_domain(result: Json, sweep: Json) -> list[float]:
    """From 0 to 1, or over the scores if they are only ranks."""
    if result.get("scale") != "rank":
        return [0, 1]
    known = [value for value in sweep["threshold"] if value is not None] or [0.0]
    low, high = min(known), max(known)
    return [low, high if high > low else low + 1]


def _trade_off(x: str, y: str, chance: list[Json]) -> Callable[[Json, Json, Words], Json | None]:
    """The builder of one rate's curve against another's. `chance` is the line of random scores, if it is drawn."""

    def build(result: Json, evidence: Json, words: Words) -> Json | None:
        sweeps = _sweeps(result, evidence)
        rows = [row for name, sweep in sweeps.items() for row in points(sweep, x, y, name)]
        if not rows:
            return None
        axes = {"x": axis("x", words.name(x)), "y": axis("y", words.name(y))}
        lines = layer("line", rows, axes | _colours(result, sweeps), interpolate="linear" if chance else "step-before")
        guide = layer("line", chance, axes, color=GREY, strokeWidth=1)
        return figure([guide, lines, _rule_points(sweeps, x, y, axes)], words)

    return build


def _gains(result: Json, evidence: Json, words: Words) -> Json | None:
    """The share of the positives that is caught against the share of rows flagged, between chance and perfection."""
    sweeps = _sweeps(result, evidence) if result["task"] == "binary" else {}
    rows = [row for name, sweep in sweeps.items() for row in points(sweep, "flagged", "recall", name)]
    if not rows:
        return None
    prevalence = next(iter(sweeps.values()))["precision"][-1]  # every row is flagged at the last threshold
    axes = {
        "x": axis("x", words("column_flagged"), format=".0%"),
        "y": axis("y", words("column_caught"), format=".0%"),
    }
    perfect = points({"x": [0, prevalence, 1], "y": [0, 1, 1]}, "x", "y")
    layers = [
        layer("line", _DIAGONAL, axes, color=GREY, strokeWidth=1),
        layer("line", perfect, axes, color=GREY, strokeWidth=1.5, strokeDash=[4, 3]),
        layer("line", rows, axes | _colours(result, sweeps)),
        _rule_points(sweeps, "flagged", "recall", axes),
    ]
    return figure(layers, words)


def _sweeps(result: Json, evidence: Json) -> dict[str, Json]:
    """The figures at each threshold, for each class that is drawn or, in a comparison, for each model."""
    if "models" in evidence:
        return {name: sweep for name, own in evidence["models"].items() if (sweep := own_sweep(result, own))}
    return dict(evidence.get("sweeps", {}))


def _colours(result: Json, drawn: Iterable[str], *, dashed: bool = True) -> Json:
    """A colour for each name. In a comparison, a model has the same one in every chart, whichever others are drawn."""
    return series(drawn, among=result.get("models"), dashed=dashed)


def _rule_points(sweeps: dict[str, Json], x: str, y: str, axes: Json) -> Json:
    """A dot where each sweep's rule stands, on a chart of one rate against another."""
    ruled = [sweep for sweep in sweeps.values() if sweep.get("ruled")]
    chosen = [{"x": sweep[x][sweep["start"]] or 0, "y": sweep[y][sweep["start"]] or 0} for sweep in ruled]
    return layer("point", chosen, axes, "chosen", **_DOT)


def _by_threshold(result: Json, sweep: Json, words: Words, rows: list[Json], y: Json, encoding: Json) -> Json:
    domain = threshold_domain(result, sweep)
    x = axis("x", words("column_threshold"), domain)
    threshold = sweep["threshold"][sweep["start"]]  # None if no row is flagged
    position = domain[1] if threshold is None else min(max(threshold, domain[0]), domain[1])
    rule = layer("rule", [{"x": position}], {"x": x}, "chosen", color=INK)
    return figure([layer("line", rows, {"x": x, "y": y} | encoding, "curve", interpolate="step-after"), rule], words)


def _threshold(result: Json, evidence: Json, words: Words) -> Json | None:
    if not (sweep := own_sweep(result, evidence)):
        return None
    names = {name: words.name(name) for name in ("recall", "precision", "f1", "specificity")}
    rows = [row for name, shown in names.items() for row in points(sweep, "threshold", name, shown)]
    return _by_threshold(result, sweep, words, rows, axis("y", None), series(names.values()))


def _cost(result: Json, evidence: Json, words: Words) -> Json | None:
    if not (sweep := own_sweep(result, evidence)):
        return None
    rows = points(
        evidence.get("cost") or {"threshold": sweep["threshold"], "cost": sweep["error_rate"]}, "threshold", "cost"
    )
    if (stake := sentences.as_stated(result, "cost")) == "gain":
        rows = [row | {"y": 0.0 - row["y"]} for row in rows]
    heights = [0.0, *(row["y"] for row in rows)]
    low, high = min(heights), max(heights)
    if high == low:
        high += 1
    ticks = [low + (high - low) * step / 4 for step in range(5)]
    y = axis("y", words.name(stake), (low, high), values=ticks, format=".3~r", minExtent=42)
    return _by_threshold(result, sweep, words, rows, y, {"color": {"value": COLOURS[0]}})


def _scores(result: Json, evidence: Json, words: Words) -> Json | None:
    if not (bars := evidence.get("histogram")):
        return None
    groups = {"multiclass": ("series_right", "series_wrong"), "multilabel": ("series_present", "series_absent")}
    binary = result["task"] == "binary"
    names = (
        [result["positive"], sentences.negative_class(result)] if binary else list(map(words, groups[result["task"]]))
    )
    rows = []
    for side, (key, name) in enumerate(zip(("positive", "negative"), names, strict=True)):
        for (low, high), share in zip(pairwise(bars["edges"]), bars[key], strict=True):
            left = low + (high - low) * (0.08 + 0.42 * side)
            rows.append({"x": left, "x2": left + (high - low) * 0.42, "y": share, "y2": 0, "series": printable(name)})
    title = words("column_score" if result.get("scale") == "rank" else "column_probability")
    encoding = {
        "x": axis("x", title, (bars["edges"][0], bars["edges"][-1])),
        "y": axis("y", words("column_share"), None, format=".0%"),
    }
    return figure(
        [layer("rect", rows, encoding | {"x2": {"field": "x2"}, "y2": {"field": "y2"}} | series(names, dashed=False))],
        words,
    )


def _reliability(result: Json, evidence: Json, words: Words) -> Json | None:
    if not (curve := evidence.get("reliability")):
        return None
    axes = {"x": axis("x", words("column_probability")), "y": axis("y", words("column_observed"))}
    band = [
        {"x": x, "y": low, "y2": high}
        for x, low, high in zip(*map(curve.get, ("probability", "band_low", "band_high")), strict=True)
    ]
    curves = {words("series_after"): curve}
    if "uncalibrated" in evidence:
        curves[words("series_before")] = evidence["uncalibrated"]
    rows = [row for name, own in curves.items() for row in points(own, "probability", "observed", name)]
    layers = [
        layer("area", band, axes | {"y2": {"field": "y2"}}, color=GREY, opacity=0.25),
        layer("line", _DIAGONAL, axes, color=GREY, strokeWidth=1),
        layer("line", rows, axes | series(curves), point=len(band) <= 10),
    ]
    return figure(layers, words)


def _coverage(result: Json, evidence: Json, words: Words) -> Json | None:
    if "coverage" not in evidence:
        return None
    axes = {
        "x": axis("x", words.name("coverage"), format=".0%"),
        "y": axis("y", words.name("error_rate"), None, format=".1~%"),
    }
    coverage = result["metrics"].get("coverage", {}).get("value")
    accuracy = result["metrics"].get("accuracy_decided", {}).get("value")
    chosen = [] if accuracy is None else [{"x": coverage, "y": 1 - accuracy}]
    line = layer("line", points(evidence["coverage"], "coverage", "error_rate"), axes, color=COLOURS[0])
    return figure([line, layer("point", chosen, axes, **_DOT)], words)


def _loss(result: Json, evidence: Json, words: Words) -> Json | None:
    losses = result.get("model", {}).get("loss_curve", [])
    if len(losses) < 2:
        return None
    axes = {
        "x": axis("x", words("column_step"), (1, len(losses)), tickMinStep=1),
        "y": axis("y", words("column_loss"), None),
    }
    return figure(
        [layer("line", points({"x": range(1, len(losses) + 1), "y": losses}, "x", "y"), axes, color=COLOURS[0])], words
    )


def boundary_chart(plane: Json, words: Words) -> Json:
    """The probability over a plane, some rows, and the boundary."""
    xs, ys = plane["x"], plane["y"]
    axes = {
        side: axis(side, printable(name), (plane[side][0], plane[side][-1]), grid=False)
        for side, name in zip("xy", plane["names"], strict=True)
    }
    spans = axes | {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
    cells = [
        {
            "x": x,
            "x2": x2,
            "y": y,
            "y2": y2,
            "p": sum(plane["shade"][(j + b) * len(xs) + i + a] for a in (0, 1) for b in (0, 1)) / 4,
        }
        for j, (y, y2) in enumerate(pairwise(ys))
        for i, (x, x2) in enumerate(pairwise(xs))
    ]
    about = plane["shade_of"]
    title = words("column_probability") + ("" if about is None else f" ({printable(about)[:30]})")
    scale = {
        "domain": [0, 0.5, 1],
        "range": ["#ffffff", "#f0f2f5", "#b9c2cf"] if about is None else ["#f6cfae", "#ffffff", "#9ccbea"],
        "interpolate": "rgb",
    }
    shade: Json = {"field": "p", "type": "quantitative", "scale": scale, "title": title}
    names = sorted({name for *_, name in plane["points"]}, key=lambda name: (name != about, name))
    dots = [{"x": x, "y": y, "series": printable(name)} for x, y, name in plane["points"]]
    shapes = {
        "shape": {"field": "series", "type": "nominal", "title": None, "scale": {"domain": list(map(printable, names))}}
    }
    edges = [{"x": x, "y": y, "x2": x2, "y2": y2} for (x, y), (x2, y2) in plane["segments"]]
    colours = {
        "fill": shade | {"legend": {"type": "gradient", "gradientLength": 110, "tickCount": 2}},
        "stroke": shade | {"legend": None},
    }
    layers = [layer("rect", cells, spans | colours)]
    if dots:
        encoding = axes | series(names, dashed=False) | shapes
        layers.append(layer("point", dots, encoding, filled=True, size=22, opacity=0.8))
    layers.append(layer("rule", edges, spans, color=INK, strokeWidth=2, strokeCap="round"))
    return figure(layers, words)


def _differences(result: Json, evidence: Json, words: Words) -> Json | None:
    models = result.get("differences", {})
    rows = [
        {
            "name": words.name(name),
            "series": printable(model),
            "x": gap["value"],
            "low": gap["low"],
            "high": gap["high"],
        }
        for model, gaps in models.items()
        for name, gap in tables.main_differences(result, gaps).items()
        if gap["low"] is not None and name not in ("cost", "gain")  # a cost's unit is its own
    ]
    if not rows:
        return None
    shared = {
        "y": {"field": "name", "type": "nominal", "title": None, "sort": None},
        "yOffset": {"field": "series", "type": "nominal"},
    } | _colours(result, models, dashed=False)
    x = axis("x", words("column_difference"), None, labelOverlap=True, labelSeparation=8)
    layers = [
        layer("rule", rows, shared | {"x": x | {"field": "low"}, "x2": {"field": "high"}}, strokeWidth=2),
        layer("point", rows, shared | {"x": x}, filled=True, size=60, opacity=1),
        layer("rule", [{"x": 0}], {"x": x}, color=INK),
    ]
    return figure(layers, words, max(160, 16 * len(rows))) | {"width": 240}


def _confusion(result: Json, evidence: Json, words: Words) -> Json | None:
    if result.get("confusion") is None or result["task"] == "multilabel":
        return None
    names, counts = tables.shown_confusion(result)
    cells = [
        {"truth": printable(truth), "decision": printable(decision), "n": words.count(n), "share": n / (sum(row) or 1)}
        for truth, row in zip(names, counts, strict=True)
        for decision, n in zip(names, row, strict=True)
    ]
    sides: dict[str, Any] = {
        side: {"field": name, "type": "nominal", "sort": None, "title": words(f"column_{name}")}
        for side, name in (("x", "decision"), ("y", "truth"))
    }
    shade = {
        "field": "share",
        "type": "quantitative",
        "scale": {"domain": [0, 1], "range": ["#ffffff", "#7db8e0"]},
        "legend": None,
    }
    return figure(
        [layer("rect", cells, sides | {"color": shade}), layer("text", cells, sides | {"text": {"field": "n"}})], words
    )


_BUILDERS: dict[str, Callable[[Json, Json, Words], Json | None]] = {
    "differences": _differences,
    "threshold": _threshold,
    "cost": _cost,
    "roc": _trade_off("fpr", "recall", _DIAGONAL),
    "precision_recall": _trade_off("recall", "precision", []),
    "gains": _gains,
    "scores": _scores,
    "reliability": _reliability,
    "coverage": _coverage,
    "boundary": lambda result, evidence, words: (
        boundary_chart(evidence["plane"], words) if "plane" in evidence else None
    ),
    "loss": _loss,
    "confusion": _confusion,
}
