"""The sentences and the tables of `monitor`."""

from seuil.messages import Message, say
from seuil.report.sentences import Json
from seuil.report.tables import Cell, Grid, estimate
from seuil.report.words import Words

_SHOWN_SHARES = 12
_BY_PART = 3  # estimated figures, for each period or slice


def verdict(result: Json) -> Message:
    """Whether anything was found, and in how many rows."""
    sampled = say("monitor_sampled", rows=result["sampled"]) if result["sampled"] < result["rows"] else ""
    if result["ok"] and any(warning["code"] == "too_few_to_monitor" for warning in result["warnings"]):
        return say("monitor_too_few", rows=result["rows"])
    if result["ok"]:
        return say("monitor_ok", rows=result["rows"], sampled=sampled)
    return say("monitor_found", rows=result["rows"], sampled=sampled, count=len(result["findings"]))


def notes(result: Json) -> list[Message | str]:
    """How to read the figures."""
    of_review = [say("figures_before_review")] if "coverage" in result["decisions"] else []
    return [result["assumes"]["message"], *of_review]


def figures(result: Json, words: Words) -> Grid | None:
    """Each figure in validation, as it is expected here, and as it is on the labelled rows."""
    before, actual = result["validation"], result["actual"]
    columns = {words("column_validation"): before["metrics"]}
    columns[words("column_expected")] = result["estimated"] | result["decisions"]
    if actual and actual["rows"] < result["sampled"]:  # the labelled rows may be unlike the others
        columns[words("column_expected_labelled")] = actual["estimated"]
    if actual:
        columns[words("column_actual", rows=actual["rows"])] = actual["metrics"]
    rows = [
        [Cell(words.name(name)), *(estimate(own.get(name), words) for own in columns.values())]
        for name in (result["estimated"] or (actual["metrics"] if actual else {})) | result["decisions"]
    ]
    shares = result["shares"]
    moved_first = sorted(shares, key=lambda name: -abs(shares[name]["value"] - before["shares"][name]))
    for name in [str(result["positive"])] if result["task"] == "binary" and shares else moved_first[:_SHOWN_SHARES]:
        row = [Cell(words("share_of", name=name)), Cell(words.number(before["shares"][name]))]
        real = [*[Cell("")] * (len(columns) - 3), estimate(actual["shares"][name], words)] if actual else []
        rows.append([*row, estimate(shares[name], words), *real])
    return Grid(["", *columns], rows) if rows else None


def columns(result: Json, words: Words) -> Grid | None:
    """Each column against training, the one that the model leans on most first."""
    rows = [
        [
            Cell(words.words(name)),
            Cell(words.number(own["mean_effect"], ".2f"), key=own["mean_effect"]),
            Cell(words.number(own["psi"], ".3f"), key=own["psi"]),
            Cell(words.p_value(own["p_value"]), key=own["p_value"]),
            _mark(not own["drifted"], "mark_drifted", words),
        ]
        for name, own in result["columns"].items()
    ]
    header = [words("column_column"), words("column_mean_effect"), "PSI", "p", ""]
    return Grid(header, rows, sortable=True) if rows else None


def parts(result: Json, key: str, words: Words) -> Grid | None:
    """The main figures of each of the `periods` or of the `slices`."""
    if not (found := result.get(key)):
        return None
    taken, expected = list(result["decisions"]), list(result["estimated"])
    expected = [name for name in expected if name != "accuracy" or result["task"] != "binary"][:_BY_PART]
    real = [name for name in expected if result["actual"]][: 1 if key == "periods" else 0]
    if result["actual"] and key == "slices":
        real = [name for name in ("recall", "fpr") if name in result["actual"]["metrics"]] or ["accuracy"]
    rows = []
    for name, own in found.items():
        row = [Cell(words.words(name) or words("no_value")), Cell(words.count(own["rows"]), key=own["rows"])]
        row += [estimate(own["decisions"].get(figure), words) for figure in taken]
        row += [estimate(own["estimated"].get(figure), words) for figure in expected]
        row += [estimate(own["actual"] and own["actual"]["metrics"].get(figure), words) for figure in real]
        rows.append([*row, _mark(own["ok"], "mark_finding", words)] if "ok" in own else row)
    header = ["", words("column_rows"), *map(words.name, taken)]
    header += [words("column_expected_figure", name=words.name(name)) for name in expected]
    header += [words("column_actual_figure", name=words.name(name)) for name in real]
    return Grid([*header, ""] if key == "periods" else header, rows)


def new_kinds(result: Json) -> list[tuple[Message, list[Message]]]:
    """Each group of far texts, with its examples."""
    groups = result.get("new_kinds", {}).get("groups", ())
    return [
        (say("new_kind", number=number, rows=own["rows"], words=own["words"]), list(map(_example, own["examples"])))
        for number, own in enumerate(groups, start=1)
    ]


def _example(example: Json) -> Message:
    return say("new_kind_example", place=example["path"] or say("row", row=example["row"]), text=example["text"])


def _mark(is_well: bool, code: str, words: Words) -> Cell:
    return Cell("") if is_well else Cell(words(code), shade=-0.4)
