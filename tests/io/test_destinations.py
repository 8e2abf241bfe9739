"""Pipes, devices and full disks as places to write."""

import gc
import os
import resource
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from samples import loans

import seuil
from seuil.errors import WarningLog
from seuil.io.atomic import replacing
from seuil.io.reader import read_table

SUFFIXES = ["csv", "xlsx", "parquet", "jsonl"]
PREDICT = ("predict", "m.seuil", "rows.csv", "--out")
pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(autouse=True)
def files(cli, loan_model):
    loans().write_csv("rows.csv")
    seuil.Classifier(loan_model._fitted).save("m.seuil")


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_named_pipe_gets_every_format(cli, suffix):
    os.mkfifo(pipe := Path(f"pipe.{suffix}"))
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        cli(*PREDICT, pipe)
    Path(f"out.{suffix}").write_bytes(received.result())
    assert pipe.is_fifo()
    assert len(read_table(f"out.{suffix}", WarningLog())) == 400


def test_an_open_descriptor_is_written_where_it_stands():
    Path("log").write_text("kept ")
    ours, theirs = socket.socketpair()
    with Path("log").open("ab") as log, ours, theirs:
        Path("link").symlink_to(f"/dev/fd/{ours.fileno()}")
        for path in (f"/dev/fd/{log.fileno()}", "link"):
            with replacing(Path(path)) as file:
                file.write(b"added")
        assert (Path("log").read_text(), theirs.recv(9)) == ("kept added", b"added")


def test_the_null_device_takes_both_the_model_and_the_report(cli):
    loans(seed=1).write_csv("rows.csv")
    cli("tune", "rows.csv", "--from", "m.seuil", "--out", os.devnull, "--report", os.devnull)
    assert Path(os.devnull).is_char_device()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_is_named(cli, suffix):
    Path(f"out.{suffix}").symlink_to("/dev/full")
    said = cli(*PREDICT, f"out.{suffix}", "--lang", "fr", code=2).stderr
    assert f"out.{suffix}" in said
    assert "le disque est plein" in said


@pytest.mark.parametrize("while_packing", [False, True])
def test_a_workbook_s_temporary_files_may_not_fit(cli, tmp_path, monkeypatch, while_packing):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    loans(1 if while_packing else 400).write_csv("rows.csv")
    cli(*PREDICT, "fits.xlsx")
    with files_limited_to(3_000):
        said = cli(*PREDICT, "out.xlsx", code=2).stderr
    gc.collect()  # whatever was left open complains now
    assert f"temporary files in {scratch}" in said
    assert [*scratch.iterdir(), *Path().glob("*out.xlsx*")] == []


def test_the_copy_of_standard_input_may_not_fit(cli):
    rows = Path("rows.csv").read_bytes()
    with files_limited_to(3_000):
        said = cli("predict", "m.seuil", "-", stdin=rows, code=2).stderr
    assert "Cannot write temporary files" in said


def test_a_name_that_is_too_long_gets_a_message(cli):
    assert "Cannot write" in cli(*PREDICT, "x" * 300 + ".csv", code=2).stderr
