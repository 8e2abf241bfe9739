import gzip
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seuil
from seuil.errors import WarningLog
from seuil.execution.tables import PartReader
from seuil.io import parquet
from seuil.io.reader import only, read_batches, read_table
from seuil.io.table import ReadOptions

UUID = uuid.UUID(int=0x1234567890ABCDEF1234567890ABCDEF)
NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
# For each type: a cell as it is written, its Arrow type, and the cell as it is read.
TYPES = {
    "half-hour zone": (NOON, pa.timestamp("ms", "+05:30"), NOON),
    "offset of no zone": (NOON, pa.timestamp("ms", "-03:30"), "2024-03-01T08:30:00.000-03:30"),
    "zones in a list": ([NOON], pa.list_(pa.timestamp("ms", "+05:30")), [NOON]),
    "far date": (date(9999, 12, 31), pa.date32(), date(9999, 12, 31)),
    "time": (time(9, 30), pa.time32("s"), time(9, 30)),
    "duration": (timedelta(seconds=5), pa.duration("s"), timedelta(seconds=5)),
    "decimal": (Decimal("1.50"), pa.decimal128(9, 2), Decimal("1.50")),
    "short decimal256": (Decimal("1.50"), pa.decimal256(20, 2), Decimal("1.50")),
    "long decimal256": (Decimal("1.5"), pa.decimal256(76, 38), 1.5),
    "long whole number": (Decimal(10**45 + 1), pa.decimal256(50, 0), str(10**45 + 1)),
    "float16": (np.float16(1.5), pa.float16(), 1.5),
    "uuid": (UUID.bytes, pa.uuid(), str(UUID)),
    "bool8": (1, pa.bool8(), True),
    "tensor": ([1.0, 2.0], pa.fixed_shape_tensor(pa.float64(), [2]), [1.0, 2.0]),
    "map": ([("a", 1)], pa.map_(pa.string(), pa.int64()), {"a": 1}),
    "list view": ([1, 2], pa.list_view(pa.int64()), [1, 2]),
    "dictionaries in a list": (["a"], pa.list_(pa.dictionary(pa.int32(), pa.string())), ["a"]),
    "unannotated text": ("thé".encode(), pa.binary(), "thé"),
    "unannotated texts": ([b"a"], pa.list_(pa.binary()), ["a"]),
    "text of a fixed size": (b"FR", pa.binary(2), "FR"),
    "bytes": (b"\x89PNG\0", pa.binary(), b"\x89PNG\0"),
}


ONLY_IN_PYARROW = ("zone", "long", "uuid", "list view")


@pytest.fixture(params=["PyArrow", "Polars"])
def library(request, monkeypatch):
    """Each of the two readers in turn."""
    monkeypatch.setattr(parquet, "_has_pyarrow", lambda: request.param == "PyArrow")
    return request.param


def read_every_way(path, wanted=None):
    """The frame of a table, once it is seen to be the same whole, in batches and in a cluster's pieces."""
    whole = read_table(path, WarningLog(), wanted=wanted).frame
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "_BATCH_ROWS", 2)
        patch.setattr("seuil.execution.tables.CHUNK_CELLS", 1)
        batches = list(read_batches(path, WarningLog(), wanted=wanted))
        files, reader = PartReader.find(path, ReadOptions(), WarningLog(), wanted)
        pieces = [table for piece in reader.pieces(files) for table in reader.batches(piece, WarningLog())]
    for tables in (batches, pieces):
        assert all(table.frame.schema == whole.schema for table in tables)
        assert [row for table in tables for row in table.frame.rows()] == whole.rows()
    return whole


@pytest.mark.parametrize("kind", TYPES)
def test_each_type_is_read_alike_in_every_way(tmp_path, kind, library):
    if kind == "list view":
        pytest.importorskip("pyarrow", "25", reason="An earlier PyArrow cannot write this type")
    cell, arrow_type, expected = TYPES[kind]
    cells = [cell] * 5 if kind == "tensor" else [cell, None, cell, cell, cell]
    column = pa.array(cells, getattr(arrow_type, "storage_type", arrow_type))
    column = arrow_type.wrap_array(column) if hasattr(arrow_type, "wrap_array") else column
    pq.write_table(pa.table({"x": column}), tmp_path / "a.parquet", row_group_size=3)
    if library == "PyArrow" or not any(word in kind for word in ONLY_IN_PYARROW):
        assert read_every_way(tmp_path / "a.parquet")["x"].to_list() == [cell and expected for cell in cells]
    elif kind == "uuid":  # Polars cannot tell one from other bytes
        assert read_every_way(tmp_path / "a.parquet")["x"].to_list() == cells
    else:
        with pytest.raises(seuil.SeuilError, match="pip install pyarrow"):
            read_table(tmp_path / "a.parquet", WarningLog())


def test_no_type_or_name_stops_a_model_or_is_left_out_in_silence(tmp_path):
    def column(cells, kind):
        return pa.array(cells * 20, kind)

    learnt = {
        "small": column([1, 2, 3], pa.int8()),
        "endless day": column([2**31 - 1, 1 - 2**31, 19_000], pa.date32()),
        "endless time": column([2**63 - 1, 0, 10**15], pa.timestamp("us", "Europe/Paris")),
        "endless wait": column([2**62, 0, 5], pa.duration("ms")),
        "latin": column([b"th\xe9", b"a", b"b"], pa.binary()).view(pa.string()),
        "^at$": column([0, 10**12, 10**11], pa.timestamp("ms", "+10:30")),
        "*": column(["a", "b", "c"], pa.string()),
    }
    others = {
        "days": column([[2**31 - 1], [], [0]], pa.list_(pa.date32())),
        "map": column([[([1], 2)], [], None], pa.map_(pa.list_(pa.int8()), pa.int8())),
        "image": column([b"\xff\0", b"\xfe\0", None], pa.binary()),
    }
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table(learnt | others | {"y": ["no", "yes"] * 30}), path)
    model = seuil.train(path, "y", algorithm="linear")
    assert model.columns == list(learnt)
    said = {warning.code: warning.values for warning in model.info().warnings}
    assert said["unsupported_columns"]["names"] == list(others)
    assert model.test(path, all_rows=True, by=["days", "map"]).rows == len(model.predict(path)) == 60
    assert read_table(path, WarningLog())["latin"][0] == "th\\xe9"


@pytest.mark.parametrize("offset", ["+05:30", "-03:30"])
def test_a_zone_gives_the_probabilities_of_the_same_times_as_text(tmp_path, offset):
    zone = datetime.fromisoformat(f"2024-03-01T00:00{offset}").tzinfo
    times = [(NOON + timedelta(hours=7 * k)).astimezone(zone) for k in range(120)]
    labels = ["day" if 8 <= moment.hour < 20 else "night" for moment in times]
    pq.write_table(pa.table({"at": pa.array(times, pa.timestamp("ms", offset)), "y": labels}), tmp_path / "a.parquet")
    texts = {"at": [moment.isoformat() for moment in times], "y": labels}
    expected = seuil.train(texts, "y", algorithm="linear").predict(texts)["p_day"].to_list()
    model = seuil.train(tmp_path / "a.parquet", "y", algorithm="linear")
    assert model.predict(tmp_path / "a.parquet")["p_day"].to_list() == pytest.approx(expected)


def test_a_half_hour_zone_keeps_its_clock(tmp_path):
    pq.write_table(pa.table({"at": pa.array([NOON], pa.timestamp("ms", "+05:30"))}), tmp_path / "a.parquet")
    assert read_every_way(tmp_path / "a.parquet")["at"].dt.time()[0] == time(17, 30)


@pytest.mark.parametrize("store_schema", [False, True])
@pytest.mark.usefixtures("library")
def test_int96_reaches_far_dates(tmp_path, store_schema):
    times = [datetime(1, 1, 1), datetime(2024, 3, 1, 1, 2, 3, 456), datetime(9999, 12, 31, 23, 59, 59)]
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"at": times}), path, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert read_every_way(path)["at"].to_list() == times


def test_names_are_not_patterns_and_may_repeat(tmp_path):
    names = ["*", "^a$", "a", "a", " b ", ""]
    pq.write_table(pa.table([[k] for k in range(6)], names=names), tmp_path / "a.parquet")
    frame = read_every_way(tmp_path / "a.parquet")
    assert frame.row(0, named=True) == {"*": 0, "^a$": 1, "a": 2, "a_4": 3, "b": 4, "6": 5}
    assert read_every_way(tmp_path / "a.parquet", only(["^a$", "a_4"])).rows() == [(1, 3)]


@pytest.mark.usefixtures("library")
def test_the_fields_of_a_struct_are_columns(tmp_path):
    pq.write_table(pa.table({"s": [{"a": 1, "b": {"c": "x"}}, None], "s.z": [5, 6]}), tmp_path / "a.parquet")
    assert read_every_way(tmp_path / "a.parquet").to_dicts()[0] == {"s.a": 1, "s.b.c": "x", "s.z": 5}
    assert read_every_way(tmp_path / "a.parquet", only(["s.b.c"])).rows() == [("x",), (None,)]


@pytest.mark.usefixtures("library")
def test_the_first_rows_tell_whether_bytes_are_text(tmp_path):
    pq.write_table(pa.table({"x": [b"a", b"b", b"c", b"th\xe9"]}), tmp_path / "a.parquet", row_group_size=3)
    assert read_every_way(tmp_path / "a.parquet")["x"].to_list() == ["a", "b", "c", "th\\xe9"]


@pytest.mark.usefixtures("library")
def test_polars_own_types_are_read(tmp_path):
    frame = pl.DataFrame({"*": pl.Series([2**100, 1, 2], dtype=pl.Int128), "e": ["a", "b", "a"]})
    frame.write_parquet(tmp_path / "a.parquet")
    assert read_every_way(tmp_path / "a.parquet").equals(frame)


def test_an_extension_that_is_not_installed_is_its_storage(tmp_path):
    field = pa.field("x", pa.int64(), metadata={"ARROW:extension:name": "some.unit", "ARROW:extension:metadata": ""})
    schema = pa.schema([field, pa.field("list", pa.list_(field))])
    pq.write_table(pa.table([[1], [[2]]], schema=schema), tmp_path / "a.parquet")
    assert read_every_way(tmp_path / "a.parquet").dtypes == [pl.Int64, pl.List(pl.Int64)]


@pytest.mark.usefixtures("library")
def test_a_named_pandas_index_is_a_column_and_a_bare_one_is_no_feature(tmp_path):
    path = tmp_path / "a.parquet"
    pd.DataFrame({"x": range(5)}, pd.RangeIndex(10, 20, 2, name="client")).to_parquet(path, row_group_size=3)
    assert read_every_way(path, only(["client"]))["client"].to_list() == [10, 12, 14, 16, 18]
    rng = np.random.default_rng(0)
    pd.DataFrame({"x": rng.normal(size=60), "y": ["no", "yes"] * 30}, rng.integers(9, size=60)).to_parquet(path)
    assert seuil.train(path, "y", algorithm="linear").columns == ["x"]


@pytest.mark.parametrize(
    ("one", "other", "cells"),
    [
        (pa.array([1], pa.int8()), pa.array([2.5]), [1.0, 2.5]),
        (pa.array([True]), pa.array([0]), [1, 0]),
        (pa.nulls(1), pa.array([NOON]), [None, NOON]),
        (pa.array([4.0]), pa.array(["a"]).dictionary_encode(), ["4", "a"]),
        (pa.array([Decimal("1.5")]), pa.array([Decimal("100.25")]), [Decimal("1.5"), Decimal("100.25")]),
        (pa.array([date(9999, 1, 1)]), pa.array([0], pa.timestamp("ns")), [datetime(9999, 1, 1), datetime(1970, 1, 1)]),
        (pa.array([NOON]), pa.array([NOON], pa.timestamp("ms", "Europe/Paris")), [NOON, NOON]),
        (pa.array([5]), pa.array([date(2024, 3, 1)]), ["5", "2024-03-01"]),
        (pa.array([[]]), pa.array([["a"]]), [[], ["a"]]),
        (pa.array(["a"]), pa.array([["b c", "d"]]), ["a", '["b c", "d"]']),
    ],
)
@pytest.mark.usefixtures("library")
def test_parts_whose_types_differ_get_one_that_holds_them_all(tmp_path, one, other, cells):
    pq.write_table(pa.table({"x": one}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"X": other}), tmp_path / "b.parquet")
    assert read_every_way(tmp_path)["x"].to_list() == cells


@pytest.mark.usefixtures("library")
def test_hive_folders_have_nulls_escapes_and_files_with_no_extension(tmp_path):
    for folder in ("_a%3Db=10%3A30 %2F 50%25+", "_a%3Db=__HIVE_DEFAULT_PARTITION__", "_temporary"):
        (tmp_path / folder).mkdir()
        pq.write_table(pa.table({"x": [1]}), tmp_path / folder / "000000_0")
    assert read_every_way(tmp_path)["_a=b"].to_list() == ["10:30 / 50%+", None]


@pytest.mark.usefixtures("library")
def test_a_sound_file_is_not_called_damaged(tmp_path):
    (tmp_path / "a.csv").write_text("PAR1,PAR2\n1,2\n")
    assert read_table(tmp_path / "a.csv", WarningLog()).frame.columns == ["PAR1", "PAR2"]
    (tmp_path / "a.parquet").write_bytes(b"PARE" + bytes(40) + b"\x08\0\0\0PARE")
    with pytest.raises(seuil.SeuilError, match="encrypted"):
        read_table(tmp_path / "a.parquet", WarningLog())


@pytest.mark.usefixtures("library")
def test_nanoseconds_are_kept(tmp_path):
    pq.write_table(pa.table({"at": pa.array([1, 10**18 + 1], pa.timestamp("ns"))}), tmp_path / "a.parquet")
    assert read_every_way(tmp_path / "a.parquet")["at"].to_physical().to_list() == [1, 10**18 + 1]


def test_a_file_longer_than_a_buffer_is_read_by_either_library_packed_or_not(tmp_path, library):
    rows = pl.DataFrame({"x": [(n * 7919 % 10007) / 7 for n in range(9_000)]})
    rows.write_parquet(path := tmp_path / "[a]=1.parquet")
    (packed := tmp_path / "b.parquet.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert path.stat().st_size > 8_192
    for own in (path, packed):
        assert read_table(own, WarningLog()).frame.equals(rows)
