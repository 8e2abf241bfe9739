import csv
import re
import unicodedata
from pathlib import Path

import pytest

from seuil.messages import LANGUAGES, catalog, terms
from seuil.metrics.catalog import CATALOG
from seuil.report import glossary
from seuil.report.term_search import find_term
from seuil.report.worked_examples import sample_figures


def test_every_metric_has_an_entry():
    assert set(CATALOG) <= set(terms("en"))


@pytest.mark.parametrize("lang", LANGUAGES)
def test_each_written_formula_gives_the_metrics_value(lang):
    figures, checked = sample_figures(), 0
    for name in CATALOG:
        if text := glossary.worked(terms(lang)[name]["formula"], figures | {"beta": 2}, lang):
            arithmetic = text.translate(str.maketrans({"×": "*", "−": "-", "²": "**2", "√": "root"}))
            assert eval(arithmetic, {"root": lambda x: x**0.5}) == pytest.approx(figures[name]), name
            checked += 1
    assert checked == 17


@pytest.mark.parametrize("lang", LANGUAGES)
def test_every_name_finds_its_own_entry_with_a_computed_example(lang):
    for key, term in terms(lang).items():
        assert {find_term(name)[0] for name in (key, term["name"], *term.get("aliases", ()))} == {key}
        assert not re.search(r"\bnan\b|None|[{}]", glossary.entry(key, lang).example), key


def test_define_answers_in_the_language_of_the_name(cli):
    assert "VN / (VN + FP)" in cli("define", "SPECIFICITE").stdout
    assert "TN / (TN + FP)" in cli("define", "spécificité", "--lang", "en").stdout
    assert "matrice de confusion" in cli("define", "matrice", "de", "confusio", code=2).stderr
    assert "roc_auc" in cli("define").stdout


def test_flashcards_have_two_fields_a_card(cli):
    cli("define", "--flashcards", "deck.txt", "--lang", "fr")
    lines = Path("deck.txt").read_text("utf-8").splitlines()
    cards = list(csv.reader((line for line in lines if not line.startswith("#")), delimiter="\t"))
    assert (lines[0], len(cards), {len(card) for card in cards}) == ("#separator:tab", len(terms("fr")), {2})


@pytest.mark.parametrize(("lang", "page"), [("en", "glossary.md"), ("fr", "glossaire.md")])
def test_the_manuals_pages_are_up_to_date(lang, page):
    assert (Path(__file__).parents[2] / "docs" / page).read_text("utf-8") == glossary.as_markdown(lang), "run make docs"


COURSE_TITLES = {
    "Classification binaire": "binary",
    "Classification multiclasse": "multiclass",
    "Classification multiétiquette": "multilabel",
    "Codes de classe": "class_code",
    "Score $z$ (ou logit)": "logit",
    r"Fonction sigmoïde ($\sigma$)": "sigmoid",
    "Frontière de décision": "boundary",
    "Rôle des poids et du biais sur la frontière linéaire": "boundary",
    "Frontière de décision par morceaux (ReLU)": "relu",
    "Seuil de décision ($t$)": "threshold",
    "Erreur 0-1 (Loss 0-1)": "zero_one",
    "Entropie croisée binaire (BCE)": "binary_cross_entropy",
    r"Gradient de la BCE par rapport au logit ($\partial_z l$)": "gradient",
    "Encodage One-Hot": "one_hot",
    "Fonction Softmax": "softmax",
    "Entropie croisée multiclasse": "cross_entropy",
    r"Gradient du logit multiclasse ($\partial_{z_k} l$)": "multiclass_gradient",
    "Matrice de confusion": "confusion_matrix",
    "Accuracy (Justesse)": "accuracy",
    "Précision ($P$)": "precision",
    "Rappel ($R$ / Sensibilité / TPR)": "recall",
    "Spécificité (TNR)": "specificity",
    "Valeur prédictive négative (VPN)": "npv",
    "Taux de faux positifs (FPR)": "fpr",
    "Taux de faux négatifs (FNR)": "fnr",
    "Score $F_1$": "f1",
    r"Score $F_\beta$": "fbeta",
    "Balanced Accuracy (BA)": "balanced_accuracy",
    "Coefficient de corrélation de Matthews (MCC)": "mcc",
    "Courbe ROC et AUC": "roc_auc",
    "Average Precision (AP)": "average_precision",
    "Score de Brier": "brier",
    "Calibration des probabilités": "calibration",
    "Moyenne Macro (Multiclasse)": "macro",
    "Moyenne Weighted (Multiclasse)": "weighted",
    "Moyenne Micro (Multiclasse)": "micro",
    "Sélection du seuil selon les coûts": "cost_based_choice",
}


@pytest.mark.parametrize(("title", "key"), COURSE_TITLES.items())
def test_a_courses_title_resolves_however_it_is_typed(title, key):
    bare = re.sub(r" \(.*", "", title)
    unaccented = unicodedata.normalize("NFKD", bare).encode("ascii", "ignore").decode()
    plural, singular = re.sub(r"(?<=[a-zé]{3}[enrt])\b", "s", bare), re.sub(r"(?<=\w{3})s\b", "", bare)
    for typed in (title, title.replace("$", ""), bare, unaccented.upper(), plural, singular):
        assert find_term(typed)[0] == key, typed


@pytest.mark.parametrize("lang", LANGUAGES)
def test_the_other_formulas_of_a_metric_give_its_value_too(lang):
    figures = sample_figures()
    names = {"P": "precision", "R": "recall", "rappel": "recall", "spécificité": "specificity"}
    values = figures | {name: figures[figure] for name, figure in names.items()} | {"β": 2}
    for name in ("f1", "fbeta", "fpr", "fnr", "balanced_accuracy"):
        formula = re.search(r"= ([^.]*)", terms(lang)[name]["also"])[1]
        arithmetic = formula.translate(str.maketrans({"×": "*", "−": "-", "²": "**2"}))
        assert eval(arithmetic, values.copy()) == pytest.approx(figures[name]), name


@pytest.mark.parametrize("lang", LANGUAGES)
def test_the_terms_that_results_print_are_defined(lang):
    named = ("algorithm_", "average_", "count_", "mark_drifted", "mark_finding", "mark_real", "title_points")
    columns = ("threshold", "importance", "mean_effect", "difference", "truth", "decision", "p_wrong", "loss")
    printed = [
        text
        for code, text in catalog(lang).items()
        if code.startswith(named) or code.removeprefix("column_") in columns
    ]
    printed = [text for text in printed if "{" not in text and len(text) < 40]
    methods = ["temperature", "logistic", "spline", "isotonic", "vector", "matrix"]
    assert len(printed) > 25
    for text in (*printed, *methods, "PSI", "p", "Holm", "ReLU", "digest", "promise", "capacity", "slice", "fold"):
        assert find_term(text)[0] in terms(lang)


def test_the_language_of_the_environment_holds_for_entries_and_suggestions(cli, monkeypatch):
    assert "straight pieces" in cli("define", "ReLU").stdout
    assert "lists its terms" in cli("define", "reptile", code=2).stderr
    assert '"recall"' in cli("define", "rapel", "--lang", "en", code=2).stderr
    monkeypatch.setenv("SEUIL_LANG", "fr")
    assert cli("define", "BCE").stdout.startswith("Entropie croisée binaire\n")
    assert "rappel" in cli("define", "recal", code=2).stderr
    assert cli("define", "BCE", "--lang", "en").stdout.startswith("Binary cross-entropy\n")


def test_no_card_of_one_deck_would_replace_one_of_the_other():
    decks = [glossary.as_flashcards(lang).splitlines() for lang in LANGUAGES]
    fronts = [line.split("\t")[0].casefold() for deck in decks for line in deck[4:]]
    assert len(set(fronts)) == len(fronts) == 2 * len(terms("en"))
    assert decks[0][2] != decks[1][2]
