"""Each option, declared once for all the commands that take it. Its name is also its keyword in Python."""

from pathlib import Path
from typing import Annotated, Any

import typer

_LABELS, _AIM, _COLUMNS, _SPLIT = "Labels", "What to decide for", "Columns and model", "Split"
_FILES, _FIGURES, _SCORES = "Reading files", "Figures", "Scores"


def _option(flag: str, metavar: str | None, text: str, panel: str | None = None) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel)


Data = Annotated[str, typer.Argument(metavar="DATA", help="A table: delimited text or Parquet.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]

Target = Annotated[
    list[str] | None, _option("--target", "COL", "The true labels. Repeat it over 0/1 columns for multilabel.")
]
ModelOut = Annotated[Path, _option("--out", "MODEL", "Where to write the model.")]
Positive = Annotated[
    str | None, _option("--positive", "CLASS", "Of two classes, the one that scores, fp and fn speak of.")
]
Costs = Annotated[
    str | None,
    _option(
        "--costs",
        "fp=1,fn=5",
        "What outcomes cost (tp, fp, fn, tn; a value may name a column), or a file of classes by actions.",
    ),
]
Json = Annotated[bool, _option("--json", None, "Print JSON in place of the tables.")]

Multilabel = Annotated[bool, _option("--multilabel", None, "Each cell lists any number of labels.", _LABELS)]
LabelSeparator = Annotated[
    str | None, _option("--label-separator", "MARK", "What separates them, if not one of , ; |", _LABELS)
]
Weights = Annotated[str | None, _option("--weights", "COL", "How much each row matters.", _LABELS)]
Groups = Annotated[str | None, _option("--groups", "COL", "Rows of a group are split and resampled together.", _LABELS)]

Gains = Annotated[str | None, _option("--gains", "tp=55,fp=-5", "Like --costs, for what outcomes bring in.", _AIM)]
Maximize = Annotated[
    str | None, _option("--maximize", "METRIC", "The aim when there are no costs: f1, mcc, f1_macro…", _AIM)
]
Require = Annotated[
    list[str] | None, _option("--require", "'recall>=0.95'", "A promise about future rows. Repeats.", _AIM)
]
Rule = Annotated[
    str, _option("--rule", "sweep|bayes", "The best threshold on validation rows, or the theoretical one.", _AIM)
]
Prevalence = Annotated[
    str | None, _option("--prevalence", "SHARE", "The positive share in use, or class=share pairs.", _AIM)
]
ReviewCost = Annotated[float | None, _option("--review-cost", "X", "What it costs to hand a row to a person.", _AIM)]
ReviewClass = Annotated[
    str | None, _option("--review-class", "CLASS", "A class whose rows always go to a person.", _AIM)
]
Calibration = Annotated[
    str,
    _option("--calibration", "METHOD", "auto, none, logistic, temperature, spline, isotonic, vector or matrix.", _AIM),
]

Algorithm = Annotated[str, _option("--algorithm", "auto|linear|mlp", "auto picks on validation loss.", _COLUMNS)]
Hidden = Annotated[str | None, _option("--hidden", "256,128", "The network's hidden layers.", _COLUMNS)]
Ignore = Annotated[list[str] | None, _option("--ignore", "COL", "Leave a column out. Repeats.", _COLUMNS)]
Use = Annotated[list[str] | None, _option("--use", "COL", "Learn from these columns only. Repeats.", _COLUMNS)]
Type = Annotated[list[str] | None, _option("--type", "COL=ROLE", "text, category, number or date. Repeats.", _COLUMNS)]

TestSize = Annotated[
    float, _option("--test-size", "SHARE", "The rows to seal; 0 if the test has its own file.", _SPLIT)
]
Validation = Annotated[str | None, _option("--validation", "FILE", "Validate on the rows of this file.", _SPLIT)]
Time = Annotated[str | None, _option("--time", "COL", "Validate and test on the latest rows.", _SPLIT)]
Ordered = Annotated[bool, _option("--ordered", None, "The same, for rows that run from oldest to newest.", _SPLIT)]

Score = Annotated[
    list[str] | None, _option("--score", "COL", "The scores. With several, each is named after its class.")
]
ScorePrefix = Annotated[
    str | None,
    _option("--score-prefix", "p_", "Take the columns that start so; the rest of a name is its class.", _SCORES),
]
Scale = Annotated[
    str, _option("--scale", "SCALE", "probability, logit, or rank for any score where higher means likelier.", _SCORES)
]
Threshold = Annotated[
    float | None, _option("--threshold", "T", "A probability, 0.5 by default; with --scale rank, a score.", _SCORES)
]

Metrics = Annotated[list[str] | None, _option("--metrics", "f1,roc_auc", "Only these figures.", _FIGURES)]
TopK = Annotated[int, _option("--k", "K", "In top_k_accuracy, how many classes are allowed.", _FIGURES)]
Intervals = Annotated[str, _option("--intervals", "auto|bootstrap|none", "How error bars are made.", _FIGURES)]
Resamples = Annotated[int | None, _option("--resamples", "N", "Of the bootstrap; by default up to 1,000.", _FIGURES)]
Beta = Annotated[float, _option("--beta", "B", "In fbeta, how many times recall outweighs precision.", _FIGURES)]
ModelBeta = Annotated[
    float | None, _option("--beta", "B", "In fbeta, how many times recall outweighs precision.", _FIGURES)
]
By = Annotated[str | None, _option("--by", "COL", "Also give the figures for each value of a column.", _FIGURES)]
Confidence = Annotated[float, _option("--confidence", "LEVEL", "Of intervals and promises.", _FIGURES)]
Seed = Annotated[int, _option("--seed", "N", "Fixes the split, the fit and the resampling.", _FIGURES)]

NoHeader = Annotated[
    bool | None, _option("--no-header/--header", None, "Without a header, columns are 1, 2, 3…", _FILES)
]
Separator = Annotated[str | None, _option("--separator", "MARK", "Between cells: a character, tab or space.", _FILES)]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "If not UTF-8, UTF-16 or Windows-1252.", _FILES)]
Decimal = Annotated[str | None, _option("--decimal", ".|,", "The decimal mark, where 1,234 could be either.", _FILES)]
Dates = Annotated[
    str | None, _option("--dates", "ORDER", "day-first or month-first, where 01/02 could be either.", _FILES)
]
ExactLabels = Annotated[
    bool | None, _option("--exact-labels", None, "Keep apart labels that differ only by case.", _FILES)
]


def given(arguments: dict[str, Any], *own: str) -> dict[str, Any]:
    """A command's arguments as keywords for its Python twin: without the unset ones, nor the command's `own`."""
    return {name: value for name, value in arguments.items() if value is not None and name not in own}
