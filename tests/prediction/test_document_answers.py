"""A document is read whole, or goes to a person."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from document_samples import OFFICE, mail, saved, scanned, typed_pdf, word
from samples import codes

import seuil
from seuil.io import documents
from seuil.io.document_text import DocumentText, first_release_text

TOPICS = {"billing": "invoice overdue", "network": "router outage"}
ROWS = [(team, f"{words} note {number}") for number in range(30) for team, words in TOPICS.items()]
SCAN = saved(scanned("invoice overdue invoice overdue"))


def filed(folder, suffix, content_of):
    for number, (team, text) in enumerate(ROWS):
        (folder / team).mkdir(parents=True, exist_ok=True)
        (folder / team / f"{number}{suffix}").write_bytes(content_of(text))
    return folder


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return filed(tmp_path_factory.mktemp("archive"), ".txt", str.encode)


@pytest.fixture(scope="module")
def sorter(archive):
    return seuil.train(archive, algorithm="linear")


@pytest.fixture
def inbox(tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "a.eml").write_bytes(mail("router", {"letter.jpg": SCAN}).as_bytes())
    (inbox / "b.jpg").write_bytes(SCAN)
    (inbox / "c.docx").write_bytes(word("router outage"))
    return inbox


@pytest.mark.parametrize(
    "options",
    [
        {"target": "team", "positive": "billing"},
        {"target": "team", "positive": "billing", "review_cost": 0.2},
        {"target": "team", "multilabel": True},
    ],
)
def test_a_partly_read_document_is_never_decided(inbox, options):
    table = pl.DataFrame(ROWS, ["team", "text"], orient="row")
    model = seuil.train(table, type={"text": "text"}, algorithm="linear", **options)
    with pytest.warns(seuil.SeuilWarning) as said:
        answers = model.predict(inbox)
    assert any("only be partly read" in str(warning.message) for warning in said)
    assert answers["status"].to_list() == ["review", "unreadable", "decided"]
    assert answers["decision"].is_null().to_list() == [True, True, False]
    assert answers["reason"][0].startswith("partly read (letter.jpg: ")
    for path, row in zip(sorted(inbox.iterdir()), answers.to_dicts(), strict=True):
        answer = model.predict_one(path)
        assert answer.pop("decision") == row.pop("decision")
        assert answer == pytest.approx(row)


def test_the_command_names_the_part_and_the_cache(cli, sorter, inbox, monkeypatch):
    monkeypatch.setenv("SEUIL_CACHE", "kept")
    sorter.save("m.seuil")
    said = cli("predict", "m.seuil", inbox, "--top", 3, "--explain", "--lang", "fr", "--out", "o.csv").stderr
    assert str(Path("kept/documents").absolute()) in said.replace("\n", "")
    row = pl.read_csv("o.csv").row(0, named=True)
    assert (row["status"], row["decision"], row["reason"][:24]) == ("review", None, "lu en partie (letter.jpg")


def test_a_model_remembers_ocr(cli, archive, inbox):
    def decisions(model, *options):
        cli("predict", model, inbox, *options, "--out", "o.csv")
        return pl.read_csv("o.csv")["decision"].to_list()

    cli("train", archive, "--ocr", "--algorithm", "linear", "--out", "m.seuil")
    cli("train", archive, "--like", "m.seuil", "--out", "like.seuil")
    assert decisions("m.seuil") == decisions("like.seuil") == ["billing", "billing", "network"]
    assert decisions("m.seuil", "--no-ocr") == [None, None, "network"]
    assert seuil.load("m.seuil").predict_one(inbox / "b.jpg")["decision"] == "billing"
    for team in TOPICS:
        Path("later", team).mkdir(parents=True)
        for number in range(12):
            Path("later", team, f"{number}.txt").write_text(f"{TOPICS[team]} later {number}")
    cli("tune", "later", "--from", "m.seuil", "--out", "tuned.seuil")
    assert decisions("tuned.seuil") == ["billing", "billing", "network"]


@pytest.mark.parametrize("data", ["inbox", "inbox/*.pdf"])
@pytest.mark.parametrize("options", [(), ("--top", "5%"), ("--explain",)])
def test_an_empty_inbox_gives_no_rows(cli, sorter, data, options):
    Path("inbox").mkdir()
    Path("inbox/.DS_Store").touch()
    sorter.save("m.seuil")
    cli("predict", "m.seuil", data, *options, "--out", "o.csv")
    written = pl.read_csv("o.csv")
    assert (written.height, written.columns[:4]) == (0, ["path", "decision", "status", "reason"])


def test_an_inbox_that_does_not_exist_is_an_error(cli, sorter):
    sorter.save("m.seuil")
    cli("predict", "m.seuil", "inbox", code=2)


def test_workbooks_in_an_inbox_are_documents(sorter, tmp_path):
    for name in ("book.xlsx", "book.xls", "book.ods"):
        (tmp_path / name).write_bytes((OFFICE / name).read_bytes())
    with pytest.warns(seuil.SeuilWarning, match="each workbook is read as one document"):
        assert sorter.predict(tmp_path)["status"].to_list() == ["decided"] * 3


def test_the_first_release_s_text_is_kept_as_it_was(tmp_path):
    # As that release gave them: the text box twice, and neither the note nor the comment.
    assert first_release_text(OFFICE / "letter.docx") == "Échéance cœur счёт link box box left right header footer"
    files = {"a.pdf": typed_pdf("typed"), "b.rtf": (OFFICE / "letter.rtf").read_bytes()}
    (tmp_path / "a.eml").write_bytes(mail(files=files).as_bytes())
    assert first_release_text(tmp_path / "a.eml") == "note see attached typed"


def assert_sealed(model, result):
    assert (result.rows, "seal_lost" in codes(result)) == (model.validation.to_dict()["split"]["sealed"], False)


def test_an_old_model_knows_the_documents_that_are_now_read_further(tmp_path, monkeypatch):
    files = {"b.rtf": (OFFICE / "letter.rtf").read_bytes()}
    folder = filed(tmp_path, ".eml", lambda text: mail(text, files).as_bytes())

    def read_as_then(paths, ocr):
        return [DocumentText(first_release_text(path)) for path in paths]

    with monkeypatch.context() as patch:
        patch.setattr(documents, "read_documents", read_as_then)
        model = seuil.train(folder, algorithm="linear")
    model._fitted = replace(model._fitted, documents=documents.Documents("path", "text"))  # as an old file has it
    assert_sealed(model, model.test(folder))


def test_a_model_knows_its_documents_once_their_scans_are_read(tmp_path):
    folder = filed(tmp_path, ".eml", lambda text: mail(text, {"a.jpg": SCAN}).as_bytes())
    model = seuil.train(folder, algorithm="linear")
    assert "partly_read_used" in codes(model.validation)
    assert_sealed(model, model.test(folder, ocr=True))
