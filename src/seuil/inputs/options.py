"""Options that people type: numbers, and lists of `name=value`."""

import math
import numbers
import re
from collections.abc import Callable, Iterable
from typing import Any

from seuil.arrays import ColumnNames
from seuil.errors import SeuilError
from seuil.inputs.columns import as_double


def typed_number(value: Any) -> float | None:
    """A finite number, typed with either decimal mark or as a percentage; None for anything else."""
    if isinstance(value, str):
        text = "".join(value.split())
        if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):  # a thousand, or one?
            return None
        try:
            value = float(text.replace(",", ".").replace("%", "e-2"))
        except ValueError:
            return None
    return float(value) if isinstance(value, numbers.Real) and math.isfinite(as_double(value)) else None


def number_in(value: Any, option: str) -> float:
    """The number that an option was given."""
    number = typed_number(value)
    if number is None:
        raise SeuilError("must_be_number", option=option, value=value)
    return number


def check_share(value: Any, option: str) -> float:
    """An option's value as a number strictly between 0 and 1; any other is refused."""
    share = number_in(value, option)
    if not 0 < share < 1:
        raise SeuilError("must_be_share", option=option, value=value)
    return share


def check_whole(value: Any, option: str, least: int) -> int:
    """An option's value as an integer of `least` or more; any other is refused."""
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise SeuilError("must_be_whole", option=option, value=value, least=least)
    return int(value)


def named_values(text: str, option: str, key: Callable[[str], str] = str) -> dict[str, str]:
    """`fp=1,fn=2,5` as `{"fp": "1", "fn": "2,5"}`. Names with the same `key` are one name."""
    pairs: dict[str, str] = {}
    # A comma separates only before another `name=`, so that it can also be a decimal mark.
    for item in re.split(r"[,;](?=[^,;=]+=)", text.strip().rstrip(",;")):
        name, equals, value = (part.strip() for part in item.rpartition("="))
        if not (name and equals and value) or key(name) in pairs:
            raise SeuilError("bad_pairs", option=option, value=text)
        pairs[key(name)] = value
    return pairs


def listed(given: Any) -> list[Any]:
    """The values of an option that may be left out, given once, or given several times."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def mentioned_columns(by: ColumnNames | None) -> list[str]:
    """Every name that the option `by` may mean, before the table's own are known."""
    uses = list(map(str, listed(by)))
    parts = [part for use in uses for part in use.split("+")]
    return [name for text in (*uses, *parts) for name in (text, text.rpartition(":")[0]) if name]
