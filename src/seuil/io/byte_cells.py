"""Cells of bytes that are text, as Impala and old versions of Spark write it in Parquet."""

from collections.abc import Iterable
from typing import Any

SAMPLE_ROWS = 1_000  # that tell whether a column of bytes is text


def are_text(cells: Iterable[bytes | list[bytes | None] | None]) -> bool:
    """Whether most of some cells of bytes, or of lists of bytes, are text. A few may be in another encoding."""
    items = (item for cell in cells for item in (cell if isinstance(cell, list) else [cell]))
    texts = [item.decode(errors="replace") for item in items if item is not None]
    readable = sum("\ufffd" not in text and "".join(text.split()).isprintable() for text in texts)
    return 2 * readable >= len(texts)


def decoded_cell(cell: Any) -> Any:
    """Bytes, or a list of them, as text. A byte that is not UTF-8 is spelt out, so that it is not lost."""
    if isinstance(cell, list):
        return list(map(decoded_cell, cell))
    return None if cell is None else cell.decode(errors="backslashreplace")
