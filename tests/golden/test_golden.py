import json
import re

import pytest
from golden.jobs import HERE, JOBS, outputs

AMOUNT = re.compile(r"\(([+-]\d+\.\d+)\)")


def differences(found, expected, path=""):
    """Where two results differ by more than another processor's rounding explains."""
    if isinstance(expected, dict) and isinstance(found, dict) and found.keys() == expected.keys():
        for key in expected:
            yield from differences(found[key], expected[key], f"{path}/{key}")
    elif path.endswith("/loss_curve") and found and expected and abs(len(found) - len(expected)) == 1:
        # Rounding decides whether the optimiser takes one last step.
        shared = min(len(found), len(expected))
        yield from differences([*found[:shared], found[-1]], [*expected[:shared], expected[-1]], path)
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        for position, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, f"{path}/{position}")
    elif path.endswith("explanation"):
        amounts = ([float(amount) for amount in AMOUNT.findall(text)] for text in (found, expected))
        if AMOUNT.sub("", found) != AMOUNT.sub("", expected) or next(amounts) != pytest.approx(
            next(amounts), abs=0.011
        ):
            yield path, found, expected
    elif found != (pytest.approx(expected, rel=2e-3, abs=2e-4) if isinstance(expected, float) else expected):
        yield path, found, expected


@pytest.mark.parametrize("job", JOBS)
def test_train_tune_test_predict_and_compare_give_the_recorded_outputs(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recorded = json.loads((HERE / f"{job}.json").read_text("utf-8"))
    assert list(differences(outputs(job), recorded)) == [], "if this is meant, run tests/golden/jobs.py"
