"""Synthetic tables of mixed columns that interact, as most users' tables do."""

import numpy as np
import polars as pl

KINDS = ("rules", "smooth", "additive", "segments")


def table(kind, rows, seed):
    """Eight numbers of different shapes, four categories, some gaps, and a target `y` that depends on a few."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, 8))
    codes = [rng.choice(size, rows, p=rng.dirichlet(np.full(size, 4.0))) for size in (2, 4, 7, 15)]
    if kind == "rules":
        tests = [z[:, j] > rng.normal() * 0.6 for j in range(5)] + [codes[1] < 2, codes[2] % 2 == 0]
        logit = sum(
            rng.choice([-3, 3]) * np.all([tests[j] for j in rng.choice(7, rng.integers(2, 4), replace=False)], axis=0)
            for _ in range(6)
        )
    elif kind == "smooth":
        logit = 1.5 * z[:, 0] * z[:, 1] + 2 * np.sin(2 * z[:, 2]) + z[:, 3] * (2 * codes[0] - 1)
    elif kind == "additive":
        logit = z[:, 0] - 0.7 * z[:, 1] + np.abs(z[:, 2]) + rng.normal(size=7)[codes[2]]
    else:
        logit = rng.normal(size=4)[codes[1]] * 2 * z[:, 0] + (z[:, 1] > 0.3) * rng.normal(size=7)[codes[2]] * 2
    logit = logit - np.median(logit)
    numbers = [z[:, 0], np.exp(z[:, 1] + 6).round(2), (40 + 12 * z[:, 2]).round(), z[:, 3] ** 3, *z[:, 4:].T]
    numbers[3] = np.where(rng.random(rows) < 0.1, np.nan, numbers[3])
    columns = {f"n{j}": values for j, values in enumerate(numbers)}
    columns |= {f"c{j}": [f"v{code}" for code in values] for j, values in enumerate(codes)}
    return pl.DataFrame(columns | {"y": np.where(rng.logistic(size=rows) < logit, "yes", "no")}, nan_to_null=True)


def wide_table(rows, classes, seed=0):
    """Thirty numbers, of which twenty count, alone, in pairs and through thresholds. The seed only draws the rows."""
    law, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    z = rng.normal(size=(rows, 30))
    terms = [
        *z[:, :6].T,
        *np.sin(2 * z[:, 6:10].T),
        *(z[:, 10:15] * z[:, 1:6]).T,
        *(2.0 * (z[:, 15:20] > 0.3) * (z[:, 4:9] < 0.5)).T,
    ]
    logits = np.column_stack(terms) @ law.normal(0, 0.4, (len(terms), classes))
    labels = (logits - logits.mean(axis=0) + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return pl.DataFrame({f"n{j}": z[:, j].round(4) for j in range(30)} | {"y": labels})
