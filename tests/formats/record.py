"""Record a small model of each kind in the current format, with its answers. Run once for each format."""

import json
import sys
from pathlib import Path

import polars as pl

import seuil
from seuil.persistence.migrations import FORMAT

sys.path.insert(0, str(Path(__file__).parents[1]))
from samples import letters, loans, multiclass_scores


def models():
    table, texts = loans(240).with_columns(pl.col("opened").cast(str)), letters(150)
    truth, scores = multiclass_scores(300, 3)
    outside = pl.DataFrame(scores, ["a", "b", "c"]).with_columns(y=pl.Series(["a", "b", "c"]).gather(truth))
    actions = {"a": {"keep": 0, "drop": 2}, "b": {"keep": 3, "drop": 0}, "c": {"keep": 1, "drop": 1}}
    linear = {"algorithm": "linear"}
    yield "binary", table, seuil.train(table, "status", positive="bad", costs="fp=1,fn=5", review_cost=0.4, **linear)
    yield "multiclass", table, seuil.train(table, "job", maximize="f1_macro", calibration="vector", **linear)
    yield "multilabel", texts, seuil.train(texts, "tags", multilabel=True, use="text", maximize="f1_macro")
    yield "text", texts, seuil.train(texts, "kind", use="text", require="accuracy_decided>=0.6")
    yield "network", table, seuil.train(table, "status", algorithm="mlp", hidden="6,4", calibration="isotonic")
    yield "tuned", outside, seuil.tune(outside, "y", score=["a", "b", "c"], costs=actions, review_cost=0.6)


if __name__ == "__main__":
    folder = Path(__file__).with_name(str(FORMAT))
    folder.mkdir()
    for name, rows, model in models():
        model.save(folder / f"{name}.seuil")
        info = model.info().to_dict()
        expected = {"rows": rows[:12].to_dicts(), "answers": model.predict(rows[:12]).drop("reason").to_dicts()}
        expected |= {key: info[key] for key in ("classes", "rule", "options", "needs", "confusion")}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
