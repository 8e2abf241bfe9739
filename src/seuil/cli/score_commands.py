"""`evaluate` and `compare`: the commands that judge another model's columns."""

from typing import Any

from seuil.cli import options as o
from seuil.cli.options import Repeated, option, panel, takes
from seuil.cli.session import Output
from seuil.errors import SeuilError, needing

_OF_COLUMNS = (
    *("target", "positive", "multilabel", "label_separator", "weights", "groups"),
    *("score", "score_prefix", "predicted", "scale", "threshold"),
)
_SHARED = [
    *panel("Scores", o.SCALE, o.THRESHOLD, o.COSTS, o.GAINS),
    *o.LABELS,
    *panel("Figures", *o.OUTPUT, *o.JUDGING, *o.FIGURES),
    *o.READING,
]


@takes(
    *(o.DATA, o.TARGET, o.SCORE, option("predicted", "COL", "The decisions."), o.POSITIVE),
    *panel("Scores", o.SCORE_PREFIX, o.CLUSTER),
    *_SHARED,
)
def evaluate(output: Output, **given: Any) -> None:
    """Judge any model's scores or decisions: every metric, with its interval."""
    from seuil.classifier.sitting import Answers, Sitting

    answers = Answers(given.get("score", []), given.get("score_prefix"), given.get("predicted"))
    if not (answers.scores or answers.prefix or answers.predicted):
        raise SeuilError("name_the_answers")
    if "cluster" not in given:
        output.present(Sitting.of(given).evaluate(answers))
        return
    with needing("cluster"):
        from seuil.cluster.columns import evaluate_parts
    output.present(evaluate_parts(answers, given))


@takes(
    *(o.DATA, o.TARGET),
    option("score", "COL", "A model's scores. Repeats; the first is the baseline.", Repeated),
    option("model", "MODEL", "A model file, under its own rule. Repeats, in place of the columns.", Repeated),
    option("predicted", "COL", "A model's decisions. Repeats.", Repeated),
    o.POSITIVE,
    *panel("Scores", option("score_prefix", "TEXT", "Starts a model's columns, one a class. Repeats.", Repeated)),
    *_SHARED,
)
def compare(output: Output, **given: Any) -> None:
    """Compare models on the same rows, and say whether the data can tell them apart."""
    from seuil.classifier.sitting import Answers, Sitting

    if "model" in given:
        from seuil.classifier.comparing import compare_models

        if clashes := [name for name in _OF_COLUMNS if name in given]:
            raise SeuilError("options_clash", one=clashes[0].replace("_", "-"), other="model")
        output.present(compare_models(given.pop("data"), given.pop("model"), **given))
        return
    models = {name: Answers([name]) for name in given.get("score", [])}
    models |= {prefix: Answers([], prefix) for prefix in given.get("score_prefix", [])}
    models |= {name: Answers([], None, name) for name in given.get("predicted", [])}
    output.present(Sitting.of(given).compare(models))
