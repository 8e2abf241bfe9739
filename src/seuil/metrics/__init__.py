"""Every metric as a function: `roc_auc(truth, scores)`, `f1(truth, predicted, average="macro")`.

Each is made from its formula in `formulas.py`, and named here so that editors and type checkers see it.
"""

from seuil.metrics import formulas as formulas  # importing the formulas enters them in the catalog
from seuil.metrics.functions import metric_function

__all__ = [
    "accuracy",
    "average_precision",
    "balanced_accuracy",
    "brier",
    "discrimination",
    "ece",
    "error_rate",
    "f1",
    "fbeta",
    "flagged",
    "fnr",
    "fpr",
    "gini",
    "hamming_loss",
    "jaccard",
    "kappa",
    "ks",
    "lift",
    "log_loss",
    "mcc",
    "miscalibration",
    "npv",
    "precision",
    "recall",
    "roc_auc",
    "specificity",
    "top_k_accuracy",
    "uncertainty",
]

# From decisions, row by row.
accuracy = metric_function("accuracy", example_value=0.625)
error_rate = metric_function("error_rate", example_value=0.375)
hamming_loss = metric_function("hamming_loss", example_value=0.375)

# From decisions, for one class against the rest.
precision = metric_function("precision", example_value=0.5)
recall = metric_function("recall", example_value=0.667)
specificity = metric_function("specificity", example_value=0.6)
npv = metric_function("npv", example_value=0.75)
fpr = metric_function("fpr", example_value=0.4)
fnr = metric_function("fnr", example_value=0.333)
f1 = metric_function("f1", example_value=0.571)
fbeta = metric_function("fbeta", example_value=0.625)
jaccard = metric_function("jaccard", example_value=0.4)
flagged = metric_function("flagged", example_value=0.5)
lift = metric_function("lift", example_value=1.333)

# From the whole confusion matrix.
balanced_accuracy = metric_function("balanced_accuracy", example_value=0.633)
mcc = metric_function("mcc", example_value=0.258)
kappa = metric_function("kappa", example_value=0.25)

# From the order of the scores.
roc_auc = metric_function("roc_auc", example_value=0.8)
average_precision = metric_function("average_precision", example_value=0.756)
ks = metric_function("ks", example_value=0.6)
gini = metric_function("gini", example_value=0.6)
top_k_accuracy = metric_function("top_k_accuracy", example_value=0.75)

# From probabilities.
log_loss = metric_function("log_loss", example_value=0.533)
brier = metric_function("brier", example_value=0.185)
ece = metric_function("ece", example_value=0.366)
miscalibration = metric_function("miscalibration", example_value=0.06)
discrimination = metric_function("discrimination", example_value=0.109)
uncertainty = metric_function("uncertainty", example_value=0.234)


def __dir__() -> list[str]:
    return __all__
