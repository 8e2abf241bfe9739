"""`evaluate` and `compare`: the commands that judge another model's columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from seuil.cli import options as o
from seuil.cli.options import Repeated, option, panel, takes
from seuil.cli.session import Output
from seuil.errors import SeuilError

_OF_COLUMNS = (
    *("target", "positive", "multilabel", "label_separator", "weights", "groups"),
    *("score", "score_prefix", "predicted", "scale", "threshold"),
)
_SHARED = [
    *panel("Scores", o.THRESHOLD, o.COSTS, o.GAINS),
    *o.LABELS,
    *panel("Figures", *o.OUTPUT, *o.EVALUATION, *o.FIGURES),
    *o.READING,
]


@takes(
    *(o.DATA, o.TARGET, o.SCORE, option("predicted", "COL", "The decisions."), o.POSITIVE),
    *panel("Scores", o.SCORE_PREFIX, o.SCALE, o.CLUSTER),
    *_SHARED,
)
def evaluate(
    output: Output,
    score: Sequence[str] = (),
    score_prefix: str | None = None,
    predicted: str | None = None,
    **keywords: Any,
) -> None:
    """Judge any model's scores or decisions: every metric, with its interval."""
    from seuil.api.tables import AnswerTable

    _showing_asked(output, keywords).present(AnswerTable(**keywords).evaluate(score, score_prefix, predicted))


@takes(
    *(o.DATA, o.TARGET),
    option("score", "COL", "A model's scores. Repeats; the first is the baseline.", Repeated),
    option("model", "MODEL", "A model file, under its own rule. Repeats, in place of the columns.", Repeated),
    option("predicted", "COL", "A model's decisions. Repeats.", Repeated),
    o.POSITIVE,
    *panel(
        "Scores",
        option("score_prefix", "TEXT", "Starts a model's columns, one a class. Repeats.", Repeated),
        option("scale", "SCALE", "probability (default), logit or rank; by model, as new=logit,svm=rank."),
    ),
    *_SHARED,
    *o.OCR,
)
def compare(output: Output, model: Sequence[str] = (), **keywords: Any) -> None:
    """Compare models on the same rows, and say whether the data can tell them apart."""
    output = _showing_asked(output, keywords)
    if model:
        from seuil.api.compare_models import compare_models

        if clashes := [name for name in _OF_COLUMNS if name in keywords]:
            raise SeuilError("options_clash", one=clashes[0].replace("_", "-"), other="model")
        output.present(compare_models(models=model, **keywords))
    else:
        from seuil.api.tables import AnswerTable

        if keywords.pop("ocr", False):
            raise SeuilError("ocr_needs_models")
        answers = [keywords.pop(name, []) for name in ("score", "score_prefix", "predicted")]
        output.present(AnswerTable(**keywords).compare(*answers))


def _showing_asked(output: Output, keywords: dict[str, Any]) -> Output:
    """Figures that were asked for by name are all printed."""
    return replace(output, verbose=output.verbose or "metrics" in keywords)
