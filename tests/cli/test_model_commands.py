import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from samples import letters, loans

TRAIN = ("train", "loans.csv", "--out", "m.seuil", "--algorithm", "linear")


def test_the_demo_runs_the_whole_job(cli):
    shown = cli("demo").stdout
    assert [line.split()[2] for line in shown.splitlines() if line.startswith("$")] == ["train", "test", "predict"]
    assert pl.read_csv("seuil-demo/decisions.csv")["decision"].to_list() == ["malignant"] * 4 + ["benign"]


def test_help_loads_no_numpy():
    script = (
        "import sys, seuil.cli as c; c.app(['train', '--help'], standalone_mode=False); print('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.endswith("False\n")


def test_train_says_what_it_understood_and_what_it_saves(cli):
    loans().with_row_index("id").write_csv("loans.csv")
    result = cli(*TRAIN, "--target", "status", "--positive", "bad", "--costs", "fp=1,fn=5", "--verbose")
    order = ['Decide "bad"', "0.5 threshold", "always answering", "left out, identifier", "80 are sealed"]
    order += ["costs 5 (fn)", "roc_auc"]
    assert sorted(order, key=result.stdout.index) == order
    assert "identifier" in result.stderr
    assert cli("test", "m.seuil", "loans.csv", "--json")["rows"] == 80


def test_predict_keeps_the_input_and_avoids_its_names(cli):
    loans().write_csv("loans.csv")
    cli(*TRAIN, "--target", "status")
    result = cli("predict", "m.seuil", "loans.csv")
    assert result.stdout.startswith("amount,age,job,opened,status,seuil_decision,seuil_status,seuil_reason,seuil_p_bad")
    assert [line.split(",")[:5] for line in result.stdout.splitlines()] == [
        x.split(",") for x in Path("loans.csv").read_text("utf-8").splitlines()
    ]
    assert "seuil_" in result.stderr


def test_multilabel_decisions_are_joined_by_bars(cli):
    letters().write_csv("letters.csv")
    cli("train", "letters.csv", "--target", "tags", "--multilabel", "--out", "m.seuil")
    cli("predict", "m.seuil", "letters.csv", "--out", "out.csv")
    assert "secret|urgent" in pl.read_csv("out.csv")["decision"]


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (None, ["--target", "status"], "does not exist"),
        ("", ["--target", "status"], "is empty"),
        ("a,status\n", ["--target", "status"], "no rows"),
        ("a,status\n1,x\n2,y\n", ["--target", "status"], "too few"),
        (loans(), ["--target", "statut"], 'Did you mean "status"'),
        (loans(), [], "--target"),
        (loans(), ["--target", "amount"], "continuous"),
        (loans().with_columns(status=pl.lit("bad")), ["--target", "status"], "only one class"),
        (loans(), ["--target", "status", "--positive", "Bad!"], 'Did you mean "bad"'),
        (loans(), ["--target", "status", "--positive", "bad", "--costs", "fp=1,nf=5"], '"nf"'),
        (loans(), ["--target", "status", "--positive", "bad", "--maximize", "roc_auc"], "metric of decisions"),
        (loans(), ["--target", "status", "--weights", "job"], 'column "job", row 1 (line 2)'),
        (loans(), ["--target", "status", "--time", "job"], "not a date"),
        (loans(), ["--target", "status", "--test-size", "20"], "--test-size"),
    ],
)
def test_bad_input_gets_one_message_and_spares_the_old_model(cli, data, options, words):
    Path("m.seuil").write_text("earlier")
    if data is not None:
        Path("loans.csv").write_text(data if isinstance(data, str) else data.write_csv(), encoding="utf-8")
    result = cli(*TRAIN, *options, code=2)
    assert words in result.stderr
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert Path("m.seuil").read_text() == "earlier"
