"""Sources of scored rows on which a rule's true cost is known: simulated ones, and models of real tables."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from harness import frame
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

POPULATION = 200_000


def bump(x, at, width):
    return np.exp(-(((x - at) / width) ** 2) / 2)


# From a standard normal value: a row's true probability, and the logit that a model gives it.
SIMULATED = {
    "calibrated": lambda x: (expit(1.5 * x - 1), 1.5 * x - 1),
    "rare": lambda x: (expit(1.5 * x - 4), 1.5 * x - 4),
    "weak": lambda x: (expit(0.5 * x - 2), 0.5 * x - 2),
    "sharp": lambda x: (expit(6 * x - 4), 6 * x - 4),
    "overconfident": lambda x: (expit(1.5 * x - 2), 4 * x - 4),
    "rebalanced": lambda x: (expit(2 * x - 3.5), 2 * x),
    "noisy labels": lambda x: (0.03 + 0.85 * expit(4 * x - 3), 4 * x - 3),
    "five values": lambda x: (expit(1.5 * x - 2), x.round().clip(-2, 2)),
    # No rising calibrator can follow these three.
    "pocket": lambda x: (expit(2 * x - 3 + 4.5 * bump(x, -1.2, 0.2)), 2 * x - 3),
    "waves": lambda x: (expit(1.5 * x - 2 + 1.5 * np.sin(4 * x)), 1.5 * x - 2),
    "wrong at the top": lambda x: (expit(2 * x - 2 - 6 * bump(x, 2, 0.5)), 2 * x - 2),
}


@dataclass
class Sample:
    """Rows to choose a rule on; and other rows, with their chance of being positive, that give its true cost."""

    truth: np.ndarray
    logits: np.ndarray
    future_chances: np.ndarray
    future_logits: np.ndarray


class Simulated:
    most_rows = np.inf

    def __init__(self, name):
        self.name, self.law = name, SIMULATED[name]
        self.future = self.law(np.sort(np.random.default_rng(0).normal(size=POPULATION)))

    def draw(self, rows, rng):
        chances, logits = self.law(rng.normal(size=rows))
        return Sample(rng.random(rows) < chances, logits, *self.future)


class Real:
    """A model's scores of the two thirds of a table that it did not learn. Those not drawn stand for the future."""

    def __init__(self, name, table, target, positive, model):
        columns = [column.cast(pl.Float64, strict=False) for column in table.drop(target)]
        x = np.hstack([(table[c.name].to_dummies() if c.null_count() else c.to_frame()).to_numpy() for c in columns])
        y = (table[target] == positive).to_numpy()
        learnt = np.random.default_rng(0).random(len(y)) < 1 / 3
        logits = logit(model.fit(x[learnt], y[learnt]).predict_proba(x[~learnt])[:, 1].clip(1e-12, 1 - 1e-12))
        order = logits.argsort()
        self.name, self.truth, self.logits, self.most_rows = name, y[~learnt][order], logits[order], len(logits) / 2

    def draw(self, rows, rng):
        drawn = rng.permutation(len(self.truth)) < rows
        return Sample(self.truth[drawn], self.logits[drawn], self.truth[~drawn] * 1.0, self.logits[~drawn])


def simulated_sources():
    return [Simulated(name) for name in SIMULATED]


def real_sources():
    def table(name):
        return pl.concat([frame(f"tables/{name}.{part}.csv") for part in ("train", "test")])

    def linear():
        return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))

    adult = frame("adult/adult.data", header=False).select(pl.all().str.strip_chars())
    bank = frame("bank_marketing/bank.csv")
    return [
        Real("adult, linear", adult, "15", ">50K", linear()),
        Real("adult, naive Bayes", adult, "15", ">50K", GaussianNB()),
        Real("bank_marketing, linear", bank, "y", "yes", linear()),
        Real("churn, forest", table("churn"), "y", "1", RandomForestClassifier(random_state=0)),
        Real("phoneme, naive Bayes", table("phoneme"), "y", "1", GaussianNB()),
        Real("shoppers, boosted", table("shoppers"), "y", "1", HistGradientBoostingClassifier(random_state=0)),
        Real("telescope, forest", table("telescope"), "y", "1", RandomForestClassifier(random_state=0)),
    ]
