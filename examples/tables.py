"""Write the made-up tables that the manual's examples use, in the current folder or in the one named."""

import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

rng = np.random.default_rng(0)


def loans(rows):
    amount, income = (np.exp(rng.normal(centre, 0.5, rows)).round(-1) for centre in (8.5, 7.8))
    age, purpose = rng.integers(19, 75, rows), rng.choice(["car", "home", "studies", "business"], rows)
    risk = 2.2 * (np.log(amount / income) - 0.7) - (age - 45) / 20 + 1.2 * (purpose == "business") - 2
    return pl.DataFrame(
        {
            "amount": amount,
            "income": pl.Series(income).scatter(np.flatnonzero(rng.random(rows) < 0.05), None),
            "age": age,
            "purpose": purpose,
            "opened": [date(2024, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 700, rows)],
            "status": np.where(rng.logistic(size=rows) < risk, "bad", "good"),
        }
    )


def scores(rows):
    """Two models of fraud: the newer ranks better, and is overconfident."""
    fraud = rng.random(rows) < 0.1
    old, new = (gap * rng.normal(gap * (fraud - 0.5)) - 2.2 for gap in (1.5, 2.0))
    chances = {"old": 1 / (1 + np.exp(-old)), "new": 1 / (1 + np.exp(-2 * new))}
    return pl.DataFrame({"fraud": fraud.astype(int), **chances, "region": rng.choice(["north", "south"], rows)})


def tickets(rows):
    teams, logits = np.array(["billing", "outage", "sales"]), 2 * rng.normal(size=(rows, 3))
    chances = pl.DataFrame(np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True), [f"p_{team}" for team in teams])
    return chances.with_columns(team=teams[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)])


def write(folder):
    (folder / "parts").mkdir(parents=True, exist_ok=True)
    first = loans(2_000)
    first.write_csv(folder / "loans.csv")
    pl.concat([first, loans(1_500)]).write_csv(folder / "loans-grown.csv")
    loans(200).drop("status").write_csv(folder / "applications.csv")
    scores(5_000).write_csv(folder / "scores.csv")
    tickets(3_000).write_csv(folder / "tickets.csv")
    costs = "team,billing,outage,sales,review\nbilling,0,2,1,0.5\noutage,10,0,10,0.5\nsales,1,2,0,0.5\n"
    (folder / "costs.csv").write_text(costs, encoding="utf-8")
    for part in range(3):
        scores(10_000).write_parquet(folder / "parts" / f"part-{part}.parquet")


if __name__ == "__main__":
    write(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
