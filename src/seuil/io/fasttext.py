"""fastText's format: a text on each line, among whose words those that start with `__label__` are its labels."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from seuil.io.sources import line_blocks
from seuil.io.table import ReadOptions, Table

_PREFIX = "__label__"
_LABEL = rf"(?:^|\s){_PREFIX}\S+"
_COMMENTS = r"\s__comment__.*"  # that doccano puts after the text
_HEAD_LINES = 200


def is_fasttext(start: str, file_name: str, options: ReadOptions) -> bool:
    """Whether a text is in this format. For a model that was trained on it, lines need no labels."""
    if options.no_header or options.separator is not None:
        return False
    lines = [line for line in start[: 1 << 16].splitlines()[:_HEAD_LINES] if line.strip()]
    if not lines:
        return False
    if re.search(_LABEL, lines[0]):
        return True
    labelled = next((line for line in lines if line.startswith(_PREFIX)), None)
    if labelled is not None:
        # A table's labels can have the prefix too. The separator that follows them is then in its header.
        separator = re.match(r"[^\s,;|]+([\t,;|])", labelled)
        return lines[0].split() not in (["label"], ["label", "text"]) and not (separator and separator[1] in lines[0])
    has_header = "text" in (cell.strip(' "').casefold() for cell in re.split(r"[\t,;|]", lines[0]))
    return options.fasttext and not has_header and not file_name.endswith((".csv", ".tsv", ".tab"))


def fasttext_batches(blocks: Iterable[str], blank: Table) -> Iterator[Table]:
    """Each line that is not blank, as a list of labels in `label`, null if it has none, and its `text`."""
    blank = replace(blank, options=replace(blank.options, fasttext=True))
    line = pl.col("line")
    labels = line.str.extract_all(_LABEL).list.eval(pl.element().str.strip_chars().str.strip_prefix(_PREFIX))
    text = line.str.replace(_COMMENTS, "").str.replace_all(_LABEL, "").str.strip_chars().replace("", None)
    offset, first_line = 0, 1
    for lines in line_blocks(blocks, blank.source):
        numbered = pl.DataFrame({"line": pl.Series(lines, dtype=pl.String)}).with_row_index("number", first_line)
        filled = numbered.filter(line.str.contains(r"\S"))
        frame = filled.select(label=pl.when(labels.list.len() > 0).then(labels), text=text)
        yield replace(blank, frame=frame, lines=filled["number"].cast(pl.Int64).to_numpy(), offset=offset)
        offset += frame.height
        first_line += len(lines)
