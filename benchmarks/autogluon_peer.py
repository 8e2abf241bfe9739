"""Fit AutoGluon on TRAIN.csv, and print its log loss on TEST.csv and its seconds. A preset and a time may follow."""

import json
import sys
import tempfile
import time

import pandas as pd
from autogluon.tabular import TabularPredictor
from sklearn.metrics import log_loss

train, test, *given = sys.argv[1:]
options = {"presets": given[0], "time_limit": float(given[1])} if given else {}
with tempfile.TemporaryDirectory() as folder:
    start = time.perf_counter()
    predictor = TabularPredictor("y", eval_metric="log_loss", path=folder, verbosity=0)
    predictor.fit(pd.read_csv(train), **options)
    seconds = time.perf_counter() - start
    rows = pd.read_csv(test)
    chances = predictor.predict_proba(rows.drop(columns="y")).sort_index(axis=1)
    print(json.dumps([log_loss(rows["y"], chances, labels=chances.columns), seconds]))
