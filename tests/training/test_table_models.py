"""Trees, the network for tables and their blend, through `train`."""

import numpy as np
import polars as pl
import pytest
from samples import letters, loans, shops

import seuil

pytestmark = pytest.mark.slow

BAD = {"target": "status", "positive": "bad"}
KINDS = ["trees", "mlp", "auto"]
NEW = shops(3_000, seed=7)


def fitting(model):
    return model.validation.to_dict()["model"]


@pytest.fixture(scope="module")
def blend():
    return seuil.train(shops(1_500), review_cost=0.3, costs="fp=1,fn=2", **BAD)


def test_a_blend_beats_each_kind_and_its_validation_loss_holds_on_new_rows(blend):
    summary = fitting(blend)
    assert (summary["algorithm"], list(summary["validation_loss"])[-1]) == ("blend", "blend")
    assert sum(member["share"] for member in summary["members"]) == pytest.approx(1)
    assert summary["validation_loss"]["blend"] < 0.7 * summary["validation_loss"]["linear"]
    assert blend.validation["log_loss"].low < blend.test(NEW)["log_loss"].value < blend.validation["log_loss"].high
    assert "Training kept a blend" in str(blend.validation)


def test_a_linear_truth_mostly_keeps_the_linear_model():
    def table(seed):
        x = np.random.default_rng(seed).integers(2, size=(400, 5))
        return pl.DataFrame(x).with_columns(y=np.random.default_rng(seed + 9).logistic(size=400) < x.sum(axis=1) - 2.5)

    assert [fitting(seuil.train(table(seed), "y"))["algorithm"] for seed in range(5)].count("linear") >= 4


def test_a_blend_explains_draws_and_answers_one_row_as_a_batch(blend, tmp_path):
    blend.save(tmp_path / "m.seuil")
    loaded, answers = seuil.load(tmp_path / "m.seuil"), blend.predict(NEW[:200].drop("status"), explain=True)
    assert set(answers["status"]) == {"decided", "review"}
    assert answers["explanation"].str.contains("^(price|age)=").mean() > 0.7
    for cells, row in zip(NEW[:25].drop("status").to_dicts(), answers.to_dicts(), strict=False):
        one = loaded.predict_one(cells)
        assert (one["p_bad"], one["decision"]) == (pytest.approx(row["p_bad"], abs=1e-5), row["decision"])
    assert "price" in loaded.test(NEW, boundary=["price", "age"], log=False).to_html()


def test_a_value_that_training_never_had_gets_a_middling_answer(blend):
    def mean(shop):
        return blend.predict(NEW[:500].drop("status").with_columns(shop=pl.lit(shop)))["p_bad"].mean()

    with pytest.warns(seuil.SeuilWarning):
        unseen = mean("new")
    known = [mean(f"shop {k}") for k in range(40)]
    assert np.quantile(known, 0.2) < unseen < np.quantile(known, 0.8)


def test_a_blend_is_retuned_and_retrained(blend):
    tuned = seuil.tune(NEW, from_=blend, costs="fp=1,fn=9")
    assert fitting(tuned) == fitting(blend)
    assert tuned.rule.threshold < blend.rule.threshold
    first = seuil.train(shops(), algorithm="trees", effort="quick", **BAD)
    options = seuil.train(pl.concat([shops(), NEW[:100]]), like=first).info().to_dict()["options"]
    assert (options["algorithm"], options["effort"]) == ("trees", "quick")


@pytest.mark.parametrize("effort", ["quick", "normal", "thorough"])
def test_the_same_seed_gives_the_same_model_in_any_row_order_and_at_any_thread_count(effort, monkeypatch):
    digests = []
    for threads, rows, seed in ((1, shops(300), 0), (3, shops(300).reverse(), 0), (3, shops(300), 1)):
        monkeypatch.setenv("SEUIL_THREADS", str(threads))
        digests.append(seuil.train(rows, effort=effort, seed=seed, **BAD).digest())
    assert digests[0] == digests[1] != digests[2]


def test_quick_takes_three_folds_of_many_rows_and_an_unknown_effort_is_refused():
    folds = [
        fitting(seuil.train(NEW, effort=effort, algorithm="trees", **BAD))["settings"]["members"]
        for effort in ("quick", "normal")
    ]
    assert folds == [3, 5]
    with pytest.raises(seuil.SeuilError, match="thorough"):
        seuil.train(NEW, effort="best", **BAD)


@pytest.mark.parametrize("algorithm", KINDS)
def test_sealed_labels_and_cells_change_nothing(algorithm):
    rows = shops(400).with_columns(day=pl.int_range(400))
    late = pl.col("day") >= 330
    other = rows.with_columns(
        pl.when(late).then(pl.col(name).shift()).otherwise(name).alias(name) for name in NEW.columns
    )
    models = (seuil.train(own, time="day", algorithm=algorithm, effort="quick", **BAD) for own in (rows, other))
    assert next(models).digest() == next(models).digest()


@pytest.mark.parametrize("algorithm", KINDS)
def test_weights_decide_between_rows_that_disagree(algorithm):
    rows = shops(500).with_columns(w=9)
    contrary = shops(500, seed=1).with_columns(pl.col("status").replace({"bad": "good", "good": "bad"}), w=1)
    model = seuil.train(pl.concat([rows, contrary]), weights="w", algorithm=algorithm, effort="quick", **BAD)
    assert model.test(NEW.with_columns(w=1))["roc_auc"].value > 0.75


@pytest.mark.parametrize("algorithm", KINDS)
def test_a_promise_holds_on_new_rows(algorithm):
    model = seuil.train(shops(1_500), require="recall>=0.8", algorithm=algorithm, effort="quick", **BAD)
    assert 0.8 <= model.test(NEW)["recall"].value < 0.97


@pytest.mark.parametrize("algorithm", ["trees", "auto"])
def test_text_and_columns_both_count(algorithm):
    def table(rows, seed):
        both = shops(rows, seed).with_columns(letters(rows, seed)["text"])
        return both.with_columns(y=(pl.col("status") == "bad") | pl.col("text").str.contains("private")).drop("status")

    model, new = seuil.train(table(1_200, 0), "y", algorithm=algorithm, effort="quick"), table(1_000, 1)
    linear = seuil.train(table(1_200, 0), "y", algorithm="linear")
    assert model.test(new)["log_loss"].value < 0.8 * linear.test(new)["log_loss"].value
    private = model.predict(new.filter(pl.col("text").str.contains("private")), explain=True)
    assert private["p_True"].mean() > 0.9
    assert private["explanation"].str.contains("private").mean() > 0.8


@pytest.mark.parametrize("algorithm", KINDS)
def test_all_three_tasks_are_learnt(algorithm):
    def table(rows):
        bad, dear = pl.col("status") == "bad", pl.col("price") > 55
        return rows.with_columns(bad=bad, dear=dear, grade=bad.cast(int) + 2 * dear).drop("status")

    options = {"use": ["price", "age", "shop"], "algorithm": algorithm, "effort": "quick"}
    assert seuil.train(table(shops(1_500)), "grade", **options).test(table(NEW))["accuracy"].value > 0.8
    by_label = seuil.train(table(shops(1_500)), ["bad", "dear"], **options).test(table(NEW)).per_class
    assert min(own["roc_auc"].value for own in by_label.values()) > 0.88


AWKWARD = {
    "a dozen rows": loans(12),
    "one column that is nearly constant": pl.DataFrame({"x": [0] * 59 + [1], "status": ["bad", "good"] * 30}),
    "a class of two rows": loans(80).with_columns(pl.Series("status", ["bad", "good"] * 39 + ["odd"] * 2)),
    "mostly empty": loans(80).with_columns(pl.when(pl.int_range(80) < 4).then(pl.exclude("status")).name.keep()),
    "huge numbers": loans(80).with_columns(pl.col("amount") * 1e300, age=pl.col("age") * 1e-300),
    "dates alone": loans(200).select("opened", "status"),
    "a perfect column": loans(80).with_columns(age=(pl.col("status") == "bad") * 10 + pl.int_range(80) % 3),
}


@pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
@pytest.mark.parametrize("algorithm", ["mlp", "auto"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_give_probabilities(name, algorithm):
    rows = AWKWARD[name]
    chances = seuil.train(rows, "status", algorithm=algorithm).predict(rows.drop("status")).select("^p_.*$").to_numpy()
    assert chances.sum(axis=1) == pytest.approx(np.ones(len(rows)))


def test_trees_give_the_same_answers_in_single_precision_and_from_columns_in_another_order():
    rows = shops(800).with_columns(pl.col("price").round(1))
    model, again = (seuil.train(own, algorithm="trees", effort="quick", **BAD) for own in (rows, rows[:, ::-1]))
    new = NEW.drop("status").with_columns(pl.col("price").round(1))
    expected = model.predict(new)["p_bad"].to_list()
    assert (
        model.predict(new.cast({pl.Float64: pl.Float32}).cast({pl.Float32: pl.Float64}))["p_bad"].to_list() == expected
    )
    assert again.predict(new)["p_bad"].to_list() == expected
