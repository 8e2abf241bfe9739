"""The files of labelling tools and of other learners, and JSON with nested objects."""

import csv
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import seuil
from seuil.api.tables import AnswerTable
from seuil.errors import WarningLog
from seuil.io import sources
from seuil.io.labels import label_lists
from seuil.io.reader import read_table
from seuil.io.table import ReadOptions

TOPICS = ["billing, unpaid", "moving", "network"]


def topics(row, several):
    return [TOPICS[row % 3], TOPICS[(row + 1) % 3]][: 1 + (several and row % 2)]


def text(row, several=False):
    return f"message {row} is all about " + " and ".join(topics(row, several))


def codes(model):
    return {warning.code for warning in model.info().warnings}


@pytest.fixture
def read(tmp_path):
    def written(content, name="data.txt", **options):
        (tmp_path / name).write_text(content, encoding="utf-8", newline="")
        return read_table(tmp_path / name, WarningLog(), ReadOptions(**options))

    return written


def studio_export(path, several, tag):
    """90 annotated tasks, of which the first is annotated twice; then one that was skipped, and one never opened."""
    tasks, flat = [], []
    for row in range(92):
        labels = topics(row, several)
        value = {tag: [["all", label] for label in labels] if tag == "taxonomy" else labels}
        annotations = [
            {"id": 2 * row + k, "completed_by": row % 3, "lead_time": row % 3 + 0.5, "was_cancelled": row == 90}
            | {"created_at": "2024-03-01T10:00:00Z", "result": [{"from_name": "topic", "type": tag, "value": value}]}
            for k in range({0: 2, 91: 0}.get(row, 1))
        ]
        guess = {"result": [{"from_name": "topic", "value": {"choices": ["guess"]}}]}
        tasks.append(
            {"id": row, "data": {"text": text(row, several)}, "annotations": annotations, "predictions": [guess]}
        )
        cell = [value] if tag == "taxonomy" else value if len(labels) > 1 else labels[0]
        for one in annotations or [{}]:
            flat.append(
                {"text": text(row, several), "id": row, "topic": cell if one else None, "annotation_id": one.get("id")}
                | {"annotator": one.get("completed_by")}
                | {name: one.get(name) for name in ("lead_time", "created_at", "was_cancelled")}
            )
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            out = csv.DictWriter(file, sorted(flat[0]))
            out.writeheader()
            out.writerows({k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in r.items()} for r in flat)
        else:
            json.dump(flat if path.stem == "min" else tasks, file)
    return path


@pytest.mark.parametrize("name", ["full.json", "min.json", "export.csv"])
@pytest.mark.parametrize(("several", "tag"), [(False, "choices"), (True, "choices"), (False, "taxonomy")])
def test_label_studio_exports_give_the_same_task(tmp_path, name, several, tag):
    path = studio_export(tmp_path / name, several, tag)
    model = seuil.train(path, "topic", algorithm="linear")
    assert model.classes == [f"all / {topic}" if tag == "taxonomy" else topic for topic in TOPICS]
    assert (model.task, model.columns) == ("multilabel" if several else "multiclass", ["text"])
    said = {warning.code: warning.values for warning in model.info().warnings}
    assert (said["unlabelled_rows"]["count"], said["several_annotations"]["count"]) == (2, 1)
    assert {"lead_time", "annotator", "created_at"} <= set(said["bookkeeping_left_out"]["names"])
    assert model.test(path)["f1_macro"].value == 1
    assert len(model.predict(path)) == 93


def test_a_bookkeeping_column_is_learnt_from_when_asked(tmp_path):
    path = studio_export(tmp_path / "a.csv", False, "choices")
    model = seuil.train(path, "topic", algorithm="linear", type={"lead_time": "number"}, groups="id")
    assert model.columns == ["lead_time", "text"]
    assert "several_annotations" not in codes(model)


def doccano_export(path, several):
    rows = [{"id": k, "text": text(k, several), "label": topics(k, several), "Comments": []} for k in range(90)]
    rows[0]["Comments"] = ["to check"]
    path.write_text("\n".join(map(json.dumps, [*rows, {"id": 90, "text": "later", "label": [], "Comments": []}])))
    return path


def test_lists_of_one_label_are_a_single_label_task(tmp_path):
    path = doccano_export(tmp_path / "all.jsonl", several=False)
    model = seuil.train(path, "label", algorithm="linear")
    assert (model.task, model.classes, model.columns) == ("multiclass", TOPICS, ["text"])
    assert {"lists_of_one", "unlabelled_rows"} <= codes(model)
    table = AnswerTable(model.predict(path).with_columns(pl.read_ndjson(path)), "label")
    assert table.evaluate([], "p_", None).task == table.evaluate([], None, "decision").task == "multiclass"
    multilabel = seuil.train(path, "label", algorithm="linear", multilabel=True)
    assert multilabel.task == "multilabel"
    scores = {"id": range(10), "Comments": [[]] * 10, "text": ["."] * 10}
    scores |= {"label": [["a"], ["b"]] * 5, "p_a": [0.9, 0.7] * 5, "p_b": [0.6, 0.8] * 5}
    assert AnswerTable(scores, "label").evaluate([], "p_", None).task == "multilabel"
    with pytest.raises(seuil.SeuilError, match=r"row 2.* holds lists"):
        model.test(doccano_export(tmp_path / "several.jsonl", several=True))


def test_lists_outside_an_export_are_multilabel_even_if_none_has_two():
    model = seuil.train({"text": ["a", "b", "c"] * 30, "label": [["a"], ["b"], []] * 30}, "label", algorithm="linear")
    assert (model.task, model.predict_one({"text": "c"})["decision"]) == ("multilabel", [])


def test_new_label_studio_tasks_are_read_with_no_annotation(tmp_path):
    model = seuil.train(studio_export(tmp_path / "full.json", False, "choices"), "topic", algorithm="linear")
    tasks = [{"data": {"text": text(row)}} for row in range(3)]
    (tmp_path / "new.json").write_text(json.dumps(tasks))
    assert model.predict(tmp_path / "new.json")["decision"].to_list() == TOPICS
    assert [model.predict_one(task)["decision"] for task in tasks] == TOPICS


def test_spans_are_not_taken_for_labels(read):
    table = read('{"text": "a", "label": [[0, 1, "PER"]]}\n{"text": "b", "label": []}', "a.jsonl")
    with pytest.raises(seuil.SeuilError, match="spans"):
        label_lists(table, ["label"], None, WarningLog())


@pytest.mark.parametrize(
    ("cells", "expected", "warned"),
    [
        (["a", "b", "a#b"], ["a", "b"], False),
        (["C#", "Java", "F#", "C##F##Java"], ["C#", "F#", "Java"], False),
        (["#a", "#b", "#a##b"], ["#a", "#b"], False),
        (["C", "F#", "C#"], ["C#"], False),
        (["C", "C#;F#"], ["C#", "F#"], False),
        (["bug", "bug#1", "bug#2"], ["bug#2"], False),
        (["x", "a#b"], ["a#b"], True),
    ],
)
def test_a_hash_separates_only_labels_that_are_met_elsewhere(cells, expected, warned):
    log = WarningLog()
    assert label_lists(read_table({"y": cells}, log), ["y"], None, log)[0][0][-1] == expected
    assert [warning.code for warning in log] == ["labels_may_be_joined"] * warned


def test_fasttext_labels_stand_anywhere_on_a_line(read, monkeypatch):
    content = ' not yet, "seen\r\n__label__a __label__C# one, two\n\nthree __label__b\n__label__a\tfour __comment__ok'
    rows = [(None, 'not yet, "seen'), (["a", "C#"], "one, two"), (["b"], "three"), (["a"], "four")]
    monkeypatch.setattr(sources, "BLOCK_BYTES", 48)
    table = read(content)
    assert table.frame.rows() == rows
    assert "line 5" in table.place("text").at(3).text()
    for separator in ",\t":
        assert read(f"y{separator}words\n__label__a{separator}b c\n").frame.columns == ["y", "words"]


@pytest.mark.parametrize("several", [False, True])
def test_a_fasttext_model_decides_lines_with_no_labels(tmp_path, several):
    lines = [" ".join(f"__label__{t[:4]}" for t in topics(k, several)) + f" {text(k, several)}" for k in range(90)]
    (tmp_path / "train.txt").write_text("\n".join([*lines, "never labelled"]))
    seuil.train(tmp_path / "train.txt", "label", algorithm="linear").save(tmp_path / "m.seuil")
    model = seuil.load(tmp_path / "m.seuil")
    assert "unlabelled_rows" in codes(model)
    (tmp_path / "new.txt").write_text(f"{text(0)}\n{text(2)}\n")
    (tmp_path / "table.txt").write_text(f"n;text\n1;{text(0)}\n2;{text(2)}\n")
    for name in ("new.txt", "table.txt"):
        decisions = model.predict(tmp_path / name)["decision"].to_list()
        assert decisions == ([["bill"], ["netw"]] if several else ["bill", "netw"])


def nested_rows():
    """Objects of which some lack a field, or are empty, or are null."""
    rng = np.random.default_rng(0)
    clients = [{"age": rng.normal() + k % 2, "home": {"city": "ab"[rng.random() < 0.5]}} for k in range(80)]
    clients[3:7] = [None, {}, {"age": 1.5}, {"home": None}]
    return [
        {"client": own, "meta": {"shop": "ab"[k % 3 > 0]}, "y": ["no", "yes"][k % 2]} for k, own in enumerate(clients)
    ]


def test_nested_objects_get_the_same_probabilities_however_they_come(tmp_path):
    rows = nested_rows()
    (tmp_path / "a.json").write_text(json.dumps(rows))
    pl.DataFrame(rows).write_parquet(tmp_path / "a.parquet")
    model = seuil.train(tmp_path / "a.json", "y", algorithm="linear", ignore="meta")
    assert model.columns == ["client.age", "client.home.city"]
    expected = [model.predict_one(row)["p_yes"] for row in rows]
    assert len(set(expected)) > 70
    for data in (tmp_path / "a.json", tmp_path / "a.parquet", rows, pl.DataFrame(rows), pd.DataFrame(rows)):
        assert model.predict(data)["p_yes"].to_list() == pytest.approx(expected)
    assert [model.predict([row])["p_yes"][0] for row in rows[:8]] == pytest.approx(expected[:8])
    assert len(model.test(rows, by="meta.shop", all_rows=True).to_dict()["slices"]) == 2
    assert seuil.train(rows, like=model).columns == model.columns


def test_a_misspelt_or_renamed_field_is_not_taken_for_an_empty_one():
    model = seuil.train(nested_rows(), "y", algorithm="linear", use="client")
    with pytest.raises(seuil.SeuilError, match=r'no column "client.age".*"client.agee"'):
        model.predict_one({"client": {"agee": 1, "home": None}})
    with pytest.raises(seuil.SeuilError, match=r"client\.age"):
        model.predict([{"client": {"years": 1, "home": None}}] * 2)


def test_an_object_loses_nothing_and_stays_whole_for_a_model_that_reads_it_so(read):
    content = '{"a": {"b": 1}, "n": 1}\n{"a": "none"}\n{"a": {}}'
    assert read(content).frame.rows() == [(None, 1, 1), ("none", None, None), (None, None, None)]
    assert read(content, model_columns=("a",))["a"].to_list() == ["{'b': 1}", "none", "{}"]


HEADER = """% A comment
@RELATION 'a week'
@attribute 'the sky' {'sun, wind', rain}  % another
@ATTRIBUTE zone{10,20}
@attribute heat REAL
@attribute note string
@attribute day date "dd/MM/yyyy"
@data
"""


def test_arff_rows_are_dense_or_sparse(read):
    rows = "'sun, wind', 20, 1.234, 'it\\'s 5%', 01/02/2024\n%\nrain,?,?,'?',? % end\n"
    rows += '{1 20, 3 "a, b"}\n{}\nrain 10 2 x ?'
    table = read(HEADER + rows)
    assert table.frame.columns == ["the sky", "zone", "heat", "note", "day"]
    assert table["day"].dt.month()[0] == 2
    assert table.frame.drop("day").rows() == [
        ("sun, wind", "20", 1.234, "it's 5%"),
        ("rain", None, None, "?"),
        ("sun, wind", "20", 0, "a, b"),
        ("sun, wind", "10", 0, None),
        ("rain", "10", 2, "x"),
    ]


def test_a_nominal_attribute_is_a_category_even_if_it_looks_like_numbers(tmp_path):
    rows = "".join(f"{k % 3},{'yes' if k % 3 == 1 else 'no'}\n" for k in range(90))
    (tmp_path / "a.arff").write_text("@relation r\n@attribute x {0,1,2}\n@attribute y {yes,no}\n@data\n" + rows)
    model = seuil.train(tmp_path / "a.arff", "y", algorithm="linear")
    answers = model.predict({"x": [0, 1, 2, 1.5]})
    assert answers["decision"].to_list()[:3] == ["no", "yes", "no"]
    assert "1.5" in answers["reason"][3]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEADER + "rain,10\n", "line 9: this ARFF row does not fit the 5"),
        (HEADER + "{7 1}\n", "line 9: this ARFF row"),
        (HEADER + "snow,10,1,a,?\n", 'line 9.*"snow" is none of the values'),
        (HEADER + "rain,10,hot,a,?\n", '"hot" is not a number'),
        (HEADER + "rain,10,1,a,?, {5}\n", "weight"),
        (HEADER, "no rows"),
        ("@relation r\n@attribute bag relational\n@end bag\n@data\n", "line 2.*not an ARFF attribute"),
        ("+1 1:0.5 3:1e-3 # first\n-1\n-1 2:1\n", "LIBSVM"),
        ("# made by a script\n1,2 qid:3 1:1\n 4:2 5:1\n", "LIBSVM"),
    ],
)
def test_faulty_arff_and_any_libsvm_are_refused_by_name(read, content, words):
    with pytest.raises(seuil.SeuilError, match=words):
        read(content)


def test_numbers_beside_times_of_day_are_not_libsvm(read):
    assert read("1 09:30\n0 17:45\n", no_header=True).frame.rows() == [("1", "09:30"), ("0", "17:45")]


def test_retraining_opens_objects_as_the_old_model_did():
    rows = [{"x": k % 7, "client": {"job": "abc"[k % 3]}, "y": k % 7 > 3} for k in range(90)]
    opened = seuil.train(rows, "y", algorithm="linear")
    assert seuil.train(rows, like=opened).columns == opened.columns == ["x", "client.job"]
    assert seuil.train(rows, like=opened, ignore="client").columns == ["x"]
    whole = seuil.train([row | {"client": str(row["client"])} for row in rows], "y", algorithm="linear")
    assert seuil.train(rows, like=whole).columns == ["x", "client"]
