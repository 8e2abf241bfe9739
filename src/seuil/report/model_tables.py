"""The tables that tell what a model goes by."""

from seuil.messages import Message, say
from seuil.report.sentences import Json
from seuil.report.tables import Cell, Grid
from seuil.report.words import Words


def bin_name(described: Json, words: Words) -> str:
    """A bin of a column, or a line of a table of points."""
    kind = described["kind"]
    if kind == "range":
        low, high = (_value(described[end], words) for end in ("low", "high"))
        return low if low == high else words("range", low=low, high=high)
    if kind in ("value", "knot"):
        return _value(described["value"], words)
    return words(f"bin_{kind}", value=described.get("value"))


def how_measured(result: Json) -> list[Message]:
    """What the importance is, and which rows it comes from."""
    explained = result["explained"]
    has_labels = any(own["importance"] for own in explained["columns"].values())
    if not has_labels:
        return [say("explained_unlabelled", rows=explained["rows"])]
    return [say("explained_labelled", rows=explained["rows"], confidence=100 * result["confidence"])]


def importance(result: Json, words: Words) -> Grid | None:
    """Each column, the most important first."""
    if not result.get("explained"):
        return None
    columns = result["explained"]["columns"]
    figures = ["importance", "mean_effect"] if any(own["importance"] for own in columns.values()) else ["mean_effect"]
    rows = []
    for name, own in columns.items():
        span = {"kind": "range", "low": own["range"][0], "high": own["range"][1]} if own["range"] else None
        row = [Cell(words.words(name)), *(_to_four_decimals(own[figure], words) for figure in figures)]
        row += [Cell(words.number(own["missing"], ".1%"), key=own["missing"])]
        rows.append([*row, Cell(bin_name(span, words) if span else words(f"role_{own['role']}"), prose=True)])
    header = [words(f"column_{name}") for name in ("column", *figures, "missing", "values")]
    return Grid(header, rows, sortable=True)


def effects(column: Json, words: Words) -> Grid | None:
    """One column's bins, with their shares of the rows and their mean effects."""
    if not column["bins"]:
        return None
    classes = list(column["bins"][0]["effects"])
    rows = [
        [Cell(bin_name(own, words)), Cell(words.number(own["share"], ".1%"))]
        + [Cell(words.number(own["effects"][name], "+.2f")) for name in classes]
        for own in column["bins"]
    ]
    return Grid(["", words("column_rows"), *map(words.words, classes)], rows)


def points(table: Json | None, words: Words) -> Grid | None:
    """A linear model, line by line."""
    if table is None:
        return None

    def cells(amounts: list[float]) -> list[Cell]:
        return [Cell(words.number(amount, "+.3f")) for amount in amounts]

    rows = [[Cell(words("points_base")), Cell("", prose=True), *cells(table["base"])]]
    for name, lines in table["columns"].items():
        for k, line in enumerate(lines):
            heading = Cell("" if k else words.words(name))
            rows.append([heading, Cell(bin_name(line, words), prose=True), *cells(line["points"])])
    return Grid([words("column_column"), words("column_value"), *map(words.words, table["classes"])], rows)


def _to_four_decimals(figure: Json, words: Words) -> Cell:
    value, low, high = (words.number(figure[key], "z.4f") for key in ("value", "low", "high"))
    return Cell(value, "" if figure["low"] is None else words("range", low=low, high=high), figure["value"])


def _value(value: float | str, words: Words) -> str:
    if isinstance(value, str):
        return words.words(value)
    return words.number(value, ".0f" if 1e3 <= abs(value) < 1e15 and value == round(value) else ".6g")
