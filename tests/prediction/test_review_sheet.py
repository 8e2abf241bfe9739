from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from samples import letters, loans
from sittings import answer_sheet, in_excel

import seuil
from seuil.io.review_sheet import read_review_sheet
from seuil.prediction import run

pytestmark = pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
ROWS, NEW = letters(400).select("text", "kind"), letters(600, seed=1, noise=0.3)


@pytest.fixture(scope="module")
def model():
    return seuil.train(ROWS, "kind", review_cost=0.15)


@pytest.fixture
def sheet(model, tmp_path):
    model.predict(NEW.select("text"), review_sheet=tmp_path / "review.xlsx")
    return tmp_path / "review.xlsx"


def answers_by_text(path):
    found = read_review_sheet(path)
    return {text: own for text, own in zip(found.queue.cells["text"], found.answers, strict=True) if own is not None}


def refusal(path):
    with pytest.raises(seuil.SeuilError) as error:
        seuil.train(ROWS, "kind", corrections=path)
    return error.value.message.code


def test_it_has_the_doubtful_rows_mixed_with_some_decided_ones_that_give_the_error_rate(model, sheet):
    answers, rows = model.predict(NEW), answer_sheet(sheet, NEW["kind"])
    doubtful = np.flatnonzero(answers["status"] == "review").tolist()
    checked = sorted(set(rows) - set(doubtful))
    assert set(doubtful) < set(rows)
    assert len(checked) == np.ceil(0.05 * (len(NEW) - len(doubtful)))
    assert set(rows[-len(checked) :]) != set(checked) != set(rows[: len(checked)])
    result = seuil.train(ROWS, like=model, corrections=sheet).validation.to_dict()
    spot_check = result["corrections"][0]["spot_check"]
    assert (spot_check["rows"], spot_check["wrong"]) == (
        len(checked),
        (answers["decision"] != NEW["kind"])[checked].sum(),
    )
    assert spot_check["low"] <= spot_check["value"] < spot_check["high"]
    assert result["split"] == model.validation.to_dict()["split"] | {"learnt": 320 + len(rows), "picked": len(rows)}


def test_the_sample_is_the_same_in_batches(model, sheet, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "_BATCH_SCORES", 500)
    model.predict(NEW.select("text"), review_sheet=tmp_path / "parts.xlsx")
    assert read_review_sheet(tmp_path / "parts.xlsx").queue.cells.equals(read_review_sheet(sheet).queue.cells)


def test_it_has_a_drop_down_in_the_readers_language_and_keeps_text_as_text(tmp_path):
    rows = ROWS.with_columns(pl.col("kind").replace({"invoice": "=1+1", "report": "01"}))
    texts = ["=HYPERLINK(1)", "<r>a</r>", "@a\x07 " + "long " * 10_000]
    seuil.train(rows, "kind").predict(texts, review_sheet=tmp_path / "r.xlsx", lang="fr")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert [own.sheet_state for own in book] == ["visible", "hidden", "hidden"]
    assert [cell.value for cell in book.active[2]] == ["Code", "Extrait", "Votre réponse", "Classes probables", "Rang"]
    (drop_down,) = book.active.data_validations.dataValidation
    assert (str(drop_down.sqref), drop_down.formula1) == ("C3:C5", "'seuil-classes'!$A$1:$A$3")
    assert [cell.value for (cell,) in book["seuil-classes"]] == ["01", "=1+1", "contract"]
    assert "f" not in {cell.data_type for own in book for row in own for cell in row}
    assert sorted(read_review_sheet(tmp_path / "r.xlsx").queue.cells["text"]) == sorted(texts)


def test_sorting_deleting_and_adding_change_no_answer(sheet):
    rows = answer_sheet(sheet, [f" {kind.title()}" for kind in NEW["kind"]])
    book = openpyxl.load_workbook(sheet)
    headings, *lines = list(book.active.values)[1:]
    book.remove(book.active)
    other = book.create_sheet("Feuil1", 0)
    for line in (headings, *sorted(lines[5:], key=lambda line: line[2]), (None,) * 5, lines[6]):
        other.append(["note", *line[::-1]])
    other.row_dimensions[3].hidden = True
    book.save(sheet)
    assert answers_by_text(sheet) == {NEW["text"][row]: [NEW["kind"][row]] for row in rows[5:]}


@pytest.mark.parametrize("name", ["answered.xlsx", "answered.ods", "answered.xls"])
def test_a_sheet_of_format_1_that_libreoffice_saved_is_read_whole(name):
    stored = Path(__file__).parents[1] / "formats/review_sheet/1"
    assert answers_by_text(stored / name) == {text: [kind] for text, kind in pl.read_csv(stored / "answers.csv").rows()}


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({(0, "Code"): None}, "review_code_missing"),
        ({(0, "Code"): "AAAA-001"}, "review_code_foreign"),
        ({(0, "Your answer"): "invoice; report"}, "review_several_answers"),
        ("swap", "review_sheet_half_sorted"),
    ],
)
def test_an_answer_that_cannot_be_placed_is_refused(sheet, change, code):
    answer_sheet(sheet, NEW["kind"])
    with in_excel(sheet) as rows:
        if change == "swap":
            change = {(0, "Excerpt"): rows[1]["Excerpt"].value}
        for (row, heading), value in change.items():
            rows[row][heading].value = value
    assert refusal(sheet) == code


def test_a_slip_is_no_class_but_a_name_that_recurs_is(model, sheet):
    with in_excel(sheet) as rows:
        for row, answer in zip(rows, ["invoise", "ok", "memo", "Memo", "memo", "report"], strict=False):
            row["Your answer"].value = answer
    result = seuil.train(ROWS, like=model, corrections=sheet).validation
    assert (result.to_dict()["classes"], result.to_dict()["split"]["picked"]) == (
        ["contract", "invoice", "memo", "report"],
        4,
    )
    assert [own.values["line"] for own in result.warnings if own.code == "answer_is_no_class"] == [3, 4]
    assert "ok" in seuil.train(ROWS, like=model, corrections=sheet, classes=["ok", "report"]).classes


def test_the_excerpt_has_the_rows_identifier(tmp_path):
    rows = loans().with_columns(ref=pl.format("L{}", pl.int_range(pl.len())))
    seuil.train(rows, "status", algorithm="linear").predict(rows, review_sheet=tmp_path / "r.xlsx")
    with in_excel(tmp_path / "r.xlsx") as listed:
        assert all(row["Excerpt"].value.startswith(f"ref: L{row['Row'].value - 1} ") for row in listed)


def test_a_sheet_that_is_misused_says_so_and_is_never_overwritten(model, sheet, tmp_path):
    model.predict(NEW[:50], review_sheet=sheet)  # it has no answer yet
    answer_sheet(sheet, NEW["kind"])
    with pytest.raises(seuil.SeuilError, match="would be lost"):
        model.predict(NEW, review_sheet=sheet)
    with pytest.raises(seuil.SeuilError, match="is a review sheet"):
        seuil.train(sheet, "Your answer")
    headings, *lines = list(openpyxl.load_workbook(sheet).active.values)[1:]
    pl.DataFrame(lines, list(headings), orient="row").write_csv(tmp_path / "flat.csv")
    assert refusal(tmp_path / "flat.csv") == "review_sheet_flattened"


def test_several_labels_or_none_are_answered(tmp_path):
    model = seuil.train(letters().select("text", "tags"), "tags", multilabel=True)
    model.predict(NEW.select("text"), review_sheet=tmp_path / "r.xlsx")
    with in_excel(tmp_path / "r.xlsx") as rows:
        for row, cells in zip(
            rows, (("urgent", "Secret"), ("(no label)", None), ("secret, urgent", None), ("?", None)), strict=False
        ):
            row["Your answer 1"].value, row["Your answer 2"].value = cells
    assert read_review_sheet(tmp_path / "r.xlsx").answers[:5] == [
        ["secret", "urgent"],
        [],
        ["secret", "urgent"],
        None,
        None,
    ]


def test_a_tables_rows_come_back_with_their_values(tmp_path):
    rows, new = loans(), loans(200, seed=1)
    options = {"algorithm": "linear", "test_size": 0}
    new.drop("status").write_csv(tmp_path / "new.csv", separator=";", decimal_comma=True, date_format="%m/%d/%Y")
    seuil.train(rows, "status", **options).predict(tmp_path / "new.csv", review_sheet=tmp_path / "r.xlsx")
    answered = answer_sheet(tmp_path / "r.xlsx", new["status"])
    from_sheet, direct = (
        seuil.train(rows, "status", corrections=own, **options) for own in (tmp_path / "r.xlsx", new[answered])
    )
    assert from_sheet.digest() == direct.digest()
