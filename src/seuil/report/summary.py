"""The answer in a few plain sentences. The report, the terminal and a notebook all lead with it."""

from typing import Any

from seuil.decisions.constant_action import describe_constant_action
from seuil.messages import Message, say
from seuil.report import sentences, tables
from seuil.report.sentences import Json

_DETAILS_OF_A_MODEL = ("model_rivals", "model_simplest", "date_use")
_TELL_OF_WEIGHTS = ("figures_reweighted", "compared_at_prevalence")


def paragraphs(result: Json) -> list[list[Message]]:
    """The rule; what it does to 1,000 rows; what that is worth; and whether it keeps its promises."""
    found = (
        sentences.rule(result),
        [*_outcomes(result), *weighting(result)],
        _worth(result),
        sentences.promises(result),
    )
    return [lines for lines in found if lines]


def certainty(result: Json) -> list[Message]:
    """The intervals of the first two figures."""
    metrics = result["metrics"]
    names = [name for name in tables.key_figures(result, metrics) if name not in ("cost", "gain")]
    ranges = [say("lead_range", metric=name, **metrics[name]) for name in names if "low" in metrics[name]]
    return [say("lead_sure", confidence=result["confidence"], ranges=ranges[:2])] if ranges else []


def subject(result: Json) -> list[Message]:
    """The model, the data and the target, as far as they have names."""
    names = result["subject"]
    return [say(f"subject_{key}", name=names[key]) for key in ("model", "scores", "data", "target") if names.get(key)]


def stakes(result: Json) -> list[Message]:
    """The costs or the gains, in one sentence."""
    if not (stated := result.get("costs")):
        return []
    if "table" in stated:
        lines = [say(f"stakes_table_{stated['kind']}")]
    else:
        kinds = {"fp": "wrong", "tp": "right"} if result["task"] == "multiclass" else {}
        kinds = kinds or {outcome: outcome for outcome in ("tp", "fn", "fp", "tn")}
        amounts = [say(f"stake_{kind}", amount=sentences.amount(stated[o])) for o, kind in kinds.items() if stated[o]]
        lines = [say(f"stakes_{stated['kind']}", amounts=amounts)]
    return lines if stated["review"] is None else [*lines, say("cost_of_review", amount=stated["review"])]


def weighting(result: Json) -> list[Message]:
    """That the counts are not those of the rows as they came, unless a warning says so."""
    if any(warning["code"] in _TELL_OF_WEIGHTS for warning in result["warnings"]):
        return []
    if result.get("prevalence"):
        return [say("lead_at_prevalence")]
    return [say("lead_weighted")] if result["is_weighted"] else []


def brackets(result: Json) -> Message:
    """What a range in brackets is."""
    return say("brackets_note", confidence=100 * result["confidence"])


def best_model(result: Json) -> list[Message]:
    """Of three models or more, which is best, and whether the rows can tell."""
    best = result["best"]
    if best is None or len(result["models"]) < 3:
        return []
    held, figure = result["models"][best["model"]]["metrics"], result["decisive"]
    figure = figure if figure in held else "gain" if "gain" in held else "cost"
    value = result["models"][best["model"]]["metrics"][figure]["value"]
    code = "best_untested" if best["close"] is None else "best_unclear" if best["close"] else "best_clear"
    return [say(code, name=best["model"], metric=figure, value=value, close=best["close"], count=len(result["models"]))]


def training(result: Json) -> list[Message]:
    """What a model is, and what it learnt from."""
    lines = [line for line in sentences.model(result) if not line.code.startswith(_DETAILS_OF_A_MODEL)]
    if "split" in result:
        lines.append(say("split_sizes", **result["split"]))
    if not result["subject"].get("documents") or len(result["columns"]) > 1:
        names = list(result["columns"])
        lines.append(say("reads_columns", count=len(result["columns"]), names=names))
    return [*lines, *sentences.corrections(result)]


def savings(result: Json) -> list[Message]:
    """What the rule saves, or loses, against a 0.5 threshold and against no model."""
    baselines = result.get("baselines", {})
    lines = []
    for name in ("default", "constant"):
        baseline = baselines.get(name)
        if baseline is None or baseline["saving"]["value"] is None:
            continue
        saving, metric = baseline["saving"], baselines["metric"]
        if name == "constant":
            way = describe_constant_action(baseline["action"], result["classes"])
        elif saving["value"] == saving["low"] == 0 or "chosen_for" not in (result.get("rule") or {}):
            continue
        else:
            way = say("the_likeliest_class" if result["task"] == "multiclass" else "a_half_threshold")
            way = say("after_calibration", way=way) if result["subject"].get("recalibrates") else way
        kind = sentences.as_stated(result, metric) if metric == "cost" else "metric"
        if kind == "metric" and "coverage" in result["metrics"]:  # that figure takes no account of the review
            continue
        other = _worth_of(baseline["value"], kind)
        code = f"{'losing' if saving['value'] < 0 else 'saving'}_{kind}"
        lines.append(say(code, way=way, metric=metric, own=baselines["value"], other=other, **_size(saving)))
    return lines


def _outcomes(result: Json) -> list[Message]:
    metrics, thousand = result["metrics"], result.get("thousand")
    if sentences.has_own_actions(result):
        count = (thousand or {}).get("review")
        return [*([say("lead_review_only", review=count)] if count else []), say("lead_own_actions")]
    if not thousand:
        area = metrics.get("roc_auc", metrics.get("roc_auc_macro", {})).get("value")
        return [] if area is None else [say("lead_ranking", share=area)]
    if not thousand.get("review"):
        return [say(f"lead_{result['task']}", positive=result["positive"], **thousand)]
    reviewed = say("lead_review", **thousand | {"wrong": thousand["wrongly_decided"]})
    if result["rule"] is None:  # the rows came decided, so what it would do with no review is unknown
        return [reviewed, say("reviews_by_probability")]
    return [reviewed, say(f"lead_{result['task']}_unreviewed", positive=result["positive"], **thousand)]


def _worth(result: Json) -> list[Message]:
    lines = savings(result)
    judges_classes = result["task"] != "multilabel" and not sentences.has_own_actions(result)
    if result.get("thousand") and "baselines" not in result and judges_classes:
        lines.append(say("lead_no_model", **result["thousand"]))
    for stake, opposite in (("gain", "cost"), ("cost", "gain")):
        if (figure := result["metrics"].get(stake)) and figure["value"] is not None:
            lines.insert(0, say(f"lead_{opposite if figure['value'] < 0 else stake}", **_size(figure)))
            break
    has_brackets = any(line.values.get("interval") for line in lines)
    return [*stakes(result), *lines, *([brackets(result)] if has_brackets else [])]


def _worth_of(cost: float, stake: str) -> Message:
    """`costs 2` or `brings 2`, so that no amount is negative."""
    brings = cost < 0 or (cost == 0 and stake == "gain")
    return say("brings_a_row" if brings else "costs_a_row", amount=abs(cost))


def _size(figure: Json) -> dict[str, Any]:
    """A figure without its sign, and its interval turned likewise."""
    if figure.get("low") is None:
        return {"value": abs(figure["value"]), "interval": ""}
    low, high = (0.0 - figure["high"], 0.0 - figure["low"]) if figure["value"] < 0 else (figure["low"], figure["high"])
    return {"value": abs(figure["value"]), "interval": say("from_to", low=low, high=high)}
