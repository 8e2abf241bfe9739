"""No command replaces a file that it reads, however it came to that file; any other file may be replaced."""

import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from samples import letters

import seuil
from seuil.api.predictions import write_predictions

TRAIN = "train --algorithm linear --target kind"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    rows = letters(60).select("text", "kind")
    paths = [f"mail/{kind}/{k}.txt" for k, kind in enumerate(rows["kind"])]
    paths[-1] = "mail/report/last.txt"
    for path, text in zip(paths, rows["text"], strict=True):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    (root / "parts/deep").mkdir(parents=True)
    for name in ("rows.csv", "held.csv", "parts/a.csv", "parts/deep/b.csv"):
        rows.write_csv(root / name)
    for name in ("parts/notes.txt", "parts/m.seuil", "mail/m.seuil", "mail/out.csv", "old.csv"):
        (root / name).write_text("not read")
    rows.select("kind", file=pl.Series(paths)).write_csv(root / "index.csv")
    (root / "costs.csv").write_text("kind,invoice,contract,report\ninvoice,0,1,1\ncontract,1,0,1\nreport,1,1,0\n")
    seuil.train(rows, "kind", algorithm="linear").save(root / "m.seuil")
    seuil.train(root / "index.csv", "kind", documents="file", algorithm="linear").save(root / "index.seuil")
    return root


@pytest.fixture(autouse=True)
def inputs(cli, prepared):
    shutil.copytree(prepared, ".", dirs_exist_ok=True)
    Path("soft.csv").symlink_to("parts/a.csv")
    Path("hard.csv").hardlink_to("parts/a.csv")
    Path("model.csv").hardlink_to("m.seuil")
    Path("linked").mkdir()
    Path("linked/rows.csv").symlink_to("../rows.csv")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        f"{TRAIN} rows.csv --out rows.csv",
        f"{TRAIN} parts --out parts/a.csv",
        f"{TRAIN} parts --out new.seuil --report parts/deep/b.csv",
        f"{TRAIN} par* --out parts/deep/../a.csv",
        f"{TRAIN} parts --out soft.csv",
        f"{TRAIN} parts --out hard.csv",
        f"{TRAIN} linked --out rows.csv",
        f"{TRAIN} rows.csv --validation parts --out parts/a.csv",
        f"{TRAIN} rows.csv --costs costs.csv --out costs.csv",
        f"{TRAIN} rows.csv --like m.seuil --out m.seuil",
        f"{TRAIN} mail --out mail/report/last.txt",
        f"{TRAIN} index.csv --documents file --out mail/report/last.txt",
        "tune rows.csv --from m.seuil --out m.seuil",
        "predict m.seuil parts --out parts/deep/b.csv",
        "predict m.seuil parts/**/*.csv --out parts/deep/b.csv",
        "predict m.seuil rows.csv --out model.csv",
        "predict m.seuil mail --out mail/report/last.txt",
        "predict index.seuil index.csv --out mail/report/last.txt",
        "test m.seuil mail --report mail/report/last.txt",
        "test m.seuil rows.csv --report m.seuil",
        "info m.seuil --report m.seuil",
        "evaluate parts --target kind --predicted kind --report parts/a.csv",
        "compare rows.csv --model m.seuil --model index.seuil --report index.seuil",
    ],
)
def test_an_input_is_never_replaced(cli, command):
    before = contents()
    assert "would be lost" in cli(*shlex.split(command), code=2).stderr
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        f"{TRAIN} parts --out parts/m.seuil",
        f"{TRAIN} mail --out mail/m.seuil",
        "predict m.seuil parts --out parts/new.csv",
        "predict m.seuil parts --out parts/notes.txt",
        "predict m.seuil parts/*.csv --out parts/deep/b.csv",
        "predict m.seuil mail --out mail/out.csv",
        "predict index.seuil index.csv --out mail/out.csv",
        "predict m.seuil rows.csv --out old.csv",
    ],
)
def test_a_file_that_is_not_read_may_be_written(cli, command):
    before = contents()
    cli(*command.split())
    assert [path for path, content in contents().items() if content != before.get(path)] == [Path(command.split()[-1])]


@pytest.mark.parametrize(("data", "out"), [("parts", "parts/deep/b.csv"), ("rows.csv", "model.csv")])
def test_python_is_held_to_the_same_rule(data, out):
    before = contents()
    with pytest.raises(seuil.SeuilError, match="would be lost"):
        write_predictions(seuil.load("m.seuil"), data, Path(out))
    assert contents() == before


def test_what_one_call_read_a_later_one_may_write():
    model = seuil.load("m.seuil")
    write_predictions(model, "rows.csv", Path("old.csv"))
    write_predictions(model, "held.csv", Path("rows.csv"))
    model.save("m.seuil")
    assert "decision" in pl.read_csv("rows.csv").columns


def test_an_encoder_s_files_are_inputs(cli):
    Path("encoder").mkdir()
    for name in ("model.onnx", "model.onnx_data", "tokenizer.json", "config.json"):
        Path("encoder", name).write_text("{}")
    for file in Path("encoder").iterdir():
        command = f"{TRAIN} rows.csv --embeddings encoder --out {file}"
        assert "would be lost" in cli(*command.split(), code=2).stderr


def test_the_log_of_tests_is_neither_replaced_nor_added_to_an_input(cli):
    cli("test", "m.seuil", "rows.csv")
    before = contents()
    assert "would be lost" in cli("test", "m.seuil", "rows.csv", "--report", "seuil-tests.log", code=2).stderr
    for log in ("rows.csv", "m.seuil"):
        with pytest.raises(seuil.SeuilError, match="would be lost"):
            seuil.load("m.seuil").test("rows.csv", log=log)
    assert contents() == before
