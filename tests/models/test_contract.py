"""What every kind of model must do. A kind that is added to the table of algorithms is tested here at once."""

import pickle
from dataclasses import asdict, replace

import numpy as np
import polars as pl
import pytest
from models import nearest_mean
from samples import letters, loans

import seuil
from seuil.errors import WarningLog
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.features.roles import infer_column
from seuil.io.reader import read_table
from seuil.models import algorithms
from seuil.models.examples import Examples, Fold
from seuil.models.interface import ModelRequest, Predictor, StagedLearner
from seuil.persistence import model_file

# The last kind is defined in the tests, to show that one file and one line are all that a kind takes.
KINDS = algorithms.ALGORITHMS | {"nearest_mean": nearest_mean.search_space}
ROWS = 240
LEARNT, OTHERS = np.arange(160), np.arange(160, ROWS)


def examples_of(task, with_text):
    frame = loans(ROWS).with_columns(letters(ROWS)["text"])
    table = read_table(frame, WarningLog())
    columns = [
        infer_column(table, name)[0] for name in ("amount", "age", "job", "opened", "text")[: 5 if with_text else 4]
    ]
    cells = [column.read(table) for column in columns]
    bad, large = (frame["status"] == "bad").to_numpy(), (frame["amount"] > 1_100).to_numpy()
    targets, outputs = {
        "binary": (bad[:, None], 1),
        "multiclass": (bad.astype(int) + large, 3),
        "multilabel": (np.column_stack([bad, large]), 2),
    }[task]
    return Examples(EncodedRows(Encoder.fit(columns, cells, outputs), cells), targets, outputs, np.ones(ROWS))


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module", params=[("binary", False), ("multiclass", True), ("multilabel", False)], ids=str)
def examples(request):
    return examples_of(*request.param)


@pytest.fixture(scope="module")
def space(kind, examples):
    return KINDS[kind](examples, ModelRequest(by_name=True))


@pytest.fixture(scope="module")
def learner(space, examples):
    """One that learns in stages is stopped as in the search: where some of the learnt rows say."""
    if not isinstance(space.start, StagedLearner):
        return space.start
    stages = space.start.stages(examples, Fold(LEARNT[:120], LEARNT[120:]), 0)
    return space.start.stopped_after(1 + int(np.argmin([stage.held_out_loss for stage in stages])))


@pytest.fixture(scope="module")
def predictor(learner, examples):
    return learner.fit(examples, LEARNT, 0).predictor


def test_it_beats_the_classes_shares_on_other_rows(predictor, examples):
    logits = predictor.logits(examples.inputs.take(OTHERS))
    assert (logits.shape, logits.dtype, predictor.outputs) == ((80, examples.outputs), np.float64, examples.outputs)
    constant = np.tile(examples.prior(LEARNT), (len(OTHERS), 1))
    losses = [examples.loss(OTHERS, constant + factor * (logits - constant)).mean() for factor in (0, 0.25, 0.5, 1)]
    assert min(losses[1:]) < 0.95 * losses[0]


def test_the_same_seed_gives_the_same_predictor_whatever_the_other_rows_labels(learner, examples, predictor):
    targets = examples.targets.copy()
    targets[OTHERS] = targets[OTHERS[::-1]]
    again = learner.fit(replace(examples, targets=targets), LEARNT, 0).predictor
    assert model_file.to_bytes(again) == model_file.to_bytes(predictor)


def test_weights_pull_the_logits(learner, examples, predictor):
    first = examples.targets == 0 if examples.softmax else examples.targets[:, 0]
    pulled = learner.fit(replace(examples, weights=np.where(first, 8.0, 1.0)), LEARNT, 0).predictor
    shift = (pulled.logits(examples.inputs) - predictor.logits(examples.inputs)).mean(axis=0)
    assert shift[0] - (shift[1:].mean() if examples.softmax else 0) > 0.2


def test_a_rows_logits_do_not_depend_on_its_batch(predictor, examples):
    inputs = examples.inputs
    alone = [predictor.logits(EncodedRows(inputs.encoder, inputs.cells).take(slice(row, row + 1))) for row in range(5)]
    assert np.vstack(alone) == pytest.approx(predictor.logits(inputs)[:5], abs=1e-5)


def test_contributions_add_up_to_the_logits_less_those_of_the_reference(predictor, examples):
    toward = np.random.default_rng(0).normal(size=(ROWS, examples.outputs))
    by_output = predictor.contributions_by_output(examples.inputs)
    assert by_output.sum(axis=1) + predictor.reference_logits == pytest.approx(
        predictor.logits(examples.inputs), abs=1e-4
    )
    expected = np.einsum("ijk,ik->ij", by_output, toward)
    assert predictor.contributions(examples.inputs, toward) == pytest.approx(expected, abs=1e-4)


def test_contributions_less_their_means_average_nearly_0_over_the_learnt_rows(predictor, examples):
    learnt = examples.inputs.take(LEARNT)
    centred = predictor.contributions_by_output(learnt) - predictor.mean_contributions(learnt)
    assert np.abs(centred.mean(axis=0)).max() < 0.25 * centred.std(axis=0).max()


def test_it_comes_back_whole_from_a_file_and_from_a_pickle(predictor, examples, tmp_path):
    (tmp_path / "p.seuil").write_bytes(model_file.to_bytes(predictor))
    for copy in (model_file.read(tmp_path / "p.seuil", Predictor), pickle.loads(pickle.dumps(predictor))):
        assert (copy.logits(examples.inputs) == predictor.logits(examples.inputs)).all()


def test_it_refuses_another_encoder(predictor, examples):
    encoder = examples.inputs.encoder
    assert predictor.accepts(encoder)
    assert not predictor.accepts(Encoder(encoder.columns[:1], encoder.parts[:1]))


def test_each_step_of_its_search_gives_other_settings(space):
    for step in (step for direction in space.directions for step in direction):
        assert asdict(step(space.start)) != asdict(space.start)


def test_its_members_combine_into_their_mean(space, examples):
    members = [space.start.fit(examples, LEARNT, seed).predictor for seed in range(space.members)]
    mean = np.mean([member.logits(examples.inputs) for member in members], axis=0)
    assert space.combine(members).logits(examples.inputs) == pytest.approx(mean, abs=0.01)


@pytest.mark.slow
def test_it_serves_the_whole_job(kind, cli, monkeypatch):
    monkeypatch.setitem(algorithms.ALGORITHMS, kind, KINDS[kind])
    loans(300).write_csv("loans.csv")
    train = ("train", "loans.csv", "--target", "status", "--positive", "bad", "--review-cost", 0.3, "--out", "m.seuil")
    assert "Training kept " in cli(*train, "--algorithm", kind, "--report", "train.html").stdout
    assert cli("test", "m.seuil", "loans.csv", "--json")["metrics"]["roc_auc"]["value"] > 0.7
    cli("predict", "m.seuil", "loans.csv", "--explain", "--prefix", "z_", "--out", "out.csv")
    first = pl.read_csv("out.csv").row(1, named=True)
    assert "amount=" in first["z_explanation"]
    model = seuil.tune(loans(300, seed=1), from_="m.seuil")
    assert model.info().to_dict()["model"]["algorithm"] == kind
    assert seuil.load("m.seuil").predict_one(first)["p_bad"] == pytest.approx(first["z_p_bad"])


def test_auto_tries_a_new_kind(monkeypatch):
    monkeypatch.setitem(algorithms.ALGORITHMS, "nearest_mean", nearest_mean.search_space)
    assert seuil.train(loans(120), "status").validation.to_dict()["model"]["validation_loss"].keys() >= KINDS.keys()
