"""A report's size and time must not follow the number of rows."""

import numpy as np
from harness import run, show, timed

import seuil


def large_report():
    rng, results = np.random.default_rng(0), []
    for rows in (10_000, 10_000_000):
        chances = rng.random(rows)
        results.append(seuil.evaluate(rng.random(rows) < chances, chances, costs="fp=1,fn=5"))
    (small, _), (large, page) = (timed(result.to_html) for result in results)
    show("a report on 10M rows, MB", len(page.encode()) / 1e6, at_most=3)
    show("its time ÷ that of one on 10,000", large / small, at_most=2, detail=f"{large:.2f} s against {small:.2f} s")


if __name__ == "__main__":
    run(large_report)
