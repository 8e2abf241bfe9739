import shutil
from pathlib import Path

import polars as pl
import pytest
from samples import letters

import seuil
from seuil.prediction.filing import folder_names

pytestmark = pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
TEXTS = {"a.txt": "payment due total tax", "b.txt": "clause party signed", "sub/a.txt": "amount due tax payment"}


@pytest.fixture(scope="module")
def model():
    rows = letters().select("text", pl.col("kind").replace("contract", "../x"))
    return seuil.train(rows, "kind", review_cost=0.1)


@pytest.fixture(autouse=True)
def inbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("inbox/sub").mkdir(parents=True)
    for name, text in (TEXTS | {"doubt.txt": "hello", "broken.pdf": "no"}).items():
        Path("inbox", name).write_text(text)


def files(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): (path.read_text(), path.stat().st_mtime_ns) for path in found}


def test_each_document_is_copied_once_inside_the_folder(cli, model):
    model.save("m.seuil")
    originals = files("inbox")
    told = cli("predict", "m.seuil", "inbox", "--copy-to", "out/filed")
    assert (told.stdout, "Copied 5 documents" in told.stderr) == ("", True)
    filed = files("out/filed")
    assert sorted(name.partition(" (")[0] for name in filed) == [
        "__x/b.txt",
        "_review/broken.pdf",
        "_review/doubt.txt",
        "invoice/a",
        "invoice/a.txt",
    ]
    assert sorted(filed.values()) == sorted(originals.values())
    assert "Already filed: 5" in cli("predict", "m.seuil", "inbox", "--copy-to", "out/filed").stderr
    assert (files("out/filed"), len(files("out")), files("inbox")) == (filed, 5, originals)


def test_what_a_person_did_in_the_folder_stands(model):
    model.predict("inbox", copy_to="filed")
    Path("filed/_review/doubt.txt").rename("filed/invoice/doubt.txt")
    Path("filed/__x/b.txt").write_text("with notes")
    model.predict("inbox", copy_to="filed")
    assert not Path("filed/_review/doubt.txt").exists()
    assert Path("filed/__x/b.txt").read_text() == "with notes"


def test_a_copy_that_is_cut_short_is_never_taken_for_filed(model, monkeypatch):
    def killed(source, file):
        file.write(source.read(3))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfileobj", killed)
        patch.setattr(Path, "unlink", lambda *_, **__: None)  # a kill leaves no time to tidy up
        with pytest.raises(KeyboardInterrupt):
            model.predict("inbox", copy_to="filed")
    assert [Path(name).name[0] for name in files("filed")] == ["."]
    model.predict("inbox", copy_to="filed")
    assert sorted(files("filed").values()) == sorted(files("inbox").values())


def test_a_document_goes_to_the_folder_of_each_of_its_labels():
    Path("inbox/b.txt").write_text("private immediately the team")
    seuil.train(letters().select("text", "tags"), "tags", multilabel=True).predict("inbox", copy_to="filed")
    assert {"urgent/b.txt", "secret/b.txt", "_none/a.txt"} < set(files("filed"))


def test_every_class_has_a_folder_of_its_own():
    classes = ["..", ".", "a/b", "a_b", "A_B", "/etc", "C:\\x", "nul", "_review", "é" * 300, "x. ", "Réclamation"]
    names = folder_names(classes)
    assert len({name.casefold() for name in names.values()} - {"_review"}) == len(classes)
    for name in names.values():
        Path("out", name).mkdir(parents=True)
    assert len(list(Path("out").iterdir())) == len(classes)
    assert names["Réclamation"] == "Réclamation"


@pytest.mark.parametrize(
    ("data", "folder", "code"),
    [
        ("inbox", "inbox/filed", "copy_to_inside_input"),
        (["a text"], "filed", "copy_to_needs_documents"),
        ("inbox/sub", "inbox/a.txt", "copy_to_is_file"),
    ],
)
def test_what_cannot_be_filed_is_refused(model, data, folder, code):
    with pytest.raises(seuil.SeuilError) as error:
        model.predict(data, copy_to=folder)
    assert error.value.message.code == code
