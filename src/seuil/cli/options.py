"""Each option, declared once for all the commands that take it. Its name is also its keyword in Python.

An option that is not given is not passed on, so each default lives in one place: the Python function.
"""

import copy
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]
Repeated = list[str]
_OPPOSITES = {"no_header": "--header", "ocr": "--no-ocr"}  # of the switches that a model remembers


def option(name: str, metavar: str | None, text: str, kind: Any = str, *, required: bool = False) -> inspect.Parameter:
    """An option. Without a `metavar` it is a switch."""
    flag = "--" + name.strip("_").replace("_", "-")
    flags = f"{flag}/{_OPPOSITES[name]}" if name in _OPPOSITES else flag
    kind = bool if metavar is None else kind
    declared = typer.Option(flags, metavar=metavar, help=text, show_default=False)
    default = inspect.Parameter.empty if required else None
    annotation = Annotated[kind if required else kind | None, declared]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def argument(name: str, text: str, kind: Any = str, *, required: bool = True) -> inspect.Parameter:
    """A positional argument."""
    declared = typer.Argument(metavar=name.upper(), help=text, show_default=False)
    default = inspect.Parameter.empty if required else None
    annotation = Annotated[kind if required else kind | None, declared]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def panel(title: str, *options: inspect.Parameter) -> list[inspect.Parameter]:
    """Options that `--help` lists under a title."""
    titled = []
    for parameter in options:
        kind, declared = parameter.annotation.__origin__, copy.copy(parameter.annotation.__metadata__[0])
        declared.rich_help_panel = title
        titled.append(parameter.replace(annotation=Annotated[kind, declared]))
    return titled


def takes(*parameters: inspect.Parameter) -> Callable[[Command], Command]:
    """Give a command of `**keywords` the signature that Typer reads."""

    def declare(command: Command) -> Command:
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return declare


DATA = argument("data", "A table (CSV, XLSX, Parquet, JSON), a glob or a folder; - for standard input.")
MODEL = argument("model", "A model file.", Path)
TARGET = option("target", "COL", "The true labels. Repeat it over 0/1 columns for multilabel.", Repeated)
MODEL_OUT = option("out", "MODEL", "Where to write the model.", Path, required=True)
POSITIVE = option("positive", "CLASS", "Of two classes, the one that scores, fp and fn speak of.")
COSTS = option(
    "costs", "fp=1,fn=5", "What tp, fp, fn and tn cost (a number or a column), or a file of classes by actions."
)
GAINS = option("gains", "tp=55,fp=-5", "Like --costs, for what outcomes bring in.")
SCORE = option("score", "COL", "The scores. With several, each is named after its class.", Repeated)
SCORE_PREFIX = option("score_prefix", "p_", "Take the columns that start so; the rest of a name is its class.")
SCALE = option("scale", "SCALE", "probability (default), logit, or rank for any score where higher means likelier.")
WITHOUT = option("without", "OPTION", "An option of that model not to reuse. Repeats.", Repeated)
THRESHOLD = option("threshold", "T", "A probability, 0.5 by default; with --scale rank, a score.", float)
ID = option("id", "COL", "Names each row for good, so that it is known again whatever else is edited.")
BY = option(
    "by", "COL", "Also give the figures of each slice, and their gaps: COL, A+B, age:25,40 or date:month. Repeats."
)
EMBEDDINGS = option(
    "embeddings", "auto|NAME", "Add a sentence encoder's vectors: auto, a model of the hub, or a folder."
)
CLASSES = option("classes", "FILE", "The classes' names, with any descriptions and examples.")
CORRECTIONS = option(
    "corrections", "FILE", "A review sheet or an output of label, or a folder of them. Repeats.", Repeated
)
ALGORITHM = option(
    "algorithm", "auto|linear|mlp|trees", "auto, the default, blends those that lower the validation loss."
)
EFFORT = option("effort", "quick|normal|thorough", "How much work goes into the model of a table; normal by default.")
TEST_SIZE = option("test_size", "SHARE", "The rows to seal, 0.2 by default; 0 if the test has its own file.", float)
TIME = option("time", "COL", "Validate and test on the latest rows.")
COLUMNS = [
    option("documents", "COL", "A column of paths to documents, whose text is learnt from."),
    option("ignore", "COL", "Leave a column out. Repeats.", Repeated),
    option("use", "COL", "Learn from these columns only. Repeats.", Repeated),
    option("type", "COL=ROLE", "text, category, number or date. Repeats.", Repeated),
]
CLUSTER = option("cluster", "local|ADDRESS", "Run on Dask: in local processes, or on the scheduler at an address.")
LANG = option("lang", "en|fr", "The language of results and messages.")
JSON = option("json", None, "Print JSON in place of the tables.")

MULTILABEL = [
    option("multilabel", None, "Each cell lists any number of labels."),
    option("label_separator", "MARK", "What separates them, if not one of , ; |"),
]
GROUPS = option("groups", "COL", "Rows of a group are split and resampled together.")
LABELS = panel("Labels", *MULTILABEL, option("weights", "COL", "How much each row matters."), GROUPS)
OBJECTIVE = panel(
    "What to decide for",
    GAINS,
    option("maximize", "METRIC", "The aim when there are no costs: f1, mcc, f1_macro…"),
    option("require", "'recall>=0.95'", "A promise about future rows. Repeats.", Repeated),
    option("rule", "auto|sweep|bayes", "auto (default) weighs theory (bayes) against the validation rows (sweep)."),
    option("capacity", "5%", "Flag at most this share of the rows."),
    option("prevalence", "SHARE", "The positive share in use, or class=share pairs."),
    option("review_cost", "X", "What it costs to hand a row to a person.", float),
    option("review_class", "CLASS", "A class whose rows always go to a person."),
    option("calibration", "METHOD", "auto (default), none, logistic, temperature, spline, isotonic, vector or matrix."),
)
CONFIDENCE = option("confidence", "LEVEL", "Of intervals and promises; 0.95 by default.", float)
SEED = option("seed", "N", "Fixes the split, the fit and the resampling; 0 by default.", int)
BETA = option("beta", "B", "In fbeta, how many times recall outweighs precision; 2 by default.", float)
FIGURES = [BETA, CONFIDENCE, SEED]
EVALUATION = [
    BY,
    option("metrics", "f1,roc_auc", "Only these figures.", Repeated),
    option("k", "K", "In top_k_accuracy, how many classes are allowed; 2 by default.", int),
    option("intervals", "auto|bootstrap|none", "How error bars are made."),
    option("resamples", "N", "Of the bootstrap; by default up to 1,000.", int),
]
REPORT = option("report", "FILE.html", "Also write a report that opens offline.", Path)
VERBOSE = option("verbose", None, "Print every figure, and not only the key ones.")
OUTPUT = [REPORT, VERBOSE, JSON, LANG]
NO_EXAMPLES = option("no_examples", None, "Keep the rows' content out of the report.")
EXAMPLES = [
    NO_EXAMPLES,
    option("boundary", "COL,COL", "The two columns of numbers through which the report draws the boundary."),
]
OCR = panel(
    "Reading files",
    option("ocr", None, "Read scanned pages and pictures; a model remembers it. SEUIL_CACHE moves the cache of texts."),
)
READING_CELLS = panel(
    "Reading files",
    option("no_header", None, "Without a header, columns are 1, 2, 3…"),
    option("sheet", "NAME", "Of a workbook that has several."),
    option("separator", "MARK", "Between cells: a character, tab or space."),
    option("encoding", "NAME", "If not UTF-8, UTF-16 or Windows-1252."),
    option("decimal", ".|,", "The decimal mark, where 1,234 could be either."),
    option("dates", "ORDER", "day-first, month-first or year-first, where 01/02/03 could be any."),
)
READING = panel(
    "Reading files", *READING_CELLS, option("exact_labels", None, "Keep apart labels that differ only in spelling.")
)
