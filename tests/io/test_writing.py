import csv
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from samples import letters

from seuil import SeuilError
from seuil.errors import WarningLog
from seuil.io.atomic import replacing
from seuil.io.reader import read_table

NASTY = ["=1+1", "-2+3", "@SUM(A1)", "00123", "<r>x</r>", "-4,5", "\x1b[2J", "http://example.org"]


@pytest.fixture
def scored(cli):
    data = letters(120).with_columns(pl.col("kind").replace("invoice", "=invoice"), note=pl.Series(NASTY * 15))
    data.with_columns(pl.col("tags").str.replace("|", ",", literal=True), size=pl.lit("1,5")).write_csv(
        "in.csv", separator=";"
    )
    cli("train", "in.csv", "--target", "kind", "--use", "text", "--review-cost", "0.1", "--out", "m.seuil")
    return cli("test", "m.seuil", "in.csv", "--all-rows", "--json")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
def test_evaluate_reads_what_predict_writes_and_cells_are_as_they_came(cli, scored, suffix):
    cli("predict", "m.seuil", "in.csv", "--out", f"out.{suffix}")
    assert read_table(f"out.{suffix}", WarningLog())["note"].to_list() == NASTY * 15
    again = cli(
        "evaluate", f"out.{suffix}", "--target", "kind", "--score-prefix", "p_", "--predicted", "decision", "--json"
    )
    for name in ("accuracy", "log_loss", "coverage"):
        assert again["metrics"].get(name, {"value": 1})["value"] == pytest.approx(scored["metrics"][name]["value"])


def test_no_cell_becomes_a_formula(cli, scored):
    for name, *options in (["out.csv"], ["out.xlsx"], ["raw.csv", "--verbatim"]):
        cli("predict", "m.seuil", "in.csv", "--out", name, *options)
    safe, raw = (
        list(csv.DictReader(Path(n).read_text("utf-8-sig").splitlines(), delimiter=";")) for n in ("out.csv", "raw.csv")
    )
    assert [row["note"] for row in safe[:8]] == ["'=1+1", "'-2+3", "'@SUM(A1)", *NASTY[3:]]
    assert [row["note"] for row in raw[:8]] == NASTY
    assert "," in safe[0]["p_report"]
    assert all(
        cell.data_type != "f" and not cell.hyperlink
        for row in openpyxl.load_workbook("out.xlsx").active
        for cell in row
    )


def test_label_lists_survive_whatever_separates_the_truth(cli, scored):
    cli("train", "in.csv", "--target", "tags", "--multilabel", "--use", "text", "--out", "m.seuil")
    written = cli("predict", "m.seuil", "-", stdin=Path("in.csv").read_bytes()).stdout
    result = cli(
        "evaluate", "-", "--target", "tags", "--multilabel", "--predicted", "decision", "--json", stdin=written
    )
    assert result["classes"] == ["secret", "urgent"]
    assert result["metrics"]["accuracy"]["value"] > 0.95


def test_a_failure_midway_leaves_the_old_file(tmp_path):
    def fill_the_disk():
        with replacing(path) as file:
            file.write(b"new")
            raise OSError(28, "No space left on device")

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(SeuilError, match="No space left"):
        fill_the_disk()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_text_too_long_for_a_sheet_is_not_cut(cli, scored):
    pl.DataFrame({"text": ["word " * 7_000]}).write_parquet("long.parquet")
    assert "Write CSV or Parquet" in cli("predict", "m.seuil", "long.parquet", "--out", "o.xlsx", code=2).stderr
    assert not Path("o.xlsx").exists()
