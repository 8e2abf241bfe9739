import json

import pandas as pd
import polars as pl
import pytest

import seuil
from seuil.errors import WarningLog
from seuil.io.class_lists import ListedClass, class_key, read_classes

NAMES = [ListedClass("Facture"), ListedClass("Réclamation")]
DESCRIBED = [ListedClass("Facture", "à payer : vite"), ListedClass("Réclamation")]
WHOLE = [ListedClass("Facture", "à payer", ("10 €", "20 €")), ListedClass("Réclamation", "", ("Non !",))]


def read(given):
    return read_classes(given, WarningLog())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("c.txt", "Facture\r\n\r\n Réclamation \r\nFacture\r\n", NAMES),
        ("c.txt", "Classes\n- Facture\n- Réclamation", NAMES),
        ("c.txt", "1. Facture\n2) Réclamation", NAMES),
        ("c.txt", '"Facture",\n"Réclamation"', NAMES),
        ("c.md", "# Classes\n- **Facture** : à payer : vite\n- **Réclamation**", DESCRIBED),
        ("c.txt", "Facture;à payer : vite\nRéclamation;", DESCRIBED),
        ("c.csv", "Topic\nFacture\nRéclamation\n", NAMES),
        ("c.txt", "Facture : à payer : vite\nRéclamation\n", DESCRIBED),
        ("c.txt", "Facture\tà payer : vite\nRéclamation\n", DESCRIBED),
        ("c.txt", "Impôt: TVA\nImpôt: revenu\n", [ListedClass("Impôt: TVA"), ListedClass("Impôt: revenu")]),
        ("c.csv", "Facture\nRéclamation\n", NAMES),
        ("c.csv", "Catégorie\nFacture\nRéclamation\n", NAMES),
        ("c.csv", "Intent,Description\nFacture,à payer : vite\nRéclamation,\n", DESCRIBED),
        ("c.csv", "Nom;Description;Exemple\nFacture;à payer;10 €\nRéclamation;;Non !\nFacture;à payer;20 €\n", WHOLE),
        ("c.csv", "example 1,class,description,example 2\n10 €,Facture,à payer,20 €\nNon !,Réclamation,,\n", WHOLE),
        ("c.json", '["Facture", "Réclamation"]', NAMES),
        ("c.json", '{"Facture": "à payer : vite", "Réclamation": null}', DESCRIBED),
    ],
)
def test_a_list_is_read_as_people_type_and_save_it(tmp_path, name, content, expected, encoding):
    (tmp_path / name).write_bytes(content.encode(encoding))
    assert read(tmp_path / name) == expected


def test_objects_frames_and_workbooks_give_the_same_list(tmp_path):
    by_name = {"Facture": {"description": "à payer", "examples": ["10 €", "20 €"]}, "Réclamation": ["Non !"]}
    rows = [{"name": own.name, "description": own.description, "examples": list(own.examples)} for own in WHOLE]
    (tmp_path / "c.json").write_text(json.dumps(rows))
    pl.DataFrame(rows).explode("examples").write_excel(tmp_path / "c.xlsx")
    for given in (by_name, rows, pl.DataFrame(rows), pd.DataFrame(rows), tmp_path / "c.json", tmp_path / "c.xlsx"):
        assert read(given) == WHOLE
    assert read(pl.Series(["Facture", "Réclamation"])) == NAMES


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.csv", "Facture,à payer\nContrat,à signer\n", "which column holds"),
        ("c.csv", "name,example\nFacture,a\n,b\nContrat,c\n", "no class name beside it"),
        ("c.txt", "Facture, Contrat, Rapport\n", "each on its own line"),
        ("c.json", '["Facture",\n"Contrat"', "line 2"),
        ("c.json", '{"Facture": {"summary": "x"}}', "summary"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(seuil.SeuilError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [("c.csv", "Type de pli\nFacture\n", "first_row_is_a_class"), ("c.txt", "A: x\nA: y\n", "whole_lines_are_names")],
)
def test_a_guess_about_the_layout_is_told(tmp_path, name, content, code):
    (tmp_path / name).write_text(content, "utf-8")
    read_classes(tmp_path / name, warnings := WarningLog())
    assert code in [warning.code for warning in warnings]


def test_names_match_whatever_their_spelling_but_signs_count():
    assert len(set(map(class_key, ["Carte perdue/volée", "carte_perdue_volee", "CARTE-PERDUE / VOLÉE"]))) == 1
    assert len(set(map(class_key, ["C", "C++", "C#", "<50", ">50", "1/2", "12"]))) == 7


def test_lines_above_the_headings_never_become_classes(tmp_path):
    (path := tmp_path / "classes.csv").write_text("# Exported: today\n# Source: mail\nname,description\na,one\nb,two\n")
    with pytest.raises(seuil.SeuilError, match="Start it with headings"):
        read_classes(path, WarningLog())
