import csv
import re
from pathlib import Path

import pytest

from seuil.messages import LANGUAGES, terms
from seuil.metrics.catalog import CATALOG
from seuil.report import glossary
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
        assert {glossary.find(name)[0] for name in (key, term["name"], *term.get("aliases", ()))} == {key}
        assert not re.search(r"nan|None|[{}]", glossary.entry(key, lang).example.replace("nant", "")), key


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
