import runpy
import shutil
from email.message import EmailMessage
from pathlib import Path

import docx
import polars as pl
import pytest
from document_samples import pdf_of, scanned
from samples import codes

import seuil
from seuil.io.document_text import read_document

MAIL = runpy.run_path(str(Path(__file__).parents[2] / "examples/mail/generate.py"))
LINES = ["Échéance du cœur", "à régler <vite>"]


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    MAIL["generate"](folder := tmp_path_factory.mktemp("room"), 150)
    (folder / "courrier/perdu.txt").write_text("hors de tout dossier")
    for name in ("~$lettre.docx", ".DS_Store", "Thumbs.db", "casse.docx", "photo.jpg"):
        (folder / "courrier/Facture" / name).write_bytes(b"\0\1")
    return folder


@pytest.fixture(scope="module")
def sorter(room):
    return seuil.train(room / "courrier")


@pytest.mark.parametrize("suffix", [".txt", ".md", ".html", ".eml", ".docx", ".pdf"])
def test_every_format_gives_the_same_text(tmp_path, suffix):
    MAIL["write"](path := tmp_path / f"a{suffix}", LINES)
    assert read_document(path).text == " ".join(LINES)


def test_tables_headers_and_attachments_are_read_and_scripts_are_not(tmp_path):
    document = docx.Document()
    document.add_table(1, 1).cell(0, 0).text = "total"
    document.sections[0].header.paragraphs[0].text = "entête"
    document.save(tmp_path / "a.docx")
    assert read_document(tmp_path / "a.docx").text == "total entête"
    mail = EmailMessage()
    mail.set_content("<style>p{}</style><p>ci-<b>joint</b></p><script>x()</script>", subtype="html")
    mail.add_attachment(MAIL["pdf"](LINES), "application", "pdf", filename="f.pdf")
    (tmp_path / "a.eml").write_bytes(mail.as_bytes())
    assert read_document(tmp_path / "a.eml").text == " ".join(["ci-joint", *LINES])


def test_each_unreadable_document_has_its_reason(tmp_path):
    (tmp_path / "scan.pdf").write_bytes(pdf_of(scanned("invoice")))
    key = b"<" + b"00" * 32 + b">"
    lock = b"/Root 1 0 R /ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O %s /U %s >>" % (key, key)
    (tmp_path / "locked.pdf").write_bytes(MAIL["pdf"](LINES).replace(b"/Root 1 0 R", lock))
    (tmp_path / "cut.docx").write_bytes(b"PK\3\4")
    (tmp_path / "long.txt").write_text("x " * 2_600_000)
    found = {path.stem: read_document(path).problem.code.removeprefix("document_") for path in tmp_path.iterdir()}
    assert found == {"scan": "image", "locked": "encrypted", "cut": "damaged", "long": "too_large"}


def test_a_folder_trains_and_names_what_it_skips(room, sorter):
    assert (sorter.classes, sorter.columns) == (["Contrat", "Facture", "Rapport"], ["path"])
    said = " ".join(map(str, sorter.validation.warnings))
    assert [name in said for name in ("perdu.txt", "casse.docx", "photo.jpg", "lettre", "Thumbs")] == [1, 1, 1, 0, 0]
    result = sorter.test(room / "courrier")
    assert result.rows == sorter.validation.to_dict()["split"]["sealed"]
    assert result["accuracy"].value > 0.75


def test_predict_keeps_a_row_for_each_file(cli, room, sorter):
    sorter.save("m.seuil")
    assert "abime.pdf" in cli("predict", "m.seuil", room / "arrivee", "--explain", "--out", "o.csv").stderr
    written = pl.read_csv("o.csv")
    assert (written.columns[:2], written["status"].to_list()) == (
        ["path", "decision"],
        ["decided"] * 12 + ["unreadable"],
    )
    assert "damaged" in written["reason"][-1]
    assert sorter.predict_one(Path(written["path"][5]))["p_Facture"] == pytest.approx(written["p_Facture"][5])
    with pytest.warns(seuil.SeuilWarning, match="could not be read"):
        assert sorter.predict([room / "arrivee/abime.pdf"])["decision"].to_list() == [None]
    with pytest.raises(seuil.SeuilError, match=r"pathlib\.Path"):
        sorter.predict_one({"path": written["path"][0]})


def test_a_table_of_paths_gives_documents_several_labels(room, tmp_path):
    listed = (room / "etiquettes.csv").read_text("utf-8-sig").replace("/", "\\") + "absent.pdf;Facture;courant;\n"
    shutil.copytree(room / "courrier", tmp_path / "courrier")
    (tmp_path / "l.csv").write_text(listed, "utf-8")
    model = seuil.train(tmp_path / "l.csv", "mentions", multilabel=True, documents="fichier", ignore="priorite")
    assert (model.columns, "document_skipped" in codes(model.validation)) == (["type", "fichier"], True)
    assert model.test(tmp_path / "l.csv")["f1_micro"].value > 0.8
    with pytest.raises(seuil.SeuilError, match="documents alone are not enough"):
        model.predict(room / "arrivee")
