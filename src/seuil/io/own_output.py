"""The columns that `predict` added to a table, found again when that table comes back to be learnt from."""

import re

from seuil.io.statuses import STATUSES
from seuil.io.table import Table, as_text

_ANSWER = re.compile(r"decision|status|reason|explanation|p_.+|reason_\d+(?:_value|_amount)?", re.DOTALL)
_LOOKED_AT = 2_000


def answer_prefixes(table: Table) -> list[str]:
    """The prefix of each set of `predict`'s columns that a table has. That of the first set is usually empty.

    A user's own `decision` or `status` is told from them by its values, and by the lack of probabilities beside it.
    """
    ends = ("decision", "status")
    prefixes = {name.removesuffix(end) for name in table.frame.columns for end in ends if name.endswith(end)}
    return [prefix for prefix in sorted(prefixes, key=len) if _is_of_predict(table, prefix)]


def answer_columns(table: Table) -> list[str]:
    """All the columns that `predict` added to a table."""
    prefixes = answer_prefixes(table)
    return [
        name
        for name in table.frame.columns
        if any(name.startswith(prefix) and _ANSWER.fullmatch(name.removeprefix(prefix)) for prefix in prefixes)
    ]


def _is_of_predict(table: Table, prefix: str) -> bool:
    names = table.frame.columns
    classes = [name.removeprefix(f"{prefix}p_") for name in names if name.startswith(f"{prefix}p_")]

    def mostly_among(name: str, values: list[str] | tuple[str, ...]) -> bool:
        if prefix + name not in names:
            return False
        cells = as_text(table[prefix + name][:_LOOKED_AT]).drop_nulls()
        return 2 * int(cells.is_in(values).sum()) > len(cells)

    if mostly_among("status", STATUSES):
        return bool(classes) or {f"{prefix}decision", f"{prefix}reason"} <= set(names)
    return len(classes) > 1 and mostly_among("decision", classes)
