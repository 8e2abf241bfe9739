"""Print CBPE's estimates for each `batch` of BATCHES.csv, from the labelled scores of REFERENCE.csv."""

import json
import sys

import nannyml
import pandas as pd

METRICS = ["accuracy", "precision", "recall"]

reference, batches = map(pd.read_csv, sys.argv[1:])
columns = {"y_pred_proba": "p", "y_pred": "flagged", "y_true": "y"}
size = int((batches["batch"] == 0).sum())
estimator = nannyml.CBPE(METRICS, **columns, problem_type="classification_binary", chunk_size=size).fit(reference)
found = estimator.estimate(batches.drop(columns="y")).filter(period="analysis").to_df()
print(json.dumps({name: found[name, "value"].tolist() for name in METRICS}))
