import json
from pathlib import Path

import polars as pl
import pytest
from samples import codes

import seuil

HERE = Path(__file__).parent
KINDS = ("binary", "multiclass", "multilabel", "text", "network", "tuned")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("number", [1])
def test_a_stored_model_opens_whole_and_answers_as_it_did(number, kind, tmp_path):
    model = seuil.load(HERE / str(number) / f"{kind}.seuil")
    expected = json.loads((HERE / str(number) / f"{kind}.json").read_text("utf-8"))
    rows, answers = expected.pop("rows"), expected.pop("answers")
    for row, batched, answer in zip(rows, model.predict(pl.DataFrame(rows)).to_dicts(), answers, strict=True):
        for found in (batched, model.predict_one(row)):
            for key, value in answer.items():
                assert found[key] == (pytest.approx(value, abs=1e-5) if key.startswith("p_") else value)
    info = model.info().to_dict("fr")
    assert {key: info[key] for key in expected} == expected
    assert "<svg" in model.info().to_html()
    model.save(tmp_path / "copy.seuil")  # so that the log of tests goes there
    assert "learnt_rows_scored" in codes(model.test(pl.DataFrame(rows)))
