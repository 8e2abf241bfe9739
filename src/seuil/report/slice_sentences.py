"""What the gaps between slices mean, and where a model does worse than it expects."""

from seuil.messages import Message, say
from seuil.report.sentences import Json

_TOLD_GAPS = 8


def clearest_gaps(result: Json) -> list[Json]:
    """For each column and figure, the pair of slices that differ most clearly."""
    found: dict[tuple[str, str], Json] = {}
    for gap in result.get("gaps", ()):
        key = gap["by"], gap["metric"]
        if key not in found or gap["real"] > found[key]["real"]:
            found[key] = gap
    return list(found.values())


def gaps(result: Json) -> list[Message]:
    """A sentence for each gap that chance does not explain, and how to read them."""
    if not result.get("gaps"):
        return []
    real = sorted((gap for gap in clearest_gaps(result) if gap["real"]), key=lambda gap: gap["p_value"])
    lines = [
        say(
            "gap_of_means" if gap["metric"] in ("cost", "gain", "overprediction") else "gap_of_shares",
            metric=gap["metric"],
            higher=gap["higher"] or say("no_value"),
            lower=gap["lower"] or say("no_value"),
            high_value=gap["values"][0],
            low_value=gap["values"][1],
        )
        for gap in real[:_TOLD_GAPS]
    ]
    lines.append(say("gaps_beyond_chance" if real else "no_gap", slices=len(result["slices"])))
    return [*lines, say("gaps_caution")] if result["task"] == "binary" else lines


def weak_slices(result: Json) -> list[Message]:
    """Each slice that was found, or that there is none."""
    if "weak_slices" not in result:
        return []
    lines = []
    for found in result["weak_slices"]:
        where = [say("slice_condition", name=name, value=value) for name, value in found["conditions"].items()]
        code = "costly_slice" if result.get("costs") and result["task"] == "binary" else "weak_slice"
        lines.append(say(code, where=where, **{key: found[key] for key in ("rows", "mistakes", "expected", "ratio")}))
    return lines or [say("no_weak_slice")]
