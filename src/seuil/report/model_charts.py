"""The charts that go by a model's columns, or by the periods of `monitor`. Their names depend on the result."""

from collections.abc import Callable
from functools import partial

from seuil.messages import printable
from seuil.report.model_tables import bin_name
from seuil.report.sentences import Json
from seuil.report.specs import COLOURS, GREY, INK, axis, figure, layer, series
from seuil.report.words import Words

_RANKED_COLUMNS = 20
_DRAWN_BINS = 15
_PSI_LINES = 6
_BAR_HEIGHT = 18


def builders(result: Json) -> dict[str, Callable[[Words], Json]]:
    """By name, each chart that a result has, in order of importance."""
    found: dict[str, Callable[[Words], Json]] = {}
    if explained := result.get("explained"):
        found["importance"] = partial(_importance, explained["columns"])
        drawn = {name: own for name, own in explained["columns"].items() if own["bins"]}
        found |= {f"effect:{name}": partial(_effect, name, own) for name, own in drawn.items()}
    if result.get("result") != "monitoring":
        return found
    if result.get("periods"):
        figures = [*result["estimated"], *result["decisions"]]
        found |= {f"period:{name}": partial(_by_period, result, name) for name in figures}
        if any(own["psi"] is not None for own in result["columns"].values()):
            found["psi"] = partial(_psi, result)
    drifted_first = sorted(result["columns"].items(), key=lambda item: not item[1]["drifted"])
    return found | {f"drift:{name}": partial(_drift, own["bins"]) for name, own in drifted_first if own["bins"]}


def _names(side: str, title: str | None = None) -> Json:
    """A position for each name, in the order of the rows."""
    labels = {"axis": {"labelAngle": -45, "labelOverlap": True}} if side == "x" else {}
    return {side: {"field": "name", "type": "nominal", "title": title, "sort": None} | labels}


def _height(bars: int) -> int:
    return max(90, _BAR_HEIGHT * bars)


def _importance(columns: Json, words: Words) -> Json:
    key = "importance" if any(own["importance"] for own in columns.values()) else "mean_effect"
    rows = [{"name": printable(name), **own[key]} for name, own in list(columns.items())[:_RANKED_COLUMNS]]
    x = axis("value", words(f"column_{key}"), None)
    layers = [
        layer("bar", rows, _names("y") | {"x": x}, color=COLOURS[5]),
        layer("rule", rows, _names("y") | {"x": x | {"field": "low"}, "x2": {"field": "high"}}, color=INK),
        layer("rule", [{"value": 0}], {"x": x}, color=INK),
    ]
    return figure(layers, words, _height(len(rows))) | {"width": 240}


def _effect(name: str, column: Json, words: Words) -> Json:
    """Bin by bin. Grey bars show each one's share of the rows, so a number's axis follows its distribution."""
    bins, ordered = column["bins"], column["role"] != "category"
    if len(bins) > _DRAWN_BINS:
        bins = [own for k, own in enumerate(bins) if k < _DRAWN_BINS or own["kind"] != "value"]
    named = [(bin_name(own, words), own) for own in bins]
    rows = [
        {"name": label, "effect": effect, "series": printable(class_name), "in_line": own["kind"] == "range"}
        for label, own in named
        for class_name, effect in own["effects"].items()
    ]
    along, across = ("x", "y") if ordered else ("y", "x")
    position = _names(along)
    effect = (
        position | {across: axis("effect", words("column_effect"), None)} | series(bins[0]["effects"], dashed=False)
    )
    share = axis("share", None, (0, 3 * max(own["share"] for own in bins))) | {"axis": None}
    shares = [{"name": label, "share": own["share"]} for label, own in named]
    curves = [
        layer("rule", [{"effect": 0}], {across: effect[across]}, color=GREY),
        layer("line", [row for row in rows if row["in_line"]], effect),
        layer("point", rows, effect, filled=True, size=45, opacity=1),
    ]
    bars = layer("bar", shares, position | {across: share}, color=GREY, opacity=0.3)
    whole = figure([bars, {"data": {"values": []}, "layer": curves}], words, 180 if ordered else _height(len(bins)))
    return whole | {"resolve": {"scale": {across: "independent"}}} | ({} if ordered else {"width": 240})


def _drift(bins: list[Json], words: Words) -> Json:
    shown = sorted(bins, key=lambda own: -abs(own["share"] - own["before"]))[:_DRAWN_BINS]
    names = {"before": words("series_training"), "share": words("series_now")}
    rows = [
        {"name": bin_name(own, words), "x": own[key], "series": name}
        for own in bins
        if own in shown
        for key, name in names.items()
    ]
    encoding = _names("y") | series(names.values(), dashed=False)
    encoding |= {"x": axis("x", words("column_share_of_rows"), (0, max(row["x"] for row in rows)), format=".0%")}
    encoding |= {"yOffset": {"field": "series", "type": "nominal", "sort": None}}
    return figure([layer("bar", rows, encoding)], words, _height(len(shown))) | {"width": 240}


def _by_period(result: Json, name: str, words: Words) -> Json:
    """A line in a band, beside the level of validation, with a dot for the real figure of any labelled rows."""
    is_estimated = name in result["estimated"]
    names = [words("series_expected" if is_estimated else "series_now"), words("series_actual")]
    line, dots = [], []
    for period, own in result["periods"].items():
        found = own["estimated" if is_estimated else "decisions"].get(name, {"value": None})
        line.append({"name": printable(period), "series": names[0], **found})
        if own["actual"] and name in own["actual"]["metrics"]:
            dots.append({"name": printable(period), "series": names[1], **own["actual"]["metrics"][name]})
    y, colours = axis("value", words.name(name), None), series(names if dots else names[:1], dashed=False)
    before = result["validation"]["metrics"].get(name)
    band = _names("x") | {"y": y | {"field": "low"}, "y2": {"field": "high"}}
    layers = [
        layer("area", line, band, color=COLOURS[0], opacity=0.15),
        layer("rule", [before] if before else [], {"y": y}, color=INK, strokeDash=[4, 3]),
        layer("line", line, _names("x") | {"y": y} | colours, point=True),
        layer("point", dots, _names("x") | {"y": y} | colours, filled=True, size=50, opacity=1),
    ]
    return figure(layers, words, 180)


def _psi(result: Json, words: Words) -> Json:
    """The columns that moved most in any period."""

    def highest(name: str) -> float:
        return float(max(own["columns"][name]["psi"] or 0 for own in result["periods"].values()))

    names = sorted(result["columns"], key=highest, reverse=True)[:_PSI_LINES]
    rows = [
        {"name": printable(period), "y": own["columns"][name]["psi"], "series": printable(name)}
        for name in names
        for period, own in result["periods"].items()
    ]
    y = axis("y", "PSI", None)
    y["scale"] = {"type": "sqrt", "zero": True}
    return figure([layer("line", rows, _names("x") | {"y": y} | series(names), point=True)], words, 180)
