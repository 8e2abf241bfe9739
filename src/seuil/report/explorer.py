"""What the report's script needs to move a threshold. It looks figures up, and computes only the cost or the gain."""

from seuil.report import charts, sentences
from seuil.report.sentences import Json
from seuil.report.specs import HEIGHT, WIDTH
from seuil.report.words import Words

_OUTCOMES = ("fp", "fn", "tp", "tn")
_EXPLORED = ("recall", "precision", "specificity", "f1", "accuracy", "mcc", "flagged", "lift")
_PLOTTED = ("threshold", *_OUTCOMES, "recall", "precision", "fpr", "flagged")


def explorer(result: Json, evidence: Json, words: Words) -> Json | None:
    """None unless the task is binary, and has scores."""
    if not (sweep := charts.own_sweep(result, evidence)):
        return None
    shown = {name: [words.number(value) for value in sweep[name]] for name in _EXPLORED}
    shown |= {name: [words.count(value) for value in sweep[name]] for name in _OUTCOMES}
    shown["threshold"] = [_written_threshold(threshold, words) for threshold in sweep["threshold"]]
    stake, stated = sentences.as_stated(result, "cost"), _stated_amounts(result)
    amounts = dict(stated or {"fp": 1, "fn": 1, "tp": 0, "tn": 0})
    sign = -1 if stake == "gain" else 1
    if stated is None:
        amounts = {outcome: sign * amount for outcome, amount in amounts.items()}
    # The field of an amount that differs by row multiplies it. Without its sums, the field starts empty.
    varying = [outcome for outcome, amount in amounts.items() if isinstance(amount, str)]
    by_row = {own: [sign * cost for cost in sweep[f"cost_{own}"]] for own in varying if f"cost_{own}" in sweep}
    units = {own: words("page_times", amount=sentences.amount(amounts[own])) for own in by_row}
    amounts |= {own: 1 if own in by_row else None for own in varying}
    notes = []
    if ("costs" in result and stated is None) or "coverage" in result["metrics"]:
        notes.append("page_plain_costs")
    return {
        "sweep": {name: sweep[name] for name in _PLOTTED},
        "shown": shown,
        "figures": _EXPLORED,
        "start": sweep["start"],
        "stake": stake,
        "byRow": by_row,
        "units": units,
        "fields": {name: "" if value is None else words.number(value, ".12g") for name, value in amounts.items()},
        "notes": list(map(words, notes)),
        "problems": {name: words(f"page_{name}") for name in ("not_an_amount", "two_amounts", "nothing_at_stake")},
        "domain": charts.threshold_domain(result, sweep),
        "size": [WIDTH, HEIGHT],
    }


def _stated_amounts(result: Json) -> Json | None:
    """For each outcome, a number or the name of a column; None if the user's amounts do not come down to that."""
    stated = result.get("costs", {})
    if table := stated.get("table"):
        yes, no = str(result["positive"]), str(sentences.negative_class(result))
        cells = {"tp": (yes, yes), "fp": (no, yes), "fn": (yes, no), "tn": (no, no)}
        stated = {name: table.get(truth, {}).get(action) for name, (truth, action) in cells.items()}
    amounts = {outcome: stated.get(outcome) for outcome in _OUTCOMES}
    return None if None in amounts.values() else amounts


def _written_threshold(threshold: float | None, words: Words) -> str:
    """A threshold to six digits, marked as approximate if that rounds it."""
    if threshold is None:
        return words("page_no_row")
    written = words.number(threshold, ".6g")
    return written if float(f"{threshold:.6g}") == threshold else f"≈ {written}"
