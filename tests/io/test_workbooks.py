"""Workbooks in each format, as spreadsheets save them and as seuil writes them."""

import re
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlwt

import seuil
from seuil import SeuilError
from seuil.errors import WarningLog
from seuil.features.columns import Column
from seuil.io.reader import read_table
from seuil.io.table import ReadOptions, Table
from seuil.io.writer import write_table

FORMATS = ["xlsx", "xls", "ods"]
XLS_STYLES = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
ODS_TYPE = "application/vnd.oasis.opendocument.spreadsheet"


def saved(path, rows, merges=()):
    """Save rows in the format of a path. A merge is its top, left, bottom and right, from 0."""
    {".xlsx": save_xlsx, ".xls": save_xls, ".ods": save_ods}[path.suffix](path, rows, merges)
    return path


def save_xlsx(path, rows, merges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for top, left, bottom, right in merges:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)


def save_xls(path, rows, merges):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet")
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            style = xlwt.easyxf(num_format_str=XLS_STYLES.get(type(cell), "General"))
            sheet.write(row, column, cell / timedelta(1) if isinstance(cell, timedelta) else cell, style)
    sheet.merged_ranges.extend((top, bottom, left, right) for top, left, bottom, right in merges)
    book.save(path)


def save_ods(path, rows, merges):
    spans = {
        (top, left): f'table:number-rows-spanned="{bottom - top + 1}" table:number-columns-spanned="{right - left + 1}"'
        for top, left, bottom, right in merges
    }
    lines = (
        "".join(f"<table:table-cell {ods_value(cell)} {spans.get((row, at), '')}/>" for at, cell in enumerate(cells))
        for row, cells in enumerate(rows)
    )
    table = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", ODS_TYPE)
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Sheet">'
            f"{table}</table:table></office:spreadsheet></office:body></office:document-content>",
        )


def ods_value(cell):
    if cell is None:
        return ""
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second)
    if isinstance(cell, timedelta):
        return f'office:value-type="time" office:time-value="PT{cell // timedelta(hours=1)}H{cell.seconds % 3600}S"'
    if isinstance(cell, date):
        return f'office:value-type="date" office:date-value="{cell.isoformat()}"'
    if isinstance(cell, bool):
        return f'office:value-type="boolean" office:boolean-value="{str(cell).lower()}"'
    if isinstance(cell, str):
        return f'office:value-type="string" office:string-value="{cell}"'
    return f'office:value-type="float" office:value="{cell}"'


def edited(path, edit):
    """Pass each member of an archive through a function of its text."""
    with zipfile.ZipFile(path) as archive:
        members = {name: edit(archive.read(name).decode()) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def read(path, **options):
    return read_table(path, WarningLog(), ReadOptions(**options)).frame


def written(frame, path):
    write_table([frame], path, Table(frame, "data"))
    return path


TYPED = {
    "text": ["é", "007", None],
    "count": [1, None, -3],
    "share": [0.123456789012, 2.0, 1e-12],
    "flag": [True, False, None],
    "day": [date(2024, 2, 29), None, date(1950, 1, 1)],
    "moment": [datetime(2024, 2, 29, 8, 30, 5), datetime(2024, 3, 1), None],
    "hour": [time(8, 30, 5), time(0), time(23, 59, 59)],
    "wait": [timedelta(hours=30), timedelta(seconds=5), None],
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_type_of_cell_is_read_in_each_format(tmp_path, suffix):
    path = saved(tmp_path / f"a.{suffix}", [list(TYPED), *zip(*TYPED.values(), strict=True)])
    assert read(path).to_dict(as_series=False) == TYPED
    assert read(tmp_path).to_dict(as_series=False) == TYPED


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("margin", [0, 2])
def test_merged_cells_share_their_value_and_say_so(tmp_path, suffix, margin):
    rows = [
        ["region", "Loan", None],
        [None, "amount", "months"],
        ["north", 10, 1],
        [None, 20, 2],
        ["Closed accounts", None, None],
        [None, 25, 4],
        ["south", 7, None],
    ]
    merges = [(0, 0, 1, 0), (0, 1, 0, 2), (2, 0, 3, 0), (4, 0, 4, 2), (6, 1, 6, 2)]
    rows = [[None]] * margin + [[None] * margin + row for row in rows]
    path = saved(tmp_path / f"a.{suffix}", rows, [[end + margin for end in merge] for merge in merges])
    frame = read_table(path, log := WarningLog()).frame
    assert frame.columns == ["region", "amount", "months"]
    assert frame.rows() == [("north", 10, 1), ("north", 20, 2), (None, 25, 4), ("south", 7, 7)]
    said = {warning.code: warning.text() for warning in log}
    assert set(said) == {"header_rows_joined", "notes_skipped", "merged_cells"}
    assert f"2 ranges of merged cells, the first on line {3 + margin}" in said["merged_cells"]


def test_a_model_of_format_1_still_reads_the_times_of_a_sheet_as_dates(tmp_path):
    path = saved(tmp_path / "a.xlsx", [["hour", "wait"], [time(8, 30), timedelta(hours=30)]])
    table = read_table(path, WarningLog())
    learnt = [datetime(1899, 12, 31, 8, 30, tzinfo=UTC), datetime(1900, 1, 1, 6, tzinfo=UTC)]
    assert [Column(name, "date").read(table)[0] for name in table.names] == [moment.timestamp() for moment in learnt]


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#FIELD!", "#GETTING_DATA", "#DIV/0!"])
def test_a_cell_in_error_is_missing(tmp_path, error):
    path = saved(tmp_path / "a.xlsx", [["x", "y"], [1, "a"], ["#NUM!", "b"], [3, "a"]])
    assert read(edited(path, lambda text: text.replace("#NUM!", error))).rows() == [(1, "a"), (None, "b"), (3, "a")]


def test_a_strict_workbook_is_read_with_its_dates(tmp_path):
    def strict(text):
        text = text.replace("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml")
        text = text.replace("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument")
        return re.sub(r't="n"><v>45351<', 't="d"><v>2024-02-29<', text)

    rows = [["y", "day"], ["a", date(2024, 2, 29)], [None, date(2024, 2, 29)]]
    path = edited(saved(tmp_path / "a.xlsx", rows, [(1, 0, 2, 0)]), strict)
    assert read(path).rows() == [("a", date(2024, 2, 29))] * 2


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_names_that_polars_takes_for_patterns_go_from_training_to_the_output(cli, suffix):
    frame = pl.DataFrame(
        {"a": [1.5, 2.5] * 15 + [8.5, 9.5] * 15, "b": ["=u", "v", "w"] * 20, "y": ["no"] * 30 + ["yes"] * 30}
    )
    frame.columns = ["*", "b.*", "y"]
    written(frame, Path(f"in.{suffix}"))
    seuil.train(f"in.{suffix}", "y", algorithm="linear").save("m.seuil")
    cli("predict", "m.seuil", f"in.{suffix}", "--out", f"out.{suffix}")
    again = read(f"out.{suffix}")
    assert again.columns[:3] == frame.columns
    assert again.to_series(1).to_list() == frame.to_series(1).to_list()
    assert (again["decision"] == again["y"]).mean() > 0.9


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_cell_may_hold_a_nul(tmp_path, suffix):
    frame = pl.DataFrame({"name": ["Dupont\0\0", "Mar\0tin; fils", 'Le "Petit"'], "class": ["a", "b", "b"]})
    assert read(written(frame, tmp_path / f"a.{suffix}")).equals(frame)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_workbook_that_is_cut_short_is_called_damaged(tmp_path, suffix):
    path = saved(tmp_path / f"a.{suffix}", [["x", "y"], *([row, str(row)] for row in range(500))])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SeuilError, match="damaged"):
        read(path)


@pytest.mark.parametrize(("member", "words"), [("word/document.xml", r"document \(Word\)"), ("a.csv", "Unpack it")])
def test_another_kind_of_archive_is_named(tmp_path, member, words):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr(member, "x")
    with pytest.raises(SeuilError, match=words):
        read(tmp_path / "a.xlsx")


def test_repeated_cells_cannot_make_a_sheet_too_large_for_memory(tmp_path):
    def repeat(text):
        text = text.replace("<table:table-row>", '<table:table-row table:number-rows-repeated="1000000">')
        return text.replace("<table:table-cell ", '<table:table-cell table:number-columns-repeated="1000" ')

    with pytest.raises(SeuilError, match="which is the limit"):
        read(edited(saved(tmp_path / "a.ods", [[1]]), repeat))


def test_written_cells_keep_their_type_in_a_spreadsheet_and_read_back(tmp_path):
    typed = TYPED | {
        "price": [Decimal("12.50"), None, Decimal("-0.05")],
        "precise": [time(8, 30, 5, 250_000), None, time(0, 0, 1)],
        "like_a_time": ["25:00:00", "08:30:00", None],
        "like_a_date": ["2024-01-01T08:00:00", "2024-01-02", None],
        "short": [timedelta(minutes=5), timedelta(0), None],
    }
    path = written(pl.DataFrame(typed), tmp_path / "a.xlsx")
    expected = typed | {"price": [12.5, None, -0.05]}
    assert read(path).to_dict(as_series=False) == expected
    shown = {name.value: cell for name, cell, *_ in openpyxl.load_workbook(path).active.columns}
    assert [shown[name].value for name in ("hour", "wait", "price")] == [time(8, 30, 5), timedelta(hours=30), 12.5]
    assert shown["price"].number_format == "0.00"


def test_a_zoned_datetime_shows_its_local_time_and_reads_back_as_the_same_instant(tmp_path):
    # The clocks of Paris show 02:30 twice that night.
    instants = [datetime(2024, 10, 27, hour, 30, tzinfo=UTC) for hour in (0, 1)]
    path = written(pl.DataFrame({"at": pl.Series(instants).dt.convert_time_zone("Europe/Paris")}), tmp_path / "a.xlsx")
    assert openpyxl.load_workbook(path).active["A2"].value == datetime(2024, 10, 27, 2, 30)
    assert [datetime.fromisoformat(cell) for cell in read(path)["at"]] == instants


def test_the_last_instant_of_a_day_stays_in_it(tmp_path):
    path = written(pl.DataFrame({"at": [time.max]}), tmp_path / "a.xlsx")
    assert read(path).item() == time(23, 59, 59, 999_000)


def test_what_excel_would_round_or_hide_is_written_as_text(tmp_path):
    cells = {"id": [2**60 + 1], "exact": [Decimal("1234567890.1234567891")], "old": [date(1850, 1, 2)]}
    frame = read(written(pl.DataFrame(cells | {"early": [timedelta(minutes=-5)]}), tmp_path / "a.xlsx"))
    assert frame.row(0) == (str(2**60 + 1), "1234567890.1234567891", "1850-01-02", "-00:05:00")
