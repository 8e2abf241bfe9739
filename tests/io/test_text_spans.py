import dask
import numpy as np
import pytest

from seuil.errors import SeuilError, WarningLog
from seuil.execution import tables
from seuil.io.reader import read_table
from seuil.io.table import ReadOptions

RNG = np.random.default_rng(0)
NOTES = ["plain", '"a, b"', '"two\nlines"', '"say ""hi""\n\n1,2,3"', "", "thé"]
BODY = "".join(f"{k},{RNG.choice(NOTES)},{RNG.normal():.3f}\n" + "\n" * (k % 97 == 5) for k in range(600))
TEXT = "id,note,x\n" + BODY
FILES = {
    "quoted line breaks": TEXT.encode(),
    "Windows": b"\xef\xbb\xbf" + TEXT.replace("id,", '"id",').replace("\n", "\r\n").encode(),
    "a title, in Windows-1252": ("Export of May\n\n" + TEXT).encode("cp1252"),
    "no last line break": TEXT.rstrip().encode(),
}
UNCUT = {
    "a stray quote": TEXT.replace("0,", '0,5" disk,1\n0,', 1).encode(),
    "UTF-16": TEXT.encode("utf-16"),
    "old Macintosh": TEXT.replace("\n", "\r").encode(),
}


def in_pieces(path):
    files, reader = tables.PartReader.find(path, ReadOptions(), WarningLog())
    with dask.config.set(scheduler="sync"):
        pieces = reader.pieces(files)
    return len(pieces), [table for piece in pieces for table in reader.batches(piece, WarningLog())]


@pytest.mark.parametrize("size", [211, 1_000])
@pytest.mark.parametrize("kind", FILES | UNCUT)
def test_the_pieces_of_a_file_have_its_rows_with_their_lines_and_numbers(tmp_path, monkeypatch, kind, size):
    monkeypatch.setattr(tables, "SPAN_BYTES", size)
    (path := tmp_path / "a.csv").write_bytes((FILES | UNCUT)[kind])
    whole, (count, parts) = read_table(path, WarningLog()), in_pieces(path)
    assert (count > 5) if kind in FILES else (count == 1)
    assert [row for part in parts for row in part.frame.rows()] == whole.frame.rows()
    assert np.concatenate([part.places_in_files() for part in parts]).tolist() == whole.places_in_files().tolist()
    assert [part.number(k) for part in parts for k in range(len(part))] == list(range(1, len(whole) + 1))


def test_a_faulty_line_is_named_as_in_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "SPAN_BYTES", 1_000)
    monkeypatch.setattr("seuil.io.sources.BLOCK_BYTES", 500)
    monkeypatch.setattr("seuil.io.delimited._HEAD_CHARACTERS", 500)
    (path := tmp_path / "a.csv").write_text(TEXT.replace("\n400,", "\n400,7,8,"))
    with pytest.raises(SeuilError) as whole:
        read_table(path, WarningLog())
    with pytest.raises(SeuilError) as cut:
        in_pieces(path)
    assert str(cut.value) == str(whole.value)
