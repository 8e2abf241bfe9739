"""Rows that made a model stay out of its test whatever the file has undergone, or the result says that they may not."""

from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import binary_scores, codes, letters, loans

import seuil
from seuil.errors import WarningLog
from seuil.features.tolerant_cells import CellReader
from seuil.io.reader import read_table
from seuil.pipeline.match_keys import key_hashes
from seuil.pipeline.recognition import recognise

ROWS = 300
QUICK = {"algorithm": "linear", "calibration": "none"}


def mixed(rng, rows):
    return {
        "ratio": rng.random(rows),
        "amount": np.exp(rng.normal(7, 1, rows)),
        "zip": [f"{code:05d}" for code in rng.integers(1, 60, rows) * 397],
        "job": rng.choice(["Clerk", "Farmer", "Head nurse", "Ingénieur"], rows),
        "opened": [date(2023, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 700, rows)],
    }


def wide(rng, rows):
    return {f"x{k}": rng.normal(size=rows) for k in range(30)}


def narrow(rng, rows):
    return {name: rng.normal(0, 30, rows) for name in "abc"}


def measures(rng, rows):
    return {f"x{k}": rng.normal(size=rows).round(3) for k in range(8)}


def survey(rng, rows):
    return {f"q{k}": rng.choice(["Yes", "No", "Maybe", "Déjà vu"], rows) for k in range(20)}


def few_values(rng, rows):
    return {f"q{k}": rng.choice(["a", "b", "c"], rows) for k in range(4)}


def sample(source, seed=0, rows=ROWS):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(source(rng, rows) | {"y": rng.choice(["no", "yes"], rows)})


@cache
def model_of(source):
    return seuil.train(sample(source), "y", **QUICK)


def recognised(model, rows):
    table = read_table(rows, WarningLog())
    return recognise(model._fitted, table, model._fitted.target.usable(table, WarningLog())[1])


def as_format_1(model):
    """The model with the fingerprints alone."""
    known_rows = replace(model._fitted.known_rows, keys=(), training_means=None, tuning_means=None)
    return seuil.Classifier(replace(model._fitted, known_rows=known_rows))


def rewritten(rows, *names, share=1.0, seed=99):
    """The rows, with some of the cells of some columns replaced by those of other rows."""
    rng = np.random.default_rng(seed)
    chosen = pl.Series(rng.random(len(rows)) < share)
    return rows.with_columns(rows[n].gather(rng.permutation(len(rows))).zip_with(chosen, rows[n]) for n in names)


def edited_at_random(rows, rng):
    texts = pl.col(name for name, kind in rows.schema.items() if kind == pl.String and name != "y")
    rows = rewritten(rows, rng.choice(rows.columns[:-1]), "y", share=rng.choice([0.02, 0.3, 1]))
    edits = [
        pl.col(pl.Float64).round(int(rng.integers(2, 10))),
        pl.col(pl.Float64).cast(pl.Float32),
        texts.str.to_uppercase(),
        texts.str.replace_many(["é", "à", " "], ["e", "a", "  "]),
        texts.str.strip_chars_start("0"),
        pl.col(pl.Date).dt.strftime(str(rng.choice(["%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y-%m-%d 00:00"]))),
    ]
    for edit in edits:
        if rng.random() < 0.6:
            rows = rows.with_columns(edit)
    return rows


@pytest.mark.parametrize("source", [mixed, wide, narrow, survey])
def test_rows_keep_their_parts_through_random_edits(source):
    model = model_of(source)
    before, _ = recognised(model, sample(source))
    assert before.learnt.sum() == pytest.approx(0.8 * ROWS, abs=1)
    mistaken = 0
    for seed in range(1, 7):
        rng = np.random.default_rng(seed)
        grown = pl.concat([sample(source), sample(source, seed, 200)])
        order = rng.permutation(len(grown))
        after, seal = recognised(model, edited_at_random(grown, rng)[order])
        learnt = after.learnt[order.argsort()]
        assert learnt[:ROWS][before.learnt].all(), seed
        assert seal.same_file, seed
        assert seal.holds, seed
        mistaken += learnt.sum() - before.learnt.sum()
    assert mistaken <= 2


@pytest.mark.parametrize("source", [mixed, wide, narrow, measures, survey, few_values])
def test_fresh_rows_of_the_same_source_are_not_taken_for_learnt_ones(source):
    for seed, rows in enumerate([20, 100, ROWS, ROWS, ROWS, 400], start=1):
        known, seal = recognised(model_of(source), sample(source, seed, rows))
        assert not known.seen.any()
        assert seal.holds


@pytest.mark.parametrize("source", [mixed, narrow])
def test_a_file_that_only_grew_or_only_shrank_is_still_sealed(source):
    for model in (model_of(source), as_format_1(model_of(source))):
        grown = model.test(pl.concat([sample(source), sample(source, 1, 2_000)]))
        shrunk = model.test(sample(source)[:250])
        assert grown.rows == 2_000 + model.validation.to_dict()["split"]["sealed"]
        assert grown.to_dict()["sample"] == shrunk.to_dict()["sample"] == "sealed test"


def test_a_number_that_was_rounded_to_the_edge_of_a_step_is_tried_on_both_sides():
    rows, model = rewritten(sample(measures), "x0").with_columns(pl.col(pl.Float64).round(2)), model_of(measures)
    assert (recognised(model, rows)[0].learnt == recognised(model, sample(measures))[0].learnt).all()


def test_edited_copies_beside_their_originals_are_left_out():
    rows, model = sample(mixed), model_of(mixed)
    assert model.test(pl.concat([rows, rewritten(rows, "ratio")])).rows == 2 * model.test(rows).rows


def test_a_text_is_known_in_capitals_and_with_a_signature():
    rows = letters().drop("tags")
    model = seuil.train(rows, "kind", **QUICK)
    for text in (pl.col("text").str.to_uppercase() + ".", pl.col("text") + " Sent from my phone"):
        assert model.test(rows.with_columns(text)).rows == 60
    assert not recognised(model, letters(2_000, seed=1))[0].seen.any()


@pytest.mark.parametrize("share", [0.2, 0.7, 1])
def test_rows_edited_beyond_recognition_lose_the_seal_aloud(share):
    rows, model = rewritten(sample(mixed), "ratio", "amount", "opened", share=share), model_of(mixed)
    result = model.test(rows)
    assert "seal_lost" in codes(result)
    assert result.to_dict()["sample"] == "test"
    comparison = seuil.compare_models(rows, [model, model])
    assert "seal_lost" in codes(comparison)
    assert comparison.models["model 1"].to_dict()["sample"] == "test"


@pytest.mark.parametrize(
    ("source", "edit", "new_rows"),
    [
        (mixed, lambda rows: rewritten(rows, "ratio", share=0.3), 100),
        (mixed, lambda rows: rows.with_columns(pl.col("ratio").round(3)), 300),
        (narrow, lambda rows: rows.with_columns(pl.col(pl.Float64).round(2)), 300),
        (survey, lambda rows: rows.with_columns(pl.col("q0").str.to_uppercase()), 0),
    ],
)
def test_fingerprints_alone_tell_that_the_seal_is_lost(source, edit, new_rows):
    model = as_format_1(model_of(source))
    result = model.test(edit(pl.concat([sample(source), sample(source, 1, new_rows + 1)[1:]])))
    assert "seal_lost" in codes(result)
    assert result.to_dict()["sample"] == "test"
    assert recognised(model, sample(source, 2, ROWS + 1))[1].holds


def test_rounded_scores_are_told_by_their_means():
    truth, scores = binary_scores(1_500)
    model = seuil.tune({"y": truth, "p": scores}, "y", score="p", calibration="none")
    assert "seal_lost" in codes(model.test({"y": truth, "p": scores.round(2)}))
    for seed in range(1, 6):
        assert recognised(model, dict(zip("yp", binary_scores(1_500, seed), strict=True)))[1].holds


def test_few_distinct_rows_keep_their_seal_when_some_go_or_are_respelt():
    rows, model = sample(few_values), model_of(few_values)
    assert model._fitted.known_rows.counted
    shrunk = model.test(rows[:-10])
    assert 50 <= shrunk.rows <= 60
    assert shrunk.to_dict()["sample"] == "sealed test"
    assert recognised(model, rows.with_columns(pl.col("q0").str.to_uppercase()))[0].learnt.sum() == 240
    assert "seal_lost" in codes(model.test(rewritten(rows, "y", share=0.1)))


def with_ids(rows, first=0):
    return rows.with_columns(case=pl.Series([f"C{first + k:05d}" for k in range(len(rows))]))


@pytest.mark.parametrize("source", [mixed, few_values])
def test_a_named_id_outlasts_any_edit_and_is_no_feature(source):
    rows = with_ids(sample(source))
    model = seuil.train(rows, "y", id="case", **QUICK)
    assert "case" not in model.columns
    assert "identifier" not in codes(model.validation)
    assert seuil.train(rows, like=model).options["id"] == "case"
    edited = rewritten(rows, *model.columns).with_columns(pl.col("case").str.to_lowercase())
    result = model.test(pl.concat([edited, with_ids(sample(source, 1, 100), first=ROWS)]))
    assert result.rows == model.test(rows).rows + 100
    assert "ids_reused" in codes(result)
    assert result.to_dict()["sample"] == "test", "the rows may as well have been numbered anew"
    assert "case" not in [column.name for column in model._fitted.known_rows.columns], "an id would give its row away"
    assert "ids_reused" not in codes(model.test(rewritten(rows, model.columns[0])))


def test_finding_the_rows_that_tuned_a_model_does_not_make_the_others_sealed():
    rows, tuning = sample(mixed), sample(mixed, 1)
    model = seuil.tune(tuning, from_=seuil.train(rows, "y", **QUICK))
    assert model.test(pl.concat([rows, tuning])).to_dict()["sample"] == "sealed test"
    edited = rows.with_columns(pl.col("ratio", "amount") * 1.1)
    assert model.test(pl.concat([edited, tuning])).to_dict()["sample"] == "test"


def test_tune_knows_its_rows_by_their_ids_when_they_are_scored_again():
    def scored(seed, first):
        return with_ids(pl.DataFrame(dict(zip("yp", binary_scores(ROWS, seed), strict=True))), first)

    model = seuil.tune(scored(0, 0), "y", score="p", id="case", calibration="none")
    assert model.test(pl.concat([scored(1, 0), scored(2, ROWS)])).rows == ROWS


def test_a_detected_id_counts_only_where_other_cells_bear_it_out():
    rows = with_ids(sample(mixed).sort("zip"))
    model = seuil.train(rows, "y", **QUICK)
    before = recognised(model, rows)[0].learnt
    assert (recognised(model, rewritten(rows, "ratio", "amount", "job"))[0].learnt == before).all()
    assert (recognised(model, rewritten(rows, "ratio").drop("case"))[0].learnt == before).all()
    assert not recognised(model, with_ids(sample(mixed, 1).sort("zip")))[0].seen.any()
    renumbered = with_ids(pl.concat([rows.drop("case")[8:], sample(mixed, 1, 100)]))
    assert not recognised(model, renumbered)[0].seen[-100:].any()


def test_empty_and_repeated_ids_are_named_and_do_no_harm():
    rows = sample(mixed).with_columns(case=pl.Series([None] * 50 + [f"C{k // 2}" for k in range(ROWS - 50)]))
    model = seuil.train(rows, "y", id="case", **QUICK)
    assert {"empty_ids", "repeated_ids"} <= set(codes(model.validation))
    learnt = recognised(model, rows)[0].learnt
    assert (learnt[50::2] == learnt[51::2]).all()
    assert 0 < learnt[:50].sum() < 50
    assert not recognised(model, sample(mixed, 1).with_columns(case=None))[0].seen.any()
    with pytest.raises(seuil.SeuilError, match="is the target"):
        seuil.train(rows, "y", id="y")


def visits(seed, patients=range(75), each=4):
    return sample(narrow, seed, len(patients) * each).with_columns(
        patient=pl.Series([f"p{k}" for k in patients for _ in range(each)])
    )


@pytest.fixture(scope="module")
def patient_model():
    return seuil.train(visits(0), "y", groups="patient", **QUICK)


def test_later_rows_of_learnt_groups_are_no_test_rows(patient_model):
    sealed = patient_model.test(visits(0)).rows // 4
    later = visits(1, range(100), each=2).with_columns(pl.col("patient").str.to_uppercase())
    result = patient_model.test(later)
    assert (result.rows, result.to_dict()["sample"]) == (2 * (sealed + 25), "test")
    assert "learnt_groups_left_out" in codes(result)
    assert "learnt_groups_scored" in codes(patient_model.test(later, all_rows=True))
    assert seuil.compare_models(later, [patient_model, patient_model]).models["model 1"].rows == result.rows
    assert seuil.tune(later, from_=patient_model).validation.rows == 2 * 25
    assert as_format_1(patient_model).test(pl.concat([visits(0), visits(1, each=1)])).rows == 5 * sealed
    assert not recognised(patient_model, visits(2, range(100, 3_000), each=1))[0].seen.any()


def test_like_keeps_groups_on_their_side_without_their_old_rows(patient_model):
    old, new = recognised(patient_model, visits(1))[0], seuil.train(visits(1), like=patient_model)
    assert (recognised(new, visits(1))[0].learnt == old.seen).all()


@pytest.mark.parametrize("stored_groups", [True, False])
def test_edits_and_groups_are_followed_across_the_parts_of_a_cluster(patient_model, stored_groups, tmp_path):
    distributed = pytest.importorskip("distributed")
    model = patient_model if stored_groups else as_format_1(patient_model)
    parts = [*rewritten(visits(0), "a", share=0.3).iter_slices(60), visits(1, range(100), each=1)]
    for number, part in enumerate(parts):
        part.write_parquet(tmp_path / f"{number}.parquet")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        far = model.test(tmp_path, cluster=client)
    near = model.test(tmp_path)
    assert (far.rows, far.to_dict()["sample"]) == (near.rows, "sealed test" if stored_groups else "test")
    assert ("seal_lost" in codes(far)) != stored_groups
    assert far.rows == 5 * patient_model.test(visits(0)).rows // 4 + 25 or not stored_groups


def test_like_and_tune_from_keep_the_old_sides_of_an_edited_file():
    old, grown = model_of(mixed), pl.concat([sample(mixed), sample(mixed, 1, 200)])
    before, _ = recognised(old, grown)
    edited = rewritten(grown, "amount").with_columns(pl.col("ratio").round(2))
    for rows, options in ((edited, {}), (grown.drop("zip"), {"ignore": "zip"})):
        new = seuil.train(rows, like=old, seed=4, **options)
        after, _ = recognised(new, rows)
        assert after.learnt[before.learnt].all()
        assert after.sealed[before.sealed].all()
        assert "old_split_lost" not in codes(new.validation)
    tuned = seuil.tune(edited, from_=old)
    assert tuned.validation.rows == 200
    assert tuned.test(rewritten(grown, "amount", seed=1)).rows == before.sealed.sum()


def test_like_and_tune_from_say_when_they_cannot_tell():
    rows = rewritten(sample(mixed), "ratio", "amount", "opened", share=0.4)
    assert "old_split_lost" in codes(seuil.train(rows, like=model_of(mixed)).validation)
    assert "seal_lost" in codes(seuil.tune(rows, from_=model_of(mixed)).validation)


def test_a_search_by_guessing_finds_more_false_rows_than_true_ones(loan_model):
    """Ages, jobs and dates are few enough to try them all, and amounts can be tried by the thousand."""
    known = CellReader(read_table(loans(), WarningLog()))
    guesses = CellReader(read_table(loans(60_000, seed=1), WarningLog()))
    true = false = 0
    for key in loan_model._fitted.known_rows.keys:
        tried = np.unique(key_hashes(guesses, key.columns, key.precision))
        hits = tried[key.hashes.find(tried) >= 0]
        right = np.isin(hits, key_hashes(known, key.columns, key.precision)).sum()
        assert len(hits) < 50 or 2 * right < len(hits), key.columns
        true, false = true + right, false + len(hits) - right
    assert false > true > 30


def test_keys_survive_the_model_file_and_ignore_the_order_of_rows(tmp_path):
    rows = with_ids(visits(0))
    for name, own in (("one", rows), ("other", rows.reverse())):
        model = seuil.train(own, "y", groups="patient", id="case", **QUICK)
        model.save(tmp_path / f"{name}.seuil")
    one, other = (seuil.load(tmp_path / f"{name}.seuil") for name in ("one", "other"))
    pairs = zip(one._fitted.known_rows.keys, other._fitted.known_rows.keys, strict=True)
    assert all(np.array_equal(a.hashes.numbers, b.hashes.numbers) for a, b in pairs)
    assert one.test(rewritten(rows, "a", "b"), log=False).rows == model.test(rows, log=False).rows
