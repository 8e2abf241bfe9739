"""The keywords that say how to read a file, which several functions take as `**reading`."""

import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Literal, TypedDict

from seuil.arrays import ColumnNames
from seuil.errors import suggest
from seuil.inputs.options import mentioned_columns
from seuil.io.table import DateOrder, ReadOptions
from seuil.pipeline.fitted_model import FittedModel

DecimalMark = Literal[".", ","]


class ReadingKeywords(TypedDict, total=False):
    """What settles a file that can be read in several ways. `seuil.train` describes each."""

    no_header: bool | None
    sheet: str | int | None
    separator: str | None
    encoding: str | None
    decimal: DecimalMark | None
    dates: DateOrder | None
    exact_labels: bool | None


def check_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse a keyword that a function does not have, as Python would, and suggest the one that was meant."""
    for name in given:
        if name not in known:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}. {suggest(name, known)}")


def read_options(
    function: Callable[..., object],
    reading: ReadingKeywords,
    model: FittedModel | None = None,
    by: ColumnNames | None = None,
    ocr: bool | None = None,
) -> ReadOptions:
    """A function's `**reading`, checked. What they and `ocr` leave open follows the `model`'s training file."""
    stated = {name: value for name, value in reading.items() if value is not None}
    if stated.keys() - ReadingKeywords.__annotations__.keys():
        own = [name for name in inspect.signature(function).parameters if name != "reading"]
        check_keywords(function.__name__, stated, [*own, *ReadingKeywords.__annotations__])
    if ocr is not None:
        stated["ocr"] = bool(ocr)
    remembered = (
        ReadOptions() if model is None else model.reading_like(model.reading.for_later_data(), mentioned_columns(by))
    )
    return replace(remembered, **stated)  # type: ignore[arg-type]
