"""Small synthetic data."""

import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

ENCODER = "Xenova/all-MiniLM-L6-v2"
TOPICS = {
    "invoice": ["amount", "payment", "due", "total", "tax"],
    "contract": ["clause", "party", "signed", "term", "notice"],
    "report": ["results", "summary", "quarter", "growth", "chart"],
}
FILLER = ["the", "please", "find", "attached", "our", "your", "regards", "today", "team", "office", "hello", "about"]


def loans(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    amount, age = np.exp(rng.normal(7, 0.8, rows)).round(2), rng.integers(18, 80, rows)
    job = rng.choice(["clerk", "farmer", "nurse", "ingénieur"], rows)
    risk = 2 * (np.log(amount) - 7) - (age - 45) / 15 + 1.5 * (job == "clerk") - 1.5
    return pl.DataFrame(
        {
            "amount": amount,
            "age": pl.Series(age).scatter(np.arange(0, rows, 17), None),
            "job": job,
            "opened": [date(2023, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 700, rows)],
            "status": np.where(rng.logistic(size=rows) < risk, "bad", "good"),
        }
    )


def letters(rows=300, seed=0, noise=0.15):
    rng = np.random.default_rng(seed)
    kinds, urgent, secret = rng.choice(list(TOPICS), rows), rng.random(rows) < 0.3, rng.random(rows) < 0.2
    texts = []
    for kind, is_urgent, is_secret in zip(kinds, urgent, secret, strict=True):
        topical = [rng.choice(TOPICS[rng.choice(list(TOPICS)) if rng.random() < noise else kind]) for _ in range(3)]
        words = [*topical, *rng.choice(FILLER, 6), *["immediately"] * int(is_urgent), *["private"] * int(is_secret)]
        texts.append(" ".join(rng.permutation(words)))
    tags = ["|".join(["urgent"] * int(u) + ["secret"] * int(s)) for u, s in zip(urgent, secret, strict=True)]
    return pl.DataFrame({"text": texts, "kind": kinds, "tags": tags})


def binary_scores(rows, seed=0, share=0.3, gap=1.5):
    """Truth, and exactly calibrated probabilities."""
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < share
    return truth, 1 / (1 + np.exp(-gap * rng.normal(gap * (truth - 0.5)) - np.log(share / (1 - share))))


def multiclass_scores(rows, classes=4, seed=0, spread=2.0):
    rng = np.random.default_rng(seed)
    z = spread * rng.normal(size=(rows, classes))
    return (z + rng.gumbel(size=z.shape)).argmax(axis=1), np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)


def multilabel_scores(rows, labels=4, seed=0):
    rng = np.random.default_rng(seed)
    chances = 1 / (1 + np.exp(-rng.normal(np.linspace(0, -3, labels), 2, size=(rows, labels))))
    return rng.random(chances.shape) < chances, chances


def fewest_hits(trials, level, confidence=0.95):
    """The fewest successes with which an exact binomial test certifies a rate of `level`."""
    return next(hits for hits in range(trials + 2) if binom.sf(hits - 1, trials, level) <= 1 - confidence)


def codes(result):
    return [warning.code for warning in result.warnings]


def assert_same(found, expected, path=""):
    """Two results as JSON agree within 1e-10; resampled intervals need only be alike."""
    if isinstance(expected, dict):
        if re.search("bootstrap|simulated", expected.get("method", "")) or path.endswith("saving"):
            assert_same(found["value"], expected["value"], path)
            assert found.get("low", -np.inf) <= found["value"] <= found.get("high", np.inf), path
            return
        assert found.keys() == expected.keys(), (path, found.keys() ^ expected.keys())
        for key, value in expected.items():
            assert_same(found[key], value, f"{path}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), (path, found, expected)
        for own, other in zip(found, expected, strict=True):
            assert_same(own, other, path)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-10, abs=1e-14), (path, found, expected)
    else:
        assert found == expected, (path, found, expected)


def shops(rows=600, seed=0):
    """A table that a linear model cannot fit: the risk follows a product of two numbers, and one of 40 shops."""
    rng = np.random.default_rng(seed)
    price, age, shop = rng.normal(size=rows), rng.normal(size=rows), rng.integers(40, size=rows)
    risk = 3 * np.sign(price * age) + 1.5 * (shop % 2) - 1
    return pl.DataFrame(
        {
            "price": (50 + 10 * price).round(2),
            "age": pl.Series((45 + 10 * age).round(1)).scatter(np.arange(0, rows, 23), None),
            "shop": np.char.add("shop ", shop.astype(str)),
            "channel": rng.choice(["web", "phone", "desk"], rows),
            "status": np.where(rng.logistic(size=rows) < risk, "bad", "good"),
        }
    )
