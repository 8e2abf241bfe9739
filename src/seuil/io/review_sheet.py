"""The review sheet: a workbook in which someone who knows only Excel answers doubtful rows.

Its first sheet is for that person. A hidden one holds the rows themselves, each under the code that the first sheet
shows, so that sorting, filtering or deleting rows cannot give an answer to another row.
"""

import hashlib
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from seuil.errors import SeuilError
from seuil.io.atomic import replacing
from seuil.io.class_lists import class_key
from seuil.io.document_text import is_document
from seuil.io.review_queue import ReviewQueue
from seuil.io.selection import FORMER, ROWS_SHEET, read_lists
from seuil.io.sources import OLE_SIGNATURE, opened, start_of
from seuil.io.table import cell_text, name_key
from seuil.io.written_cells import write_sheet_text
from seuil.messages import LANGUAGES, say

MOST_ROWS = 50_000  # Excel takes 65,530 links a sheet
_CLASSES_SHEET = "seuil-classes"
_CHUNK = 30_000  # characters, where a cell holds 32,767
_EXCERPT = 600
_LEAST_ANSWER_COLUMNS, _MOST_ANSWER_COLUMNS = 3, 8  # in multilabel
_CODE = re.compile(r"[A-Z]{4}-\d+")
_EXCERPT_WIDTH, _LINE_HEIGHT = 80, 15


@dataclass(frozen=True)
class AnsweredSheet:
    """A sheet's queue, and each row's labels: None where it has no answer."""

    queue: ReviewQueue
    answers: list[list[str] | None]
    lines: dict[int, int]  # by row of the queue: where its answer stands in the sheet


def check_destination(path: Path) -> None:
    """Refuse a name that is no workbook's, and a sheet that holds someone's answers."""
    if path.suffix.lower() != ".xlsx":
        raise SeuilError("review_sheet_is_xlsx", path=path)
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            sheets = _sheets(file, str(path))
        if sheets and any(answer is not None for answer in _answered(sheets, str(path)).answers):
            raise SeuilError("review_sheet_has_answers", path=path)


def write_review_sheet(queue: ReviewQueue, path: Path, lang: str) -> None:
    """Write a queue in its order. Rows look alike however they were chosen, so that none is taken less seriously."""
    from xlsxwriter import Workbook

    packed = queue.packed({})
    # Letters alone, so that no code is taken for a date or a number; and other ones for another queue.
    letters = "".join("BCDFGHJKLMNPQRSTVWXZ"[byte % 20] for byte in hashlib.sha256(packed.encode()).digest()[:4])
    codes = [f"{letters}-{number:0{len(str(len(queue)))}}" for number in range(1, len(queue) + 1)]
    packed = queue.packed({"codes": codes})
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        _write_questions(book, queue, codes, path, lang)
        choices = [*queue.header.classes, *([say("sheet_no_label").text(lang)] if queue.header.multilabel else [])]
        chunks = [packed[start : start + _CHUNK] for start in range(0, len(packed), _CHUNK)]
        for name, cells in ((_CLASSES_SHEET, choices), (ROWS_SHEET, chunks)):
            sheet = book.add_worksheet(name)
            sheet.hide()
            for row, cell in enumerate(cells):
                write_sheet_text(sheet, row, 0, cell)
    with replacing(path) as file:
        file.write(content.getbuffer())


def read_review_sheet(path: Path) -> AnsweredSheet | None:
    """A review sheet as any spreadsheet program saved it; None if the file is not one."""
    if not path.is_file():
        return None
    with opened(path) as file:
        sheets = _sheets(file, str(path))
    return _answered(sheets, str(path)) if sheets else None


def lost_its_rows(names: Sequence[str]) -> bool:
    """Whether a table has the headings of a review sheet, as one does that was saved as CSV or copied."""
    keys = set(map(name_key, names))
    return all(_headings(code) & keys for code in ("sheet_code", "sheet_excerpt"))


def excerpt(queue: ReviewQueue, row: int) -> str:
    """The start of a row's text; or, if it has several cells, each after its column's name."""
    cells = {name: " ".join((queue.cells[name][row] or "").split()) for name in queue.header.shown}
    each = max(60, _EXCERPT // len(cells))
    cells = {name: cell if len(cell) <= each else cell[:each] + "…" for name, cell in cells.items()}
    if len(cells) == 1:
        return next(iter(cells.values()))
    return " · ".join(f"{name}: {cell}" for name, cell in cells.items() if cell)[: 4 * _EXCERPT]


def _write_questions(book: Any, queue: ReviewQueue, codes: list[str], path: Path, lang: str) -> None:
    header, former = queue.header, read_lists(queue.table(""), FORMER)

    def words(code: str, **values: Any) -> str:
        return say(code, **values).text(lang)

    answers = 1
    if header.multilabel:
        answers = min(
            len(header.classes), max([_LEAST_ANSWER_COLUMNS, *map(len, queue.likeliest)]), _MOST_ANSWER_COLUMNS
        )
    class_width = min(40, max(16, *(len(name) + 3 for name in header.classes)))
    excerpts = [excerpt(queue, row) for row in range(len(queue))]
    columns: list[tuple[str, int, Sequence[Any]]] = [
        (words("sheet_code"), 11, codes),
        (words("sheet_excerpt"), _EXCERPT_WIDTH, excerpts),
    ]
    first_answer = len(columns)
    columns += [(words("sheet_answer") + (f" {k + 1}" if answers > 1 else ""), class_width, []) for k in range(answers)]
    if any(own is not None for own in former):
        columns.append((words("sheet_former"), class_width, [" | ".join(own or ()) for own in former]))
    columns.append((words("sheet_likeliest"), class_width, ["\n".join(own) for own in queue.likeliest]))
    if header.paths is None:
        columns.append((words("sheet_row"), 9, queue.numbers))
    else:
        columns.append((words("sheet_file"), 40, [Path(cell or "") for cell in queue.cells[header.paths]]))

    sheet = book.add_worksheet(words("sheet_name"))
    plain = {"valign": "top", "text_wrap": True, "border": 1, "border_color": "#D0D5DD"}
    text, link = book.add_format(plain), book.add_format(plain | {"font_color": "#0B5CAD", "underline": 1})
    answer = book.add_format(plain | {"bg_color": "#FFF6D6", "num_format": "@"})  # as text, so that 01 stays 01
    heading = book.add_format(plain | {"bold": True, "bg_color": "#1C2430", "font_color": "#FFFFFF"})
    advice = words("sheet_advice_multilabel" if header.multilabel else "sheet_advice")
    sheet.merge_range(0, 0, 0, len(columns) - 1, advice, book.add_format({"text_wrap": True, "valign": "vcenter"}))
    sheet.set_row(0, 3 * _LINE_HEIGHT)
    for position, (title, width, cells) in enumerate(columns):
        sheet.set_column(position, position, width)
        sheet.write_string(1, position, title, heading)
        for row in range(len(queue)):
            if not cells:
                sheet.write_blank(row + 2, position, None, answer)
            elif isinstance(cells[row], Path):
                _write_link(sheet, row + 2, position, cells[row], path, link)
            elif isinstance(cells[row], int):
                sheet.write_number(row + 2, position, cells[row], text)
            else:
                write_sheet_text(sheet, row + 2, position, cells[row], text)
    for row, (shown, likeliest) in enumerate(zip(excerpts, queue.likeliest, strict=True)):
        sheet.set_row(row + 2, 4 + _LINE_HEIGHT * min(20, max(1 + len(shown) // _EXCERPT_WIDTH, len(likeliest))))
    last = max(2, len(queue) + 1)
    drop_down = {"validate": "list", "source": f"='{_CLASSES_SHEET}'!$A$1:$A${len(header.classes) + header.multilabel}"}
    drop_down |= {"error_type": "warning", "error_message": words("sheet_new_class")}
    sheet.data_validation(2, first_answer, last, first_answer + answers - 1, drop_down)
    sheet.autofilter(1, 0, last, len(columns) - 1)
    sheet.freeze_panes(2, 0)
    sheet.set_selection(2, first_answer, 2, first_answer)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(1)


def _write_link(sheet: Any, row: int, column: int, file: Path, workbook: Path, style: Any) -> None:
    """From the workbook's folder if it can be, so that the link holds on a shared drive under any letter."""
    try:
        address = quote(Path(os.path.relpath(file, workbook.absolute().parent)).as_posix())
    except ValueError:  # on another drive
        address = file.as_uri()
    # A click would run a program, so only documents get a link.
    if not is_document(file) or sheet.write_url(row, column, f"external:{address}", style, file.name):
        write_sheet_text(sheet, row, column, file.name, style)


def _sheets(file: Any, source: str) -> dict[str, pl.DataFrame] | None:
    """The cells of each sheet as text, if the file is a workbook that has the hidden rows."""
    from seuil.io.workbook_files import opened_workbook

    if not start_of(file).startswith((b"PK", OLE_SIGNATURE)):
        return None
    with opened_workbook(file, source) as (book, _):
        if ROWS_SHEET not in book.sheet_names:
            return None
        loaded = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        }
        return {name: sheet.to_polars() for name, sheet in loaded.items() if sheet.width}


def _answered(sheets: dict[str, pl.DataFrame], source: str) -> AnsweredSheet:
    chunks = sheets.pop(ROWS_SHEET, pl.DataFrame({"none": [""]})).to_series()
    queue, extra = ReviewQueue.unpacked("".join(chunks.drop_nulls()), source)
    position_of = {code: row for row, code in enumerate(extra["codes"])}
    excerpts = [_letters(excerpt(queue, row)) for row in range(len(queue))]
    all_excerpts = set(excerpts)
    answers: list[list[str] | None] = [None] * len(queue)
    lines = {}
    questions = [own for cells in sheets.values() if (own := _question_rows(cells))]
    if not questions:
        raise SeuilError("review_sheet_headings", source=source, names=[say("sheet_code"), say("sheet_answer")])
    for line, code, shown, cells in (row for rows in questions for row in rows[1:]):
        answer = _labels(cells, queue, source, line)
        if answer is None:
            continue
        if (row := position_of.get(code.upper())) is None:
            problem = "review_code_foreign" if _CODE.fullmatch(code) else "review_code_missing"
            raise SeuilError(problem, source=source, line=line, value=code)
        if shown and _letters(shown) != excerpts[row] and _letters(shown) in all_excerpts:
            raise SeuilError("review_sheet_half_sorted", source=source, line=line)
        if answers[row] not in (None, answer):
            raise SeuilError("review_answered_twice", source=source, line=line, value=code)
        answers[row], lines[row] = answer, line
    return AnsweredSheet(queue, answers, lines)


def _question_rows(cells: pl.DataFrame) -> list[tuple[int, str, str, list[str]]]:
    """From the headings down: each row's line, code, excerpt and answers. Columns may have been moved or added."""
    rows = [list(map(cell_text, row)) for row in cells.iter_rows()]
    codes, excerpts, answers = map(_headings, ("sheet_code", "sheet_excerpt", "sheet_answer"))
    for top, row in enumerate(rows):
        keys = [re.sub(r"_\d+$", "", name_key(cell)) for cell in row]
        code, shown, own = ([k for k, key in enumerate(keys) if key in names] for names in (codes, excerpts, answers))
        if code and own:
            return [
                (line + 1, rows[line][code[0]], rows[line][shown[0]] if shown else "", [rows[line][k] for k in own])
                for line in range(top, len(rows))
            ]
    return []


def _labels(cells: list[str], queue: ReviewQueue, source: str, line: int) -> list[str] | None:
    """A row's answer, spelt as the classes are. A mark such as `?` is none."""
    header = queue.header
    cells = [cell for cell in cells if cell in header.classes or any(map(str.isalnum, cell))]
    if not cells:
        return None
    known = {class_key(name): name for name in header.classes} | {name: name for name in header.classes}

    def spelt(cell: str) -> str | None:
        return known.get(cell) or known.get(class_key(cell))

    labels = []
    for cell in cells:
        parts = [cell] if spelt(cell) else list(filter(None, map(str.strip, re.split(r"[|;,\n]", cell))))
        if len(parts) > 1 and not (header.multilabel or all(map(spelt, parts))):
            parts = [cell]  # a new class, whose name has a comma
        labels += [spelt(part) or part for part in parts]
    if header.multilabel:
        none = {class_key(say("sheet_no_label").text(lang)) for lang in LANGUAGES}
        return sorted({label for label in labels if label in header.classes or class_key(label) not in none})
    if len(set(labels)) > 1:
        raise SeuilError("review_several_answers", source=source, line=line, names=labels)
    return labels[:1]


def _headings(code: str) -> set[str]:
    return {name_key(say(code).text(lang)) for lang in LANGUAGES}


def _letters(text: str) -> str:
    """What stays of a cell whichever program saves it."""
    return re.sub(r"[\W_]", "", cell_text(text))
