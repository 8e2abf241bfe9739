import gzip
import io
import json
import zipfile
from datetime import date

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seuil import SeuilError
from seuil.errors import WarningLog
from seuil.io import delimited, sources
from seuil.io.dates import DateFormat
from seuil.io.labels import label_columns, label_lists
from seuil.io.numbers import parse_numbers
from seuil.io.reader import only, read_batches, read_table
from seuil.io.table import ReadOptions

CLEAN = "nom,prix,classe\nélan,1234.5,a\nœuf,0.25,b\nthé,7,a\n"
ROWS = [("élan", 1234.5, "a"), ("œuf", 0.25, "b"), ("thé", 7, "a")]
OBJECTS = [dict(zip(("nom", "prix", "classe"), row, strict=True)) for row in ROWS]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet(frame):
    frame.write_parquet(content := io.BytesIO())
    return content.getvalue()


TWINS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "thousands and currencies": 'nom;prix;classe\nélan;1\u202f234,50 €;a\nœuf;25 %;b\nthé;"7,00 €";a\n'.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "blank rows": ("\n" + CLEAN.replace("a\n", "a\n\n,,\n")).encode(),
    "titles": ("Ventes 2024,,\nExport du lundi\n\n" + CLEAN).encode(),
    "spaced names": CLEAN.replace("nom,prix,classe", " Nom , PRIX,Classe ").encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").encode(),
    "excel's hint": ("sep=|\n" + CLEAN.replace(",", "|")).encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "json": json.dumps(OBJECTS, indent=1).encode(),
    "json lines": "\n".join(map(json.dumps, OBJECTS)).encode(),
    "parquet": parquet(pl.DataFrame(OBJECTS)),
    "xlsx": workbook(Notes=[["Lisez-moi"]], Ventes=[["Ventes"], [], [None, *OBJECTS[0]], *([None, *r] for r in ROWS)]),
}


@pytest.fixture
def read(tmp_path):
    def written(content, **options):
        (tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "data", WarningLog(), ReadOptions(**options))

    return written


@pytest.mark.parametrize("kind", TWINS)
def test_a_file_as_it_is_saved_reads_as_its_clean_twin(read, kind):
    table = read(TWINS[kind])
    assert table.frame.width == 3
    assert list(zip(table["nom"], parse_numbers(table, "prix").values, table["classe"], strict=True)) == ROWS


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a,b\n1,2\n3\n4,5\n", "line 3: 1 cell"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells"),
        ('a,b\n1,"x\n3,4\n', "line 2: a quote"),
        ("a,b\n", "no rows"),
        (" \n", "is empty"),
        (b"a,b\n1,x\n2,y" + bytes(512), "not a table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d\x90", "not a table"),
        (gzip.compress(CLEAN.encode())[:-9], "not a whole gzip"),
        (TWINS["xlsx"][:900], "not a whole XLSX"),
        (TWINS["parquet"][:-20], "not a whole Parquet"),
        ('{"a": 1}\n{"a": }\n', "line 2: this is not valid JSON"),
        ('{"a": {"b": 1}}', "one JSON object for each row"),
        (workbook(A=ROWS, B=ROWS), "several sheets"),
        (",".join(map(str, range(20_001))) + "\n", "20,001 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_faulty_file_is_refused_with_its_cause(read, content, words):
    with pytest.raises(SeuilError, match=words):
        read(content)


def test_limits_are_refused_by_name(read, monkeypatch):
    with pytest.raises(SeuilError, match="expands to over"):
        read(gzip.compress(b"0" * 10**7) * 30)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "a", "b"
    book.save(content := io.BytesIO())
    with pytest.raises(SeuilError, match="spans more than"):
        read(content.getvalue())
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", "")
    with pytest.raises(SeuilError, match="Save the table as"):
        read(content.getvalue())
    monkeypatch.setattr(sources, "BLOCK_BYTES", 64)
    monkeypatch.setattr(delimited, "CELL_CHARACTERS", 100)
    with pytest.raises(SeuilError, match="line 3: the row is longer"):
        read('a,b\n1,2\n3,"' + "x" * 500)


def test_a_sheet_keeps_precision_codes_and_types(read):
    rows = [["p", "code", "mixed", "day", "label"], [1e-12, "00123", 1.234, date(2024, 3, 1), 4]]
    table = read(workbook(A=ROWS, B=[*rows, [0.1234567890123, "7", "2,5", None, "x"]]), sheet="b")
    assert table["p"].to_list() == [1e-12, 0.1234567890123]
    assert table["code"].to_list() == ["00123", "7"]
    assert parse_numbers(table, "mixed").values.tolist() == [1.234, 2.5]
    assert table["day"].to_list() == [date(2024, 3, 1), None]
    assert label_columns(table, ["label"], WarningLog())[0].to_list() == ["4", "x"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("rows", [1, 2, 119, 120])
def test_accents_among_codes_and_figures_survive(read, encoding, rows):
    content = "client,score\n" + "".join(f"é{row},{row * 0.37:.4f}\n" for row in range(rows))
    assert read(content.encode(encoding))["client"].to_list() == [f"é{row}" for row in range(rows)]


def test_json_loses_no_cell_to_a_type(read):
    table = read(
        '[{"a": 1, "b": ["x"], "c": 100000000000000000000000000000000000000000}, {"a": true, "b": [2], "d": 1}]'
    )
    assert table.frame.rows() == [("1", ["x"], "1" + "0" * 41, None), ("True", ["2"], None, 1)]


def test_unpaired_quotes_in_tab_separated_text_merge_no_rows(read):
    assert read('y\tt\na\t"Hi there\nb\tsaid "no"\nc\tbye"\n')["t"].to_list() == ['"Hi there', 'said "no"', 'bye"']


def test_missing_values_and_a_stray_word_among_numbers(read):
    parsed = parse_numbers(read("x,y\n" + "1,a\n" * 3_000 + "?,a\nNA,a\nn/d,a\noops,a\n"), "x")
    assert np.isnan(parsed.values).sum() == 4
    assert np.flatnonzero(parsed.strays).tolist() == [3_003]


def test_ambiguous_cells_name_the_option_that_settles_them(read):
    content = 'x,d\n"1,234",01/02/2024\n"5,678",03/04/2024\n'
    with pytest.raises(SeuilError, match="decimal"):
        parse_numbers(read(content), "x")
    with pytest.raises(SeuilError, match="day-first"):
        DateFormat.fit(read(content), "d")
    assert parse_numbers(read(content, decimal="."), "x").values[0] == 1234
    assert DateFormat.fit(read(content + "1,13/04/2024\n"), "d")[1] == "day-first"
    assert DateFormat.fit(read(content + "1,04/13/2024\n"), "d")[1] == "month-first"


def test_labels_stay_as_typed_but_for_their_spelling(read):
    content = "y,z\nFacture,1\nfacture ,1\nFacture,1\ne\u0301,1\né,1\n01,1\n1,1\nNA,1\n"
    log = WarningLog()
    assert set(label_columns(read(content), ["y"], log)[0]) == {"Facture", "é", "1", "NA"}
    assert [warning.code for warning in log] == ["labels_merged"] * 2
    assert "facture" in label_columns(read(content, exact_labels=True), ["y"], WarningLog())[0]
    assert label_lists(read("y;z\n['a', 'b'];1\n[];1\n"), ["y"], None, WarningLog())[0] == [[["a", "b"], []]]


@given(
    st.lists(
        st.lists(st.text('a,"\né ', min_size=1, max_size=6).filter(str.strip), min_size=2, max_size=2),
        min_size=1,
        max_size=30,
    ),
    st.sampled_from(["utf-8", "utf-16"]),
    st.integers(16, 40),
)
def test_block_ends_change_nothing(tmp_path_factory, rows, encoding, size):
    path = tmp_path_factory.mktemp("blocks") / "a.csv"
    path.write_bytes(pl.DataFrame(rows, ["x", "y"], orient="row").write_csv(line_terminator="\r\n").encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "BLOCK_BYTES", 2 * size)
        table = read_table(path, WarningLog(), ReadOptions(separator=",", encoding=encoding))
    assert list(map(list, table.frame.rows())) == rows
    line = 2 + sum(1 + "".join(row).count("\n") for row in rows[:-1])
    assert f"row {len(rows)} (line {line})" in table.place("x").at(len(rows) - 1).text()


def test_batches_do_not_read_one_column_in_two_ways(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("x;y\n" + "1.234;a\n" * 20 + "1.234,5;a\n" * 20)
    monkeypatch.setattr(sources, "BLOCK_BYTES", 64)
    assert parse_numbers(read_table(tmp_path / "a.csv", WarningLog()), "x").values[0] == 1234
    with pytest.raises(SeuilError, match="Write it alike"):
        [parse_numbers(table, "x") for table in read_batches(tmp_path / "a.csv", WarningLog())]


def test_parts_are_stacked_with_their_partition_keys(tmp_path):
    for name, text in {
        "k=1/a.csv": "x,y\n1,2\n",
        "k=2/a.csv": "Y,x\n4,oops\n",
        "k=2/b.csv": "",
        "_SUCCESS": "",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    for data in (tmp_path, tmp_path / "*/*.csv"):
        table = read_table(data, WarningLog())
        assert table.frame.rows() == [("1", "2", "1"), ("oops", "4", "2")]
        assert "k=2" in table.place("x").at(1).text()
    assert read_table(tmp_path, WarningLog(), wanted=only(["Y"])).frame.columns == ["y"]
    (tmp_path / "k=2/b.csv").write_text("x,z\n1,2\n")
    with pytest.raises(SeuilError, match='only one of them has "y", "z"'):
        read_table(tmp_path, WarningLog())


@pytest.mark.parametrize(
    ("name", "no_header", "rows"),
    [
        *[("sms_spam/SMSSpamCollection", True, 5_574), ("german_credit/german.data", True, 1_000)],
        *[("adult/adult.data", True, 32_561), ("adult/adult.test", True, 16_281)],
        *[("banking77/train.csv", False, 10_003), ("banking77/test.csv", False, 3_080)],
        *[(f"goemotions/{n}.tsv", True, rows) for n, rows in (("train", 43_410), ("dev", 5_426), ("test", 5_427))],
        *[(f"sib200_fra/{n}.tsv", False, rows) for n, rows in (("train", 701), ("dev", 99), ("test", 204))],
        *[("letter/letter-recognition.data", True, 20_000), ("bank_marketing/bank.csv", False, 4_521)],
        *[("yardstick/hpc_cv.csv", False, 3_467), ("yardstick/two_class_example.csv", False, 500)],
        *[("asah/aSAH.csv", False, 113), ("niamey/precip_Niamey_2016.csv", False, 92)],
    ],
)
def test_public_files_have_their_published_row_counts(public_data, name, no_header, rows):
    assert len(read_table(public_data / name, WarningLog(), ReadOptions(no_header=no_header))) == rows
