"""When two cells name the same category, though a database, JSON, a spreadsheet or a typist spelt them otherwise."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache

import numpy as np
import polars as pl

from seuil.inputs.plain_text import TRUTHS, as_displayed, without_accents
from seuil.io.date_grammar import date_readings
from seuil.io.shapes import read_text

# What pandas, R, Weka, Hive and databases write for a missing value, or read as one.
NULLS = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "\\n", "__hive_default_partition__"))
_NUMBER = re.compile(r"[+-]?[0-9]{1,40}(?:\.[0-9]+|,[0-9]{1,2})?(?:e[+-][0-9]{1,2})?")
_TIME = re.compile(r"([0-9]{1,2}:[0-9]{2})(?::00(?:\.0+)?)?")
_SINGLE_DIGITS = 7  # a fraction that went through single precision keeps no more


@lru_cache(maxsize=1 << 16)
def category_key(cell: str) -> str:
    """What is left of a category once its case, accents and spacing, and the way its number is written, are aside."""
    key = without_accents(as_displayed(cell))
    if key.startswith('="') and key.endswith('"'):  # how exports make a spreadsheet keep leading zeros
        key = key[2:-1]
    if _NUMBER.fullmatch(key):
        number = Decimal(key.replace(",", "."))
        if number == number.to_integral_value():
            return str(int(number))
        return f"{float(number):.{_SINGLE_DIGITS}g}" if len(key) > 15 else repr(float(number))
    if clock := _TIME.fullmatch(key):
        return clock[1].zfill(5)
    if re.match("[0-9]{4}-[0-9]{2}-[0-9]{2}", key):
        moment, _, offset = read_text(key, date_readings, 3)[:, 0]
        return key if np.isnan(moment) else f"@{moment - np.nan_to_num(offset)}"
    return key


def category_keys(cells: pl.Series) -> pl.Series:
    """The `category_key` of each cell. Plain words and integers, which most are, need no Python."""
    rows = (~cells.str.contains(r"^(?:[A-Za-z][!-~]*(?: [!-~]+)*|[1-9][0-9]*)$")).arg_true()
    others = pl.Series([category_key(cell) for cell in cells[rows]], dtype=pl.String)
    return cells.str.to_lowercase().scatter(rows, others)


def spelling_groups(values: Iterable[str]) -> list[list[str]]:
    """The values that have one key, for each key, in the order given."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for value in values:
        groups[category_key(value)].append(value)
    return list(groups.values())


def positions_by_key(values: Sequence[str]) -> dict[str, int]:
    """For each key by which a learnt value may come, its position. A key that two of them could have is left out."""
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for position, value in enumerate(values):
        holders[category_key(value)].append(position)
    nulls = [position for key in holders if key in NULLS for position in holders[key]]
    others = {key: positions for key, positions in holders.items() if key not in NULLS}
    aliases = dict.fromkeys(NULLS, holders.get("", nulls))
    if others.keys() <= TRUTHS.keys():
        for word, truth in TRUTHS.items():
            aliases[word] = [position for key in others if TRUTHS[key] == truth for position in others[key]]
    return {key: positions[0] for key, positions in (aliases | holders).items() if len(positions) == 1}
