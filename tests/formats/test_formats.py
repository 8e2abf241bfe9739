import pickle
import shutil

import polars as pl
import pytest
from formats.answers import assert_as_recorded, read_json, report, with_paths, write_documents
from samples import codes, loans

import seuil
from seuil.persistence.migrations import FORMAT

KINDS = (
    *("binary", "multiclass", "multilabel", "text", "network", "tuned"),
    *("folder", "documents", "embeddings", "row_costs", "weighted", "retuned"),
)
KINDS_SINCE_2 = ("typed", "trees", "blend", "few_labels", "no_labels", "cluster")


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_model_opens_whole_and_answers_as_it_did(folder, kind, request):
    if kind == "embeddings":
        request.getfixturevalue("sentence_encoder")
    if kind in ("few_labels", "no_labels"):
        request.getfixturevalue("hub_encoders")
    model, expected = seuil.load(folder / f"{kind}.seuil"), read_json(folder / f"{kind}.json")
    rows, answers = expected.pop("rows"), expected.pop("answers")
    write_documents(expected.pop("documents", {}))
    assert_as_recorded(model.predict(pl.DataFrame(rows)).to_dicts(), answers)
    assert_as_recorded([model.predict_one(with_paths(row)) for row in rows], answers)
    info = model.info().to_dict("fr")
    assert {key: info[key] for key in expected} == expected
    is_measured = kind != "no_labels"
    assert ("<svg" in model.info().to_html()) == is_measured
    model.save("copy.seuil")  # so that the log of tests goes there
    if kind == "cluster":  # its seal goes by each row's hash
        tested = model.test(loans(3_000).with_columns(pl.col("opened").cast(str))).to_dict()
        assert (tested["sample"], tested["rows"]) == ("sealed test", info["split"]["sealed"])
    else:
        assert ("learnt_rows_scored" in codes(model.test(pl.DataFrame(rows)))) == is_measured


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_model_tells_how_it_was_made_as_it_did(folder, kind):
    info = seuil.load(folder / f"{kind}.seuil").info()
    assert_as_recorded(report(info), read_json(folder / f"{kind}.info.json"), tolerance=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_model_keeps_its_digest_through_saving_and_pickling(folder, kind):
    model = seuil.load(folder / f"{kind}.seuil")
    model.save("copy.seuil")
    copies = model, seuil.load("copy.seuil"), pickle.loads(pickle.dumps(model))
    assert [copy.digest() for copy in copies] == [read_json(folder / "digests.json")[kind]] * 3


def test_every_stored_model_is_tested(folder):
    kinds = {*KINDS, *(KINDS_SINCE_2 if folder.name != "1" else ())}
    assert {path.stem for path in folder.glob("*.seuil")} == read_json(folder / "digests.json").keys() == kinds


@pytest.mark.parametrize("folder", range(2, FORMAT + 1), indirect=True)
@pytest.mark.parametrize("kind", KINDS_SINCE_2)
def test_a_kind_that_format_1_lacked_is_kept_as_the_others_are(folder, kind, request):
    test_a_stored_model_opens_whole_and_answers_as_it_did(folder, kind, request)
    test_a_stored_model_tells_how_it_was_made_as_it_did(folder, kind)
    test_a_stored_model_keeps_its_digest_through_saving_and_pickling(folder, kind)


@pytest.mark.parametrize(("kind", "others"), [("network", 1), ("binary", 0)])
@pytest.mark.parametrize("rows", [100, 90])
def test_a_stored_log_counts_its_model_against_others_and_not_against_itself(folder, kind, others, rows, cli):
    """The log holds one test of the binary model, on the 100 rows of logged.csv."""
    for name in ("seuil-tests.log", f"{kind}.seuil"):
        shutil.copy(folder / name, name)
    pl.read_csv(folder / "logged.csv")[:rows].write_csv("rows.csv")
    assert cli("test", f"{kind}.seuil", "rows.csv", "--json")["other_models_tested"] == others
