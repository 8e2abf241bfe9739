"""Vega-Lite specifications, as plain dicts: one serves the page, the notebook, SVG and PNG."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from seuil.messages import printable
from seuil.report.sentences import Json
from seuil.report.short_names import shortened
from seuil.report.words import Words

WIDTH, HEIGHT = 320, 220
# Okabe and Ito's colours, which readers with any common colour blindness tell apart; lines also differ by dash.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#000000"]
INK, GREY = "#1c2430", "#8a94a3"
_DASHES = [[1, 0], [6, 3], [2, 2], [9, 3, 2, 3]]
_GUIDES = {"x": "axis", "y": "axis", "color": "legend", "strokeDash": "legend", "shape": "legend"}
# Vega measures names in Helvetica; these lengths also fit the wider font of a reader who lacks it.
_SHORT_NAME, _NAME_CHARACTERS = 22, {"axis": 30, "legend": 42}
_FRENCH = {"decimal": ",", "thousands": "\u202f", "grouping": [3], "currency": ["", "\u00a0€"], "percent": "\u202f%"}


def axis(field: str, title: str | None, domain: Sequence[float] | None = (0, 1), **options: Any) -> Json:
    """A numeric position. A fixed `domain` is exact, so that a page's script can place marks on it."""
    scale = {"domain": list(domain), "nice": False} if domain else {}
    return {
        "field": field,
        "type": "quantitative",
        "title": title,
        "scale": scale | {"zero": False},
        "axis": {"tickCount": 5} | options,
    }


def series(names: Iterable[object], *, among: Iterable[object] | None = None, dashed: bool = True) -> Json:
    """A colour for each name, and a dash. They go by its position `among` all those that a page may draw."""
    domain = list(dict.fromkeys(map(printable, names)))
    every = domain if among is None else list(dict.fromkeys(map(printable, among)))
    shared = {"field": "series", "type": "nominal", "title": None} | ({} if len(every) > 1 else {"legend": None})

    def scale(styles: Sequence[Any]) -> Json:
        return {"scale": {"domain": domain, "range": [styles[every.index(name) % len(styles)] for name in domain]}}

    return {"color": shared | scale(COLOURS)} | ({"strokeDash": shared | scale(_DASHES)} if dashed else {})


def points(columns: Mapping[str, Sequence[Any]], x: str, y: str, name: object = "") -> list[Json]:
    """The rows in which both columns have a value, numbered so that a line keeps their order."""
    pairs = zip(columns[x], columns[y], strict=True)
    return [{"x": a, "y": b, "series": printable(name), "i": i} for i, (a, b) in enumerate(pairs) if None not in (a, b)]


def layer(mark: str, rows: Sequence[Json], encoding: Json, name: str | None = None, **style: Any) -> Json:
    """One kind of mark."""
    order = {"order": {"field": "i", "type": "quantitative"}} if mark == "line" and rows and "i" in rows[0] else {}
    drawn = {
        "data": {"values": list(rows)},
        "mark": {"type": mark, "aria": False, **style},
        "encoding": encoding | order,
    }
    return drawn | ({"name": name} if name else {})


def figure(layers: Sequence[Json], words: Words, height: int = HEIGHT) -> Json:
    """A whole chart."""
    config = {
        "font": "Helvetica, Arial, sans-serif",
        "view": {"stroke": None},
        "axis": {"gridColor": "#e8ebf0", "domainColor": GREY, "tickColor": GREY, "labelColor": INK, "titleColor": INK}
        | {
            "labelFontSize": 11,
            "titleFontSize": 12,
            "titleFontWeight": "normal",
            "labelLimit": 0,
            "titleLimit": WIDTH,
        },
        "legend": {
            "orient": "bottom",
            "columns": 2,
            "labelFontSize": 11,
            "labelLimit": 0,
            "labelColor": INK,
            "titleColor": INK,
            "titleFontWeight": "normal",
        },
    }
    locale = {"locale": {"number": _FRENCH}} if words.lang == "fr" else {}
    return {"width": WIDTH, "height": height, "layer": _with_legible_names(layers), "config": config | locale}


def _with_legible_names(layers: Sequence[Json]) -> list[Json]:
    """Long names are shortened here, since Vega would cut their ends, which are often all that tells them apart."""
    names: dict[str, dict[str, None]] = {}
    for drawn in _flat(layers):
        for _, channel in _naming_channels(drawn):
            own = [row[channel["field"]] for row in drawn["data"]["values"]]
            names.setdefault(channel["field"], {}).update(
                dict.fromkeys([*channel.get("scale", {}).get("domain", ()), *own])
            )

    def legible(drawn: Json) -> Json:
        if "layer" in drawn:
            return drawn | {"layer": list(map(legible, drawn["layer"]))}
        encoding = dict(drawn["encoding"])
        for key, channel in _naming_channels(drawn):
            guide, full = _GUIDES[key], list(names[channel["field"]])
            if (own := channel.get(guide, {})) is None or max(map(len, full), default=0) <= _SHORT_NAME:
                continue
            short = shortened(full, _NAME_CHARACTERS[guide])
            labels = {"labelExpr": f"{json.dumps(short)}[indexof({json.dumps(full)}, datum.value)]"}
            encoding[key] = channel | {guide: own | labels | ({"columns": 1} if guide == "legend" else {})}
        return drawn | {"encoding": encoding}

    return list(map(legible, layers))


def _flat(layers: Sequence[Json]) -> list[Json]:
    return [inner for drawn in layers for inner in (_flat(drawn["layer"]) if "layer" in drawn else [drawn])]


def _naming_channels(drawn: Json) -> list[tuple[str, Json]]:
    """The channels whose axis or legend lists names."""
    return [(key, own) for key, own in drawn["encoding"].items() if key in _GUIDES and own.get("type") == "nominal"]


def as_altair(spec: Json) -> Any:
    """A chart that notebooks display, and that saves as SVG or PNG."""
    import altair

    # Altair would try each row against its whole schema, so the rows are put in afterwards.
    def bare(part: Json) -> Json:
        inner = {"layer": list(map(bare, part["layer"]))} if "layer" in part else {}
        return {key: value for key, value in part.items() if key != "data"} | inner

    def fill(drawn: Any, part: Json) -> None:
        for own, layer in zip(drawn.layer, part["layer"], strict=True):
            own.data = layer["data"]
            if "layer" in layer:
                fill(own, layer)

    chart = altair.LayerChart.from_dict(bare(spec) | {"data": {"values": []}})
    fill(chart, spec)
    chart.data = altair.Undefined
    return chart


def as_svg(spec: Json) -> str:
    """Drawn, with users' text escaped."""
    import vl_convert

    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
