"""What the encoder of every role of column must do."""

import pickle

import numpy as np
import pytest
from samples import letters, loans
from scipy.sparse import csr_array

from seuil.errors import WarningLog
from seuil.features.calendar import CalendarEncoder
from seuil.features.categories import CategoryEncoder
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.columns import ROLES, Column
from seuil.features.cycles import PHASES
from seuil.features.encoder import Encoder
from seuil.features.level import Forecast, LevelEncoder
from seuil.features.numeric import DateEncoder, NumberEncoder
from seuil.features.text import TextEncoder
from seuil.io.reader import read_table
from seuil.io.table import ReadOptions
from seuil.persistence import model_file

FRAME = loans(120).with_columns(letters(120)["text"])
NAMES = {"number": "age", "category": "job", "date": "opened", "text": "text"}


KINDS = [NumberEncoder, CategoryEncoder, DateEncoder, TextEncoder, LevelEncoder, CalendarEncoder]


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def column(kind):
    return Column(NAMES[kind.role], kind.role)


@pytest.fixture
def cells(column):
    return column.read(read_table(FRAME, WarningLog()))


@pytest.fixture
def part(kind, column, cells):
    if kind not in (LevelEncoder, CalendarEncoder):
        return Encoder.fit([column], [cells], 1).parts[0]
    earlier = cells[cells < np.nanquantile(cells, 0.7)]  # so that some cells lie past the end
    level = LevelEncoder.fit(earlier, NumberEncoder.fit(earlier, 8), Forecast("trend"), seasonal=kind.role == "date")
    return level if kind is LevelEncoder else CalendarEncoder.fit(earlier, level, list(PHASES))


def dense(features):
    return csr_array(features).toarray()


def one_cell(column, cell):
    read = column.read_cell(cell, ReadOptions())
    return [read] if isinstance(read, str) else np.array([read])


def test_every_kind_of_encoder_has_a_role_that_is_tested():
    assert set(ColumnEncoder.__subclasses__()) == set(KINDS)
    assert {kind.role for kind in KINDS} == set(ROLES)


def test_features_are_finite_singles_of_the_stated_width_and_tell_cells_apart(part, cells):
    features = dense(part.transform(cells))
    assert (features.shape, features.dtype) == ((120, part.width), np.float32)
    assert np.isfinite(features).all()
    assert len(np.unique(features, axis=0)) >= 4
    assert len(set(part.feature_names)) == part.width
    assert part.transform(cells[:0]).shape == (0, part.width)


def test_one_cell_gets_the_features_and_the_measure_that_it_has_in_a_batch(column, part, cells):
    for row in (0, 1, 50):
        alone = one_cell(column, FRAME[column.name][row])
        assert dense(part.transform(alone))[0] == pytest.approx(dense(part.transform(cells))[row])
        assert part.measure(alone)[0] == pytest.approx(part.measure(cells)[row], nan_ok=True)


def test_an_empty_cell_has_finite_features_and_no_measure(column, part):
    empty = one_cell(column, None)
    assert np.isfinite(dense(part.transform(empty))).all()
    assert np.isnan(part.measure(empty)).all()


def test_amounts_by_feature_are_all_given_to_the_column_or_its_words(column, part, cells):
    features = part.transform(cells[:10])
    encoder, expected = Encoder((column,), (part,)), pytest.approx(dense(features).sum(axis=1), abs=1e-4)
    assert encoder.by_column(features)[:, 0] == expected
    if column.role == "text":
        by_word = encoder.by_word(features.astype(float), [cells[:10]])
        assert np.bincount(by_word.rows, by_word.amounts, 10) == expected


def test_it_comes_back_whole_from_a_file_and_from_a_pickle(part, cells, tmp_path):
    features = dense(part.transform(cells))
    (tmp_path / "e.seuil").write_bytes(model_file.to_bytes(part))
    pickled = pickle.dumps(part)
    for copy in (model_file.read(tmp_path / "e.seuil", ColumnEncoder), pickle.loads(pickled)):
        assert (dense(copy.transform(cells)) == features).all()
    assert len(pickled) < 100_000, "caches stay out"
