"""A twin stands in for its kernel at any moment, so the two must give the same bits."""

import subprocess
import sys
from collections import Counter
from copy import deepcopy

import numpy as np
import polars as pl
import pytest
from samples import letters, loans

import seuil
from seuil.kernels.hashing import hash_texts
from seuil.kernels.jit import LOADING_MICROSECONDS, Kernel, Twin

ODD_TEXTS = ["", " ", "Œuf à l’été, été, ÉTÉ !!", "東京 a東b 🙂🙂", "ab\u00adc \u0301 x" * 9, "عَرَبي 12.5%", "a\tb\n"]


def arrays(*values):
    for value in values:
        if isinstance(value, tuple):
            yield from arrays(*value)
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, value.tobytes()


@pytest.fixture(scope="module")
def models():
    quick = {"effort": "quick", "test_size": 0}
    many_jobs = loans().with_columns(job=pl.format("{} {}", "job", pl.int_range(400) % 9))
    return [
        (seuil.train(many_jobs, "status", type="job=category", algorithm=kind, **quick), many_jobs)
        for kind in ("trees", "mlp", "linear")
    ] + [(seuil.train(letters(), "kind", use="text", algorithm="linear", require="accuracy_decided>=0.5"), letters())]


def test_each_twin_gives_the_bits_of_its_kernel(models, monkeypatch):
    calls = Counter()

    def both(kernel, *arguments):
        if kernel.twin is None:
            return kernel.compiled(*arguments)
        copies = deepcopy(arguments)
        plain, found = kernel.twin.function(*copies), kernel.compiled(*arguments)
        assert list(arrays(plain, *copies)) == list(arrays(found, *arguments)), kernel.__name__
        calls[kernel.__name__] += 1
        return found

    monkeypatch.setattr(Kernel, "__call__", both)
    odd = pl.DataFrame({"amount": [None, 1e300, -5.0], "age": [0, None, 44], "job": ["?", None, "nurse 1"]})
    with pytest.warns(seuil.SeuilWarning):  # noqa: PT031
        for model, rows in models:
            model.predict(rows)
            model.predict(ODD_TEXTS * 3 if model.columns == ["text"] else odd.with_columns(rows["opened"][:3]))
    hash_texts([*ODD_TEXTS, *letters()["text"]])
    seuil.evaluate([0, 1] * 50, np.arange(100) / 100, intervals="bootstrap")
    loaded = [vars(module).values() for name, module in sys.modules.items() if name.startswith("seuil.kernels.")]
    assert set(calls) == {own.__name__ for values in loaded for own in values if isinstance(own, Kernel) and own.twin}


def test_a_twin_gives_way_once_it_has_cost_as_much_as_loading(monkeypatch):
    monkeypatch.setattr(Kernel, "eager", False)
    kernel = Kernel(lambda: "kernel", False, False, Twin(lambda: "twin", lambda: 0.4 * LOADING_MICROSECONDS))
    kernel.compiled = lambda: "kernel"
    assert [kernel() for _ in range(4)] == ["twin", "twin", "kernel", "kernel"]


def test_small_jobs_do_not_load_numba(models, tmp_path):
    for k, (model, rows) in enumerate(models):
        model.save(tmp_path / f"{k}.seuil")
        rows[:120].write_csv(tmp_path / f"{k}.csv")
    program = (
        "import sys, seuil\n"
        "for k in range(4): seuil.load(f'{k}.seuil').predict(f'{k}.csv')\n"
        "seuil.train('0.csv', 'status', algorithm='linear', type='job=category').test('0.csv')\n"
        "sys.exit('numba' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
