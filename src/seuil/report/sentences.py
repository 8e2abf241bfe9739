"""What a result means, in sentences about the reader's own classes."""

import shlex
from typing import Any

from seuil.messages import Message, catalog, say

Json = dict[str, Any]

HEADLINE_WARNINGS = (
    *("loses_to_constant", "no_better_than_constant", "promise_broken"),
    *("made_without_labels", "made_with_examples"),
)
_COST_ROWS = 10


def sample(result: Json) -> Message:
    """Which rows the figures come from."""
    rows, kind = result["rows"], result.get("sample")
    if kind == "none":
        return say("sample_none")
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


def compared_sample(result: Json) -> Message:
    """Which rows the models of a comparison are judged on."""
    first = result["models"][result["baseline"]]
    if not first.get("learnt_rows_left_out"):
        return sample(first)
    kind = say("kind_sealed_test" if first["sample"] == "sealed test" else "kind_test")
    return say("sample_compared", kind=kind, rows=first["rows"], learnt=first["learnt_rows_left_out"])


def task(result: Json) -> Message:
    """What is being told from what."""
    if result["task"] == "binary":
        return say("task_binary", positive=result["positive"], negative=negative_class(result))
    return say(f"task_{result['task']}", count=len(result["classes"]))


def making(result: Json) -> list[Message]:
    """What a model needs, and what made it."""
    if "version" not in result:
        return []
    words = [word for name, value in result["options"].items() for word in _as_flags(name, value)]
    lines = [
        say("made_needs", names=", ".join(result["needs"])),
        say("made_classes", names=first_names(result["classes"], 100)),
        say("made_by", version=result["version"], options=" ".join(words)),
    ]
    if result.get("created"):
        lines.append(say("made_when", created=result["created"].replace("T", " ").replace("Z", " UTC")))
    digests = (("made_digest", result.get("digest")), ("made_from", result.get("data_digest")))
    return lines + [say(code, digest=digest) for code, digest in digests if digest]


def other_warnings(result: Json) -> list[Json]:
    """A result's warnings, but for the findings of `monitor`, which are shown first."""
    return [warning for warning in result["warnings"] if warning not in result.get("findings", ())]


def _as_flags(name: str, value: Any) -> list[str]:
    """An option as it is typed on the command line, where one that repeats has a flag for each value."""
    flag = "--" + name.replace("_", "-")
    if name == "classes":
        value = "LIST"
    elif isinstance(value, dict) and name in ("type", "monotone"):
        value = [f"{column}={role}" for column, role in value.items()]
    elif isinstance(value, dict) and any(isinstance(row, dict) for row in value.values()):
        value = "TABLE"
    elif isinstance(value, dict):
        value = ",".join(f"{key}={str(amount).removesuffix('.0')}" for key, amount in value.items())
    elif isinstance(value, list) and name in ("hidden", "boundary"):
        value = ",".join(map(str, value))
    if isinstance(value, bool) and name not in ("positive", "review_class"):  # those two name a class, such as True
        return [flag] if value else []
    values = value if isinstance(value, list) else [value]
    return [f"{flag} {shlex.quote(str(item))}" for item in values]


def first_names(names: list[Any], most: int) -> str:
    """Names joined by commas, with an ellipsis for any after the first `most`."""
    joined = ", ".join(map(str, names[:most]))
    return f"{joined} …" if len(names) > most else joined


def columns(result: Json) -> list[tuple[Message, str]]:
    """A trained model's columns, by role or by the reason why they were left out."""
    groups: dict[str, list[str]] = {}
    for name, role in result["columns"].items():
        groups.setdefault(f"role_{role}", []).append(name)
    for name, why in result["left_out"].items():
        groups.setdefault(f"left_out_{why}", []).append(name)
    return [(say(code), first_names(names, 60)) for code, names in groups.items()]


def rows(result: Json) -> list[Message]:
    """The classes' sizes, and how the rows were split."""
    split = result["split"]
    largest_first = sorted(result["class_counts"].items(), key=lambda item: -item[1])
    counts = [say("class_count", name=name, count=count) for name, count in largest_first]
    if len(counts) <= 8:
        sizes = say("class_counts", counts=counts)
    else:
        sizes = say("class_counts_ends", most=counts[:3], least=counts[-3:])
    method = say("split_" + split["method"].replace(" ", "_"), rows=split["validation"])
    lines = [task(result), sizes, say("split_sizes", **split), method]
    if split["promise"]:
        lines.append(say("split_promise", rows=split["promise"]))
    if split.get("picked"):
        lines.append(say("split_picked", rows=split["picked"]))
    return lines


def corrections(result: Json) -> list[Message]:
    """What each file of corrections changed, and the error rate that it shows."""
    lines = []
    for file in result.get("corrections", ()):
        lines.append(say("corrections_changed", **file))
        if "doubtful" in file:
            lines.append(say("corrections_doubtful", **file["doubtful"]))
        if check := file.get("spot_check"):
            lines.append(say("corrections_spot_check", confidence=100 * result["confidence"], **check))
            if check["blank"]:
                lines.append(say("corrections_spot_check_blank", count=check["blank"]))
    return lines


def guessed(result: Json) -> Message:
    """The classes of a model that had no label, with how many of the unlabelled rows it gives each."""
    if "guessed_counts" not in result:
        return say("made_classes", names=first_names(result["classes"], 100))
    largest_first = sorted(result["guessed_counts"].items(), key=lambda item: -item[1])
    return say("guessed_counts", counts=first_names([f"{name} ({count})" for name, count in largest_first], 100))


def model(result: Json) -> list[Message]:
    """What was fitted, and what it was preferred to. An algorithm needs no message of its own."""
    fitted = result["model"]
    members, directions = fitted.get("members", ()), fitted.get("monotone", {})
    if len(members) > 1:
        parts = [say("blend_member", share=m["share"], kind=_kind(m, fitted["features"])) for m in members]
        lines = [say("model_blend", members=parts)]
    else:
        lines = [say("model_single", kind=_kind(fitted, fitted["features"]))]
    lines += [say(f"monotone_{way}", name=name, positive=result["positive"]) for name, way in directions.items()]
    losses = fitted["validation_loss"]
    rivals = [say("rival_loss", name=_kind_name(name), loss=loss) for name, loss in losses.items() if loss is not None]
    if len(rivals) > 1:
        lines.append(say("model_rivals", rivals=rivals))
        own = losses[fitted["algorithm"]] if fitted["algorithm"] in ("linear", "svm") else None
        if own is not None and any(loss is not None and loss < own for loss in losses.values()):
            lines.append(say("model_simplest"))
    return [*lines, *_extras(fitted), *map(_date_use, fitted.get("dates", ()))]


def _extras(fitted: Json) -> list[Message]:
    """What became of the encoder, the list of classes and the unlabelled rows."""
    extras, lines = fitted.get("extras", {}), []
    used = {member["algorithm"] for member in fitted.get("members", ())}
    if encoder := extras.get("encoder"):
        revision = say("at_revision", revision=encoder["revision"][:8]) if encoder["revision"] else ""
        lines.append(say("uses_encoder", name=encoder["name"], revision=revision))
    if "listed_classes" in extras and not used & {"descriptions", "unlabelled"}:
        lines.append(say("classes_unused"))
    if rows := extras.get("unlabelled"):
        outcome = "used" if "unlabelled" in used else "unused" if rows["tried"] else "untried"
        others = say("unlabelled_are_labelled", count=rows["labelled"]) if rows["labelled"] else ""
        lines.append(say(f"unlabelled_{outcome}", given=rows["given"], tried=rows["tried"], others=others))
    return lines


def _kind_name(algorithm: str) -> Message | str:
    return say(f"algorithm_{algorithm}") if f"algorithm_{algorithm}" in catalog("en") else algorithm


def _kind(member: Json, features: int) -> Message:
    """A kind of model, with the settings that tell its size."""
    algorithm, settings = member["algorithm"], member["settings"]
    if f"kind_{algorithm}" not in catalog("en"):
        return say("kind_other", algorithm=algorithm, features=features)
    hidden, rounds, leaves = "-".join(map(str, settings.get("hidden", ()))), *map(settings.get, ("rounds", "leaves"))
    return say(f"kind_{algorithm}", features=features, hidden=hidden, rounds=rounds, leaves=leaves)


def _date_use(use: Json) -> Message:
    """What a model takes from a date, or from a number that runs with time."""
    cycles, level = [say(f"cycle_{cycle}") for cycle in use["cycles"]], say(f"level_{use['level']}")
    return say("date_use_with_cycles" if cycles else "date_use", name=use["column"], cycles=cycles, level=level)


def amount(stated: float | str) -> Message | float:
    """An amount as it was stated: a number, a column, or a value for each row."""
    if not isinstance(stated, str):
        return stated
    if stated == "by row":
        return say("amount_by_row")
    return say("amount_of_negated_column" if stated.startswith("-") else "amount_of_column", name=stated.lstrip("-"))


def costs(result: Json) -> list[Message]:
    """Each cost, restated."""
    stated = result.get("costs")
    if not stated:
        return []

    def worth(value: Any) -> Message:
        is_loss = not isinstance(value, str) and value < 0
        brings = (stated["kind"] == "gains") != is_loss
        return say("brings" if brings else "costs", amount=-value if is_loss else amount(value))

    if "table" in stated:
        lines = _cost_table(stated["table"])
    elif result["task"] == "multiclass":
        lines = [say("cost_of_mistake", wrong=worth(stated["fp"]), right=worth(stated["tp"]))]
    elif result["task"] == "multilabel":
        lines = [say(f"label_cost_{outcome}", costs=worth(stated[outcome])) for outcome in ("fn", "fp", "tp", "tn")]
    else:
        yes, no = result["positive"], negative_class(result)
        outcomes = (("fn", yes, no), ("fp", no, yes), ("tp", yes, yes), ("tn", no, no))
        lines = [
            say(f"cost_{outcome}", truth=truth, decision=decision, costs=worth(stated[outcome]))
            for outcome, truth, decision in outcomes
        ]
    if stated["review"] is not None:
        lines.append(say("cost_of_review", amount=stated["review"]))
    return lines


def _cost_table(table: Json) -> list[Message]:
    actions = list(next(iter(table.values())))
    rows = [say("cost_row", name=name, amounts=[row[action] for action in actions]) for name, row in table.items()]
    others = [say("and_so_many_more", count=len(rows) - _COST_ROWS)] if len(rows) > _COST_ROWS else []
    return [say("cost_table", rows=len(table), actions=actions), *rows[:_COST_ROWS], *others]


def has_own_actions(result: Json) -> bool:
    """Whether the rule chooses among a cost table's actions, some of which are neither a class nor a review."""
    table = (result.get("costs") or {}).get("table", {})
    is_applied = (result.get("rule") or {}).get("choose") == "least expected cost"
    return is_applied and any(action not in (*table, "review") for row in table.values() for action in row)


def calibration(result: Json) -> list[Message]:
    """How the probabilities were made, if the result says."""
    if "calibration" not in result:
        return []
    method = result["calibration"]["method"]
    return [say("calibrated_none") if method == "none" else say("calibrated_by", method=method)]


def rule(result: Json) -> list[Message]:
    """What the rule does, and what it promises."""
    chosen = result.get("rule")
    if not chosen:
        return []
    if "choose" in chosen:
        lines = _action_rule(chosen)
    elif result["task"] == "multilabel":
        lines = _label_rule(chosen)
    else:
        lines = _binary_rule(chosen, result)
    if "capacity" in chosen:
        code = "rule_at_capacity" if chosen["at_capacity"] else "rule_within_capacity"
        lines.append(say(code, percent=100 * chosen["capacity"]))
    encoder = result.get("model", {}).get("extras", {}).get("encoder", {})
    if chosen.get("review") is not None and encoder.get("tells_new_kinds"):
        lines.append(say("rule_review_far"))
    if "review_class" in chosen:
        lines.append(say("rule_review_class", name=chosen["review_class"]))
    if "promises" in chosen:
        lines.append(say("rule_promises", promises=chosen["promises"], confidence=chosen["confidence"]))
    return lines


def _action_rule(chosen: Json) -> list[Message]:
    review = chosen.get("review")
    cheapest = chosen["choose"] == "least expected cost"
    if cheapest:
        lines = [say("rule_cheapest")]
    else:
        lines = [say("rule_offsets" if "class_factors" in chosen else "rule_likeliest")]
    if review and "under" in review:
        lines.append(say("rule_review_under", under=review["under"]) if review["under"] else say("rule_no_review"))
    elif review is not None and cheapest:
        lines.append(say("rule_review_cheaper"))
    return lines


def _label_rule(chosen: Json) -> list[Message]:
    thresholds = chosen["threshold"].values()
    low, high = min(thresholds), max(thresholds)
    lines = [say("rule_labels_alike", threshold=low) if low == high else say("rule_labels", low=low, high=high)]
    if chosen.get("review"):
        lines.append(say("rule_review_labels"))
    return lines


def _binary_rule(chosen: Json, result: Json) -> list[Message]:
    ranks = result.get("scale") == "rank"
    if chosen.get("by_row"):
        code = "rule_by_row"
    elif "flags" in chosen:
        code = f"rule_flags_{chosen['flags']}"
    else:
        code = "rule_score" if ranks else "rule_threshold"
    between = chosen.get("between") or {"positive": result["positive"], "negative": negative_class(result)}
    lines = [say(code, **between, threshold=chosen["threshold"])]
    band = chosen.get("review")
    if band and chosen.get("by_row"):
        lines.append(say("rule_review_cheaper"))
    elif band and band["from"] < band["to"]:
        lines.append(say("rule_review_band", low=band["from"], high=band["to"] if ranks else min(band["to"], 1.0)))
    elif band:
        lines.append(say("rule_no_review"))
    return lines


def rule_grounds(result: Json) -> list[Message]:
    """How the rule was chosen."""
    chosen, lines = result.get("rule") or {}, []
    if "leans_on" in chosen and not chosen.get("at_capacity"):
        lines.append(say(f"rule_leans_on_{chosen['leans_on']}"))
    if "threshold_range" in chosen and "promises" not in chosen:
        (low, high), metric = chosen["threshold_range"], as_stated(result, chosen["chosen_for"])
        lines.append(say("rule_range", metric=metric, best=chosen["sweep_threshold"], low=low, high=high))
    if "bayes_threshold" in chosen:
        lines.append(say("rule_bayes", threshold=chosen["bayes_threshold"]))
    return lines


def confusion_notes(result: Json) -> list[Message]:
    """Where a confusion matrix counts the rows that are given no class."""
    notes = [say("confusion_of_own_actions")] if has_own_actions(result) else []
    if "coverage" in result["metrics"] and result["rule"] is None:
        notes.append(say("reviews_by_probability"))
    elif "coverage" in result["metrics"]:
        by_threshold = "threshold" in (result.get("rule") or {})
        notes.append(say("confusion_by_threshold" if by_threshold else "confusion_with_review"))
    return notes


def as_stated(result: Json, metric: str) -> str:
    """A metric's name, with `cost` as `gain` if the user stated gains."""
    return "gain" if metric == "cost" and (result.get("costs") or {}).get("kind") == "gains" else metric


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


def confusion_cells(result: Json) -> list[tuple[int, int, float]]:
    """The occupied cells of the confusion matrix, whichever form it has."""
    matrix = result["confusion"]
    if len(matrix[0]) != len(result["classes"]):
        return list(map(tuple, matrix))
    return [(i, j, count) for i, row in enumerate(matrix) for j, count in enumerate(row) if count]


def confused_pairs(result: Json) -> list[tuple[int, int, float]]:
    """The cells of mistakes, fullest first."""
    return sorted((cell for cell in confusion_cells(result) if cell[0] != cell[1]), key=lambda cell: -cell[2])
