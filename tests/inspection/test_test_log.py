import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from samples import loans

import seuil
from seuil.inspection import test_log


@pytest.fixture
def models(tmp_path):
    """Two saved models that read different columns, so that only the hash of all the cells can match their rows."""
    for name in ("amount", "age"):
        seuil.train(loans(), "status", use=[name, "opened"], algorithm="linear").save(tmp_path / f"{name}.seuil")
    return [seuil.load(tmp_path / f"{name}.seuil") for name in ("amount", "age")]


def others(model, rows, **options):
    return model.test(rows, **options).to_dict().get("other_models_tested")


def test_rows_are_matched_by_their_cells_whatever_polars_hashes_them_to(models, monkeypatch):
    rows = loans(100, seed=1)
    assert others(models[0], rows) == 0
    monkeypatch.delattr(pl.DataFrame, "hash_rows")
    assert others(models[1], rows.reverse()) == 1
    assert others(models[1], loans(100, seed=2)) == 0


def test_the_hash_of_the_cells_never_changes():
    frame = pl.DataFrame(
        {
            "text": ["é", None, "b"],
            "number": [1.5, None, -2.0],
            "day": [date(2024, 1, 31), None, date(1960, 1, 1)],
            "flag": [True, False, None],
            "span": [timedelta(1)] * 3,
            "list": [["a"], [], None],
        }
    )
    assert test_log.TestedRows("data", frame, np.zeros(0, np.uint64)).cells == "cb568e39cfeb0046"


def test_a_line_of_format_1_is_matched_by_polars_own_hash(models, tmp_path):
    rows = loans(100, seed=1)
    cells = test_log.hashlib.sha256(rows.hash_rows(0).sort().to_numpy().tobytes()).hexdigest()[:16]
    (tmp_path / "seuil-tests.log").write_text(json.dumps({"model": "0" * 16, "cells": cells, "sketch": []}) + "\n")
    assert others(models[0], rows) == 1
    assert others(models[0], rows[1:]) == 0


def test_the_log_is_beside_the_models_path_unless_another_or_none_is_named(models, tmp_path):
    rows, elsewhere = loans(100, seed=1), tmp_path / "elsewhere.log"
    assert models[0].path == tmp_path / "amount.seuil"
    assert others(models[0], rows, log=False) is None
    assert [others(model, rows, log=elsewhere) for model in models] == [0, 1]
    models[0].path = None
    assert others(models[0], rows) is None
    assert not (tmp_path / "seuil-tests.log").exists()
