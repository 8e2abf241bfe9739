"""JSON files that are one object: a whole table as pandas writes it, or a single row."""

import json

import pandas as pd
import pytest

import seuil
from seuil import SeuilError
from seuil.errors import WarningLog
from seuil.io.reader import read_table
from seuil.io.table import ReadOptions

FRAME = pd.DataFrame({"amount": [1.5, None, 3.0, 9.5] * 15, "town": ["Lyon", "Nice", None] * 20, "y": list("ab") * 30})
MODEL_COLUMNS = [None, ("amount", "town")]


@pytest.fixture
def read(tmp_path):
    def written(text, model_columns):
        (tmp_path / "a.json").write_text(text, "utf-8")
        return read_table(tmp_path / "a.json", WarningLog(), ReadOptions(model_columns=model_columns)).frame

    return written


@pytest.mark.parametrize("needed", MODEL_COLUMNS)
@pytest.mark.parametrize("frame", [FRAME, FRAME[::-3], FRAME[:1]], ids=["whole", "shuffled", "one row"])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_each_orientation_gives_the_rows_of_records(read, orient, frame, needed):
    assert read(frame.to_json(orient=orient), needed).equals(read(frame.to_json(orient="records"), needed))


def test_predict_scores_every_row_of_the_default_orientation(tmp_path):
    FRAME.to_json(tmp_path / "a.json")
    model = seuil.train(tmp_path / "a.json", "y", algorithm="linear")
    assert model.predict(tmp_path / "a.json")["p_b"].to_list() == model.predict(FRAME)["p_b"].to_list()


@pytest.mark.parametrize("needed", MODEL_COLUMNS)
@pytest.mark.parametrize(
    ("text", "code"),
    [
        (FRAME.rename(index="row {}".format).to_json(), "json_orientation"),
        (FRAME.rename(index="row {}".format).to_json(orient="index"), "json_orientation"),
        (pd.DataFrame([[1, 2], [3, 4]]).to_json(), "json_orientation"),
        (json.dumps(FRAME.to_dict("list")), "not_records"),
        (json.dumps({"columns": ["town", "town"], "data": [["Lyon", "Nice"]]}), "not_records"),
    ],
    ids=["named rows", "named rows first", "numbered columns", "lists", "one name twice"],
)
def test_an_object_whose_rows_are_in_doubt_is_refused(read, text, code, needed):
    with pytest.raises(SeuilError) as raised:
        read(text, needed)
    assert raised.value.message.code == code


@pytest.mark.parametrize(
    ("row", "needed"),
    [
        ({"home": {"lat": 1}, "work": {"lat": 2}}, ("home.lat", "work.lat")),
        ({"marks": {"0": 1, "1": 2}}, ("marks.0", "marks.1")),
        ({"data": {"text": "hello"}}, ("text",)),
        ([{"tags": ["a", "b"]}], ("tags",)),
    ],
)
def test_a_single_row_of_objects_stays_one_row(read, row, needed):
    frame = read(json.dumps(row), needed)
    assert frame.height == 1
    assert set(needed) <= set(frame.columns)
