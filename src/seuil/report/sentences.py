"""What a result means, in sentences about the reader's own classes."""

import shlex
from typing import Any

from seuil.messages import Message, say

Json = dict[str, Any]

HEADLINE_WARNINGS = ("loses_to_constant", "no_better_than_constant", "promise_broken")


def sample(result: Json) -> Message:
    """Which rows the figures come from."""
    rows, kind = result["rows"], result.get("sample")
    if kind == "validation":
        return say("sample_validation", rows=rows)
    if kind == "cross-validation":
        return say("sample_cross_validation", rows=rows)
    if kind == "tuning":
        return say("sample_tuning", rows=rows)
    if kind == "sealed test":
        return say("sample_sealed", rows=rows, learnt=result["learnt_rows_left_out"])
    if result.get("learnt_rows_left_out"):
        return say("sample_unused", rows=rows, learnt=result["learnt_rows_left_out"])
    return say("sample_test" if kind else "sample_given", rows=rows)


def task(result: Json) -> Message:
    """What is being told from what."""
    if result["task"] == "binary":
        return say("task_binary", positive=result["positive"], negative=negative_class(result))
    return say(f"task_{result['task']}", count=len(result["classes"]))


def making(result: Json) -> list[Message]:
    """What a model needs, and what made it."""
    if "version" not in result:
        return []
    words = []
    for name, value in result["options"].items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, dict) and name == "type":
            value = [f"{column}={role}" for column, role in value.items()]
        elif isinstance(value, dict) and any(isinstance(row, dict) for row in value.values()):
            value = "TABLE"
        elif isinstance(value, dict):
            value = ",".join(f"{key}={str(v).removesuffix('.0')}" for key, v in value.items())
        elif isinstance(value, list) and name in ("hidden", "boundary"):
            value = ",".join(map(str, value))
        if isinstance(value, bool) and name not in ("positive", "review_class"):
            words += [flag] * value
        else:
            words += [f"{flag} {shlex.quote(str(item))}" for item in (value if isinstance(value, list) else [value])]
    classes = result["classes"]
    return [
        say("made_needs", names=", ".join(result["needs"])),
        say("made_classes", names=", ".join(map(str, classes[:100])) + " …" * (len(classes) > 100)),
        say("made_by", version=result["version"], options=" ".join(words)),
    ]


def columns(result: Json) -> list[tuple[Message, str]]:
    """A trained model's columns, by role or by the reason why they were left out."""
    groups: dict[str, list[str]] = {}
    for name, role in result["columns"].items():
        groups.setdefault(f"role_{role}", []).append(name)
    for name, why in result["left_out"].items():
        groups.setdefault(f"left_out_{why}", []).append(name)
    return [(say(code), ", ".join(names[:60]) + " …" * (len(names) > 60)) for code, names in groups.items()]


def rows(result: Json) -> list[Message]:
    """The classes' sizes, and how the rows were split."""
    counts, split = sorted(result["class_counts"].items(), key=lambda item: -item[1]), result["split"]
    shown = [say("class_count", name=name, count=count) for name, count in counts]
    ends = say("class_counts_ends", most=shown[:3], least=shown[-3:])
    how = say("split_" + split["method"].replace(" ", "_"), rows=split["validation"])
    lines = [
        task(result),
        say("class_counts", counts=shown) if len(shown) <= 8 else ends,
        say("split_sizes", **split),
        how,
    ]
    return lines + [say("split_promise", rows=split["promise"])] * bool(split["promise"])


def model(result: Json) -> list[Message]:
    """What was fitted, and what it was preferred to."""
    fitted = result["model"]
    rivals = [say("rival_loss", name=n, loss=loss) for n, loss in fitted["validation_loss"].items() if loss is not None]
    kind = say(f"model_{fitted['algorithm']}", features=fitted["features"], hidden=fitted["settings"].get("hidden"))
    return [kind] + [say("model_rivals", rivals=rivals)] * (len(rivals) > 1)


def costs(result: Json) -> list[Message]:
    """Each cost, restated."""
    stated = result.get("costs")
    if not stated:
        return []

    def amount(value: Any) -> Message:
        written = say("amount_of_column", name=value) if isinstance(value, str) else value
        return say("brings" if stated["kind"] == "gains" else "costs", amount=written)

    if "table" in stated:
        lines = [say("cost_table", rows=len(stated["table"]), actions=list(next(iter(stated["table"].values()))))]
        lines += [say("cost_row", name=name, amounts=list(row.values())) for name, row in stated["table"].items()][:10]
    elif result["task"] == "multiclass":
        lines = [say("cost_of_mistake", wrong=amount(stated["fp"]), right=amount(stated["tp"]))]
    elif result["task"] == "multilabel":
        lines = [say(f"label_cost_{outcome}", costs=amount(stated[outcome])) for outcome in ("fn", "fp", "tp", "tn")]
    else:
        yes, no = result["positive"], negative_class(result)
        outcomes = (("fn", yes, no), ("fp", no, yes), ("tp", yes, yes), ("tn", no, no))
        lines = [
            say(f"cost_{o}", truth=truth, decision=decision, costs=amount(stated[o])) for o, truth, decision in outcomes
        ]
    return lines + ([] if stated["review"] is None else [say("cost_of_review", amount=stated["review"])])


def calibration(result: Json) -> list[Message]:
    """How the probabilities were made, if the result says."""
    if "calibration" not in result:
        return []
    method = result["calibration"]["method"]
    return [say("calibrated_none") if method == "none" else say("calibrated_by", method=method)]


def rule(result: Json) -> list[Message]:
    """The rule, and how it was chosen."""
    chosen = result.get("rule")
    if not chosen:
        return []
    review, ranks = chosen.get("review"), result.get("scale") == "rank"
    if "choose" in chosen:
        cheapest = chosen["choose"] == "least expected cost"
        lines = [
            say("rule_cheapest" if cheapest else "rule_offsets" if "class_factors" in chosen else "rule_likeliest")
        ]
        if review and "under" in review:
            lines.append(say("rule_review_under", under=review["under"]))
        elif review is not None and cheapest:
            lines.append(say("rule_review_cheaper"))
    elif result["task"] == "multilabel":
        low, high = min(chosen["threshold"].values()), max(chosen["threshold"].values())
        lines = [say("rule_labels_alike", threshold=low) if low == high else say("rule_labels", low=low, high=high)]
        lines += [say("rule_review_labels")] * bool(review)
    else:
        code = f"rule_flags_{chosen['flags']}" if "flags" in chosen else "rule_score" if ranks else "rule_threshold"
        code = "rule_by_row" if chosen.get("by_row") else code
        lines = [say(code, positive=result["positive"], negative=negative_class(result), threshold=chosen["threshold"])]
        if review and not chosen.get("by_row"):
            band = say("rule_review_band", low=review["from"], high=min(review["to"], review["to"] if ranks else 1.0))
            lines.append(band if review["from"] < review["to"] else say("rule_no_review"))
    if "review_class" in chosen:
        lines.append(say("rule_review_class", name=chosen["review_class"]))
    if "promises" in chosen:
        lines.append(say("rule_promises", promises=chosen["promises"], confidence=chosen["confidence"]))
    elif "threshold_range" in chosen:
        low, high = chosen["threshold_range"]
        lines.append(
            say(
                "rule_range",
                aim=_as_stated(result, chosen["chosen_for"]),
                best=chosen["sweep_threshold"],
                low=low,
                high=high,
            )
        )
    if "bayes_threshold" in chosen:
        lines.append(say("rule_bayes", threshold=chosen["bayes_threshold"]))
    return lines


def savings(result: Json) -> list[Message]:
    """What the rule saves over a 0.5 threshold and over no model."""
    baselines, lines = result.get("baselines", {}), []
    for name in ("default", "constant"):
        if (rival := baselines.get(name)) is None or rival["saving"]["value"] is None:
            continue
        if name == "constant":
            way = constant_way(rival["action"], result["classes"])
        elif rival["saving"]["value"] == rival["saving"]["low"] == 0 or "chosen_for" not in (result.get("rule") or {}):
            continue
        else:
            way = say("the_likeliest_class" if result["task"] == "multiclass" else "a_half_threshold")
        saving = rival["saving"]
        interval = "" if saving["low"] is None else say("from_to", low=saving["low"], high=saving["high"])
        code = f"saving_{_as_stated(result, 'cost')}" if baselines["metric"] == "cost" else "saving_metric"
        lines.append(
            say(
                code,
                way=way,
                metric=baselines["metric"],
                other=0.0 - rival["value"] if code == "saving_gain" else rival["value"],
                saving=saving["value"],
                interval=interval,
            )
        )
    return lines


def _as_stated(result: Json, metric: str) -> str:
    return "gain" if metric == "cost" and result.get("costs", {}).get("kind") == "gains" else metric


def constant_way(action: Any, classes: Any) -> Message:
    """What doing without a model comes to."""
    if action == "review" and action not in classes:
        return say("always_review")
    return say("never_any_label") if action == [] else say("always", action=action)


def promises(result: Json) -> list[Message]:
    """The verdict on each promise."""
    return [
        say("promise_untested", **verdict)
        if verdict["value"] is None
        else say(f"promise_{verdict['verdict']}", **verdict)
        for verdict in result.get("promises", [])
        if verdict["verdict"] != "broken"
    ]


def negative_class(result: Json) -> Any:
    """The other class of a binary result."""
    return next(name for name in result["classes"] if name != result["positive"])


def outcome_tags(result: Json, lang: str) -> dict[tuple[int, int], str]:
    """TP, FP, FN and TN, by their cell in a binary confusion matrix."""
    if result["task"] != "binary":
        return {}
    yes = result["classes"].index(result["positive"])
    cells = {"tp": (yes, yes), "fp": (1 - yes, yes), "fn": (yes, 1 - yes), "tn": (1 - yes, 1 - yes)}
    return {cell: say(f"count_{name}").text(lang) for name, cell in cells.items()}


def confusion_cells(result: Json) -> list[tuple[int, int, float]]:
    """The occupied cells of the confusion matrix, whichever form it has."""
    matrix = result["confusion"]
    if len(matrix[0]) != len(result["classes"]):
        return list(map(tuple, matrix))
    return [(i, j, count) for i, row in enumerate(matrix) for j, count in enumerate(row) if count]


def confused_pairs(result: Json) -> list[tuple[int, int, float]]:
    """The cells of mistakes, fullest first."""
    return sorted((cell for cell in confusion_cells(result) if cell[0] != cell[1]), key=lambda cell: -cell[2])
