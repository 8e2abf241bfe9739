"""A model in use: classes that it never saw, and batches that drift."""

import warnings

import numpy as np
import polars as pl
from corpora import adult, banking77, goemotions
from harness import frame, run, show

import seuil
from seuil.errors import WarningLog
from seuil.io.reader import read_table


def outcome(model, rows):
    return model._fitted.run(read_table(rows, WarningLog()), WarningLog())


def drift(model, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(rows)
    return [message for warning in caught if (message := warning.message.args[0]).code.startswith("drift")]


def new_classes():
    train, test = banking77()
    found = []
    for seed in range(3):
        withheld = pl.col("y").is_in(train["y"].unique().sort().sample(10, seed=seed).to_list())
        model = seuil.train(train.filter(~withheld), "y", test_size=0, require="accuracy_decided>=0.98", seed=seed)
        new, known = (outcome(model, test.filter(rows)) for rows in (withheld, ~withheld))
        doubt = [model.rule.decide(rows.logits).review for rows in (new, known)]
        found.append([1 - side.mean() for side in (doubt[0], new.decisions.review, doubt[1], known.decisions.review)])
    before, after, known_before, known_after = np.mean(found, axis=0)
    show("withheld classes decided, review of doubtful rows", before, detail=f"known classes: {known_before:.3f}")
    show("withheld classes decided, and of outliers too", after, detail=f"known classes: {known_after:.3f}")
    french = frame("sib200_fra/test.tsv")["text"]
    found = outcome(model, {"text": french})
    doubt = 1 - model.rule.decide(found.logits).review.mean()
    show("French news decided by that model", 1 - found.decisions.review.mean(), detail=f"by doubt alone: {doubt:.3f}")


def false_alarms():
    bank, intents = frame("bank_marketing/bank.csv"), pl.concat(banking77())
    sources = {
        "bank_marketing": (bank, {}),
        "adult": (pl.concat(adult()), {"costs": "fp=1,fn=2", "positive": ">50K", "review_cost": 0.3}),
        "banking77": (intents, {"review_cost": 0.2}),
        "goemotions": (pl.concat(goemotions()), {"multilabel": True}),
    }
    for name, (rows, options) in sources.items():
        alarms = []
        for seed in range(10 if len(rows) < 5_000 else 3):
            rows, half = rows.sample(fraction=1, shuffle=True, seed=seed), len(rows) // 2
            model = seuil.train(rows[:half], "y", test_size=0, **options)
            alarms += [bool(drift(model, rows[half:].sample(500, seed=batch))) for batch in range(60)]
        show(f"{name}, batches of 500 that warn", np.mean(alarms), at_most=0.05, detail=f"of {len(alarms)}")


def caught():
    bank, found = frame("bank_marketing/bank.csv"), {}
    for seed in range(20):
        rows = bank.sample(fraction=1, shuffle=True, seed=seed)
        model, rest = seuil.train(rows[:3_000], "y", test_size=0), rows[3_000:]
        positives = round(2 * 2_000 * (bank["y"] == "yes").mean())
        sizes = {"yes": positives, "no": 2_000 - positives}
        batches = {
            "positives doubled, 2,000 rows": pl.concat(
                rest.filter(y=y).sample(size, with_replacement=True, seed=seed) for y, size in sizes.items()
            ),
            "age gone empty, 500 rows": rest[:500].with_columns(age=None),
            "balance in cents, 500 rows": rest[:500].with_columns(pl.col("balance").cast(float) * 100),
            "duration in minutes, 500 rows": rest[:500].with_columns(pl.col("duration").cast(float) / 60),
        }
        for name, batch in batches.items():
            named = [message.values.get("name", "positives") for message in drift(model, batch)]
            found.setdefault(name, []).append(name.split()[0] in named)
    for name, hits in found.items():
        show(f"bank_marketing, caught: {name}", np.mean(hits), at_least=0.9, detail="of 20 models")


if __name__ == "__main__":
    run(new_classes, false_alarms, caught, needs_data=True)
