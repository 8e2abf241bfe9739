"""The columns that `predict` wrote, read back as another model's answers."""

import polars as pl
import pytest


@pytest.mark.parametrize("prefix", ["", "new_", "exp_"])
@pytest.mark.parametrize("positive", ["yes", "no_decision"])
def test_unreadable_rows_are_left_out_whatever_the_prefix_and_the_class(cli, prefix, positive):
    answers = {
        f"p_{positive}": [0.9, 0.2, None, 0.7, 0.4],
        "status": ["decided", "decided", "unreadable", "decided", "decided"],
        "reason": [None, None, "no text", None, None],
    }
    truth = [positive, "other", positive, positive, "other"]
    pl.DataFrame({"y": truth} | {prefix + name: cells for name, cells in answers.items()}).write_csv("a.csv")
    score = f"{prefix}p_{positive}"
    assert cli("evaluate", "a.csv", "--target", "y", "--score", score, "--positive", positive, "--json")["rows"] == 4
