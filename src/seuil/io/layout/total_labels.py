"""The words, in English and French, with which people label a total, a mean or a balance."""

import re

import polars as pl

_TOTAL = r"(?:(?:sub|sous|ss|grand)[-\s]?)?tota(?:l|ls|ux|le)"
_TOTAL_WORDS = "(?i-u)tota|sum|somme|cumul|ensemble"  # one of which every such label has
_TOTAL_LABEL = (
    rf"(?i)^\s*(?:[-*=(\s]*(?:{_TOTAL}|sum|somme|cumul|ensemble)(?:[\s:(*].{{0,60}})?|.{{1,60}}\s{_TOTAL}\s*:?)\s*$"
)
_IS_TOTAL_LABEL = re.compile(_TOTAL_LABEL).match
_IS_BARE_LABEL = re.compile(rf"(?i){_TOTAL}(?: général)?\s*:?$").match
_IS_SUBTOTAL_LABEL = re.compile(r"(?i)\W*(?:sub|sous|ss|grand)[-\s]?tota").match
_BALANCE = r"(?:(?:\w+ )?(?:balance|solde|[àa].nouveau|(?:brought|carried) forward)\b.{0,40})"
_IS_BALANCE_LABEL = re.compile(rf"(?i){_BALANCE}$").match
_IS_SUMMARY_LABEL = re.compile(
    r"(?i)(?:(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|count|std|all|overall|moyenne|médiane|nombre|tous"
    rf"|écart.type)(?: (?:générale?|(?:(?:of|des?|du) |d['’]).{{1,40}}))?\s*:?|{_BALANCE})$"
).match
_LABEL_COLUMNS = 3  # the first ones, where a label is looked for even in a row that has no gap


def is_total_label(cell: str) -> bool:
    """Whether a cell reads like `Total`, `Sous-total Nord` or `North total`."""
    return bool(_IS_TOTAL_LABEL(cell))


def is_summary_label(cell: str) -> bool:
    """Whether a cell reads like `Average` or `Closing balance`."""
    return bool(_IS_SUMMARY_LABEL(cell))


def is_bare_label(cell: str) -> bool:
    """Whether a cell is `Total` or `Subtotal`, and names nothing else."""
    return bool(_IS_BARE_LABEL(cell))


def is_subtotal_label(cell: str) -> bool:
    """Whether a cell starts with `Subtotal` or `Grand total`, as nobody's name does."""
    return bool(_IS_SUBTOTAL_LABEL(cell))


def is_balance_label(cell: str) -> bool:
    """Whether a cell reads like `Opening balance` or `Brought forward`."""
    return bool(_IS_BALANCE_LABEL(cell))


def mentions_total(text: str) -> bool:
    """Whether a text may hold the label of a total. One search of a file's block is far quicker than one a cell."""
    return bool(pl.Series([text]).str.contains(_TOTAL_WORDS).item())


def labels_by_row(cells: pl.DataFrame) -> dict[int, str]:
    """The rows that have a total's label in one of their first cells, or further on if the very first is blank."""
    labels = {}
    for column in cells[:, :_LABEL_COLUMNS]:
        labels.update(_total_labels(column))
    indented = cells.to_series(0).is_null().arg_true()
    if len(indented) and cells.width > _LABEL_COLUMNS:
        stacked = pl.concat(cells[indented, _LABEL_COLUMNS:].get_columns())
        labels.update({indented[at % len(indented)]: label for at, label in _total_labels(stacked).items()})
    return labels


def _total_labels(cells: pl.Series) -> dict[int, str]:
    """The cells that are a total's label, by their index."""
    rows = cells.str.contains(_TOTAL_WORDS).arg_true()
    if not len(rows):
        return {}
    labels = set(filter(is_total_label, cells[rows].unique()))
    return {row: cell.strip() for row, cell in zip(rows, cells[rows], strict=True) if cell in labels}
