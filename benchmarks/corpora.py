"""The public data sets that come with a test file, as training and test frames whose target is `y`."""

import numpy as np
import polars as pl
from harness import frame


def banking77():
    return [frame(f"banking77/{part}.csv").rename({"category": "y"}) for part in ("train", "test")]


def goemotions():
    parts = (frame(f"goemotions/{part}.tsv", header=False) for part in ("train", "test"))
    return [part.select(text="1", y="2") for part in parts]


def sib200():
    train, dev, test = (
        frame(f"sib200_fra/{part}.tsv").select("text", y="category") for part in ("train", "dev", "test")
    )
    return pl.concat([train, dev]), test


def adult():
    parts = (frame(f"adult/adult.{part}", header=False).rename({"15": "y"}) for part in ("data", "test"))
    return [part.with_columns(pl.col("y").str.strip_suffix(".")) for part in parts]


def letter():
    whole = frame("letter/letter-recognition.data", header=False).rename({"1": "y"})
    return whole[:16_000], whole[16_000:]


def short_texts(rows, classes=20):
    """Twelve made-up words a text, with Zipf's frequencies; a few of them depend on the class."""
    rng = np.random.default_rng(0)
    words = pl.Series(["".join(rng.choice(list("etaoinshrdlucmfwypvb"), rng.integers(3, 9))) for _ in range(50_000)])
    y, ranks = rng.integers(classes, size=rows), np.exp(rng.uniform(0, np.log(40_000), (12, rows))).astype(int)
    ranks[:3] += 400 * y
    text = pl.select(
        pl.concat_str([words.gather(column).alias(str(i)) for i, column in enumerate(ranks)], separator=" ")
    )
    return pl.DataFrame({"text": text.to_series(), "y": y})
