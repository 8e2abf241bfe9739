"""Default models of tables against CatBoost, AutoGluon and LightGBM: test log loss, and time in the same run.

AutoGluon pins older libraries, so it runs under the Python that SEUIL_AUTOGLUON names, and is skipped without it.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import corpora
import generated
import numpy as np
import pandas as pd
import polars as pl
from harness import DATA, compiled, frame, run, show, timed
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import seuil

SEEDS = range(int(os.environ.get("SEUIL_SEEDS", "3")))
AUTOGLUON = os.environ.get("SEUIL_AUTOGLUON")
TABLES = ("telco", "churn", "phoneme", "splice", "wine", "shoppers", "telescope", "amazon")
THOROUGH_TABLES = ("churn", "wine", "shoppers", "amazon")


def files(name):
    return DATA / f"tables/{name}.train.csv", DATA / f"tables/{name}.test.csv"


def ours(train, test, seed, effort="normal"):
    """The test log loss, the seconds to train, and the model."""
    seconds, model = timed(lambda: seuil.train(train, "y", test_size=0, seed=seed, effort=effort), 1)
    return model.test(test, all_rows=True)["log_loss"].value, seconds, model


def catboost(train, test, seed):
    """Defaults, one-hot codes up to 15 values, and early stopping on 15% of the rows with a patience of 50."""
    from catboost import CatBoostClassifier

    def read(path):
        rows = pd.read_csv(path)
        words = [name for name in rows.columns.drop("y") if not pd.api.types.is_numeric_dtype(rows[name])]
        return rows.drop(columns="y").fillna(dict.fromkeys(words, "")), rows["y"], words

    def fit():
        x, y, words = read(train)
        x, x_stop, y, y_stop = train_test_split(x, y, test_size=0.15, random_state=seed, stratify=y)
        model = CatBoostClassifier(one_hot_max_size=15, random_seed=seed, verbose=0, allow_writing_files=False)
        return model.fit(x, y, cat_features=words, eval_set=(x_stop, y_stop), early_stopping_rounds=50)

    seconds, model = timed(fit, 1)
    x, y, _ = read(test)
    return log_loss(y, model.predict_proba(x), labels=model.classes_), seconds


def autogluon(train, test, *preset_and_seconds):
    command = [AUTOGLUON, Path(__file__).with_name("autogluon_peer.py"), train, test, *map(str, preset_and_seconds)]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[-1])


def mean_over_seeds(contender, train, test, **options):
    return np.mean([contender(train, test, seed, **options)[:2] for seed in SEEDS], axis=0)


def compare(title, own, theirs, most_loss=None, most_time=None, worst=None):
    """`own` and `theirs` give a (loss, seconds) for each table."""
    ratios = {name: own[name][0] / theirs[name][0] for name in theirs}
    listed = ", ".join(f"{name} {ratio:.3f}" for name, ratio in ratios.items())
    show(f"{title}: log loss", np.exp(np.log([*ratios.values()]).mean()), at_most=most_loss, detail=listed)
    if worst:
        show(f"{title}: log loss, worst table", max(ratios.values()), at_most=worst)
    mine, other = (sum(side[name][1] for name in theirs) for side in (own, theirs))
    show(f"{title}: time", mine / other, at_most=most_time, detail=f"{mine:.1f} s against {other:.1f} s")


def warm_up():
    """Imports and compilation are paid once, and belong to no table."""
    for name in ("splice", "amazon"):
        seuil.train(pl.read_csv(files(name)[0]).head(3_000), "y", effort="quick")
    catboost(*files("telco"), 0)


def efforts():
    warm_up()
    peer, quick, normal = {}, {}, {}
    for name in TABLES:
        peer[name] = mean_over_seeds(catboost, *files(name))
        quick[name] = mean_over_seeds(ours, *files(name), effort="quick")
        normal[name] = mean_over_seeds(ours, *files(name))
    compare("normal ÷ CatBoost", normal, peer, 0.96, 2, worst=1.02)
    compare("quick ÷ CatBoost", quick, peer, 1, 0.5)
    if AUTOGLUON:
        compare("normal ÷ AutoGluon", normal, {name: autogluon(*files(name)) for name in TABLES}, 1, 1 / 3)


def thorough():
    warm_up()
    normal, most = ({name: ours(*files(name), 0, effort)[:2] for name in TABLES} for effort in ("normal", "thorough"))
    compare("thorough ÷ normal", most, normal, None, 8)
    if AUTOGLUON:
        best = {name: autogluon(*files(name), "best_quality", most[name][1]) for name in THOROUGH_TABLES}
        compare("thorough ÷ AutoGluon's best_quality, given that time", most, best, 1)


def other_tables():
    """Tables on which no setting was chosen."""
    sets = {
        "bank_marketing": frame("bank_marketing/bank.csv"),
        "german_credit": frame("german_credit/german.data", header=False).rename({"21": "y"}),
    } | {kind: generated.table(kind, 8_000, 1) for kind in generated.KINDS}
    warm_up()
    peer, normal = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "train.csv"), Path(folder, "test.csv")
        for name, whole in sets.items():
            rows, size = whole.sample(fraction=1, shuffle=True, seed=0), len(whole) * 7 // 10
            for part, path in zip((rows[:size], rows[size:]), paths, strict=True):
                part.write_csv(path)
            peer[name], normal[name] = mean_over_seeds(catboost, *paths), mean_over_seeds(ours, *paths)
    compare("other tables, normal ÷ CatBoost", normal, peer, 1)


def classics():
    for corpus, metric, target in ((corpora.adult, "roc_auc", 0.929), (corpora.letter, "accuracy", 0.975)):
        train, test = corpus()
        runs = [ours(train, test, seed) for seed in SEEDS]
        values = [model.test(test, all_rows=True)[metric].value for *_, model in runs]
        detail = f"{min(values):.4f} to {max(values):.4f}; trains in {np.median([own[1] for own in runs]):.1f} s"
        show(f"{corpus.__name__}, {metric}", np.mean(values), at_least=target, detail=detail)


def in_use():
    sizes, waits = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for name in TABLES:
            seuil.train(files(name)[0], "y", test_size=0).save(path := Path(folder, f"{name}.seuil"))
            model, rows = seuil.load(path), pl.read_csv(files(name)[1]).head(300).to_dicts()
            sizes[name] = path.stat().st_size / 1e6
            waits[name] = 1e3 * np.median([timed(lambda r=row, m=model: m.predict_one(r), 1)[0] for row in rows])
    for what, found, most in (("model file, MB", sizes, 20), ("predict_one, ms", waits, 1)):
        listed = ", ".join(f"{name} {value:.2f}" for name, value in found.items())
        show(f"{what}, the largest", max(found.values()), at_most=most, detail=listed)


def train_process(path):
    """The seconds and the peak gigabytes of `seuil train`, which writes its model beside the file."""
    command = [*compiled(), "train", path, "--target", "y", "--test-size", "0", "--out", path.with_suffix(".seuil")]

    def wait():
        return os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0)

    seconds, (_, status, usage) = timed(wait, 1)
    if status:
        sys.exit(f"Training on {path} failed.")
    return seconds, usage.ru_maxrss * 1024 / 1e9


def lightgbm_fit(path):
    """Defaults, and early stopping on 5% of the rows with a patience of 50."""
    import lightgbm

    rows = pl.read_parquet(path)
    x, y, cut = rows.drop("y").to_numpy(), rows["y"].to_numpy(), len(rows) // 20
    learnt, settings = lightgbm.Dataset(x[cut:], y[cut:]), {"objective": "binary", "verbosity": -1}
    stop = [lightgbm.early_stopping(50, verbose=False)]
    return lightgbm.train(settings, learnt, 10_000, [learnt.create_valid(x[:cut], y[:cut])], callbacks=stop)


def scale():
    warm_up()
    with tempfile.TemporaryDirectory() as folder:

        def written(rows, classes):
            generated.wide_table(rows, classes).write_parquet(path := Path(folder, f"{rows}-{classes}.parquet"))
            return path

        (tenth, _), (seconds, peak) = train_process(written(100_000, 2)), train_process(path := written(1_000_000, 2))
        theirs, peer = timed(lambda: lightgbm_fit(path), 1)
        detail = f"{seconds:.0f} s against {theirs:.0f} s"
        show("1M rows of 30 columns: time ÷ one LightGBM fit", seconds / theirs, at_most=3, detail=detail)
        show("its peak GB", peak, at_most=4)
        new = generated.wide_table(100_000, 2, seed=1)
        loss = seuil.load(path.with_suffix(".seuil")).test(new, log=False)["log_loss"].value
        show("its log loss ÷ LightGBM's", loss / log_loss(new["y"], peer.predict(new.drop("y").to_numpy())))
        show("time for 1M rows ÷ 100,000", seconds / tenth, at_most=12)
        for few in (3, 10):
            small, large = (train_process(written(20_000, classes))[0] for classes in (few, 10 * few))
            show(f"time for {10 * few} classes ÷ {few}", large / small, at_most=12, detail=f"{large:.0f} s")


if __name__ == "__main__":
    run(efforts, thorough, other_tables, classics, in_use, scale, needs_data=True)
