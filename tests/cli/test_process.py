"""The command as a process: its streams, its signals and its arguments."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.core
from samples import loans

import seuil
import seuil.cli

SEUIL = [sys.executable, "-m", "seuil"]
PREDICT = ["predict", "m.seuil", "rows.csv"]


@pytest.fixture(autouse=True)
def files(cli, loan_model):
    loans(50).write_csv("rows.csv", separator=";")
    seuil.Classifier(loan_model._fitted).save("m.seuil")


def run(*arguments, **streams):
    return subprocess.run([*SEUIL, *arguments], **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams)


@pytest.mark.parametrize("arguments", [["--help"], ["define", "recall"], ["info", "m.seuil"], PREDICT])
def test_a_full_standard_output_gets_one_message(arguments):
    with Path("/dev/full").open("wb") as full:
        done = run(*arguments, stdout=full)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert b"the disk is full" in done.stderr


@pytest.mark.parametrize("arguments", [PREDICT, [*PREDICT, "--out", "/dev/stdout"]])
def test_a_reader_that_has_had_enough_gets_no_message(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(*arguments, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_predictions_sent_to_dev_stdout_are_those_of_standard_output(cli):
    assert run(*PREDICT, "--out", "/dev/stdout").stdout == cli(*PREDICT).stdout_bytes


def test_a_model_has_the_pipe_to_itself_and_can_be_read_from_one():
    tuned = run("tune", "rows.csv", "--target", "status", "--positive", "bad", "--score", "amount", "--scale", "rank",
                "--out", "/dev/stdout")  # fmt: skip
    assert b"roc_auc" in tuned.stderr
    report = run("info", "/dev/stdin", "--report", "/dev/stdout", input=tuned.stdout).stdout
    assert report.strip().endswith(b"</html>")


def test_standard_input_is_an_input_too():
    with Path("rows.csv").open("rb") as rows:
        assert b"would be lost" in run("predict", "m.seuil", "-", "--out", "rows.csv", stdin=rows).stderr


def writing_a_workbook(tmp_path, *before):
    """A process that has both a temporary beside its output and XlsxWriter's own, and waits for its second part."""
    for folder in ("parts", "scratch"):
        Path(folder).mkdir()
    Path("rows.csv").rename("parts/a.csv")
    os.mkfifo("parts/b.csv")
    Path("out.xlsx").write_text("old")
    command = [*before, *SEUIL, "predict", "m.seuil", "parts", "--out", "out.xlsx"]
    environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while process.poll() is None:
        try:
            pipe = os.open("parts/b.csv", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:  # until the process opens the other end
            time.sleep(0.02)
        else:
            assert list(Path().glob(".*.tmp"))
            assert list(Path("scratch").iterdir())
            return process, pipe
    raise AssertionError(process.stderr.read())


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_the_old_file_and_no_temporary(tmp_path, name):
    process, pipe = writing_a_workbook(tmp_path, "env", "--default-signal")
    process.send_signal(signal.Signals[name])
    assert (process.communicate()[1], process.returncode) == (b"", -signal.Signals[name])
    os.close(pipe)
    assert [*Path().glob(".*.tmp"), *Path("scratch").iterdir()] == []
    assert Path("out.xlsx").read_text() == "old"


def test_nohup_is_respected(tmp_path):
    process, pipe = writing_a_workbook(tmp_path, "nohup")
    process.send_signal(signal.SIGHUP)
    os.close(pipe)
    process.communicate()
    assert process.returncode == 0


def test_only_the_program_handles_signals():
    script = (
        "import signal as s; state = lambda: [s.getsignal(n) for n in (s.SIGTERM, s.SIGHUP)]; before = state();"
        f"import seuil.cli; seuil.cli.app({[*PREDICT, '--out', 'o.csv']}, standalone_mode=False);"
        "print(state() == before)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stdout == b"True\n"


def test_on_windows_a_glob_stays_one_argument(monkeypatch, tmp_path, capsys):
    loans(30).write_csv("rows2.csv")
    windows = SimpleNamespace(**vars(os) | {"name": "nt"})
    for module in (typer.core, seuil.cli):
        monkeypatch.setattr(module, "os", windows)
    monkeypatch.setattr(seuil.cli, "unwind_on_termination", lambda: None)
    monkeypatch.setattr(seuil.cli.gc, "set_threshold", lambda _: None)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["seuil", "predict", "~/m.seuil", "rows*.csv"])
    with pytest.raises(SystemExit) as stop:
        seuil.cli.main()
    assert (stop.value.code, len(capsys.readouterr().out.splitlines())) == (0, 81)
