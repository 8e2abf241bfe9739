"""Explanations against the `shap` package, and simulations of slices and of `monitor`.

NannyML pins older libraries, so it runs under the Python that SEUIL_NANNYML names, and is skipped without it.
"""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import corpora
import generated
import numpy as np
import polars as pl
from harness import DATA, run, show, timed

import seuil
from seuil.errors import WarningLog
from seuil.io.reader import read_table
from seuil.models.table_learning.lightgbm_trees import read_forest

NANNYML = os.environ.get("SEUIL_NANNYML")
BATCHES = int(os.environ.get("SEUIL_BATCHES", "20"))
SEEDS = range(int(os.environ.get("SEUIL_SEEDS", "3")))
LEARNT_ROWS, BATCH_ROWS = 4_000, 1_000
METRICS = ("accuracy", "precision", "recall", "cost")


def table(name):
    return pl.concat(pl.read_csv(DATA / f"tables/{name}.{part}.csv", infer_schema=False) for part in ("train", "test"))


def against_shap():
    import lightgbm
    import shap

    for name in ("telescope", "wine"):
        rows = table(name)
        x, y = (
            rows.drop("y", "type", strict=False).cast(pl.Float32).to_numpy(),
            np.unique(rows["y"], return_inverse=True)[1],
        )
        outputs = 1 if y.max() == 1 else int(y.max()) + 1
        settings = {"objective": "binary" if outputs == 1 else "multiclass", "num_class": outputs, "verbosity": -1}
        booster = lightgbm.train(settings | {"num_leaves": 48}, lightgbm.Dataset(x, y), 300 // outputs)
        forest, sample = read_forest(booster.model_to_string(), x.shape[1], np.zeros(outputs)), x[:2_000].copy()
        explainer = shap.TreeExplainer(booster)
        theirs, expected = timed(lambda e=explainer, s=sample: e.shap_values(s.astype(np.float64)), 1)
        directions = [np.tile(one, (len(sample), 1)) for one in np.eye(outputs)]
        ours, found = timed(lambda f=forest, s=sample, d=directions: [f.contributions(s, own) for own in d])
        error = np.abs(np.stack(found, axis=2) - np.reshape(expected, (*sample.shape, outputs))).max()
        show(f"trees on {name}: largest difference from shap", error, at_most=1e-5)
        show("times as fast, on one thread", theirs / ours, at_least=1, detail=f"{ours:.3f} s against {theirs:.2f} s")

    rows = table("telco")
    model = seuil.train(rows, "y", algorithm="linear", calibration="none", test_size=0)
    scorer = model._fitted.pipeline.scorer
    x = scorer.encoder.transform(scorer.read(read_table(rows, WarningLog()), None, WarningLog()))
    linear = (scorer.predictor.weights[0][:, 0], scorer.predictor.biases[0][0])
    by_feature = shap.LinearExplainer(linear, shap.maskers.Independent(x, len(x))).shap_values(x)
    error = np.abs(scorer.encoder.by_column(by_feature) - model.explain(rows).drop("base").to_numpy()).max()
    show("a linear model on telco: largest difference from shap", error, at_most=1e-4)


def cost_of_explaining():
    for name, (train, test) in (("adult", corpora.adult()), ("banking77", corpora.banking77())):
        model, rows = seuil.train(train, "y", algorithm="linear", test_size=0), pl.concat([test] * 3)
        plain = timed(lambda m=model, r=rows: m.predict(r))[0]
        calls = {
            "explain": lambda m=model, r=rows: m.explain(r),
            "predict --explain": lambda m=model, r=rows: m.predict(r, explain=True),
            "predict --reasons 3": lambda m=model, r=rows: m.predict(r, reasons=3),
        }
        for title, call in calls.items():
            show(f"{name}, linear: {title} ÷ predict", timed(call)[0] / plain, at_most=5)


def false_findings():
    """Labels are drawn from the model's own probabilities, and slices at random; then one slice is spoilt."""
    weak, gaps, caught, runs = 0, 0, 0, 0
    for name in ("telco", "shoppers", "wine"):
        rows = table(name).sample(fraction=1, shuffle=True, seed=0)
        model, new = seuil.train(rows[:3_000], "y", effort="quick", test_size=0), rows[3_000:5_000]
        chances, classes = model.predict(new).select("^p_.*$").to_numpy(), pl.Series(model.classes)
        column = next(iter(model.describe().importance))
        spoilt = (
            new[column].cast(float, strict=False).fill_null(new[column].rank("dense")).rank("ordinal") <= 300
        ).to_numpy()
        for seed in range(5 * BATCHES):
            rng = np.random.default_rng(seed)
            truth = (np.log(chances) + rng.gumbel(size=chances.shape)).argmax(axis=1)
            zone = rng.choice(list("abcdefgh"), len(new), p=rng.dirichlet(np.ones(8)))
            result = model.test(
                new.with_columns(y=classes.gather(truth), zone=zone), by="zone", all_rows=True
            ).to_dict()
            weak, gaps = weak + bool(result["weak_slices"]), gaps + any(gap["real"] for gap in result["gaps"])
            runs += 1
            if seed % 5 == 0:
                noisy = np.where(spoilt, rng.integers(len(classes), size=len(new)), truth)
                caught += bool(
                    model.test(new.with_columns(y=classes.gather(noisy)), all_rows=True).to_dict()["weak_slices"]
                )
    show("runs with a false weak slice", weak / runs, at_most=0.05, detail=f"of {runs}")
    show("runs with a false gap", gaps / runs, at_most=0.05)
    show("runs that find a slice when 15% of the labels are noise", 5 * caught / runs)

    found = []
    for seed in range(2 * BATCHES):
        rows = generated.table("additive", 6_000, seed)
        found.append(bool(seuil.train(rows[:4_000], "y", effort="quick").test(rows[4_000:]).to_dict()["weak_slices"]))
    show("runs with a weak slice, for a model trained on a law that it can fit", np.mean(found), at_most=0.05)


def shifted(pool, truth, kind, rng):
    """The rows of a batch: drawn evenly, by a tilt on one or two columns, or by class."""
    weights = np.ones(len(pool))
    if kind == "inputs":
        for name in rng.choice(pool.drop("y").columns, rng.integers(1, 3), replace=False):
            numbers = pool[name].str.strip_chars().cast(float, strict=False)
            if numbers.null_count() < len(pool) / 2:
                ranks = (numbers.rank() / len(pool)).fill_null(0.5).to_numpy()
                weights *= np.exp(rng.choice([-1, 1]) * rng.uniform(2, 4) * ranks)
            else:
                codes = pool[name].fill_null("").rank("dense").to_numpy()
                weights *= np.exp(rng.normal(size=codes.max() + 1))[codes]
    elif kind == "class shares":
        weights = np.where(truth, np.exp(rng.choice([-1, 1]) * rng.uniform(0.4, 1.2)), 1)
    return rng.choice(len(pool), BATCH_ROWS, replace=False, p=weights / weights.sum())


def cbpe(reference, batches):
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "reference.csv"), Path(folder, "batches.csv")
        for frame, path in zip((reference, batches), paths, strict=True):
            frame.write_csv(path)
        command = [NANNYML, Path(__file__).with_name("nannyml_peer.py"), *paths]
        return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[-1])


def monitoring():
    """CBPE gets the model's scores of as many fresh labelled rows as validated it."""
    sources = {name: table(name) for name in ("shoppers", "telescope", "amazon")} | {"adult": corpora.adult()[0]}
    errors, covered, alarms = defaultdict(list), defaultdict(list), defaultdict(list)
    for whole, seed in ((whole, seed) for whole in sources.values() for seed in SEEDS):
        rows = whole.with_columns(pl.col("y").str.strip_chars()).sample(fraction=1, shuffle=True, seed=seed)
        positive = rows["y"].value_counts(sort=True)["y"][-1]
        options = {"positive": positive, "costs": "fp=1,fn=3", "effort": "quick", "test_size": 0, "seed": seed}
        model, pool, rng = (
            seuil.train(rows[:LEARNT_ROWS], "y", **options),
            rows[LEARNT_ROWS:],
            np.random.default_rng(seed),
        )
        answers = model.predict(pool)
        scored = pl.DataFrame(
            {"p": answers[f"p_{positive}"], "flagged": answers["decision"] == positive, "y": pool["y"] == positive}
        ).cast({"flagged": int, "y": int})
        batches, reals = [], []
        for kind in ("nothing", "inputs", "class shares"):
            for _ in range(BATCHES):
                drawn = shifted(pool, scored["y"].to_numpy(), kind, rng)
                batch, result = scored[drawn], model.monitor(pool[drawn].drop("y"))
                real = seuil.evaluate(batch["y"], predicted=batch["flagged"], costs="fp=1,fn=3", intervals="none")
                alarms[kind].append(not result.ok)
                if kind == "nothing":
                    alarms["nothing, with labels"].append(not model.monitor(pool[drawn]).ok)
                batches.append(batch.with_columns(batch=len(batches)))
                reals.append((kind, real))
                for name in (name for name in METRICS if name in result.estimated):
                    figure, value = result.estimated[name], real[name].value
                    covered[kind, name].append(figure.low <= value <= figure.high)
                    covered[kind, "width"].append(figure.high - figure.low)
                    errors[kind, name, "seuil"].append(abs(figure.value - value))
                    errors[kind, name, "validation"].append(abs(model.validation[name].value - value))
        for name, values in (cbpe(scored[:LEARNT_ROWS], pl.concat(batches)) if NANNYML else {}).items():
            for (kind, real), value in zip(reals, values, strict=True):
                errors[kind, name, "CBPE"].append(abs(value - real[name].value))

    for kind, raised in alarms.items():
        most = 0.05 if kind.startswith("nothing") else None
        show(f"shift of {kind}: batches with a finding", np.mean(raised), at_most=most, detail=f"of {len(raised)}")
    for kind in ("nothing", "inputs", "class shares"):
        shares = {name: np.mean(covered[kind, name]) for name in METRICS}
        detail = ", ".join(f"{name} {share:.3f}" for name, share in shares.items())
        detail += f"; mean width {np.mean(covered[kind, 'width']):.3f}"
        show(f"shift of {kind}: least coverage", min(shares.values()), at_least=0.9, detail=detail)
        for peer, names in (("validation", METRICS), ("CBPE", METRICS[:3] if NANNYML else ())):
            if names:
                own, other = (np.mean([np.nanmean(errors[kind, n, side]) for n in names]) for side in ("seuil", peer))
                show(
                    f"its mean error ÷ that of {peer}", own / other, at_most=1, detail=f"{own:.4f} against {other:.4f}"
                )


if __name__ == "__main__":
    run(against_shap, cost_of_explaining, false_findings, monitoring, needs_data=True)
