import re
from itertools import product

import numpy as np
import polars as pl
import pytest
from samples import codes

import seuil
from seuil.features.pretrained.choice import ENGLISH

pytestmark = pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")

OPENINGS = ["Hello,", "Good morning,", "Please help,", "Hi there,", "Sorry but", "I think", "Today", "Once again"]
SUBJECTS = {
    "card": (
        "my card|the credit card|our debit card|my new visa",
        "was stolen|is lost|has not come|is blocked|expired",
    ),
    "loan": ("my loan|the mortgage|our credit line|the interest", "is too high|was refused|is due|went up|is repaid"),
    "food": ("my pizza|the soup|our pasta dish|the cheese", "is too cold|was salty|is burnt|was tasty|is not cooked"),
}


def messages(*kinds):
    rows = [
        (" ".join(parts), kind)
        for kind in kinds
        for parts in product(OPENINGS, *(own.split("|") for own in SUBJECTS[kind]))
    ]
    return pl.DataFrame(rows, ["text", "kind"], orient="row").sample(fraction=1, shuffle=True, seed=0)


KNOWN, NEW = messages("card", "loan"), messages("food")


@pytest.fixture(scope="module")
def model(hub_encoders, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.seuil"
    seuil.train(KNOWN[:160], "kind", embeddings=ENGLISH, positive="card", review_cost=0.2).save(path)
    return seuil.load(path)


def test_a_text_far_from_all_those_of_training_goes_to_review_with_that_reason(model):
    text = "Hello, I think the new pizza is too cold"
    answer = model.predict_one(text)
    assert (answer["status"], "far in meaning" in answer["reason"]) == ("review", True)
    assert model.predict([text])["reason"].item() == answer["reason"]
    assert (model.predict(NEW)["status"] == "review").mean() > 0.95
    assert abs((model.predict(KNOWN[160:])["status"] == "decided").mean() - model.validation["coverage"].value) < 0.08
    assert model.validation["coverage"].value > 0.9
    assert "far in meaning" in str(model.validation)


def test_the_file_holds_no_text_and_no_vector_of_one(model):
    scorer = model._fitted.pipeline.scorer
    vectors, centres = scorer.sentence_vectors([KNOWN[:160]["text"]]), scorer.novelty.centres.astype(float)
    cosines = (vectors @ centres.T) / np.outer(np.linalg.norm(vectors, axis=1), np.linalg.norm(centres, axis=1))
    assert (len(centres) <= 128 // 3, cosines.max() < 0.995) == (True, True)
    assert not any(text.encode() in model.path.read_bytes() for text in KNOWN["text"])


def test_monitor_groups_the_far_texts_and_is_quiet_without_them(model):
    assert "drift_new_kinds" not in codes(model.monitor(KNOWN[160:].drop("kind")))
    soups = NEW.filter(pl.col("text").str.contains("soup")).with_columns(pl.col("text") + " <b>")
    found = model.monitor(pl.concat([KNOWN[160:], soups]).drop("kind"))
    assert (found.ok, codes(found)[0]) == (False, "drift_new_kinds")
    group = found.to_dict()["new_kinds"]["groups"][0]
    assert (group["words"][0], group["members"]) == ("soup", list(range(161, 201)))
    example = group["examples"][0]
    assert example["text"] == soups["text"][example["row"] - 161]
    assert example["text"] in str(found)
    assert example["text"].replace("<b>", "&lt;b&gt;") in found.to_html()
    assert "&lt;b&gt;" not in found.to_html(examples=False)


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_compare_takes_a_model_that_has_more_classes(order):
    rows = messages("card", "loan", "food")
    old = seuil.train(rows[:300].filter(pl.col("kind") != "food"), "kind", positive="card", costs="fp=1,fn=9")
    models = {"old": old, "new": seuil.train(rows[:300], like=old, without="costs")}
    later = rows[300:]
    found = seuil.compare_models(later, {name: models[name] for name in order})
    result = found.to_dict()
    assert (result["rows"], result["classes"]) == (len(later), ["card", "food", "loan"])
    for name, own in models.items():
        expected = (own.predict(later)["decision"] == later["kind"]).mean()
        assert result["models"][name]["metrics"]["accuracy"]["value"] == pytest.approx(expected)
    assert result["models"]["old"]["per_class"]["food"]["roc_auc"]["value"] == 0.5
    assert found["accuracy"].verdict == ("better" if order[0] == "old" else "worse")
    assert "lacks_classes" in codes(found)
    assert "log_loss" not in result["differences"][order[1]]
    assert "food" in found.to_html()
    assert re.search('Decide "card" when .* otherwise "loan"', found.to_text(verbose=True))
