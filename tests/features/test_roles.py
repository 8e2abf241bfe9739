"""Columns get the role that a person would give them."""

from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from samples import codes

import seuil
from seuil.errors import WarningLog
from seuil.features.roles import infer_column
from seuil.io.reader import read_table

N = 60
DAYS = [date(2023, 1, 1) + timedelta(9 * i) for i in range(N)]


@pytest.mark.parametrize(
    ("name", "cells", "role", "flaw"),
    [
        ("x", [f"{i * 7.5}" for i in range(N)], "number", None),
        ("x", ["1", "2", "3", "more"] * 15, "category", None),
        ("x", ["01200", "75001", "06000"] * 20, "category", None),
        ("x", [f"{i % 30 + 1:02}" for i in range(N)] + ["971"], "category", None),
        ("x", [f"{i % 40 + 10}" for i in range(200)] + ["2A", "2B"], "category", None),
        ("x", [f"{i % 40 * 9}.1" for i in range(200)] + ["V45", "E880", "V45"], "category", None),
        ("x", [f"{i * 37 % 500}" for i in range(200)] + ["1O5", "007"], "number", None),
        ("x", [f"{i * 1.5} kg" for i in range(N)], "number", None),
        ("x", [f"{13 + i % 9}/02/2024" for i in range(N)], "date", None),
        ("x", [f"{day:%b %Y}" for day in DAYS], "date", None),
        ("x", [int(f"{day:%Y%m%d}") for day in DAYS], "date", None),
        ("x", [f"{2000 + i % 20}-{(i % 20 + 1):02}" for i in range(N)], "category", None),
        ("order date", [45_000 + 9 * i for i in range(N)], "date", None),
        ("salary", [45_000 + 9 * i for i in range(N)], "number", None),
        ("x", [f"{i % 24}:{i:02}" for i in range(N)], "number", None),
        ("x", [f"{i} days" for i in range(N)], "number", None),
        ("x", [time(i % 24, i) for i in range(N)], "number", None),
        ("x", [timedelta(seconds=i) for i in range(N)], "number", None),
        ("x", ["2D", "3D", "4S"] * 20, "category", None),
        ("x", [f"please call me about order {i}" for i in range(N)], "text", None),
        ("x", [f"Client {i}" for i in range(N)], "category", "identifier"),
        ("x", [f"Agence du Nord {i % 40}" for i in range(N)], "category", None),
        ("x", [f"A{i}X" for i in range(N)], "category", "identifier"),
        ("x", list(range(N)), "number", "identifier"),
        ("x", [20240101 + i for i in range(N)], "number", "identifier"),
        ("client_id", [i * 977 for i in range(N)], "number", "identifier"),
        ("paid", [i * 977 for i in range(N)], "number", None),
        ("x", ["same"] * N, "category", "constant"),
        ("x", ["yes", None] * 30, "category", None),
        ("x", [None] * N, "category", "empty"),
    ],
)
def test_roles(name, cells, role, flaw):
    column, found = infer_column(read_table(pl.DataFrame({name: cells}), WarningLog()), name)
    assert (column.role, found) == (role, flaw)


@pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
def test_a_number_in_another_unit_is_not_taken_for_one_in_the_unit_of_training():
    rows = {"weight": [f"{i * 0.5} kg" for i in range(100)], "heavy": [i > 50 for i in range(100)]}
    model = seuil.train(rows, "heavy", algorithm="linear")
    answers = model.predict({"weight": ["40 KG", "40", "40 lb"]})
    assert answers["p_True"][0] == answers["p_True"][1] > 0.9
    assert answers["reason"].is_null().to_list() == [True, True, False]


@pytest.mark.parametrize("values", [12, 40, 300])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_integers_are_codes_only_where_validation_says_so(values, classes):
    rng = np.random.default_rng(values)
    rows = {name: rng.integers(values, size=4_000) for name in ("code", "rising", "bowl", "step", "odd", "noise")}
    share = {name: cells / values for name, cells in rows.items()}
    score = rng.normal(size=values)[rows["code"]] * 1.5 + 2 * share["rising"] + 8 * (share["bowl"] - 0.5) ** 2
    score += 1.5 * (share["step"] > 0.6) + 3 * (rows["odd"] == 0) + rng.logistic(size=4_000)
    rows["y"] = np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
    roles = seuil.train(rows, "y", algorithm="linear").info().to_dict()["columns"]
    assert [name for name, role in roles.items() if role == "category"] == ["code"]
    assert (
        seuil.train(rows, "y", algorithm="linear", type="code=number").info().to_dict()["columns"]["code"] == "number"
    )


def test_a_measure_that_repeats_within_groups_is_no_code():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(150), 10)
    rows = {"person": person, "income": rng.integers(9_000, size=150)[person], "y": (rng.random(150) < 0.5)[person]}
    assert seuil.train(rows, "y", groups="person", algorithm="linear").info().to_dict()["columns"]["income"] == "number"


@pytest.mark.parametrize(("good", "alike"), [(("Yes", "yes", "YES"), True), (("Yes", "YES"), False)])
def test_spellings_share_a_feature_unless_the_labels_tell_them_apart(good, alike):
    cells = ["Yes", "yes", "no", "Yes", "no"] * 40 + ["YES"]
    model = seuil.train({"x": cells, "y": [cell in good for cell in cells]}, "y", algorithm="linear", test_size=0)
    one, other = (model.predict_one({"x": cell}) for cell in ("Yes", "yes"))
    assert (one == other, one["decision"], other["decision"]) == (alike, True, alike)
    assert (model.predict_one({"x": "yEs"})["reason"] is None) == alike


@pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
def test_every_type_of_a_frame_is_learnt_from_or_named_in_a_warning(tmp_path):
    counts = [i % 7 for i in range(N)]
    usable = {
        "decimal": [Decimal(i) / 4 for i in counts],
        "bytes": [f"é{i}".encode() for i in counts],
        "wide": pl.Series(counts, dtype=pl.Int128),
        "enum": pl.Series(list(map(str, counts))).replace("0", "none at all").cast(pl.Categorical),
        "words": [["a", str(i)] for i in counts],
        "span": [timedelta(i) for i in counts],
    }
    others = {
        "blob": [bytes([255, i]) for i in counts],
        "structs": [[{"a": i}] for i in counts],
        "vector": [[i / 2, 1.5] for i in counts],
        "nested": [[[i]] for i in counts],
        "spans": [[timedelta(i)] for i in counts],
        "null": [None] * N,
        "same": [1] * N,
    }
    frame = pl.DataFrame(usable | others | {"y": [i > 3 for i in counts]})
    model = seuil.train(frame, "y", algorithm="linear")
    assert model.columns == list(usable)
    said = " ".join(warning["message"] for warning in model.info().to_dict()["warnings"])
    assert [name for name in others if f'"{name}"' not in said] == []
    assert "unsupported_columns" in codes(model.info())
    assert model.predict_one(frame.row(5, named=True))["p_True"] == pytest.approx(model.predict(frame)["p_True"][5])
    for name in others:  # nor does any of them break a column that was learnt as something else
        for target in ("enum", "words"):
            assert len(model.predict(frame.with_columns(frame[name].alias(target)), explain=True)) == N


def test_integers_with_the_bell_shape_of_a_measure_stay_a_quantity():
    rng = np.random.default_rng(0)
    measure, code = rng.binomial(14, 0.5, size=4_000), rng.integers(14, size=4_000)
    rows = {"measure": measure, "code": code, "y": 2 * (measure % 2 + code % 2) + rng.logistic(size=4_000) > 2}
    roles = seuil.train(rows, "y", algorithm="linear").info().to_dict()["columns"]
    assert roles == {"measure": "number", "code": "category"}


def test_money_with_a_unit_is_a_number_and_registration_numbers_are_identifiers():
    rng = np.random.default_rng(0)
    amounts = [f"{amount:.2f}".replace(".", ",") for amount in rng.uniform(1, 90, N)]
    rows = {unit: [f"{amount} {unit}" for amount in amounts] for unit in ("k€", "€ HT", "€/mois")}
    rows |= {"SIRET": rng.integers(10**13, 10**14, N), "y": [amount < "5" for amount in amounts]}
    model = seuil.train(rows, "y", algorithm="linear")
    assert model.info().to_dict()["columns"] == dict.fromkeys(("k€", "€ HT", "€/mois"), "number")
    row = dict.fromkeys(model.columns, 20)
    assert model.predict_one(row | {"k€": "20 k€", "€ HT": "20 €"}) == model.predict_one(row)
    with pytest.raises(seuil.SeuilError, match="another currency"):
        model.predict_one(row | {"k€": "20 €"})
