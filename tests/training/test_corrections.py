import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import codes, letters, loans
from sittings import in_excel

import seuil

ROWS = letters(400).select("text", "kind")


def chosen(rows, ways):
    return rows.with_columns(seuil_chosen=pl.Series([ways[k % len(ways)] for k in range(len(rows))]))


def spoilt(rows, *ways):
    return rows.with_columns(kind=pl.when(pl.col("seuil_chosen").is_in(ways)).then(pl.lit("report")).otherwise("kind"))


def refused(*arguments, **options):
    with pytest.raises(seuil.SeuilError) as error:
        seuil.train(*arguments, **options)
    return error.value.message.code


def test_picked_rows_teach_and_neither_validate_nor_test():
    rows = chosen(ROWS, ["model"] * 7 + ["random"] * 2 + ["held_back"])
    model = seuil.train(rows, "kind")
    assert model.columns == ["text"]
    split = {"method": "out of fold", "learnt": 360, "validation": 80, "promise": 0, "sealed": 40, "picked": 280}
    assert model.validation.to_dict()["split"] == split
    grown = pl.concat([rows, chosen(letters(50, seed=1).select("text", "kind"), ["model"])])
    test = model.test(grown)
    assert (test.rows, test.to_dict()["sample"], codes(test)[-1]) == (40, "sealed test", "picked_rows_left_out")
    assert model.test(rows.drop("seuil_chosen")).rows == 40


def test_a_promise_and_the_test_rest_on_rows_held_back_alone():
    rows = chosen(letters(900, noise=0).select("text", "kind"), ["model", "random", "held_back"])
    model = seuil.train(rows, "kind", require="accuracy_decided>=0.9")
    assert [model.validation.to_dict()["split"][part] for part in ("learnt", "promise", "sealed")] == [600, 210, 90]
    assert refused(spoilt(rows, "held_back"), "kind", require="accuracy_decided>=0.999") == "promise_impossible"
    held_back = rows.filter(seuil_chosen="held_back")
    assert model.test(rows).rows == model.test(held_back).rows == 90


def test_a_picked_twin_of_a_sealed_row_is_not_learnt():
    rows = chosen(ROWS, ["random", "held_back"])
    model = seuil.train(pl.concat([rows, chosen(rows.filter(seuil_chosen="held_back"), ["model"])]), "kind")
    assert [model.validation.to_dict()["split"][part] for part in ("sealed", "picked")] == [120, 80]
    assert "twins_of_sealed_rows" in codes(model.validation)


def test_picked_rows_alone_give_no_figure():
    rows = chosen(ROWS, ["review"])
    assert refused(rows, "kind") == "too_few_random_rows"
    assert seuil.train(rows, "kind", classes=["invoice", "report"]).validation.to_dict()["sample"] == "none"
    assert refused(chosen(ROWS, ["randon"]), "kind") == "bad_chosen"
    with pytest.raises(seuil.SeuilError, match="picked every"):
        seuil.train(ROWS[:100], "kind").test(rows[100:])


def test_a_model_of_too_few_labels_to_measure_still_leaves_its_test_alone(cli):
    chosen(ROWS[:30], ["model"] * 8 + ["random", "held_back"]).write_csv("labels.csv")
    Path("classes.txt").write_text("invoice\ncontract\nreport")
    assert "27" in cli("train", "labels.csv", "--target", "kind", "--classes", "classes.txt", "--out", "m.seuil").stdout
    assert cli("test", "m.seuil", "labels.csv", "--json")["rows"] == 3


def test_corrections_that_outnumber_the_rows_leave_the_seal_whole():
    old = seuil.train(ROWS[:100], "kind")
    new = seuil.train(ROWS[:100], like=old, corrections=ROWS[100:])
    before, after = (model.validation.to_dict()["split"] for model in (old, new))
    assert after == before | {"learnt": before["learnt"] + 300, "picked": 300}
    assert (new.test(ROWS[:100]).rows, codes(new.test(ROWS[:100]))) == (before["sealed"], codes(old.test(ROWS[:100])))
    assert "earlier_corrections_missing" in codes(seuil.train(ROWS[:100], like=new).validation)
    assert "earlier_corrections_missing" not in codes(
        seuil.train(ROWS[:100], like=new, corrections=ROWS[100:]).validation
    )
    assert refused(None, like=old, corrections=ROWS[100:]) == "corrections_need_data"


def test_a_correction_is_learnt_and_never_changes_the_truth_that_judges():
    turned = ROWS.with_columns(pl.col("kind").replace({"invoice": "report", "report": "invoice"}))
    model = seuil.train(ROWS, "kind", corrections=turned)
    assert model.validation.to_dict()["corrections"][0]["relabelled"] == (ROWS["kind"] != "contract").sum()
    assert "corrections_of_sealed_rows" in codes(model.validation)
    raw = seuil.train(ROWS, "kind", corrections=turned, calibration="none")
    assert raw.predict_one("payment due total tax")["decision"] == "report"
    assert raw.validation["accuracy"].value < 0.45


def test_later_corrections_prevail_and_one_file_counts_once(tmp_path):
    (tmp_path / "days").mkdir()
    new = letters(30, seed=5).select("text", "kind")
    new.with_columns(kind=pl.lit("memo")).write_csv(tmp_path / "days/1.csv")
    new.with_columns(pl.col("kind").str.to_uppercase()).write_csv(tmp_path / "days/2.csv")
    result = seuil.train(ROWS, "kind", corrections=[tmp_path / "days", tmp_path / "days/2.csv"]).validation.to_dict()
    assert [(own["added"], own["relabelled"]) for own in result["corrections"]] == [(30, 0), (0, 30)]
    assert result["classes"] == ["contract", "invoice", "report"]


def test_a_new_class_is_named_with_the_one_that_it_may_be():
    new = letters(3, seed=5).select("text", kind=pl.lit("invoise"))
    warning = next(
        w for w in seuil.train(ROWS, "kind", corrections=new).validation.warnings if w.code == "corrections_new_class"
    )
    assert '"invoise", on 3 rows, is a new class. Did you mean "invoice"?' in warning.text()


def test_ids_and_labels_are_enough_for_rows_that_are_there():
    rows = loans().with_columns(id=pl.format("L{}", pl.int_range(pl.len())))
    fixes = {"id": ["L1", "L2"], "status": ["bad", "good"]}
    report = seuil.train(rows, "status", algorithm="linear", corrections=fixes).validation.to_dict()["corrections"][0]
    assert report["relabelled"] == (rows["status"][1:3] != pl.Series(fixes["status"])).sum() == 2 - report["confirmed"]
    assert refused(rows, "status", corrections=fixes | {"id": ["L1", "X"]}) == "correction_not_found"
    assert refused(rows, "status", corrections={"age": [3], "status": ["bad"]}) == "corrections_lack_columns"


def test_rows_that_are_equal_by_chance_are_added():
    rows = loans().select("job", "status")
    model = seuil.train(rows, "status", algorithm="linear", corrections={"job": ["clerk"] * 2, "status": ["good"] * 2})
    assert [model.validation.to_dict()["corrections"][0][key] for key in ("added", "relabelled")] == [2, 0]


@pytest.mark.parametrize("french", ["rows", "corrections"])
def test_corrections_may_spell_numbers_and_dates_otherwise(tmp_path, french):
    def written(frame, name):
        style = {"separator": ";", "decimal_comma": True, "date_format": "%d/%m/%Y"} if name == french else {}
        frame.write_csv(tmp_path / f"{name}.csv", **style)
        return tmp_path / f"{name}.csv"

    rows, new = loans(), loans(60, seed=1)
    from_files = seuil.train(
        written(rows, "rows"), "status", algorithm="linear", corrections=written(new, "corrections")
    )
    from_frames = seuil.train(rows, "status", algorithm="linear", corrections=new)
    np.testing.assert_allclose(from_files.predict(new)["p_bad"], from_frames.predict(new)["p_bad"], atol=1e-6)


@pytest.mark.parametrize("form", ["text", "lists", "columns", "integers", "booleans"])
def test_every_form_of_target_takes_corrections(form):
    rows = letters(300)
    flags = {name: pl.col("tags").str.contains(name) for name in ("urgent", "secret")}
    columns = {
        "text": {"y": pl.col("tags")},
        "lists": {"y": pl.col("tags").str.split("|").list.filter(pl.element() != "")},
        "columns": {name: flag.cast(int) for name, flag in flags.items()},
        "integers": {"y": flags["urgent"].cast(int)},
        "booleans": {"y": flags["urgent"]},
    }[form]
    rows, options = rows.select("text", **columns), {"test_size": 0, "multilabel": form == "text"}
    whole = seuil.train(rows, list(columns), **options)
    joined = seuil.train(rows[:200], list(columns), corrections=rows[200:], **options)
    assert joined.classes == whole.classes
    assert joined.validation.to_dict()["class_counts"] == whole.validation.to_dict()["class_counts"]


def test_new_rows_need_no_weight_cost_or_time():
    rows = loans().with_columns(weight=1 + pl.int_range(pl.len()) % 3, loss=pl.col("amount") / 100)
    options = {"weights": "weight", "time": "opened", "costs": "fp=1,fn=loss", "positive": "bad", "ignore": "loss"}
    model = seuil.train(rows, "status", algorithm="linear", corrections=loans(20, seed=1).drop("opened"), **options)
    assert model.validation.to_dict()["split"]["picked"] == 20


@pytest.mark.parametrize("prefix", ["", "m_"])
def test_predicts_own_columns_are_no_features(prefix):
    rows = loans().rename({"status": "y"})
    answers = seuil.train(rows, "y", algorithm="linear").predict(rows, explain=True, reasons=1)
    for kept in (answers, answers.drop("status", "reason")):
        both = rows.hstack(kept.rename(lambda name: prefix + name))
        assert seuil.train(both, "y", algorithm="linear").columns == rows.columns[:-1]
    assert f"{prefix}p_bad" in seuil.train(both, "y", algorithm="linear", type=f"{prefix}p_bad=number").columns


def test_a_users_own_columns_of_those_names_stay():
    rows = loans().with_columns(decision=pl.col("job"), reason=pl.col("age") % 3, p_value=pl.col("amount") / 1e5)
    assert {"decision", "status", "reason", "p_value"} < {*seuil.train(rows, "job", algorithm="linear").columns}


def test_a_corrected_output_of_predict_gives_only_what_a_person_wrote(cli):
    ROWS.write_csv("rows.csv")
    new = letters(200, seed=3, noise=0.5)
    new.select("text").write_csv("new.csv")
    cli("train", "rows.csv", "--target", "kind", "--review-cost", "0.2", "--out", "old.seuil")
    cli("predict", "old.seuil", "new.csv", "--out", "answers.csv")
    answers = pl.read_csv("answers.csv")
    answers.with_columns(decision=new["kind"]).write_csv("answers.csv")
    result = cli(
        "train", "rows.csv", "--like", "old.seuil", "--corrections", "answers.csv", "--out", "m.seuil", "--json"
    )
    assert 20 < result["corrections"][0]["added"] == answers["decision"].ne_missing(new["kind"]).sum() < 200
    direct = cli("train", "answers.csv", "--target", "decision", "--out", "m.seuil", "--json")
    assert list(direct["columns"]) == ["text"]
    assert "target_is_own_decision" in [warning["code"] for warning in direct["warnings"]]


def test_documents_are_learnt_from_a_sheet_after_they_are_gone(cli):
    for row, (text, kind) in enumerate(ROWS.rows()):
        path = Path("inbox" if row >= 300 else f"sorted/{kind}", f"{row}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    Path("inbox/broken.pdf").write_text("no")
    cli("train", "sorted", "--review-cost", "0.1", "--out", "old.seuil")
    cli("predict", "old.seuil", "inbox", "--review-sheet", "review.xlsx")
    shutil.rmtree("inbox")
    with in_excel("review.xlsx") as rows:
        for row in rows:
            assert row["File"].hyperlink.target == f"inbox\\{row['File'].value}"
            row["Your answer"].value = (
                "report" if row["File"].value == "broken.pdf" else ROWS["kind"][int(row["File"].value[:-4])]
            )
    result = cli("train", "sorted", "--like", "old.seuil", "--corrections", "review.xlsx", "--out", "m.seuil", "--json")
    assert result["split"]["picked"] == len(rows) - 1
    assert "answers_without_text" in [warning["code"] for warning in result["warnings"]]


def test_a_promise_names_a_class_that_its_rows_lack():
    new = letters(6, seed=5).select("text", kind=pl.lit("claim"))
    options = {"require": "accuracy_decided>=0.7", "algorithm": "linear"}
    assert "promise_lacks_classes" in codes(seuil.train(ROWS, "kind", corrections=new, **options).validation)
    assert "promise_lacks_classes" not in codes(seuil.train(ROWS, "kind", **options).validation)


def test_corrections_that_repeat_learnt_rows_do_not_make_earlier_ones_missing():
    first = seuil.train(ROWS[:100], "kind", corrections=ROWS[100:110])
    repeats = pl.concat([ROWS[:100], ROWS[:40]])
    assert "earlier_corrections_missing" not in codes(
        seuil.train(repeats, like=first, corrections=ROWS[100:110]).validation
    )
