from collections import Counter

import dask.array as da
import numpy as np
import polars as pl
import pytest

import seuil
from seuil.api.tables import AnswerTable
from seuil.errors import WarningLog
from seuil.inputs.spelling import spellings
from seuil.io.labels import label_lists
from seuil.io.reader import read_table


def respelt(uses, known=()):
    log = WarningLog()
    return spellings([uses], known, "a.csv", log), [warning.code for warning in log]


def codes(result):
    return Counter(warning.code for warning in result.warnings)


@pytest.mark.parametrize(
    ("common", "other"),
    [
        *[("Résiliation", "resiliation"), ("été", "ete"), ("cœur", "coeur"), ("Straße", "STRASSE")],
        *[("credit card", other) for other in ("credit_card", "Credit-Card", "credit  card", "credit\xa0card")],
        *[("spam", other) for other in ("ｓｐａｍ", "spam\u200b", "\ufeffspam", "sp\xadam", "spam.", '"spam"')],
        *[("good", other) for other in ("good\0", "good\0\0 ", "\x7fgood", "Good\x1a")],
        *[("1", other) for other in ("1.0", "1,0", "01", "+1", "１")],
        *[("<=50K", "<=50K."), ("<=50K", "<= 50k"), ("TRUE", "VRAI"), ("l'eau", "l’eau"), ("A-", "A−"), ("0", "0.0")],
    ],
)
def test_another_spelling_is_merged_with_a_warning(common, other):
    assert respelt({common: 50, other: 5, "else": 50}) == ({other: common}, ["labels_merged"])
    assert respelt({other: 50}, known=[common, "else"])[0] == {other: common}


@pytest.mark.parametrize(
    "labels",
    [
        *["A+|A-|A|A*", "C|C++|C#", "1.1|11|110", "<=50K|>50K|50K", "-1|1", "1-2|12|1/2", "J-1|J+1", "1|1.000"],
        *[
            "10²|102",
            "か|が",
            "й|и",
            "type A|type B",
            "class 1|class 2",
            "male|female",
            ".|,|:|''",
            "5%|5|$5",
            "0|00x",
            "N|F|A",
            "\0|\1",
        ],
    ],
)
@pytest.mark.parametrize("rows", [2, 100])
def test_labels_that_differ_stay_apart_with_no_warning(labels, rows):
    first, *others = labels.split("|")
    assert respelt({first: 100} | dict.fromkeys(others, rows)) == ({}, [])


@pytest.mark.parametrize(
    "labels",
    [
        *["pêche|péché", "sale|salé", "e|é", "01|001", "J-1|J1", "R&D|RD", "spam|spam?", "yes|Y|no", "true|1|0"],
        *["yes|oui|maybe", "1.5|1,50", "refund|refunds", "food & drink|food_and_drink", "__label__a|a"],
    ],
)
def test_doubtful_labels_stay_apart_and_are_named(labels):
    assert respelt(dict.fromkeys(labels.split("|"), 50)) == ({}, ["labels_alike"])


@pytest.mark.parametrize("slip", ["biling", "billling", "bliling", "Bolling"])
def test_a_rare_slip_is_named_and_not_merged(slip):
    assert respelt({"billing": 100, "network": 80, slip: 2}) == ({}, ["label_typo"])
    assert respelt({"billing": 100, "network": 80, slip: 60}) == ({}, [])
    assert respelt({slip: 60}, known=["billing", "network"]) == ({}, ["label_typo"])


def test_the_kept_spellings_are_of_one_style_and_hide_no_character():
    assert set(respelt({"0": 90, "0.0": 80, "1": 10, "1.0": 15})[0].values()) == {"0", "1"}
    assert set(respelt({"FALSE": 90, "FAUX": 80, "TRUE": 10, "VRAI": 15})[0].values()) == {"FALSE", "TRUE"}
    log = WarningLog()
    assert spellings([{"a\u200b": 9, "a": 1}], (), "a.csv", log) == {"a\u200b": "a"}
    assert "a<U+200B>" in log[0].text()


def test_many_merges_are_counted_in_one_warning():
    uses = {f"topic{mark}{k}": 5 for k in range(30) for mark in " _"}
    assert Counter(respelt(uses)[1]) == {"labels_merged": 10, "more_spellings": 1}


def rows(labels, seed=0):
    """Rows whose `x` tells their label."""
    x = np.arange(240) % len(labels)
    noise = np.random.default_rng(seed).normal(size=240)
    return pl.DataFrame({"x": [f"k{k}" for k in x], "z": noise, "y": [labels[k] for k in x]})


@pytest.mark.parametrize("multilabel", [False, True])
def test_test_tune_and_compare_match_labels_to_the_models(multilabel):
    classes = ["1", "Réclamation", "credit card"]
    model = seuil.train(rows(classes), "y", algorithm="linear", multilabel=multilabel)
    other = rows(["01", "reclamation", "CREDIT_CARD"], seed=1)
    result = model.test(other)
    assert (result.classes, codes(result)["labels_merged"]) == (model.test(rows(classes, 1)).classes, 3)
    assert result.metrics == model.test(rows(classes, 1)).metrics
    tuned = seuil.tune(other, from_=model)
    assert tuned.classes == classes
    compared = seuil.compare_models(rows(["1.0", "réclamation.", "creditcard"], 2), {"a": model, "b": tuned})
    assert codes(compared)["labels_merged"] == 3


def test_a_model_with_two_spellings_for_classes_keeps_both(monkeypatch):
    classes = ["01", "1", "resilie", "résilié"]
    with monkeypatch.context() as patch:  # as a model was trained when only case was merged
        patch.setattr("seuil.io.labels.spellings", lambda *_: {})
        model = seuil.train(rows(classes), "y", algorithm="linear")
    new = rows(classes, seed=1)
    assert model.test(new)["accuracy"].value == 1
    assert seuil.tune(new, from_=model).classes == classes
    answers = model.predict(new).with_columns(new["y"])
    for columns in (([], "p_", None), ([], None, "decision")):
        assert list(AnswerTable(answers, "y").evaluate(*columns).classes) == classes
    assert seuil.train(new, "y", algorithm="linear", exact_labels=True).classes == classes
    assert len(seuil.train(new, "y", algorithm="linear").classes) == 2


def test_score_columns_and_decisions_match_labels_in_another_spelling():
    truth = ["Réclamation", "credit card", "1.0"] * 10
    scores = dict(zip(["p_1", "p_CreditCard", "p_reclamation"], np.tile(np.eye(3)[::-1], 10), strict=True))
    table = AnswerTable({"y": truth, "said": ["reclamation", "credit-card", "1"] * 10, **scores}, "y")
    for columns in (([], "p_", None), ([], None, "said"), ([], "p_", "said")):
        result = table.evaluate(*columns)
        assert (len(result.classes), result["accuracy"].value) == (3, 1)


def test_the_labels_of_arrays_stay_as_they_are_with_a_warning():
    truth, said = ["été", "ete", "hiver"] * 5, ["été", "été", "hiver"] * 5
    result = seuil.evaluate(truth, predicted=said)
    assert (len(result.classes), codes(result)["classes_alike"]) == (3, 1)
    assert codes(seuil.compare(said, predicted={"a": truth, "b": said}))["classes_alike"] == 1
    assert codes(seuil.evaluate(da.from_array(np.array(truth), chunks=5), predicted=said))["classes_alike"] == 1
    assert not codes(seuil.evaluate(truth, predicted=said, classes=truth[:3]))["classes_alike"]


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ('{billing,"card lost"}', ["billing", "card lost"]),
        (r'{"say \"no\", twice",NULL,other}', ['say "no", twice', "other"]),
        ("{d'auteur,d'emploi}", ["d'auteur", "d'emploi"]),
        ("[droit d'auteur, offre d'emploi]", ["droit d'auteur", "offre d'emploi"]),
        ("[u'a', u'b']", ["a", "b"]),
        ("(a), (b)", ["(a)", "(b)"]),
        ("[A]|[B]", ["[A]", "[B]"]),
        ("{np.str_('a')}", ["a"]),
    ],
)
def test_a_list_in_brackets_keeps_the_labels_that_have_no_quotes(cell, labels):
    log = WarningLog()
    assert label_lists(read_table({"y": [cell]}, log), ["y"], None, log)[0] == [[labels]]
