import numpy as np
import polars as pl
import pytest
from samples import FILLER, TOPICS, codes, letters, loans
from sklearn.svm import LinearSVC

import seuil
from seuil.features.pretrained.choice import MULTILINGUAL
from seuil.models.examples import Examples
from seuil.models.text_learning import neighbours, spreading
from seuil.models.text_learning.svm import SvmLearner
from seuil.training import unlabelled

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")]

DESCRIBED = {name: " ".join(words) for name, words in TOPICS.items()}


def wide(rows, seed=0):
    """Each class has forty words, so that a few labelled texts show only some of them."""
    rng, kinds = np.random.default_rng(seed), np.resize(list(TOPICS), rows)
    made_up = np.random.default_rng(0).choice(list("bcdfghjklmnpqrstvwxz"), (3, 40, 7))
    words = {kind: list(map("".join, own)) for kind, own in zip(TOPICS, made_up, strict=True)}
    texts = [" ".join([*rng.choice(words[kind], 3), *rng.choice(FILLER, 3)]) for kind in kinds]
    return pl.DataFrame({"text": texts, "kind": kinds})


def accuracy(model, rows):
    return (model.predict(rows)["decision"] == rows["kind"]).mean()


def summary(model):
    return model.validation.to_dict()["model"]


def members(model):
    return {member["algorithm"] for member in summary(model)["members"]}


@pytest.fixture
def pools(monkeypatch):
    """The unlabelled texts that each model was given to learn from."""
    seen, build = [], neighbours.Neighbours.of

    def spy(examples):
        seen.append(set(examples.unlabelled.cells[0]))
        return build(examples)

    monkeypatch.setattr(neighbours.Neighbours, "of", spy)
    return seen


def test_the_support_vector_machine_is_that_of_liblinear():
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(90, 5)).astype(np.float32), rng.uniform(0.5, 2, 90)
    targets = (features[:, :3] + rng.normal(size=(90, 3))).argmax(axis=1)
    examples = Examples.of_matrix(features, targets, 3, weights / weights.mean())
    ours = SvmLearner(0.3, epochs=300).fit(examples, np.arange(90), 0).predictor.forward(features)
    theirs = LinearSVC(C=0.3, tol=1e-8).fit(features, targets, examples.weights).decision_function(features)
    np.testing.assert_allclose(ours / 6, theirs, atol=1e-3)


def test_train_suggests_an_encoder_only_when_texts_are_few():
    assert "try_embeddings" in codes(seuil.train(letters(60), "kind", use="text").validation)
    assert "try_embeddings" not in codes(seuil.train(letters(400), "kind", use="text").validation)
    assert "try_embeddings" not in codes(seuil.train(loans(60), "status", algorithm="linear").validation)


class TestWithoutLabels:
    @pytest.fixture(scope="class")
    def model(self):
        return seuil.train(None, "kind", classes=DESCRIBED, unlabelled=letters(200))

    def test_descriptions_are_enough_and_the_model_says_that_nothing_is_known(self, model, tmp_path):
        model.save(tmp_path / "m.seuil")
        model = seuil.load(tmp_path / "m.seuil")
        assert (model.columns, accuracy(model, letters(200, seed=1)) > 0.85) == (["text"], True)
        result = model.info().to_dict()
        assert (result["sample"], result["rows"], result["metrics"]) == ("none", 0, {})
        for shown in (str(model.validation), model.info().to_html(), model.validation._repr_html_()):
            assert "uncalibrated, its accuracy is unknown, and it makes no promise" in shown
        with pytest.warns(seuil.SeuilWarning, match="uncalibrated"):
            model.predict(["payment due"])

    def test_labels_among_the_unlabelled_rows_are_never_read(self, model):
        shuffled = letters(200).with_columns(pl.col("kind").shuffle(0)).reverse()
        assert seuil.train(None, "kind", classes=DESCRIBED, unlabelled=shuffled).digest() == model.digest()

    def test_monitor_estimates_nothing_and_gives_what_labels_show(self, model):
        found = model.monitor(letters(200, seed=1))
        assert (found.ok, found.estimated) == (True, {})
        assert found.to_dict()["actual"]["metrics"]["accuracy"]["value"] > 0.85
        assert "never calibrated" in found.to_html()
        alone = seuil.train(None, classes=DESCRIBED).monitor(letters(200))
        assert (alone.ok, codes(alone)) == (True, ["nothing_to_monitor_against"])

    def test_labels_later_test_it_tune_it_and_train_the_next(self, model):
        later = letters(150, seed=2)
        assert model.test(later).rows == 150
        tuned = seuil.tune(later, from_=model, review_cost=0.2)
        assert tuned.options["classes"] == DESCRIBED
        assert tuned.monitor(letters(100, seed=3)).estimated["accuracy"].value > 0.8
        newer = seuil.train(later.drop("tags"), like=model)
        assert summary(newer)["extras"]["listed_classes"]["descriptions"] == 3
        assert "unlabelled_not_kept" in codes(newer.validation)

    @pytest.mark.parametrize(
        "option", [{"require": "accuracy_decided>=0.9"}, {"costs": "fp=1,fn=2"}, {"review_cost": 0.2}]
    )
    def test_what_needs_calibration_is_refused(self, option):
        with pytest.raises(seuil.SeuilError, match="needs labelled rows"):
            seuil.train(None, classes=DESCRIBED, **option)

    @pytest.mark.parametrize("positive", ["contract", "invoice"])
    @pytest.mark.parametrize("pool", [None, letters(200)])
    def test_either_of_two_classes_can_be_the_positive_one(self, positive, pool):
        two = {name: DESCRIBED[name] for name in ("invoice", "contract")}
        pool = None if pool is None else pool.filter(pl.col("kind") != "report")
        model = seuil.train(None, classes=two, positive=positive, unlabelled=pool)
        assert accuracy(model, letters(200, seed=1).filter(pl.col("kind") != "report")) > 0.85

    def test_a_class_that_has_most_of_the_rows_is_not_split_among_the_others(self):
        rows = letters(900, noise=0)
        rows = rows.filter((pl.col("kind") == "invoice") | (pl.int_range(900) < 45))
        assert accuracy(seuil.train(None, classes=DESCRIBED, unlabelled=rows["text"]), rows) > 0.95

    def test_it_shows_what_it_took_each_class_to_mean(self, model):
        result = model.validation.to_dict()
        assert sum(result["guessed_counts"].values()) == 200
        assert result["model"]["strongest"]["invoice"][0]["feature"] in TOPICS["invoice"]

    @pytest.mark.parametrize(
        ("data", "classes", "code"),
        [(None, ["A1", "B2", "C3"], "names_are_codes"), (letters(30), list(TOPICS), "looks_like_target")],
    )
    def test_likely_slips_get_a_warning(self, data, classes, code):
        assert code in codes(seuil.train(data, classes=classes).validation)

    def test_bare_texts_come_as_a_list_or_as_lines(self, model, tmp_path):
        texts = letters(200)["text"].to_list()
        (tmp_path / "texts.txt").write_text("\n".join(texts))
        for given in ({"unlabelled": tmp_path / "texts.txt"}, {"data": [*texts, None, "", np.nan]}):
            assert seuil.train(classes=DESCRIBED, **given).digest() == model.digest()

    def test_multilabel(self):
        tags = {"urgent": "immediately", "secret": "private", "other": "nothing"}
        model = seuil.train(None, "tags", classes=tags, multilabel=True, unlabelled=letters(200)["text"])
        assert "urgent" in model.predict_one("please pay immediately")["decision"]
        assert "urgent" not in model.predict_one("this private report")["decision"]

    def test_too_few_labels_serve_as_examples_and_never_as_test_rows(self):
        rows = wide(300).with_columns(kind=pl.when(pl.int_range(300) < 6).then("kind"))
        model = seuil.train(rows, "kind", classes=list(TOPICS))
        assert codes(model.validation)[0] == "made_with_examples"
        assert summary(model)["extras"]["unlabelled"] == {"given": 300, "labelled": 6, "tried": 294}
        assert accuracy(model, wide(300, seed=1)) > 0.8
        assert model.test(wide(300)).rows == 294

    def test_the_french_encoder_sorts_by_names_alone(self, hub_encoders):
        texts = {"Notre équipe a gagné le match.": "sport", "Ce vaccin protège de la grippe.": "santé"}
        texts["Le ministre a perdu les élections."] = "politique"
        model = seuil.train(None, classes=list(texts.values()), unlabelled=list(texts), embeddings="auto")
        assert summary(model)["extras"]["encoder"]["name"] == MULTILINGUAL
        assert model.predict(list(texts))["decision"].to_list() == list(texts.values())


class TestListedClasses:
    def test_good_descriptions_help_and_wrong_ones_are_dropped(self):
        rows, test = wide(18), wide(600, seed=1)
        good = dict(wide(300, seed=2).group_by("kind", maintain_order=True).agg(pl.col("text").str.join(" ")).rows())
        wrong = dict(zip(good, [*list(good.values())[1:], good["invoice"]], strict=True))
        plain, helped, misled = (seuil.train(rows, "kind", test_size=0, classes=own) for own in (None, good, wrong))
        assert accuracy(helped, test) > accuracy(plain, test) + 0.15
        assert "descriptions" in members(helped) - members(misled)

    def test_a_class_with_no_row_can_be_predicted_and_is_warned_of(self):
        rows = letters(150, noise=0).filter(pl.col("kind") != "report").select("text", "kind")
        model = seuil.train(rows, "kind", classes={name.upper(): text for name, text in DESCRIBED.items()})
        assert model.classes == ["REPORT", "contract", "invoice"]
        assert "classes_without_rows" in codes(model.validation)
        answers = model.predict(["the growth chart of the quarter", "the total amount is due"])
        assert answers["decision"].to_list() == ["REPORT", "invoice"]

    def test_a_list_that_matches_no_label_is_refused(self):
        with pytest.raises(seuil.SeuilError, match="None of the labels"):
            seuil.train(letters(60), "kind", classes=["a", "b"])

    def test_the_file_holds_no_example(self, tmp_path):
        listed = {name: [f"{text} from our customer Zebulon"] for name, text in DESCRIBED.items()}
        seuil.train(letters(60).drop("tags"), "kind", classes=listed).save(tmp_path / "m.seuil")
        assert b"customer Zebulon" not in (tmp_path / "m.seuil").read_bytes()
        again = seuil.train(letters(60).drop("tags"), like=tmp_path / "m.seuil")
        assert "examples_not_kept" in codes(again.validation)


class TestUnlabelledRows:
    def test_they_help_and_the_figures_are_of_labelled_rows_alone(self):
        rows, test = wide(24), wide(600, seed=1)
        plain, helped = (seuil.train(rows, "kind", test_size=0, unlabelled=own) for own in (None, wide(600, seed=2)))
        assert accuracy(helped, test) > accuracy(plain, test) + 0.1
        assert (helped.validation.rows, "unlabelled" in members(helped)) == (24, True)

    def test_a_folds_guesses_do_not_draw_on_its_held_out_labels(self):
        noise = wide(90).with_columns(pl.col("kind").shuffle(0))
        twins = [f"{text} {extra}" for text in noise["text"] for extra in FILLER[:6]]
        model = seuil.train(noise, "kind", test_size=0, unlabelled=twins)
        assert model.validation["accuracy"].value < 0.55

    def test_no_labelled_row_is_among_them_however_it_is_spelt_nor_any_of_its_group(self, pools):
        rows = wide(120).with_columns(client=pl.format("c{}", pl.int_range(120)))
        others = wide(60, seed=1).with_columns(client=pl.format("c{}", pl.int_range(110, 170)))
        respelt = rows.with_columns(pl.col("text").str.to_uppercase().str.replace(" ", "  "), client=pl.lit(""))
        seuil.train(rows, "kind", groups="client", unlabelled=pl.concat([respelt, others]))
        assert pools[0] == set(others["text"][10:])

    def test_a_bounded_sample_is_kept_whatever_the_order_and_the_files(self, pools, monkeypatch, tmp_path):
        monkeypatch.setattr(unlabelled, "MOST_ROWS", 40)
        many = wide(500, seed=1)
        for k, part in enumerate(many.reverse().iter_slices(50)):
            part.write_csv(tmp_path / f"{k}.csv")
        first, second = (seuil.train(wide(30), "kind", unlabelled=own) for own in (many, tmp_path))
        assert (len(pools[0]), first.digest()) == (40, second.digest())

    def test_neighbours_are_the_nearest_at_any_size_of_block(self, monkeypatch):
        vectors = neighbours.unit_length(np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32))
        cosines = vectors @ vectors.T - 9 * np.eye(60)
        nearest = cosines.clip(0) ** 3 * (cosines >= np.sort(cosines, axis=1)[:, [-10]])
        monkeypatch.setattr(neighbours, "_COMPARED_AT_ONCE", 7 * 60)
        np.testing.assert_allclose(neighbours._links(vectors).toarray(), nearest + nearest.T, atol=1e-5)

    def test_guesses_that_mislead_are_dropped(self, monkeypatch):
        monkeypatch.setattr(spreading._Guess, "classes", lambda self, logits: (np.arange(300) % 3, np.full(300, 50.0)))
        model = seuil.train(wide(240), "kind", unlabelled=wide(300, seed=1))
        assert "unlabelled" not in members(model)
        assert "play no part" in str(model.validation)

    @pytest.mark.parametrize(
        ("rows", "options"),
        [(letters(300), {"target": "tags", "multilabel": True, "use": "text"}), (loans(300), {"target": "status"})],
    )
    def test_multilabel_and_tables_take_them_too(self, rows, options):
        model = seuil.train(rows[:100], unlabelled=rows, effort="quick", **options)
        assert summary(model)["extras"]["unlabelled"] == {"given": 300, "labelled": 100, "tried": 200}
        assert summary(model)["validation_loss"]["unlabelled"] < 0.55  # the classes' shares alone give 0.65 or more

    def test_what_became_of_empty_labels_is_told(self):
        rows = letters(200).with_columns(pl.when(pl.int_range(200) < 60).then(pl.col("kind", "tags")))
        single = seuil.train(rows, "kind", use="text", classes=DESCRIBED)
        assert "pass_as_unlabelled" in codes(single.validation)
        several = seuil.train(rows, "tags", use="text", multilabel=True, unlabelled=rows)
        assert "empty_is_not_unlabelled" in codes(several.validation)

    def test_rows_that_lack_a_column_are_refused(self):
        with pytest.raises(seuil.SeuilError, match='lack the column "text"'):
            seuil.train(wide(30), "kind", unlabelled=wide(30).rename({"text": "body"}))
