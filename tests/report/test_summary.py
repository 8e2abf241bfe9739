"""What results say: in brief, in the user's own terms, and truly."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import binary_scores, letters, loans

import seuil
from seuil.messages import catalog, terms

TRAIN = ("train", "loans.csv", "--target", "status", "--positive", "bad", "--algorithm", "linear", "--out", "m.seuil")


def text_of(page):
    return " ".join(re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", page.replace("<wbr>", ""), flags=re.S).split())


def test_train_is_brief_and_leads_with_the_rule(cli):
    loans().write_csv("loans.csv")
    aimed = (*TRAIN, "--maximize", "mcc", "--require", "specificity>=0.5")
    brief, whole = cli(*aimed).stdout, cli(*aimed, "--verbose").stdout
    assert brief.startswith('Decide "bad"')
    assert len(brief.splitlines()) <= 30
    assert re.findall(r"^  (\w+) +0\.", brief, re.M)[:2] == ["mcc", "specificity"]
    assert ("kappa" in brief, "kappa" in whole) == (False, True)
    assert "kappa" in cli(*aimed, "--json")["metrics"]


def test_a_calibrated_range_is_not_under_the_heading_of_intervals():
    lines = seuil.evaluate(*binary_scores(300), metrics=["brier", "ece"]).to_text().splitlines()
    heading, row = (next(line for line in lines if words in line) for words in ("95% interval", "calibrated"))
    assert row.index("a calibrated") > heading.index("interval") + len("interval")


def test_the_first_screen_names_the_model_the_data_the_costs_and_the_brackets(cli):
    loans().write_csv("loans.csv")
    cli(*TRAIN, "--costs", "fp=1,fn=5", "--review-cost", "0.4")
    cli("test", "m.seuil", "loans.csv", "--report", "r.html")
    page = Path("r.html").read_text("utf-8")
    first = text_of(page[page.index("<main") : page.index("<nav")])
    for words in (
        "Model: m.seuil",
        "Data: loans.csv",
        "5 for a miss, 1 for a false",
        "95% confidence",
        "For every 1,0",
    ):
        assert words in first
    assert "count on their side of the threshold" in page


def test_gains_read_as_gains_in_every_result():
    data = loans().with_columns(region=pl.Series(["north", "south"] * (len(loans()) // 2)))
    model = seuil.train(data, "status", positive="bad", gains="tp=40,fp=-5", algorithm="linear")
    scores, truth = model.predict(data)["p_bad"], data["status"]
    results = [
        model.test(data, by="status"),
        model.monitor(data),
        seuil.compare(truth, {"a": scores, "b": scores**2}, positive="bad", gains="tp=40,fp=-5"),
        seuil.evaluate(truth, 1 - scores, positive="bad", gains="tp=40,fp=-5"),
    ]
    for result in results:
        page, told = text_of(result.to_html().split('<section class="terms">')[0]), result.to_text(verbose=True)
        assert ("mean gain" in page, "mean cost" in page.lower()) == (True, False)
        assert not re.search(r"^  cost |mean cost", told, re.M)
    assert f"{results[1].estimated['cost'].value * -1:.3f}" in results[1].to_text()


def test_a_loss_is_told_as_a_loss():
    truth, scores = binary_scores(300)
    result = seuil.evaluate(truth, scores, threshold=0.99, costs="fp=1,fn=50")
    saving = result.to_dict()["baselines"]["constant"]["saving"]
    assert f"the rule costs {-saving['value']:.3f} more ({-saving['high']:.3f} to {-saving['low']:.3f})" in repr(result)


def test_the_listed_mistakes_are_the_surest_that_were_decided():
    model = seuil.train(loans(), "status", positive="bad", costs="fp=1,fn=5", review_cost=0.6, algorithm="linear")
    rows = loans(seed=3).with_columns(pl.col("amount") + 0.001)
    answers = model.predict(rows).with_row_index("row", 1).filter(pl.col("decision") != rows["status"])
    answers = answers.with_columns(sure=pl.when(decision="bad").then("p_bad").otherwise("p_good"))
    expected, listed = answers.sort("sure", descending=True).head(20), model.test(rows).to_dict()["mistakes"]
    assert [own["row"] for own in listed] == expected["row"].to_list()
    assert [own["probability"] for own in listed] == pytest.approx(expected["sure"].to_list())


def test_a_multilabel_mistake_gives_the_probability_of_the_label_that_it_names():
    model = seuil.train(letters(noise=0.4), "tags", multilabel=True, use="text", algorithm="linear")
    rows = letters(seed=4).with_columns(tags=letters(seed=5)["tags"])
    answers, listed = model.predict(rows), model.test(rows, all_rows=True).to_dict()["mistakes"]
    assert listed
    for own in listed:
        assert own["probability"] == pytest.approx(answers[f"p_{own['label']}"][own["row"] - 1])
        assert (own["label"] in own["truth"]) != (own["label"] in own["guess"])


def test_of_three_models_the_best_is_named_and_each_keeps_its_colour():
    (truth, scores), rng = binary_scores(2_000), np.random.default_rng(0)
    blurred = {spread: (scores + rng.normal(0, spread, len(scores))).clip(0, 1) for spread in (0.5, 0.2)}
    clear = seuil.compare(truth, {"old": blurred[0.5], "new": scores, "other": blurred[0.2]}, confidence=0.9)
    assert clear.best == {"model": "new", "close": []}
    assert repr(clear).startswith('"new" is the best of the 3 models')
    assert "90% confidence" in text_of(clear.to_html())
    close = seuil.compare(truth, {"old": blurred[0.5], "new": scores, "same": scores.copy()})
    assert close.best == {"model": "new", "close": ["same"]}

    def colours(chart):
        scale = next(
            own["encoding"]["color"] for own in clear.plot(chart).to_dict()["layer"] if "color" in own["encoding"]
        )
        return dict(zip(scale["scale"]["domain"], scale["scale"]["range"], strict=True))

    assert colours("differences") == {name: colour for name, colour in colours("roc").items() if name != "old"}


@pytest.mark.parametrize(("lang", "row"), [("en", r"\brows?\b"), ("fr", r"\blignes?\b")])
def test_documents_are_called_documents(cli, lang, row):
    for number, (text, kind) in enumerate(letters().select("text", "kind").head(150).iter_rows()):
        Path("mail", kind).mkdir(parents=True, exist_ok=True)
        Path("mail", kind, f"{number}.txt").write_text(text, "utf-8")
    train = ("train", "mail", "--review-cost", "0.2", "--algorithm", "linear", "--out", "m.seuil")
    for command in (train, ("test", "m.seuil", "mail"), ("predict", "m.seuil", "mail", "--out", "out.csv")):
        assert re.findall(f".*{row}.*", cli(*command, "--lang", lang).output) == []


def test_french_results_show_no_english_key():
    model = seuil.train(
        loans(), "status", positive="bad", require="recall>=0.6", calibration="isotonic", effort="quick"
    )
    uneven = seuil.evaluate(list("aabbcc"), predicted=list("aabbab"), weights=[1, 1, 1, 1, 1, 90])
    keys = {key for key, term in terms("fr").items() if "_" in key} | {"recall", "accuracy", "isotonic", "linear"}
    for result in (model.validation, model.test(loans()), uneven):
        told = result.to_text(lang="fr", verbose=True) + text_of(result.to_html(lang="fr"))
        assert set(re.findall(r"\w+", told)) & {*keys, "precision_macro", "trees", "mlp"} == set()


def test_each_message_about_documents_stands_for_one_about_rows():
    variants = {code for code in catalog("en") if code.endswith("_of_documents")}
    assert len(variants) > 50
    assert {code.removesuffix("_of_documents") for code in variants} <= set(catalog("en"))


def test_a_comparison_says_why_few_rows_are_left():
    models = {seed: seuil.train(loans(), "status", algorithm="linear", seed=int(seed)) for seed in "01"}
    assert "splits_differ" in [warning.code for warning in seuil.compare_models(loans(), models).warnings]
    twins = seuil.compare_models(loans(), {"a": models["0"], "b": models["0"]})
    assert "splits_differ" not in [warning.code for warning in twins.warnings]
    assert "any of the models" in repr(twins)


def test_the_systems_errors_are_in_french(cli):
    assert "n’existe pas" in cli("info", "absent.seuil", "--lang", "fr", code=2).stderr


def test_actions_that_are_not_classes_are_not_told_as_catches_and_misses(cli):
    truth, scores = binary_scores(600)
    pl.DataFrame({"y": truth.astype(int), "p": scores}).write_csv("s.csv")
    tune = ("tune", "s.csv", "--target", "y", "--score", "p", "--costs", "t.csv", "--out", "m.seuil", "--verbose")
    for actions, is_of_classes in (("lend,refuse", False), ("0,1", True)):
        Path("t.csv").write_text(f"truth,{actions}\n0,0,1\n1,20,0\n")
        told = cli(*tune).stdout
        assert ("The rule catches" in told, "most probable class" in told) == (is_of_classes, not is_of_classes)


def test_a_cost_table_is_restated_in_the_order_of_its_header():
    costs = {"False": {"False": 0, "True": 1}, "True": {"True": 0, "False": 5}}
    assert 'For "True": 5, 0.' in seuil.evaluate(*binary_scores(200), costs=costs).to_text(verbose=True)


def test_reweighted_counts_say_so(cli):
    truth, scores = binary_scores(600)
    assert "weighted" in seuil.evaluate(truth, scores, weights=1 + 9 * truth).to_text()
    assert "weighted" not in seuil.evaluate(truth, scores).to_text()
    tuned = seuil.tune({"y": truth, "p": scores}, "y", score="p", prevalence=0.02)
    assert "reweighted" in tuned.validation.to_text()


def test_a_comparison_opens_on_a_model_that_loses_to_no_model():
    truth, scores = binary_scores(600)
    told = seuil.compare(truth, {"good": scores, "bad": 1 - scores}, costs="fp=1,fn=1").to_text()
    assert told.startswith("bad: The model loses")


@pytest.mark.parametrize(
    "names", ["cost", "cost,gain", "recall,recall_macro", "recall,precision,lift,ks,gini,fpr,fnr,f1,accuracy"]
)
@pytest.mark.parametrize("verbose", [False, True])
def test_every_figure_that_is_named_is_shown(names, verbose):
    (truth, scores), asked = binary_scores(200), {"metrics": names, "gains": "tp=5,fp=-2"}
    for result in (
        seuil.evaluate(truth, scores, **asked),
        seuil.compare(truth, {"a": scores, "b": scores**2}, **asked),
    ):
        assert set(re.findall(r"^  (\w+) +-?\d\.", result.to_text(verbose=verbose), re.M)) == set(names.split(","))


def test_small_amounts_and_high_thresholds_are_not_rounded_away():
    truth, scores = binary_scores(600)
    assert "at least 0.99996," in seuil.evaluate(truth, scores, threshold=0.99996).to_text()
    told = seuil.compare(truth, {"a": scores, "b": 1 - scores}, costs="fp=0.0001,fn=0.0002").to_text()
    assert re.search(r"^  cost .* \+\d\.\d+e-05 ", told, re.M)


def test_a_loss_within_chance_is_not_called_a_loss():
    def headline(wrong):
        truth = np.arange(400) < 160
        decided = np.where(np.arange(400) < 80, truth, np.arange(400) >= 400 - wrong)
        return seuil.evaluate(truth, decided, costs="fp=1,fn=1").warnings[0].code

    assert [headline(84), headline(160)] == ["no_better_than_constant", "loses_to_constant"]


def test_the_next_command_can_be_pasted(cli):
    loans().write_csv("my loans.csv")
    assert "seuil test m.seuil 'my loans.csv'" in cli("train", "my loans.csv", *TRAIN[2:]).stderr
