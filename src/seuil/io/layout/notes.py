"""Footnotes, export stamps and section headings, as opposed to rows whose other cells are missing."""

import re
from collections.abc import Sequence

from seuil.io.layout.columns import SENTENCE_WORDS, Column, count_gaps, is_words
from seuil.io.layout.grid import Record, filled

_NOTE_START = re.compile(
    r"(?i)[*†‡¹²³©#]|\(\d+\)\s|\[\d+\]|\(?\d[\d\s,.]* (?:rows?|records?|lignes?|enregistrements?)\b|page \d"
    r"|(?:sources?|notes?|nb|n\.b\.|remarques?|lecture|champ|légende|legend)\s*:"
    r"|(?:generated|exported|printed|extracted|(?:last )?updated|end of|fin d[eu]|mise? à jour)\b"
    r"|(?:généré|exporté|imprimé|édité|extrait)e?s? (?:le|par|du)\b"
)


def is_note(record: Record, columns: Sequence[Column], at_foot: bool, is_apart: bool, is_misfit: bool) -> bool:
    """Whether a row is a remark about the table.

    `at_foot` says that no full row follows it; `is_apart`, that it follows a blank line, a total or a note; and
    `is_misfit`, that it has not as many separators as the table's rows.
    """
    cells = filled(record)
    gaps = count_gaps(record, columns)
    if not cells or not (gaps or is_misfit):
        return False
    text = cells[0]
    column = columns[record.index(text)]
    if not is_words(text) or column.counts[text] > 1:
        return False
    is_marked = _is_marked(text) and sum(map(_is_marked, column.counts)) <= (len(cells) > 1)
    if column.holds_prose:  # any sentence may be a value
        return at_foot and ((is_marked and (is_apart or is_misfit)) or (is_apart and is_misfit and len(cells) == 1))
    if len(cells) > 1:
        return at_foot and (is_marked or (is_apart and column.holds_quantities and gaps > 1))
    if gaps > 1 and (is_apart or (column.holds_quantities and record[0] == text)):
        return True
    extra_words = len(text.split()) - column.usual_words
    is_unlike = extra_words >= SENTENCE_WORDS or (extra_words > 0 and (is_apart or column.holds_quantities))
    return (is_marked and (at_foot or is_apart or is_misfit)) or (is_unlike and at_foot)


def _is_marked(cell: str) -> bool:
    """Whether a cell starts as notes do, or ends as the name of a detail does."""
    return bool(_NOTE_START.match(cell)) or cell.endswith(":")
