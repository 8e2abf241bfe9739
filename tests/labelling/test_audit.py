import numpy as np
import polars as pl
import pytest
from samples import codes, letters, loans, multiclass_scores
from sittings import in_excel, sitting

import seuil
from seuil.labelling.label_noise import doubts

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")]


def flipped(rows=600):
    clean = letters(rows, noise=0).select("text", "kind")
    wrong = np.random.default_rng(1).random(rows) < 0.1
    other = pl.col("kind").replace({"invoice": "contract", "contract": "report", "report": "invoice"})
    return clean.with_columns(kind=pl.when(pl.Series(wrong)).then(other).otherwise("kind")), clean["kind"], wrong


def test_it_finds_the_flipped_labels_and_counts_them(cli):
    rows, truth, wrong = flipped()
    rows.write_csv("rows.csv")
    result = cli("audit", "rows.csv", "--target", "kind", "--test-size", "0", "--json")
    assert result["estimated_wrong"] == pytest.approx(wrong.sum(), rel=0.15)
    top = result["suspects"][: wrong.sum()]
    assert np.mean([wrong[own["row"] - 1] and own["suggested"] == truth[own["row"] - 1] for own in top]) > 0.9
    assert pl.read_csv("rows.csv").equals(rows)


@pytest.mark.parametrize("rate", [0, 0.1])
def test_labels_that_are_only_hard_to_foresee_are_not_called_wrong(rate):
    truth, chances = multiclass_scores(20_000)
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(len(truth)) < rate, (truth + rng.integers(1, 4, len(truth))) % 4, truth)
    assert (chances.argmax(axis=1) != truth).mean() > 0.25
    assert doubts(labels, np.log(chances)).wrong.mean() == pytest.approx(rate, abs=0.025)


@pytest.mark.parametrize("options", [{}, {"seed": 3, "test_size": 0.4, "require": "accuracy_decided>=0.7"}])
def test_no_row_that_judges_the_model_is_listed(options):
    rows, _, _ = flipped()
    model = seuil.train(rows, "kind", **options)
    listed = seuil.audit(rows, "kind", like=model if options else None, all_rows=True)
    assert listed.height == model.validation.to_dict()["split"]["learnt"]
    with pytest.raises(seuil.SeuilError) as error:  # the model has learnt every one of them
        model.test(rows[listed["row"] - 1])
    assert error.value.message.code == "nothing_sealed"


def test_identical_rows_with_different_labels_are_listed_and_train_warns():
    rows = letters(200).select("text", "kind")
    rows = pl.concat(
        [rows, rows[4:5].with_columns(kind=pl.lit("report" if rows["kind"][4] != "report" else "invoice"))]
    )
    assert sorted(seuil.audit(rows, "kind").filter(pl.col("conflict") == 1)["row"]) == [5, 201]
    warning = next(w for w in seuil.train(rows, "kind").validation.warnings if w.code == "conflicting_labels")
    assert warning.values == {"count": 2, "rows": ["5", "201"]}


def test_rows_that_are_identical_by_chance_do_not_conflict():
    rows = loans().select("job", "status")
    assert "conflicting_labels" not in codes(seuil.train(rows, "status", algorithm="linear").validation)
    assert seuil.audit(rows, "status", algorithm="linear")["conflict"].is_null().all()


def test_classes_that_cannot_be_told_apart_are_named(cli):
    rows = letters(500, noise=0).select("text", "kind")
    halved = pl.when((pl.col("kind") == "invoice") & (pl.int_range(pl.len()) % 2 == 0)).then(pl.lit("bill"))
    rows.with_columns(kind=halved.otherwise("kind")).write_csv("rows.csv")
    assert [own["classes"] for own in cli("audit", "rows.csv", "--target", "kind", "--json")["twin_classes"]] == [
        ["bill", "invoice"]
    ]
    assert "distingue à peine" in cli("audit", "rows.csv", "--target", "kind", "--lang", "fr").stdout


def test_a_missing_label_among_several_is_suggested():
    rows = letters(500).select("text", "tags")
    row = rows["tags"].to_list().index("urgent|secret")
    first = seuil.audit(
        rows.with_columns(rows["tags"].scatter(row, "secret")), "tags", multilabel=True, test_size=0
    ).row(0)
    assert first[:3] == (row + 1, ["secret"], ["secret", "urgent"])


@pytest.mark.parametrize("on_page", [False, True])
def test_its_sheet_goes_back_to_train_and_leaves_the_test_alone(cli, tmp_path, on_page):
    rows, truth, wrong = flipped()
    rows.write_csv("rows.csv")
    before = cli("train", "rows.csv", "--target", "kind", "--out", "old.seuil", "--json")
    cli("audit", "rows.csv", "--like", "old.seuil", "--out", "audit.xlsx")
    with in_excel("audit.xlsx") as listed:
        numbers = [own["Row"].value - 1 for own in listed]
        assert [own["Present label"].value for own in listed] == rows["kind"][numbers].to_list()
        for own, number in zip(listed, numbers, strict=True):
            own["Your answer"].value = None if on_page else truth[number]
    if on_page:
        with sitting(tmp_path / "audit.xlsx", tmp_path / "answers.csv") as page:
            page.label(truth[numbers], len(numbers))
    answers = "answers.csv" if on_page else "audit.xlsx"
    after = cli("train", "rows.csv", "--like", "old.seuil", "--corrections", answers, "--out", "new.seuil", "--json")
    (report,) = after["corrections"]
    assert (report["added"], report["relabelled"]) == (0, wrong[numbers].sum())
    assert after["split"] == before["split"]
    assert after["metrics"]["accuracy"]["value"] < 0.93  # it is still judged by labels that no model chose to mend
    old, new = (seuil.load(name).predict(rows[numbers]) for name in ("old.seuil", "new.seuil"))
    assert (new["decision"] == truth[numbers]).sum() >= (old["decision"] == truth[numbers]).sum()
    assert cli("test", "new.seuil", "rows.csv", "--json")["rows"] == before["split"]["sealed"]
