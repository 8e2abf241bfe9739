"""The columns that an export reads, and the spellings in which it expects their cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from seuil.errors import SeuilError
from seuil.export.blocks import Block, join
from seuil.features.categories import CategoryEncoder
from seuil.features.columns import BOOLEANS, Column
from seuil.features.spellings import NULLS, category_key
from seuil.inputs.plain_text import TRUTHS
from seuil.io.dates import DateFormat
from seuil.io.numbers import NumberFormat
from seuil.io.table import ReadOptions
from seuil.messages import Message, say
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.scorers import ModelScorer

Kind = Literal["number", "category", "date"]
# A category's codes: these two, then each value that has a feature.
UNSEEN, BLANK, FIRST_VALUE = 0, 1, 2
_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_LEAP_YEAR = r"\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00"
ISO_DATE = rf"(\d{{4}}-({_DAY})|({_LEAP_YEAR})-02-29)([T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?Z?)?"
_RESPELT_UP_TO = 100  # values of a category


@dataclass(frozen=True)
class Input:
    """One column of the rows that an export is given."""

    name: str
    kind: Kind
    expects: Message
    codes: Mapping[str, int] = field(default_factory=dict)  # of a category, by spelling


class Inputs:
    """All the inputs of a model. Those of one kind are read in one block, which keeps an ONNX graph small."""

    def __init__(self, model: FittedModel, spellings: Mapping[str, Iterable[str]]) -> None:
        """`spellings` are more cells of the categories, by column. Those that the model can read are taken too."""
        scorer, found = model.pipeline.scorer, dict[str, Input]()
        if texts := [column.name for column in scorer.features if column.role == "text"]:
            raise SeuilError("export_of_text", names=[model.documents.paths] if model.documents else texts)
        if isinstance(scorer, ModelScorer):
            for column, part in zip(scorer.encoder.columns, scorer.encoder.parts, strict=True):
                if isinstance(part, CategoryEncoder):
                    codes = _codes(column, part, spellings.get(column.name, ()))
                    found[column.name] = Input(column.name, "category", say("expects_category"), codes)
                else:
                    found[column.name] = Input(
                        column.name, "date" if column.role == "date" else "number", _expected(column)
                    )
        for name in model.inputs:  # scores, and amounts of costs
            found.setdefault(name, Input(name, "number", say("expects_filled_number")))
        for name in model.row_costs.columns if model.row_costs else ():
            if found[name].kind != "number":
                raise SeuilError("export_of_cost_category", name=name)
        self.all = list(found.values())
        self._quantities = [own.name for kind in ("number", "date") for own in self.all if own.kind == kind]
        self._categories = [own.name for own in self.all if own.kind == "category"]

    def values(self, names: Sequence[str]) -> Block:
        """Numbers, and dates as seconds from 1970."""
        return self._values[list(map(self._quantities.index, names))]

    def missing(self, names: Sequence[str]) -> Block:
        """Flags, where numbers or dates are missing. An infinite number counts as missing."""
        return self._missing[list(map(self._quantities.index, names))]

    def unbounded(self, names: Sequence[str]) -> tuple[Block, Block]:
        """Numbers that may be infinite, as scores may, and which are missing."""
        settings = {"inputs": [own for name in names for own in self.all if own.name == name], "finite": False}
        raw = Block("numbers", len(names), (), settings)
        return Block("value", len(names), (raw,)), Block("missing", len(names), (raw,))

    def codes(self, names: Sequence[str]) -> Block:
        """The codes of some categories."""
        return self._codes[list(map(self._categories.index, names))]

    def malformed(self, kinds: Sequence[Kind]) -> Block | None:
        """The rows in which a cell of those kinds is filled in, and not spelt as expected."""
        inputs = [own for own in self.all if own.kind in kinds]
        return Block("malformed", 1, (self._raw,), {"inputs": inputs}) if inputs else None

    @cached_property
    def _raw(self) -> Block:
        numbers = [own for own in self.all if own.kind == "number"]
        blocks = [Block("numbers", len(numbers), (), {"inputs": numbers, "finite": True})] if numbers else []
        return join(blocks + [Block("date", 1, (), {"input": own}) for own in self.all if own.kind == "date"])

    @cached_property
    def _values(self) -> Block:
        return Block("value", self._raw.width, (self._raw,))

    @cached_property
    def _missing(self) -> Block:
        return Block("missing", self._raw.width, (self._raw,))

    @cached_property
    def _codes(self) -> Block:
        inputs = [own for own in self.all if own.kind == "category"]
        return Block("categories", len(inputs), (), {"inputs": inputs})


def feature_of_code(part: CategoryEncoder) -> np.ndarray[tuple[int], np.dtype[np.int64]]:
    """For each of a category's codes, the position of its feature, or −1."""
    return np.array([-1, *part.codes([""]), *range(part.width)], np.int64)


def _codes(column: Column, part: CategoryEncoder, met: Iterable[str]) -> dict[str, int]:
    # A spreadsheet or a column of integers drops the leading zeros of a code.
    spellings = [*part.values, *met, *(value.lstrip("0") or "0" for value in part.values if value.isdecimal())]
    if part.width <= _RESPELT_UP_TO:
        usual = [
            *part.values,
            *map(category_key, part.values),
            *(word for word in NULLS if len(word) <= 4),
            *TRUTHS,
            *BOOLEANS,
        ]
        spellings += [form for text in usual for form in (text.lower(), text.upper(), text.capitalize())]
        spellings += ["NaN", *(f"{value}.0" for value in spellings if value.isdecimal())]
    blanks = {text: BLANK for text in ("", *spellings) if not text.strip()}
    spellings = [text for text in dict.fromkeys(spellings) if text not in blanks]
    features = part.codes([str(column.read_cell(text, ReadOptions())) for text in spellings]).tolist()
    return blanks | {text: FIRST_VALUE + k for text, k in zip(spellings, features, strict=True) if k >= 0}


def _expected(column: Column) -> Message:
    if column.role == "date":
        is_zoned = isinstance(column.format, DateFormat) and column.format.utc_offset is not None
        return say("expects_date_in_utc" if is_zoned else "expects_date")
    if column.quantity == "duration":
        return say("expects_seconds")
    if isinstance(column.format, NumberFormat) and "%" in column.format.signs:
        return say("expects_share")
    return say("expects_number")
